package vendors

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime/document"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime/types"

	"github.com/paddock/paddock/internal/provider/providertest"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/bedrock"
)

// The ARN has colons and a slash, which a signature escapes twice.
const bedrockModel = "arn:aws:bedrock:us-east-1:111122223333:inference-profile/us.anthropic.claude-sonnet-4-5-20250929-v1:0"

func converse(t *testing.T, url, secret string, input *bedrockruntime.ConverseStreamInput) (events []types.ConverseStreamOutput, err error) {
	client := bedrockruntime.New(bedrockruntime.Options{
		Region: providertest.Region, BaseEndpoint: &url,
		Credentials: credentials.NewStaticCredentialsProvider(providertest.AccessKeyID, secret, providertest.SessionToken),
	})
	input.ModelId = new(bedrockModel)
	output, err := client.ConverseStream(t.Context(), input)
	if err != nil {
		return nil, err
	}
	stream := output.GetStream()
	defer stream.Close()
	for event := range stream.Events() {
		events = append(events, event)
	}
	return events, stream.Err()
}

// assemble turns the events of a reply into the message to send back.
func assemble(t *testing.T, events []types.ConverseStreamOutput) (reply types.Message, calls []*string) {
	var text, signature string
	var redacted []byte
	var call *types.ToolUseBlockStart
	for _, event := range events {
		switch event := event.(type) {
		case *types.ConverseStreamOutputMemberMessageStart:
			reply.Role = event.Value.Role
		case *types.ConverseStreamOutputMemberContentBlockStart:
			call = &event.Value.Start.(*types.ContentBlockStartMemberToolUse).Value
		case *types.ConverseStreamOutputMemberContentBlockDelta:
			if index := event.Value.ContentBlockIndex; int(*index) != len(reply.Content) {
				t.Errorf("block %d has the index %d", len(reply.Content), *index)
			}
			switch delta := event.Value.Delta.(type) {
			case *types.ContentBlockDeltaMemberText:
				text += delta.Value
			case *types.ContentBlockDeltaMemberToolUse:
				text += *delta.Value.Input
			case *types.ContentBlockDeltaMemberReasoningContent:
				switch reasoning := delta.Value.(type) {
				case *types.ReasoningContentBlockDeltaMemberText:
					text += reasoning.Value
				case *types.ReasoningContentBlockDeltaMemberSignature:
					signature = reasoning.Value
				case *types.ReasoningContentBlockDeltaMemberRedactedContent:
					redacted = reasoning.Value
				}
			}
		case *types.ConverseStreamOutputMemberContentBlockStop:
			var block types.ContentBlock = &types.ContentBlockMemberText{Value: text}
			switch {
			case call != nil:
				var input map[string]any
				if err := json.Unmarshal([]byte(text), &input); err != nil {
					t.Fatal(err)
				}
				block = &types.ContentBlockMemberToolUse{Value: types.ToolUseBlock{ToolUseId: call.ToolUseId, Name: call.Name, Input: document.NewLazyDocument(input)}}
				calls = append(calls, call.ToolUseId)
			case signature != "":
				signed := types.ReasoningTextBlock{Text: new(text), Signature: new(signature)}
				block = &types.ContentBlockMemberReasoningContent{Value: &types.ReasoningContentBlockMemberReasoningText{Value: signed}}
			case redacted != nil:
				block = &types.ContentBlockMemberReasoningContent{Value: &types.ReasoningContentBlockMemberRedactedContent{Value: redacted}}
			}
			reply.Content = append(reply.Content, block)
			text, signature, redacted, call = "", "", nil, nil
		case *types.ConverseStreamOutputMemberMessageStop:
			if event.Value.StopReason != types.StopReasonToolUse {
				t.Errorf("the reply ended with %q", event.Value.StopReason)
			}
		case *types.ConverseStreamOutputMemberMetadata:
			if u := event.Value.Usage; *u.TotalTokens != *u.InputTokens+*u.CacheReadInputTokens+*u.CacheWriteInputTokens+*u.OutputTokens {
				t.Errorf("the usage is %+v", u)
			}
		default:
			t.Errorf("the SDK does not know the event %+v", event)
		}
	}
	return reply, calls
}

