package provider_test

import (
	"errors"
	"io"
	"net"
	"net/http"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/paddock/paddock/internal/provider/providertest"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/anthropic"
	"github.com/paddock/paddock/llm/openai"
)

func cleanEnvironment(t *testing.T) {
	for _, name := range []string{"ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "OPENAI_API_KEY", "OPENAI_BASE_URL", "OLLAMA_HOST", "OLLAMA_API_KEY",
		"AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"} {
		t.Setenv(name, "")
	}
}

func TestBadSettings(t *testing.T) {
	cleanEnvironment(t)
	failure := func(_ llm.Model, err error) error { return err }
	for want, err := range map[string]error{
		"set ANTHROPIC_API_KEY": failure(anthropic.New(anthropic.Config{Model: "m"})),
		"set OPENAI_API_KEY":    failure(openai.New(openai.Config{Model: "m"})),
		"OPENAI_BASE_URL":       failure(openai.Compatible(openai.Config{Model: "m"})),
		"name of a model":       failure(openai.Ollama(openai.Config{})),
		"must begin with http":  failure(openai.Compatible(openai.Config{Model: "m", BaseURL: "localhost:8080"})),
		"cannot hold":           failure(openai.Compatible(openai.Config{Model: "m", BaseURL: "http://h.invalid/?key=" + key})),
		"line break":            failure(openai.New(openai.Config{Model: "m", APIKey: key + "\nmore"})),
		"nothing for input":     failure(openai.Ollama(openai.Config{Model: "m", ContextWindow: 100, MaxOutput: 100})),
		"at least 1024":         failure(anthropic.New(anthropic.Config{Model: "m", APIKey: key, ThinkingBudget: 5})),
	} {
		wantError(t, err, want)
	}
}

// sent returns the request that the model made by build sends, and its body.
func sent(t *testing.T, build func(*http.Client) (llm.Model, error)) (req *http.Request, body []byte) {
	model, err := build(&http.Client{Transport: transport(func(r *http.Request) (*http.Response, error) {
		req = r
		body, _ = io.ReadAll(r.Body)
		return response(http.StatusTeapot, ""), nil
	})})
	if err != nil {
		t.Fatal(err)
	}
	_, _, err = try(t, model)
	wantError(t, err, "418")
	return req, body
}

func TestOllamaAddressAndKey(t *testing.T) {
	cleanEnvironment(t)
	t.Setenv("OPENAI_API_KEY", key)
	t.Setenv("OPENAI_BASE_URL", "http://other.invalid")
	for host, want := range map[string]string{
		"": "http://127.0.0.1:11434", ":9": "http://127.0.0.1:9", "box.invalid": "http://box.invalid:11434",
		"https://box.invalid/": "https://box.invalid", "http://box.invalid:1/v1/": "http://box.invalid:1",
	} {
		t.Setenv("OLLAMA_HOST", host)
		req, _ := sent(t, func(c *http.Client) (llm.Model, error) {
			return openai.Ollama(openai.Config{Model: "m", HTTPClient: c})
		})
		if req.URL.String() != want+"/v1/chat/completions" || req.Header.Get("Authorization") != "" {
			t.Errorf("%q: %s with %v", host, req.URL, req.Header)
		}
	}
}

func TestSettingsAreSent(t *testing.T) {
	cleanEnvironment(t)
	const url = "http://provider.invalid/v1"
	claude := func(cfg anthropic.Config) []byte {
		_, body := sent(t, func(c *http.Client) (llm.Model, error) {
			cfg.BaseURL, cfg.APIKey, cfg.HTTPClient = url, key, c
			return anthropic.New(cfg)
		})
		return body
	}
	gpt := func(build func(openai.Config) (llm.Model, error), cfg openai.Config) []byte {
		_, body := sent(t, func(c *http.Client) (llm.Model, error) {
			cfg.BaseURL, cfg.APIKey, cfg.HTTPClient = url, key, c
			return build(cfg)
		})
		return body
	}
	for _, c := range []struct {
		body        []byte
		paths, want string
	}{
		{claude(anthropic.Config{Model: "claude-sonnet-4-6", Effort: "low"}), "[max_tokens,thinking.type,output_config.effort]", `[32000,"adaptive","low"]`},
		{claude(anthropic.Config{Model: "claude-haiku-4-5", ThinkingBudget: 2000, ContextWindow: 16000}), "[max_tokens,thinking.budget_tokens]", `[4000,2000]`},
		{claude(anthropic.Config{Model: "m", Temperature: new(0.0)}), "[temperature,thinking]", `[]`},
		{gpt(openai.New, openai.Config{Model: "gpt-5", Effort: "low", MaxOutput: 5}), "[reasoning.effort,reasoning.summary,max_output_tokens,include.#]", `["low","auto",16,1]`},
		{gpt(openai.New, openai.Config{Model: "gpt-4o", Temperature: new(0.5)}), "[temperature,include,max_output_tokens]", `[0.5]`},
		{gpt(openai.Compatible, openai.Config{Model: "o3", MaxOutput: 99}), "{max_tokens,max_completion_tokens}", `{"max_completion_tokens":99}`},
		{gpt(openai.Compatible, openai.Config{Model: "qwen3", MaxOutput: 99}), "{max_tokens,max_completion_tokens}", `{"max_tokens":99}`},
	} {
		if got := gjson.GetBytes(c.body, c.paths).Raw; got != c.want {
			t.Errorf("%s = %s, want %s", c.paths, got, c.want)
		}
	}
}

func TestUnreachableServer(t *testing.T) {
	_, _, err := try(t, canned(t, providertest.Chat, -1, func(*http.Request) (*http.Response, error) {
		return nil, &net.OpError{Op: "dial", Err: errors.New("connection refused")}
	}))
	wantError(t, err, "connection refused; check that the server is running at http://provider.invalid/v1")
}
