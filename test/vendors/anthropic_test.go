package vendors

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/shared"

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

func TestMessagesClient(t *testing.T) {
	checkClient(t, sdkClient{
		api: providertest.Anthropic, open: openMessages, thinking: true,
		stops: map[llm.Stop]string{
			"": string(sdk.StopReasonToolUse), llm.StopLength: string(sdk.StopReasonMaxTokens), llm.StopRefusal: string(sdk.StopReasonRefusal),
		},
		failure: func(t *testing.T, err error) (int, string) {
			failure, ok := errors.AsType[*sdk.Error](err)
			var body shared.ErrorResponse
			if !ok || json.Unmarshal([]byte(failure.RawJSON()), &body) != nil {
				return 0, ""
			}
			checkConforms(t, body)
			return failure.StatusCode, failure.Message
		},
	})
}

func openMessages(t *testing.T, url, key, prompt string) sdkDialogue {
	// Unlike a whole client, a service reads no settings from the environment.
	service := sdk.NewMessageService(option.WithBaseURL(url), option.WithAPIKey(key), option.WithMaxRetries(0))
	params := sdk.MessageNewParams{
		Model: "m", MaxTokens: 4000, Thinking: sdk.ThinkingConfigParamOfEnabled(2000),
		System: []sdk.TextBlockParam{{Text: "Be brief.", CacheControl: sdk.NewCacheControlEphemeralParam()}},
		Messages: []sdk.MessageParam{sdk.NewUserMessage(
			sdk.NewTextBlock(prompt), sdk.NewImageBlockBase64(image.MediaType, base64.StdEncoding.EncodeToString(image.Data)),
		)},
	}
	for _, tool := range tools {
		params.Tools = append(params.Tools, sdk.ToolUnionParamOfTool(sdk.ToolInputSchemaParam{Properties: map[string]any{}}, tool.Name))
	}
	return func() (reply sdkReply, err error) {
		stream := service.NewStreaming(t.Context(), params)
		defer stream.Close()
		var message sdk.Message
		for stream.Next() {
			checkConforms(t, stream.Current())
			if err := message.Accumulate(stream.Current()); err != nil {
				return reply, err
			}
		}
		var results []sdk.ContentBlockParamUnion
		for _, block := range message.Content {
			reply.text, reply.reasoning = reply.text+block.Text, reply.reasoning+block.Thinking
			if call, ok := block.AsAny().(sdk.ToolUseBlock); ok {
				reply.calls = append(reply.calls, call.Name+string(call.Input))
				results = append(results, sdk.NewToolResultBlock(call.ID, "done", false))
			}
		}
		params.Messages = append(params.Messages, message.ToParam(), sdk.NewUserMessage(results...))
		usage := message.Usage
		reply.stop, reply.cached, reply.output = string(message.StopReason), usage.CacheReadInputTokens, usage.OutputTokens
		reply.input = usage.InputTokens + usage.CacheReadInputTokens + usage.CacheCreationInputTokens
		return reply, stream.Err()
	}
}

// TestNonconformingEventsAreFound proves that checkConforms can fail.
func TestNonconformingEventsAreFound(t *testing.T) {
	for event, want := range map[string]string{
		`{"type":"content_block_stop"}`:                                          "Index is missing",
		`{"type":"content_block_stop","index":0,"last":true}`:                    "last is unknown",
		`{"type":"content_block_stop","index":[]}`:                               "Index cannot be []",
		`{"type":"content_block_delta","index":0,"delta":{"type":"word_delta"}}`: "Delta is of an unknown kind",
	} {
		var decoded sdk.MessageStreamEventUnion
		err := json.Unmarshal([]byte(event), &decoded)
		if got := strings.Join(faults("", reflect.ValueOf(decoded)), "; "); err != nil || !strings.Contains(got, want) {
			t.Errorf("%s: found %q, %v; want %q", event, got, err, want)
		}
	}
}
