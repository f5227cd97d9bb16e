package provider_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/paddock/paddock/internal/provider/providertest"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/anthropic"
	"github.com/paddock/paddock/llm/bedrock"
	"github.com/paddock/paddock/llm/openai"
)

// hosted returns a model whose requests answer handles, and the bodies sent so far.
func hosted(t *testing.T, build func(openai.Config) (llm.Model, error), name string, answer func(body string) *http.Response) (llm.Model, *[]string) {
	var bodies []string
	model, err := build(openai.Config{Model: name, Effort: "low", BaseURL: "http://provider.invalid", APIKey: key, HTTPClient: &http.Client{
		Transport: transport(func(r *http.Request) (*http.Response, error) {
			body, err := io.ReadAll(r.Body)
			bodies = append(bodies, string(body))
			return answer(string(body)), err
		}),
	}})
	if err != nil {
		t.Fatal(err)
	}
	return model, &bodies
}

func TestRefusedOptionalFieldStaysOut(t *testing.T) {
	for _, c := range []struct {
		api                   providertest.API
		model, field, refusal string
	}{
		{providertest.Responses, "m", "include", `"message":"Encrypted content is not supported with this model.","param":"include"`},
		{providertest.Responses, "o3", "reasoning.summary", `"message":"Your organization must be verified to generate reasoning summaries."`},
		{providertest.Chat, "anthropic/claude", "cache_control.type", `"message":"Unrecognized request argument supplied: cache_control"`},
		{providertest.Chat, "deepseek-r1", "messages.2.reasoning_content", `"message":"property 'reasoning_content' is unsupported"`},
	} {
		stream, build := recorded(t, c.api, textMessage(llm.Assistant, "fine")), openai.New
		if c.api == providertest.Chat {
			build = openai.Compatible
		}
		model, bodies := hosted(t, build, c.model, func(body string) *http.Response {
			if gjson.Get(body, c.field).Exists() {
				return response(http.StatusBadRequest, `{"error":{`+c.refusal+`}}`)
			}
			return response(http.StatusOK, stream)
		})
		for range 3 {
			if reply := ask(t, model, textMessage(llm.Assistant, "earlier")); reply.Native != nil {
				t.Errorf("%s: reasoning was given up too: %s", c.field, reply.Native.Data)
			}
		}
		if len(*bodies) != 4 {
			t.Errorf("%s: %d requests for 3 replies, want 4", c.field, len(*bodies))
		}
	}
}

func TestOnlyClaudeAsksAGatewayToCache(t *testing.T) {
	stream := finish("stop") + `data: {"usage":{"prompt_tokens":9,"prompt_tokens_details":{"cache_write_tokens":7}}}`
	for name, want := range map[string]string{"anthropic/claude-sonnet-5.5": `{"type":"ephemeral"}`, "openai/gpt-5": ""} {
		model, bodies := hosted(t, openai.Compatible, name, func(string) *http.Response { return response(http.StatusOK, stream) })
		if reply := ask(t, model); gjson.Get((*bodies)[0], "cache_control").Raw != want || reply.Usage.CacheWrite != 7 {
			t.Errorf("%s: sent %s and counted %+v", name, *bodies, reply.Usage)
		}
	}
}

func TestDeepSeekGetsReasoningOnEveryReply(t *testing.T) {
	streams := []string{delta(`"reasoning_content":"hm"`), delta(`"reasoning_content":""`), ""}
	model, bodies := hosted(t, openai.Compatible, "deepseek-v4-pro", func(string) *http.Response {
		if len(streams) == 0 {
			return response(http.StatusBadRequest, `{"error":{"message":"The reasoning_content in the thinking mode must be passed back to the API."}}`)
		}
		stream := streams[0] + piece("", "ls", "{}") + finish("tool_calls")
		streams = streams[1:]
		return response(http.StatusOK, stream)
	})
	history := []*llm.Message{textMessage(llm.Assistant, "from another model")}
	for range 3 {
		history = append(history, withResults(ask(t, model, history...))...)
	}
	_, _, err := try(t, model, history...)
	wantError(t, err, "must be passed back")
	if got := gjson.Get((*bodies)[3], `messages.#(role=="assistant")#.reasoning_content`).Raw; got != `[" ","hm"," "," "]` || len(*bodies) != 4 {
		t.Errorf("sent %s, in the last of %d requests", got, len(*bodies))
	}
}

func TestThinkElementIsReasoningAndGoesBackUnchanged(t *testing.T) {
	for _, c := range []struct{ content, reasoning, text string }{
		{"<think>\na < b </thin\n</think>\n\nYes.", "\na < b </thin\n", "Yes."},
		{"\n<think></think>Use <think> tags.</think>", "", "Use <think> tags.</think>"},
		{"<think>only a call</think>\n", "only a call", ""},
		{"<think>never closed</th", "never closed</th", ""},
		{" <thing>", "", " <thing>"},
		{"<th", "", "<th"},
	} {
		for size := 1; size <= len(c.content); size++ {
			var stream strings.Builder
			for part := range slices.Chunk([]byte(c.content), size) {
				stream.WriteString(delta(fmt.Sprintf(`"content":%q`, part)))
			}
			model, bodies := hosted(t, openai.Compatible, "MiniMax-M2", func(string) *http.Response {
				return response(http.StatusOK, stream.String()+piece("", "ls", "{}")+finish("tool_calls"))
			})
			reply, shown, err := try(t, model)
			if err != nil || reply.Text() != c.text || shown.text != c.text || shown.reasoning != c.reasoning {
				t.Fatalf("%q in pieces of %d: showed %+v, %v", c.content, size, shown, err)
			}
			ask(t, model, withResults(reply)...)
			if got := gjson.Get((*bodies)[1], "messages.2.content").Str; got != c.content {
				t.Fatalf("%q in pieces of %d went back as %q", c.content, size, got)
			}
		}
	}
}

func TestClaudeOnBedrockWarnsOfATemperature(t *testing.T) {
	_, server := start(t, providertest.Config{API: providertest.Bedrock})
	model, err := bedrock.New(bedrock.Config{Model: "anthropic.claude-opus-4-7", BaseURL: server.URL, APIKey: key, Effort: "low", Temperature: new(1.0)})
	if err != nil {
		t.Fatal(err)
	}
	if _, shown, err := try(t, model); err != nil || len(shown.warnings) != 1 || !strings.Contains(shown.warnings[0], "temperature") {
		t.Errorf("got %v and the warnings %q", err, shown.warnings)
	}
}

func TestAnthropicWarnsOfATemperature(t *testing.T) {
	_, server := start(t, providertest.Config{API: providertest.Anthropic})
	model, err := anthropic.New(anthropic.Config{Model: "m", BaseURL: server.URL, APIKey: key, Effort: "low", Temperature: new(1.0)})
	if err != nil {
		t.Fatal(err)
	}
	if _, shown, err := try(t, model); err != nil || len(shown.warnings) != 1 || !strings.Contains(shown.warnings[0], "temperature") {
		t.Errorf("got %v and the warnings %q", err, shown.warnings)
	}
}
