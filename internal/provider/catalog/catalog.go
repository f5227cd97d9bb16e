// Package catalog knows the context windows and list prices of hosted models.
//
// Its table is generated from the data of https://models.dev, under the licence in
// LICENSE.models.dev. To bring the table up to date, run "make models".
package catalog

import (
	_ "embed"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/paddock/paddock/llm"
)

// The table is searched as text, so it takes no time at start-up and no heap.
//
//go:embed models.tsv
var table string

// A Model is what is known about a model. A zero field is unknown.
type Model struct {
	// Window limits input and output together. Input and Output limit each alone.
	Window, Input, Output int
	Images                bool
	Price                 *llm.Price
}

// A Source is a provider whose models are in the table.
type Source struct {
	// ID is the provider's id at models.dev.
	ID string
	// Prefix begins the names of its models in Paddock. A provider without one is
	// recognised by the Host of its API.
	Prefix, Host string
}

// Sources returns the providers that the table covers.
func Sources() []Source {
	return []Source{
		{"amazon-bedrock", "bedrock", ""},
		{"anthropic", "anthropic", "api.anthropic.com"},
		{"azure", "azure", ""},
		{"cerebras", "", "api.cerebras.ai"},
		{"deepinfra", "", "api.deepinfra.com"},
		{"deepseek", "", "api.deepseek.com"},
		{"fireworks-ai", "", "api.fireworks.ai"},
		{"google", "gemini", "generativelanguage.googleapis.com"},
		{"google-vertex", "vertex", ""},
		{"groq", "", "api.groq.com"},
		{"minimax", "", "api.minimax.io"},
		{"mistral", "", "api.mistral.ai"},
		{"moonshotai", "", "api.moonshot.ai"},
		{"openai", "openai", "api.openai.com"},
		{"openrouter", "", "openrouter.ai"},
		{"togetherai", "", "api.together.xyz"},
		{"xai", "", "api.x.ai"},
		{"zai", "", "api.z.ai"},
	}
}

// Lookup describes the model with a name such as "bedrock:us.anthropic.claude-sonnet-5"
// at baseURL, which may be empty.
//
// A price comes only from the provider's own listing of that model. For a model
// that the provider does not list, the limits are those that its maker gives, or
// else the window is that of the maker's model with the most similar name.
func Lookup(name, baseURL string) Model {
	prefix, id, _ := strings.Cut(name, ":")
	id = strings.ToLower(id)
	source := sourceOf(prefix, baseURL)
	if source == "amazon-bedrock" {
		id = id[strings.LastIndex(id, "/")+1:] // an ARN ends in the model's id
	}
	if model, ok := listed(source, id); ok {
		return model
	}
	maker, id := makerOf(id)
	if model, ok := listed(maker, id); ok {
		model.Price = nil
		return model
	}
	model := nearest(maker, id)
	return Model{Window: model.Window, Input: model.Input, Images: model.Images}
}

func sourceOf(prefix, baseURL string) (id string) {
	address, err := url.Parse(baseURL)
	for _, source := range Sources() {
		if err == nil && source.Host != "" && strings.EqualFold(address.Hostname(), source.Host) {
			return source.ID
		}
		if prefix != "" && source.Prefix == prefix {
			id = source.ID
		}
	}
	return id
}

// makerOf returns the provider that would have made a model, and the model's name there.
func makerOf(id string) (maker, name string) {
	switch _, rest, claude := strings.Cut(id, "claude-"); {
	case claude:
		return "anthropic", "claude-" + strings.ReplaceAll(rest, ".", "-")
	case strings.HasPrefix(id, "gemini-"):
		return "google", id
	}
	return "openai", id
}

var (
	// region matches the start of the id of a Bedrock inference profile.
	region = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(global|us|us-gov|eu|apac|au|ca|in|jp)\.`) })
	// version matches what the providers add to the name of a model: a date, and then
	// Bedrock's revision or Vertex's version.
	version = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(-20\d\d-?\d\d-?\d\d)?(-v1|-v\d+:\d+|@\w+)?$`)
	})
)

// listed finds a model in a provider's listing. It prefers the exact id, then
// another version in the same region, and then the model in no region.
func listed(source, id string) (Model, bool) {
	for _, id := range slices.Compact([]string{id, region().ReplaceAllString(id, "")}) {
		stem, other := version().ReplaceAllString(id, ""), ""
		for candidate, row := range rows(source, stem) {
			if candidate == id {
				return parseRow(row), true
			}
			if other == "" && version().ReplaceAllString(candidate, "") == stem {
				other = row
			}
		}
		if other != "" {
			return parseRow(other), true
		}
	}
	return Model{}, false
}

// nearest returns the provider's model whose id shares the most leading words with
// id. It must share two, such as "gpt-6", or be the first word, as "o3" is. Among
// equals it prefers an id with no further words, and then the latest version.
func nearest(source, id string) Model {
	split := func(id string) []string {
		return strings.FieldsFunc(id, func(r rune) bool { return r == '-' || r == '.' })
	}
	words, best, bestScore := split(id), "", 0
	for candidate, row := range rows(source, "") {
		others, shared := split(candidate), 0
		for shared < min(len(words), len(others)) && words[shared] == others[shared] {
			shared++
		}
		score := 2 * shared
		if shared == len(others) {
			score++
		}
		if score > 2 && score >= bestScore {
			best, bestScore = row, score
		}
	}
	return parseRow(best)
}
