package provider_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/paddock/paddock/internal/provider/providertest"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/anthropic"
	"github.com/paddock/paddock/llm/openai"
)

func TestExtraHeadersAreSentAndRedacted(t *testing.T) {
	eachAPI(t, func(t *testing.T, api providertest.API) {
		const token = "gateway" + "-token-1"
		headers := map[string]string{"x-gateway": "Bearer " + token + "\n", "X-Longer": token + "-and-more", "user-agent": "team"}
		client := &http.Client{Transport: transport(func(r *http.Request) (*http.Response, error) {
			if r.Header.Get("X-Gateway") != "Bearer "+token || r.UserAgent() != "team" {
				t.Errorf("sent %v", r.Header)
			}
			return response(http.StatusForbidden, fmt.Sprintf("team cannot use %s or %s", token, r.Header.Get("X-Longer"))), nil
		})}
		model := adapter(t, api, openai.Config{BaseURL: "http://provider.invalid/v1", Headers: headers, HTTPClient: client})
		clear(headers)
		_, _, err := try(t, model)
		wantError(t, err, "team cannot use [x-gateway] or [X-Longer] (HTTP 403)")
	})
}

func TestHeaderInPlaceOfKey(t *testing.T) {
	cleanEnvironment(t)
	headers := map[string]string{"authorization": "Bearer " + key}
	for _, build := range []func(*http.Client) (llm.Model, error){
		func(c *http.Client) (llm.Model, error) {
			return anthropic.New(anthropic.Config{Model: "m", BaseURL: "http://provider.invalid", Headers: headers, HTTPClient: c})
		},
		func(c *http.Client) (llm.Model, error) {
			return openai.New(openai.Config{Model: "m", BaseURL: "http://provider.invalid", Headers: headers, HTTPClient: c})
		},
	} {
		if req, _ := sent(t, build); req.Header.Get("Authorization") != "Bearer "+key || req.Header["X-Api-Key"] != nil {
			t.Errorf("sent %v", req.Header)
		}
	}
}

func TestBadHeaders(t *testing.T) {
	for want, headers := range map[string]map[string]string{
		"X-Team contains a line break": {"X-Team": key + "\r\nX-Other: 1"},
		"a colon":                      {"X-Team: " + key: ""},
		"is empty":                     {"": key},
		"X-Team is given twice":        {"X-Team": key, "x-team": key},
		"host cannot be set":           {"host": "other.invalid"},
	} {
		_, err := openai.Ollama(openai.Config{Model: "m", Headers: headers})
		wantError(t, err, "ollama:m: ", want)
	}
}
