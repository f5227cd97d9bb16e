package bedrock

import (
	"slices"
	"strings"
)

// A family says which optional parts of the Converse API a model accepts. Bedrock
// refuses a request that uses any other, so the zero value uses none.
type family struct {
	claude bool
	// richResults allows a status and images in a tool result.
	richResults bool
	// cacheSystem allows a cache point after the system prompt, and cacheAll anywhere.
	cacheSystem, cacheAll bool
	// unmixed forbids text in a message that holds calls or results.
	unmixed bool
	// plainReasoning says that the model takes back reasoning that has no signature.
	plainReasoning bool
}

// familyOf recognises a model by its ID, which may be part of a profile's ID or of an ARN.
func familyOf(model string) family {
	is := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return strings.Contains(model, name) })
	}
	switch {
	case is("anthropic.claude"):
		caches := !is("claude-3-haiku", "claude-3-sonnet", "claude-3-opus", "claude-3-5-sonnet")
		return family{claude: true, richResults: true, cacheSystem: caches, cacheAll: caches}
	case is("amazon.nova"):
		return family{richResults: true, cacheSystem: true}
	case is("meta.llama", "mistral."):
		return family{unmixed: true}
	}
	return family{plainReasoning: !is("deepseek.r1")}
}
