package provider_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/provider"
	"github.com/paddock/paddock/internal/provider/claudeapi"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/openai"
)

func TestAnErrorInAStreamShowsNoTemporaryToken(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "data: {\"error\":{\"message\":%q}}\n\n", "expired: "+r.Header.Get("Authorization"))
	}))
	defer server.Close()
	api := struct {
		provider.Format
		*provider.Endpoint
	}{&claudeapi.Format{MaxOutput: 100}, &provider.Endpoint{BaseURL: server.URL, Key: "a-temporary-token"}}
	model, err := provider.New(api, provider.Options{Info: llm.Info{Name: "m"}, BaseURL: server.URL, MaxRetries: -1})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := model.Generate(t.Context(), &llm.Request{}, nil); err == nil || !strings.Contains(err.Error(), "expired: Bearer [key]") {
		t.Errorf("got %v", err)
	}
}

func TestChatCountsReasoningAndCachedTokensOfEveryHost(t *testing.T) {
	for fields, want := range map[string]llm.Usage{
		`"total_tokens":110,"completion_tokens_details":{"reasoning_tokens":4}`:  {Input: 100, Output: 10},
		`"total_tokens":150,"completion_tokens_details":{"reasoning_tokens":40}`: {Input: 100, Output: 50},
		`"cached_tokens":60`:           {Input: 100, Output: 10, CacheRead: 60},
		`"prompt_cache_hit_tokens":60`: {Input: 100, Output: 10, CacheRead: 60},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"choices":[{"message":{"content":"hi"},"finish_reason":"stop"}],"usage":{"prompt_tokens":100,"completion_tokens":10,%s}}`, fields)
		}))
		t.Cleanup(server.Close)
		model, err := openai.Compatible(openai.Config{Model: "m", BaseURL: server.URL})
		if err != nil {
			t.Fatal(err)
		}
		if reply, err := model.Generate(t.Context(), &llm.Request{}, nil); err != nil || reply.Usage != want {
			t.Errorf("with %s: %+v, %v", fields, reply, err)
		}
	}
}
