package provider_test

import (
	"net/http"
	"testing"

	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/openai"
)

const azureResource = "https://resource.invalid"

func azureRequest(t *testing.T, cfg openai.Config) *http.Request {
	req, _ := sent(t, func(client *http.Client) (llm.Model, error) {
		cfg.Model, cfg.HTTPClient = "deployment", client
		return openai.Azure(cfg)
	})
	return req
}

func TestAzureAddress(t *testing.T) {
	cleanEnvironment(t)
	for path, prefix := range map[string]string{"": "", "/": "", "/openai": "", "/openai/v1/": "", "/openai/v1/responses": "", "/team": "/team"} {
		t.Setenv("AZURE_OPENAI_ENDPOINT", azureResource+path)
		if got := azureRequest(t, openai.Config{APIKey: key}).URL.String(); got != azureResource+prefix+"/openai/v1/responses" {
			t.Errorf("%q: sent to %s", path, got)
		}
	}
	for _, path := range []string{"/openai/deployments/d", "/openai/responses?api-version=2025-04-01-preview"} {
		_, err := openai.Azure(openai.Config{Model: "d", APIKey: key, BaseURL: azureResource + path})
		wantError(t, err, "remove everything from /openai onwards")
	}
}

func TestAzureCredentials(t *testing.T) {
	cleanEnvironment(t)
	for _, name := range []string{"OPENAI_API_KEY", "OPENAI_BASE_URL", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"} {
		t.Setenv(name, "http://other.invalid")
	}
	_, err := openai.Azure(openai.Config{Model: "d"})
	wantError(t, err, "AZURE_OPENAI_ENDPOINT")
	t.Setenv("AZURE_OPENAI_ENDPOINT", azureResource)
	_, err = openai.Azure(openai.Config{Model: "d"})
	wantError(t, err, "set AZURE_OPENAI_API_KEY")

	t.Setenv("AZURE_OPENAI_API_KEY", key)
	for _, c := range []struct{ token, own, header, want string }{
		{"", "", "Api-Key", key},
		{"token", "", "Authorization", "Bearer token"},
		{"token", "own", "Api-Key", "own"},
	} {
		t.Setenv("AZURE_OPENAI_AD_TOKEN", c.token)
		const commonHeaders = 3
		if got := azureRequest(t, openai.Config{APIKey: c.own}).Header; got.Get(c.header) != c.want || len(got) != commonHeaders+1 {
			t.Errorf("%+v: sent %v", c, got)
		}
	}
}
