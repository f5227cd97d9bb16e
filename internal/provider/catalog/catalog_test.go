package catalog

import (
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/llm"
)

func TestEveryRowIsFoundAndReadBack(t *testing.T) {
	body, ok := strings.CutPrefix(table, Header)
	lines := slices.Collect(strings.Lines(body))
	if !ok || !slices.IsSorted(lines) {
		t.Fatal("the table was edited: run make models")
	}
	covered := map[string]bool{}
	for _, line := range lines {
		fields := strings.Split(line, "\t")
		model, _ := listed(fields[0], fields[1])
		if got := Row(fields[0], fields[1], model); got != line || model.Output >= model.Window {
			t.Errorf("%q is read as %q", line, got)
		}
		covered[fields[0]] = true
	}
	for _, source := range Sources() {
		if !covered[source.ID] {
			t.Errorf("the table has no model of %s: run make models", source.ID)
		}
	}
}

func TestLookup(t *testing.T) {
	// The test has its own table, so that refreshing the real one does not break it.
	defer func(saved string) { table = saved }(table)
	table = Header
	for i, row := range []string{
		"amazon-bedrock anthropic.claude-haiku-4-5-20251001-v1:0", "amazon-bedrock eu.anthropic.claude-haiku-4-5-20251001-v1:0",
		"anthropic claude-sonnet-4-5", "anthropic claude-sonnet-5", "anthropic claude-sonnet-5-5",
		"deepseek deepseek-v3", "google-vertex claude-sonnet-5@default",
		"openai gpt-4o", "openai gpt-4o-2024-05-13", "openai gpt-5", "openai gpt-5-pro", "openai o3",
	} {
		source, id, _ := strings.Cut(row, " ")
		table += Row(source, id, Model{Window: i + 1, Price: &llm.Price{Input: 1}})
	}
	for _, c := range []struct {
		name, baseURL string
		row           int
		priced        bool
	}{
		{"bedrock:eu.anthropic.claude-haiku-4-5-20251001-v1:0", "", 2, true},
		{"bedrock:apac.anthropic.claude-haiku-4-5-20251001-v1:0", "", 1, true},
		{"bedrock:arn:aws:bedrock:eu-west-1:1:inference-profile/eu.anthropic.claude-haiku-4-5-20251001-v1:0", "", 2, true},
		{"bedrock:arn:aws:bedrock:eu-west-1:1:application-inference-profile/abc", "", 0, false},
		{"bedrock:us.anthropic.claude-sonnet-4-5-20250929-v1:0", "", 3, false},
		{"anthropic:claude-sonnet-4-5-20250929", "https://gateway.example", 3, true},
		{"anthropic:claude-sonnet-5-6", "", 4, false},
		{"anthropic:claude-sonnet-6", "", 5, false},
		{"anthropic:claude-unheard-of", "", 0, false},
		{"vertex:claude-sonnet-5", "", 7, true},
		{"vertex:claude-sonnet-5-5@default", "", 5, false},
		{"openai:GPT-4o-2024-05-13", "", 9, true},
		{"openai:gpt-4o-2024-11-20", "", 8, true},
		{"openai:gpt-5-codex", "", 10, false},
		{"openai:o3-pro", "", 12, false},
		{"azure:production", "", 0, false},
		{"openai-compatible:deepseek-v3", "https://api.deepseek.com/v1", 6, true},
		{"openai-compatible:deepseek-v4", "https://api.deepseek.com/v1", 0, false},
		{"openai-compatible:deepseek-v3", "http://localhost:8080/v1", 0, false},
		{"openai-compatible:gpt-5", "http://localhost:8080/v1", 10, false},
		{"ollama:gpt-oss:20b", "", 0, false},
		{"openai:", "%", 0, false},
		{"", "", 0, false},
	} {
		if got := Lookup(c.name, c.baseURL); got.Window != c.row || (got.Price != nil) != c.priced {
			t.Errorf("%s at %q is row %d with the price %v, want row %d", c.name, c.baseURL, got.Window, got.Price, c.row)
		}
	}
}
