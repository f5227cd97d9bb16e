package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/provider/providertest"
	"github.com/paddock/paddock/llm"
)

func TestCloudModelsRunAnAgent(t *testing.T) {
	providertest.IsolateClouds(t)
	t.Setenv("TEAM_KEY", "example")
	t.Setenv("GOOGLE_CLOUD_PROJECT", providertest.Project)
	t.Setenv("GOOGLE_CLOUD_LOCATION", providertest.Location)
	listThenAnswer := providertest.Func(func(req *llm.Request) *llm.Message {
		if last := req.Messages[len(req.Messages)-1]; last.Role == llm.Tool && !last.Failed {
			return &llm.Message{Parts: []llm.Part{llm.Text("Listed.")}}
		}
		return &llm.Message{Calls: []llm.ToolCall{{Name: "ls", Args: []byte(`{"path":"/"}`)}}}
	})
	for name, api := range map[string]providertest.API{
		"gemini:gemini-2.5-pro":                               providertest.Gemini,
		"vertex:gemini-3.7-flash":                             providertest.VertexGemini,
		"vertex:claude-haiku-4-5@20251001":                    providertest.VertexClaude,
		"bedrock:us.anthropic.claude-haiku-4-5-20251001-v1:0": providertest.Bedrock,
	} {
		t.Run(string(api), func(t *testing.T) {
			server := providertest.Start(t, providertest.Config{API: api, Key: "example", Thinking: true, Model: listThenAnswer})
			file := load(t, write(t, fmt.Sprintf("model: {name: %q, base_url: %q, api_key_env: TEAM_KEY, thinking_budget: 2345}", name, server.URL)))
			cfg := build(t, file, Options{DataDir: t.TempDir()})
			if info := cfg.Model.Info(); info.Name != name || info.ContextWindow < 200_000 || info.Price == nil {
				t.Errorf("the model is %+v", info)
			}
			agent, err := paddock.New(cfg)
			if err != nil {
				t.Fatal(err)
			}
			defer agent.Close()
			run, err := agent.Start(t.Context(), paddock.Request{Prompt: "List the files."})
			if err != nil {
				t.Fatal(err)
			}
			result, err := run.Wait()
			if stats := server.Stats(); err != nil || result.Text != "Listed." || stats.Requests != 2 || !strings.Contains(string(stats.LastBody), ":2345") {
				t.Errorf("got %+v and %v after %d requests", result, err, stats.Requests)
			}
		})
	}
}
