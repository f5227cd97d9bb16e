//go:build live

package provider_test

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/anthropic"
	"github.com/paddock/paddock/llm/bedrock"
	"github.com/paddock/paddock/llm/gemini"
	"github.com/paddock/paddock/llm/openai"
	"github.com/paddock/paddock/llm/vertex"
)

const liveEffort = "high"

// liveProviders opens a model with reasoning and images on. Each finds its own address and credentials.
var liveProviders = map[string]func(model string) (llm.Model, error){
	"anthropic": func(m string) (llm.Model, error) {
		return anthropic.New(anthropic.Config{Model: m, Effort: liveEffort})
	},
	"gemini": func(m string) (llm.Model, error) { return gemini.New(gemini.Config{Model: m, Effort: liveEffort}) },
	"vertex": func(m string) (llm.Model, error) { return vertex.New(vertex.Config{Model: m, Effort: liveEffort}) },
	"bedrock": func(m string) (llm.Model, error) {
		return bedrock.New(bedrock.Config{Model: m, Effort: liveEffort, Images: true})
	},
	"openai":            func(m string) (llm.Model, error) { return openai.New(liveOpenAI(m)) },
	"openai-compatible": func(m string) (llm.Model, error) { return openai.Compatible(liveOpenAI(m)) },
	"ollama":            func(m string) (llm.Model, error) { return openai.Ollama(liveOpenAI(m)) },
	"azure":             func(m string) (llm.Model, error) { return openai.Azure(liveOpenAI(m)) },
}

func liveOpenAI(model string) openai.Config {
	return openai.Config{Model: model, Effort: liveEffort, Images: true}
}

// TestLive runs the scenarios against the real services, which costs money.
func TestLive(t *testing.T) {
	names := strings.Fields(os.Getenv("PADDOCK_TEST_LIVE"))
	if len(names) == 0 {
		t.Fatal("set PADDOCK_TEST_LIVE to the models to try, as PROVIDER:NAME with spaces between them")
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			provider, id, _ := strings.Cut(name, ":")
			open := liveProviders[provider]
			if open == nil {
				t.Fatalf("the providers are %s", slices.Sorted(maps.Keys(liveProviders)))
			}
			model, err := open(id)
			if err != nil {
				t.Fatal(err)
			}
			runScenarios(t, model)
		})
	}
}
