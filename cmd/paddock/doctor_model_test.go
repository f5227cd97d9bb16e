package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/provider/providertest"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/openai"
)

func TestProbeExplainsAFailure(t *testing.T) {
	answering := func(reply llm.Message) string {
		return providertest.Start(t, providertest.Config{API: providertest.Chat, Model: providertest.Func(func(*llm.Request) *llm.Message { return &reply })}).URL
	}
	failing := func(status int, message string) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, fmt.Sprintf(`{"error":{"message":%q}}`, message), status)
		}))
		t.Cleanup(server.Close)
		return server.URL
	}
	calling := func(name string) string {
		return answering(llm.Message{Calls: []llm.ToolCall{{Name: name, Args: []byte(`{"word":"ok"}`)}}})
	}
	closed := httptest.NewServer(nil)
	cases := map[string]string{
		calling(probeTool): "ollama:m answers, and calls tools\nits price is unknown",
		calling("other"):   "ollama:m answers, but did not make",
		answering(llm.Message{Parts: []llm.Part{llm.Text("ok")}}): `no tool support: ollama:m answered "ok"`,
		failing(400, "gemma does not support tools"):              "no tool support: ollama:m: gemma",
		failing(404, "No endpoints found that support tool use"):  "no tool support",
		failing(500, "tools param requires --jinja flag"):         "no tool support",
		failing(401, "Incorrect API key"):                         "wrong key",
		failing(400, "API key not valid"):                         "wrong key",
		failing(404, "model not found"):                           "unknown model",
		failing(429, "insufficient_quota"):                        "quota",
		failing(400, "Your credit balance is too low"):            "quota",
		failing(529, "Overloaded"):                                "the provider is failing",
		failing(400, "something else"):                            "ollama:m: something else",
		closed.URL:                                                "unreachable host",
	}
	closed.Close()
	for url, want := range cases {
		model, err := openai.Ollama(openai.Config{Model: "m", BaseURL: url, MaxRetries: -1})
		if err != nil {
			t.Fatal(err)
		}
		f := probeModel(t.Context(), model)
		if f.err != nil {
			f.detail = f.err.Error()
		}
		if !strings.HasPrefix(f.detail, want) || (f.err == nil) != strings.Contains(want, "answers") {
			t.Errorf("got %+v, want %q", f, want)
		}
	}
}
