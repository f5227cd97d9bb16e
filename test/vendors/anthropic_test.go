package vendors

import (
	"testing"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"

	"github.com/paddock/paddock/internal/provider/providertest"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/anthropic"
)

func messagesRequest(t *testing.T, cfg anthropic.Config) string {
	return request(t, providertest.Anthropic, cfg.Effort != "" || cfg.ThinkingBudget != 0, func(url string) (llm.Model, error) {
		cfg.Model, cfg.BaseURL, cfg.APIKey = "claude-sonnet-4-6", url, key
		return anthropic.New(cfg)
	})
}

func TestMessages(t *testing.T) {
	for name, cfg := range map[string]anthropic.Config{
		"defaults":        {},
		"temperature":     {Temperature: new(0.5)},
		"effort":          {Effort: "low"},
		"thinking budget": {ThinkingBudget: 2000},
	} {
		t.Run(name, func(t *testing.T) {
			checkRoundTrip[sdk.MessageNewParams](t, messagesRequest(t, cfg))
		})
	}
}

func TestMistakesInMessagesAreFound(t *testing.T) {
	checkMistakesAreFound[sdk.MessageNewParams](t, messagesRequest(t, anthropic.Config{Effort: "low"}), map[string]string{
		`"max_tokens":4000,`:   ``,
		`"max_tokens":4000`:    `"max_tokens":"4000"`,
		`"output_config"`:      `"output"`,
		`"display"`:            `"show"`,
		`"input_schema"`:       `"parameters"`,
		`"cache_control"`:      `"cache"`,
		`"media_type"`:         `"mime_type"`,
		`"signature"`:          `"signed"`,
		`"redacted_thinking"`:  `"hidden_thinking"`,
		`"tool_use_id"`:        `"call_id"`,
		`"is_error"`:           `"failed"`,
		`"type":"tool_result"`: `"type":"result"`,
	})
}
