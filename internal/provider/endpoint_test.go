package provider_test

import (
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/paddock/paddock/internal/provider/providertest"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/anthropic"
	"github.com/paddock/paddock/llm/openai"
)

func TestHeaders(t *testing.T) {
	cleanEnvironment(t)
	t.Setenv("OPENAI_ORG_ID", "org")
	t.Setenv("OPENAI_PROJECT_ID", "project")
	// The vendors' SDKs read these variables. Paddock does not.
	t.Setenv("ANTHROPIC_AUTH_TOKEN", "other")
	t.Setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Other: 1")
	t.Setenv("OPENAI_CUSTOM_HEADERS", "X-Other: 1")
	claude := func(cfg openai.Config) (llm.Model, error) {
		return anthropic.New(anthropic.Config{Model: cfg.Model, BaseURL: cfg.BaseURL, APIKey: cfg.APIKey, HTTPClient: cfg.HTTPClient})
	}
	bearer := []string{"Bearer " + key}
	for _, c := range []struct {
		name, key string
		build     func(openai.Config) (llm.Model, error)
		want      http.Header
	}{
		{"anthropic", key, claude, http.Header{"Authorization": bearer, "X-Api-Key": {key}, "Anthropic-Version": {"2026-10-21"}}},
		{"openai", key, openai.New, http.Header{"Authorization": bearer, "Openai-Organization": {"org"}, "Openai-Project": {"project"}}},
		{"compatible", key, openai.Compatible, http.Header{"Authorization": bearer}},
		{"compatible without a key", "", openai.Compatible, http.Header{}},
		{"ollama", key, openai.Ollama, http.Header{"Authorization": bearer}},
	} {
		req, body := sent(t, func(client *http.Client) (llm.Model, error) {
			return c.build(openai.Config{Model: "m", BaseURL: "http://provider.invalid", APIKey: c.key, HTTPClient: client})
		})
		maps.Copy(c.want, http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json"}, "User-Agent": {"paddock"}})
		if !maps.EqualFunc(req.Header, c.want, slices.Equal) {
			t.Errorf("%s sent %v, want %v", c.name, req.Header, c.want)
		}
		if _, limited := req.Context().Deadline(); limited || req.Method != http.MethodPost || req.ContentLength != int64(len(body)) {
			t.Errorf("%s sent %s with length %d and deadline %v", c.name, req.Method, req.ContentLength, limited)
		}
	}
}

func TestBaseURL(t *testing.T) {
	const host = "https://provider.invalid:8443"
	for api, paths := range map[providertest.API]map[string]string{
		providertest.Anthropic: {"": "/v1/messages", "/v1": "/v1/messages", "/gateway": "/gateway/v1/messages", "/a%2Fb/v1": "/a%2Fb/v1/messages"},
		providertest.Responses: {"": "/responses", "/gateway/v1": "/gateway/v1/responses"},
		providertest.Chat:      {"": "/chat/completions", "/a%2Fb/v1": "/a%2Fb/v1/chat/completions"},
	} {
		for base, want := range paths {
			for _, url := range []string{host + base, host + base + "/"} {
				req, _ := sent(t, func(client *http.Client) (llm.Model, error) {
					return adapter(t, api, openai.Config{BaseURL: url, HTTPClient: client}), nil
				})
				if req.URL.String() != host+want {
					t.Errorf("%s with %s sent to %s, want %s", api, url, req.URL, host+want)
				}
			}
		}
	}
}

func TestKeysDoNotFollowRedirects(t *testing.T) {
	eachAPI(t, func(t *testing.T, api providertest.API) {
		elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
		defer elsewhere.Close()
		server := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
		defer server.Close()
		followAll := func(*http.Request, []*http.Request) error { return nil }
		for _, client := range []*http.Client{nil, {}, {CheckRedirect: followAll}} {
			_, _, err := try(t, adapter(t, api, openai.Config{BaseURL: server.URL, HTTPClient: client, Headers: map[string]string{"X-Team": "blue"}}))
			wantError(t, err, "HTTP 307", "base URL")
		}
	})
}

func TestOwnClientRedirectsOnlyWithinTheOrigin(t *testing.T) {
	eachAPI(t, func(t *testing.T, api providertest.API) {
		const origin = "https://provider.invalid"
		stream := recorded(t, api, textMessage(llm.Assistant, "fine"))
		refuse := func(*http.Request, []*http.Request) error { return errors.New("the caller refuses") }
		for _, c := range []struct {
			location string
			policy   func(*http.Request, []*http.Request) error
			requests int
			wantErr  string
		}{
			{"/moved", nil, 2, ""},
			{"/moved", refuse, 1, "HTTP 308"},
			{"/loop", nil, 10, "HTTP 308"},
			{"http://provider.invalid/moved", nil, 1, "HTTP 308"},
			{"https://provider.invalid:8443/moved", nil, 1, "HTTP 308"},
			{"https://sub.provider.invalid/moved", nil, 1, "HTTP 308"},
			{"https://other.invalid/moved", nil, 1, "HTTP 308"},
		} {
			requests := 0
			client := &http.Client{CheckRedirect: c.policy, Transport: transport(func(r *http.Request) (*http.Response, error) {
				requests++
				if r.URL.Path == "/moved" && (r.Header.Get("Authorization") == "Bearer "+key || r.Header.Get("Api-Key")+r.Header.Get("X-Goog-Api-Key") == key) {
					return response(http.StatusOK, stream), nil
				}
				res := response(http.StatusPermanentRedirect, "")
				res.Header.Set("Location", c.location)
				return res, nil
			})}
			_, _, err := try(t, adapter(t, api, openai.Config{BaseURL: origin, HTTPClient: client, MaxRetries: -1}))
			if c.wantErr != "" {
				wantError(t, err, c.wantErr)
			} else if err != nil {
				t.Errorf("%s: %v", c.location, err)
			}
			if requests != c.requests {
				t.Errorf("%s: %d requests, want %d", c.location, requests, c.requests)
			}
			if c.policy == nil && client.CheckRedirect != nil {
				t.Error("the caller's client was modified")
			}
		}
	})
}