// AWS's SDK and Paddock hold the same signed conversation, and must end with the same request.
func TestBedrock(t *testing.T) {
	providertest.IsolateClouds(t)
	point := types.CachePointBlock{Type: types.CachePointTypeDefault}
	picture := types.ImageBlock{Format: types.ImageFormatPng, Source: &types.ImageSourceMemberBytes{Value: image.Data}}
	input := &bedrockruntime.ConverseStreamInput{
		System:          []types.SystemContentBlock{&types.SystemContentBlockMemberText{Value: "Be brief."}, &types.SystemContentBlockMemberCachePoint{Value: point}},
		InferenceConfig: &types.InferenceConfiguration{MaxTokens: aws.Int32(4000)},
		OutputConfig:    &types.OutputConfig{Effort: new("low")},
		ToolConfig:      &types.ToolConfiguration{},

		AdditionalModelRequestFields: document.NewLazyDocument(map[string]any{"thinking": map[string]any{"type": "adaptive", "display": "summarized"}}),
	}
	for _, tool := range tools {
		input.ToolConfig.Tools = append(input.ToolConfig.Tools, &types.ToolMemberToolSpec{Value: types.ToolSpecification{
			Name: &tool.Name, Description: &tool.Description, InputSchema: &types.ToolInputSchemaMemberJson{Value: document.NewLazyDocument(schema(t, tool))},
		}})
	}
	input.ToolConfig.Tools = append(input.ToolConfig.Tools, &types.ToolMemberCachePoint{Value: point})

	server := serve(t, providertest.Bedrock, true)
	history := []types.Message{{Role: types.ConversationRoleUser, Content: []types.ContentBlock{
		&types.ContentBlockMemberText{Value: "What is this?"}, &types.ContentBlockMemberImage{Value: picture},
	}}}
	for range turns {
		input.Messages = slices.Clone(history)
		for i := len(history) - 1; i >= max(len(history)-3, 0); i -= 2 { // the last two user messages
			input.Messages[i].Content = append(slices.Clip(history[i].Content), &types.ContentBlockMemberCachePoint{Value: point})
		}
		events, err := converse(t, server.URL, key, input)
		if err != nil {
			t.Fatal(err)
		}
		reply, calls := assemble(t, events)
		history = append(history, reply, types.Message{Role: types.ConversationRoleUser, Content: []types.ContentBlock{
			&types.ContentBlockMemberToolResult{Value: types.ToolResultBlock{ToolUseId: calls[0], Status: types.ToolResultStatusError, Content: []types.ToolResultContentBlock{
				&types.ToolResultContentBlockMemberText{Value: "no such folder"},
			}}},
			&types.ContentBlockMemberToolResult{Value: types.ToolResultBlock{ToolUseId: calls[1], Content: []types.ToolResultContentBlock{
				&types.ToolResultContentBlockMemberText{Value: "the screen"}, &types.ToolResultContentBlockMemberImage{Value: picture},
			}}},
			&types.ContentBlockMemberText{Value: "Go on."},
		}})
	}
	t.Setenv("AWS_ACCESS_KEY_ID", providertest.AccessKeyID)
	t.Setenv("AWS_SECRET_ACCESS_KEY", key)
	t.Setenv("AWS_SESSION_TOKEN", providertest.SessionToken)
	checkSame(t, request(t, providertest.Bedrock, true, func(url string) (llm.Model, error) {
		return bedrock.New(bedrock.Config{Model: bedrockModel, BaseURL: url, Effort: "low"})
	}), server)

	_, err := converse(t, server.URL, "wrong", input)
	if denied, ok := errors.AsType[*types.AccessDeniedException](err); !ok || !strings.Contains(*denied.Message, "does not match") {
		t.Errorf("the SDK read a wrong signature's error as %v", err)
	}
}

func serveFrames(t *testing.T, frames string) (url string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/vnd.amazon.eventstream")
		fmt.Fprint(w, providertest.Frame("messageStart", `{"role":"assistant"}`), frames)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestBedrockExceptionFrames(t *testing.T) {
	providertest.IsolateClouds(t)
	for kind, want := range map[string]any{
		"throttlingException":         new(*types.ThrottlingException),
		"validationException":         new(*types.ValidationException),
		"modelStreamErrorException":   new(*types.ModelStreamErrorException),
		"internalServerException":     new(*types.InternalServerException),
		"serviceUnavailableException": new(*types.ServiceUnavailableException),
	} {
		_, err := converse(t, serveFrames(t, providertest.Frame(kind, `{"message":"Oops."}`)), key, &bedrockruntime.ConverseStreamInput{})
		if !errors.As(err, want) || !strings.Contains(err.Error(), "Oops.") {
			t.Errorf("the SDK read %s as %v", kind, err)
		}
	}
}

func TestEveryBedrockStopReasonIsKnown(t *testing.T) {
	for _, reason := range types.StopReason("").Values() {
		url := serveFrames(t, providertest.Frame("messageStop", fmt.Sprintf(`{"stopReason":%q}`, reason)))
		model, err := bedrock.New(bedrock.Config{Model: bedrockModel, BaseURL: url, APIKey: key, MaxRetries: -1})
		if err != nil {
			t.Fatal(err)
		}
		if _, err := model.Generate(t.Context(), &llm.Request{}, nil); err != nil && strings.Contains(err.Error(), "not known") {
			t.Error(err)
		}
	}
}
