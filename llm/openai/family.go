package openai

import "strings"

// A family says how to address the models whose names share a prefix.
type family struct {
	prefix  string
	reasons bool
}

// familyOf returns the zero family for a name that is not one of OpenAI's.
func familyOf(model string) family {
	for _, f := range []family{{"gpt-6", true}, {"gpt-5", true}, {"gpt-4", false}, {"gpt-3", false}, {"o1", true}, {"o3", true}, {"o4", true}} {
		if strings.HasPrefix(model, f.prefix) {
			f.reasons = f.reasons && !strings.Contains(model, "-chat")
			return f
		}
	}
	return family{}
}
