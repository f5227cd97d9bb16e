// Package anthropic connects to Claude models through the Messages API.
//
// Replies are streamed, the prompt is cached, and signed thinking is stored
// with each message and sent back.
package anthropic

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/provider"
	"github.com/paddock/paddock/internal/provider/claudeapi"
	"github.com/paddock/paddock/llm"
)

// Config describes a model. Only Model is required.
type Config struct {
	// Model is a name such as "claude-sonnet-5-5".
	Model string
	// BaseURL defaults to ANTHROPIC_BASE_URL, and then to Anthropic's own.
	BaseURL string
	// APIKey defaults to ANTHROPIC_API_KEY.
	APIKey string
	// Headers are added to every request, and replace any of the same name. Their
	// values are treated as secrets. One that carries a key makes APIKey optional.
	Headers map[string]string
	// ContextWindow, in tokens, defaults to the model's own.
	ContextWindow int
	// MaxOutput caps a reply. It defaults to 32,000 tokens or the model's limit.
	MaxOutput int
	// Temperature is ignored with a warning, because the API no longer takes one.
	Temperature *float64
	// Effort, such as "low" or "high", turns on adaptive thinking.
	Effort string
	// ThinkingBudget, in tokens, turns on thinking for models before Claude 4.6.
	ThinkingBudget int
	// MaxRetries defaults to 4. A negative number means none.
	MaxRetries int
	// StallTimeout is how long the server may send nothing before the request is
	// retried. It defaults to 10 minutes.
	StallTimeout time.Duration
	// HTTPClient defaults to a shared client that follows no redirects. Any other
	// client follows them only within the origin of BaseURL.
	HTTPClient *http.Client
}

const keyVariable = "ANTHROPIC_API_KEY"

// New returns a model. It makes no request.
func New(cfg Config) (llm.Model, error) {
	name := "anthropic:" + cfg.Model
	cfg.APIKey = strings.TrimSpace(cmp.Or(cfg.APIKey, os.Getenv(keyVariable)))
	cfg.BaseURL = cmp.Or(cfg.BaseURL, os.Getenv("ANTHROPIC_BASE_URL"), "https://api.anthropic.com")
	cfg.Headers = maps.Clone(cfg.Headers)
	window, output := claudeapi.Limits(name, cfg.BaseURL)
	cfg.ContextWindow, cfg.MaxOutput = provider.Limits(cfg.ContextWindow, cfg.MaxOutput, window, output)
	if cfg.APIKey == "" && !provider.HasHeader(cfg.Headers, "Authorization", "X-Api-Key") {
		return nil, fmt.Errorf("%s: no API key; set %s", name, keyVariable)
	}
	format := &claudeapi.Format{Model: cfg.Model, MaxOutput: cfg.MaxOutput, Effort: cfg.Effort, ThinkingBudget: cfg.ThinkingBudget}
	if err := format.Validate(); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	endpoint := provider.Endpoint{
		BaseURL: strings.TrimSuffix(strings.TrimRight(cfg.BaseURL, "/"), "/v1"),
		Path:    "v1/messages",
		Key:     cfg.APIKey,
		Header:  http.Header{"Anthropic-Version": {claudeapi.Version}},
		Headers: cfg.Headers,
		Client:  cfg.HTTPClient,
	}
	if cfg.APIKey != "" {
		endpoint.Header.Set("X-Api-Key", cfg.APIKey) // some gateways read only this form
	}
	return provider.New(&api{format, endpoint}, provider.Options{
		Info:   llm.Info{Name: name, ContextWindow: cfg.ContextWindow, MaxOutput: cfg.MaxOutput, Images: true},
		Native: "anthropic", BaseURL: cfg.BaseURL, Key: cfg.APIKey, KeyVariable: keyVariable, Headers: cfg.Headers,
		MaxRetries: cfg.MaxRetries, StallTimeout: cfg.StallTimeout, Warning: claudeapi.TemperatureWarning(name, cfg.Temperature),
	})
}

// api sends the Messages API's wire format to Anthropic's endpoint.
type api struct {
	*claudeapi.Format
	provider.Endpoint
}
