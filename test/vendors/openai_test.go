package vendors

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"testing"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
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
		switch api {
		case providertest.Chat:
			return openai.Compatible(cfg)
		case providertest.Azure:
			return openai.Azure(cfg)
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
	for _, api := range []providertest.API{providertest.Responses, providertest.Azure} {
		checkRoundTrip[responseParams](t, openAIRequest(t, api, plain, false))
		// The SDK requires an ID on a reasoning item. Paddock leaves it out on
		// purpose: with store set to false, the ID would name an item that does not exist.
		checkRoundTrip[responseParams](t, openAIRequest(t, api, reasoning, true), "added input.id")
	}
}

func TestMistakesInResponsesAreFound(t *testing.T) {
	checkMistakesAreFound[responseParams](t, openAIRequest(t, providertest.Responses, reasoning, true), map[string]string{
		`"max_output_tokens"`:    `"max_tokens"`,
		`"store":false`:          `"store":"no"`,
		`"instructions"`:         `"system"`,
		`"summary":"auto"`:       `"summarise":"auto"`,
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

var imageURL = "data:" + image.MediaType + ";base64," + base64.StdEncoding.EncodeToString(image.Data)

var noArguments = map[string]any{"type": "object", "properties": map[string]any{}}

func openAIFailure(t *testing.T, err error) (int, string) {
	failure, ok := errors.AsType[*sdk.Error](err)
	if !ok {
		return 0, ""
	}
	checkConforms(t, *failure)
	return failure.StatusCode, failure.Message
}

// connection holds the options of a service. Unlike a whole client, a service reads no settings from the environment.
func connection(url string, credential option.RequestOption) []option.RequestOption {
	return []option.RequestOption{option.WithBaseURL(url), credential, option.WithMaxRetries(0)}
}

func TestResponsesClient(t *testing.T) {
	azureKey := func(key string) option.RequestOption { return option.WithHeader("Api-Key", key) }
	for name, c := range map[string]struct {
		api        providertest.API
		path       string
		credential func(string) option.RequestOption
	}{
		"OpenAI": {providertest.Responses, "", option.WithAPIKey},
		// Azure's documentation has the ordinary client use the v1 API. The SDK's azure package is for the dated ones.
		"Azure with a token": {providertest.Azure, "/openai/v1/", option.WithAPIKey},
		"Azure with a key":   {providertest.Azure, "/openai/v1/", azureKey},
	} {
		t.Run(name, func(t *testing.T) {
			checkClient(t, sdkClient{
				api: c.api, failure: openAIFailure, thinking: true,
				stops: map[llm.Stop]string{"": string(responses.ResponseStatusCompleted), llm.StopLength: "max_output_tokens", llm.StopRefusal: "content_filter"},
				open: func(t *testing.T, url, key, prompt string) sdkDialogue {
					return openResponses(t, responses.NewResponseService(connection(url+c.path, c.credential(key))...), prompt)
				},
			})
		})
	}
}

func openResponses(t *testing.T, service responses.ResponseService, prompt string) sdkDialogue {
	params := responses.ResponseNewParams{
		Model: "m", Instructions: sdk.String("Be brief."), Store: sdk.Bool(false),
		Include: []responses.ResponseIncludable{responses.ResponseIncludableReasoningEncryptedContent},
	}
	for _, tool := range tools {
		params.Tools = append(params.Tools, responses.ToolParamOfFunction(tool.Name, noArguments, false))
	}
	input := responses.ResponseInputParam{responses.ResponseInputItemParamOfMessage(responses.ResponseInputMessageContentListParam{
		responses.ResponseInputContentParamOfInputText(prompt),
		{OfInputImage: &responses.ResponseInputImageParam{ImageURL: sdk.String(imageURL), Detail: responses.ResponseInputImageDetailAuto}},
	}, responses.EasyInputMessageRoleUser)}
	return func() (reply sdkReply, err error) {
		params.Input.OfInputItemList = input
		stream := service.NewStreaming(t.Context(), params)
		defer stream.Close()
		var final responses.Response
		for stream.Next() {
			checkConforms(t, stream.Current())
			switch event := stream.Current().AsAny().(type) {
			case responses.ResponseTextDeltaEvent:
				reply.text += event.Delta
			case responses.ResponseReasoningSummaryTextDeltaEvent:
				reply.reasoning += event.Delta
			case responses.ResponseCompletedEvent:
				final = event.Response
			case responses.ResponseIncompleteEvent:
				final = event.Response
			}
		}
		var results responses.ResponseInputParam
		for _, item := range final.Output {
			switch item := item.AsAny().(type) {
			case responses.ResponseReasoningItem:
				input = append(input, responses.ResponseInputItemUnionParam{OfReasoning: new(item.ToParam())})
			case responses.ResponseOutputMessage:
				input = append(input, responses.ResponseInputItemUnionParam{OfOutputMessage: new(item.ToParam())})
			case responses.ResponseFunctionToolCall:
				input = append(input, responses.ResponseInputItemUnionParam{OfFunctionCall: new(item.ToParam())})
				result := responses.ResponseInputItemParamOfFunctionCallOutput("done")
				result.OfFunctionCallOutput.CallID = sdk.String(item.CallID)
				reply.calls, results = append(reply.calls, item.Name+item.Arguments), append(results, result)
			}
		}
		input = append(input, results...)
		reply.stop = cmp.Or(final.IncompleteDetails.Reason, string(final.Status))
		reply.input, reply.cached, reply.output = final.Usage.InputTokens, final.Usage.InputTokensDetails.CachedTokens, final.Usage.OutputTokens
		return reply, stream.Err()
	}
}

// Reasoning in Chat Completions is an addition of other servers, which the SDK does not know.
func TestChatClient(t *testing.T) {
	checkClient(t, sdkClient{
		api: providertest.Chat, open: openChat, failure: openAIFailure,
		stops: map[llm.Stop]string{"": "tool_calls", llm.StopLength: "length", llm.StopRefusal: "content_filter"},
	})
}

func openChat(t *testing.T, url, key, prompt string) sdkDialogue {
	service := sdk.NewChatCompletionService(connection(url, option.WithAPIKey(key))...)
	params := sdk.ChatCompletionNewParams{
		Model: "m", StreamOptions: sdk.ChatCompletionStreamOptionsParam{IncludeUsage: sdk.Bool(true)},
		Messages: []sdk.ChatCompletionMessageParamUnion{sdk.SystemMessage("Be brief."), sdk.UserMessage([]sdk.ChatCompletionContentPartUnionParam{
			sdk.TextContentPart(prompt), sdk.ImageContentPart(sdk.ChatCompletionContentPartImageImageURLParam{URL: imageURL}),
		})},
	}
	for _, tool := range tools {
		params.Tools = append(params.Tools, sdk.ChatCompletionFunctionTool(sdk.FunctionDefinitionParam{Name: tool.Name, Parameters: noArguments}))
	}
	return func() (reply sdkReply, err error) {
		stream := service.NewStreaming(t.Context(), params)
		defer stream.Close()
		var completion sdk.ChatCompletionAccumulator
		for stream.Next() {
			if checkConforms(t, stream.Current()); !completion.AddChunk(stream.Current()) {
				return reply, errors.New("the client cannot use " + stream.Current().RawJSON())
			}
		}
		for _, choice := range completion.Choices {
			reply.text, reply.stop = choice.Message.Content, choice.FinishReason
			params.Messages = append(params.Messages, choice.Message.ToParam())
			for _, call := range choice.Message.ToolCalls {
				reply.calls = append(reply.calls, call.Function.Name+call.Function.Arguments)
				params.Messages = append(params.Messages, sdk.ToolMessage("done", call.ID))
			}
		}
		usage := completion.Usage
		reply.input, reply.cached, reply.output = usage.PromptTokens, usage.PromptTokensDetails.CachedTokens, usage.CompletionTokens
		return reply, stream.Err()
	}
}
