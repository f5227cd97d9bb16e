package openai

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/paddock/paddock/internal/provider"
	"github.com/paddock/paddock/llm"
)

const (
	azureEndpointVariable = "AZURE_OPENAI_ENDPOINT"
	azureKeyVariable      = "AZURE_OPENAI_API_KEY"
	azureTokenVariable    = "AZURE_OPENAI_AD_TOKEN"
)

// Azure is [New] for a deployment on Azure, whose name is Model. If that name does
// not begin with the model's own, set ContextWindow and Images too.
//
// The defaults are AZURE_OPENAI_ENDPOINT, and a Microsoft Entra token in
// AZURE_OPENAI_AD_TOKEN or else a key in AZURE_OPENAI_API_KEY. It sends no value
// of an OPENAI_ variable.
func Azure(cfg Config) (llm.Model, error) {
	endpoint := cmp.Or(cfg.BaseURL, strings.TrimSpace(os.Getenv(azureEndpointVariable)))
	if endpoint == "" {
		return nil, fmt.Errorf("azure:%s: no address; set base_url or %s to one such as https://RESOURCE.openai.azure.com", cfg.Model, azureEndpointVariable)
	}
	cfg.BaseURL = azureURL(endpoint)
	variable := azureKeyVariable
	if cfg.APIKey == "" && strings.TrimSpace(os.Getenv(azureTokenVariable)) != "" {
		variable = azureTokenVariable
	}
	c, opts := newClient(cfg, "azure", variable, "responses")
	switch {
	case opts.Key == "" && !provider.HasHeader(cfg.Headers, "Api-Key", "Authorization"):
		return nil, fmt.Errorf("%s: no API key; set %s", opts.Info.Name, azureKeyVariable)
	case strings.Contains(endpoint, "/openai/deployments/") || strings.Contains(endpoint, "api-version="):
		return nil, fmt.Errorf("%s: the address is that of a dated API version; remove everything from /openai onwards", opts.Info.Name)
	case opts.Key != "" && variable == azureKeyVariable:
		c.Header.Set("Api-Key", opts.Key)
		c.Key = "" // only a token goes in Authorization
	}
	opts.Native = "azure" // reasoning that OpenAI encrypted is of no use here
	return provider.New(responses{c}, opts)
}

// azureURL returns the root of the v1 API, given a resource's endpoint with as much of
// that API's path as the user has copied.
func azureURL(endpoint string) string {
	endpoint = strings.TrimRight(endpoint, "/")
	for _, path := range []string{"/openai/v1/responses", "/openai/v1", "/openai"} {
		if root, found := strings.CutSuffix(endpoint, path); found {
			return root + "/openai/v1"
		}
	}
	return endpoint + "/openai/v1"
}
