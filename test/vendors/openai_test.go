package vendors

import (
	"encoding/json"
	"testing"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/responses"
	"github.com/tidwall/gjson"

	"github.com/paddock/paddock/internal/provider/providertest"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/openai"
)

var (
	plain     = openai.Config{Model: "gpt-4o", Temperature: new(0.5)}
	reasoning = openai.Config{Model: "gpt-5", Effort: "low"}
)

func openAIRequest(t *testing.T, api providertest.API, cfg openai.Config, thinking bool) string {
	return request(t, api, thinking, func(url string) (llm.Model, error) {
		cfg.BaseURL, cfg.APIKey = url, key
		if api == providertest.Chat {
			return openai.Compatible(cfg)
		}
		return openai.New(cfg)
	})
}

// responseParams decodes input items one at a time. A message may omit its type
// field, and the SDK encodes such a message, but its union cannot decode one.
type responseParams struct{ responses.ResponseNewParams }

func (p *responseParams) UnmarshalJSON(data []byte) error {
	if err := p.ResponseNewParams.UnmarshalJSON(data); err != nil {
		return err
	}
	items := gjson.GetBytes(data, "input").Array()
	p.Input.OfInputItemList = make(responses.ResponseInputParam, len(items))
	for i, item := range items {
		var target any = &p.Input.OfInputItemList[i]
		if !item.Get("type").Exists() {
			target = &p.Input.OfInputItemList[i].OfMessage
		}
		if err := json.Unmarshal([]byte(item.Raw), target); err != nil {
			return err
		}
	}
	return nil
}

func TestResponses(t *testing.T) {
	checkRoundTrip[responseParams](t, openAIRequest(t, providertest.Responses, plain, false))
	// The SDK requires an ID on a reasoning item. Paddock leaves it out on
	// purpose: with store set to false, the ID would name an item that does not exist.
	checkRoundTrip[responseParams](t, openAIRequest(t, providertest.Responses, reasoning, true), "added input.id")
}

func TestMistakesInResponsesAreFound(t *testing.T) {
	checkMistakesAreFound[responseParams](t, openAIRequest(t, providertest.Responses, reasoning, true), map[string]string{
		`"max_output_tokens"`:    `"max_tokens"`,
		`"store":false`:          `"store":"no"`,
		`"instructions"`:         `"system"`,
		`"effort"`:               `"level"`,
		`"parameters"`:           `"input_schema"`,
		`"image_url"`:            `"url"`,
		`"encrypted_content"`:    `"encrypted"`,
		`"phase"`:                `"stage"`,
		`"arguments"`:            `"args"`,
		`"function_call_output"`: `"function_result"`,
	})
}

func TestChat(t *testing.T) {
	checkRoundTrip[sdk.ChatCompletionNewParams](t, openAIRequest(t, providertest.Chat, plain, false))
	checkRoundTrip[sdk.ChatCompletionNewParams](t, openAIRequest(t, providertest.Chat, reasoning, false))
	// Other servers add these fields to OpenAI's format. Paddock returns them only to a server that sent them.
	checkRoundTrip[sdk.ChatCompletionNewParams](t, openAIRequest(t, providertest.Chat, reasoning, true),
		"lost messages.reasoning_content", "lost messages.tool_calls.extra_content.signature")
}

func TestMistakesInChatAreFound(t *testing.T) {
	checkMistakesAreFound[sdk.ChatCompletionNewParams](t, openAIRequest(t, providertest.Chat, reasoning, false), map[string]string{
		`"max_completion_tokens"`: `"max_output_tokens"`,
		`"reasoning_effort"`:      `"effort"`,
		`"include_usage"`:         `"usage"`,
		`"parameters"`:            `"input_schema"`,
		`"url"`:                   `"uri"`,
		`"arguments"`:             `"args"`,
		`"tool_call_id"`:          `"call_id"`,
	})
}
