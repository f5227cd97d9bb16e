// Package anthropic connects to Claude models through the Messages API.
//
// Replies are streamed, the prompt is cached, and signed thinking is stored
// with each message and sent back.
package anthropic

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/provider"
	"github.com/paddock/paddock/internal/provider/catalog"
	"github.com/paddock/paddock/llm"
)

// Config describes a model. Only Model is required.
type Config struct {
	// Model is a name such as "claude-sonnet-4-6".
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

const (
	keyVariable = "ANTHROPIC_API_KEY"
	apiVersion  = "2026-10-21"
)

// New returns a model. It makes no request.
func New(cfg Config) (llm.Model, error) {
	name := "anthropic:" + cfg.Model
	cfg.APIKey = strings.TrimSpace(cmp.Or(cfg.APIKey, os.Getenv(keyVariable)))
	cfg.BaseURL = cmp.Or(cfg.BaseURL, os.Getenv("ANTHROPIC_BASE_URL"), "https://api.anthropic.com")
	cfg.Headers = maps.Clone(cfg.Headers)
	window, output := limits(name, cfg.BaseURL)
	cfg.ContextWindow, cfg.MaxOutput = provider.Limits(cfg.ContextWindow, cfg.MaxOutput, window, output)
	if err := cfg.validate(); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	endpoint := provider.Endpoint{
		BaseURL: strings.TrimSuffix(strings.TrimRight(cfg.BaseURL, "/"), "/v1"),
		Path:    "v1/messages",
		Key:     cfg.APIKey,
		Header:  http.Header{"Anthropic-Version": {apiVersion}},
		Headers: cfg.Headers,
		Client:  cfg.HTTPClient,
	}
	if cfg.APIKey != "" {
		endpoint.Header.Set("X-Api-Key", cfg.APIKey) // some gateways read only this form
	}
	var warning string
	if cfg.Temperature != nil {
		warning = name + " takes no temperature, so the setting is ignored; remove it"
	}
	return provider.New(&api{endpoint, cfg}, provider.Options{
		Info:   llm.Info{Name: name, ContextWindow: cfg.ContextWindow, MaxOutput: cfg.MaxOutput, Images: true},
		Native: "anthropic", BaseURL: cfg.BaseURL, Key: cfg.APIKey, KeyVariable: keyVariable, Headers: cfg.Headers,
		MaxRetries: cfg.MaxRetries, StallTimeout: cfg.StallTimeout, Warning: warning,
	})
}

func (cfg Config) validate() error {
	switch {
	case cfg.APIKey == "" && !provider.HasHeader(cfg.Headers, "Authorization", "X-Api-Key"):
		return errors.New("no API key; set " + keyVariable)
	case cfg.ThinkingBudget != 0 && (cfg.ThinkingBudget < 1024 || cfg.ThinkingBudget >= cfg.MaxOutput):
		return fmt.Errorf("the thinking budget must be at least 1024 tokens and below the output limit of %d", cfg.MaxOutput)
	}
	return nil
}

// limits returns a model's window and default output limit. An unknown model
// gets the smallest window of any Claude model.
func limits(name, baseURL string) (window, output int) {
	const defaultOutput = 32_000
	known := catalog.Lookup(name, baseURL)
	return cmp.Or(known.Window, 200_000), min(cmp.Or(known.Output, defaultOutput), defaultOutput)
}

// api is the wire format of the Messages API.
type api struct {
	provider.Endpoint
	cfg Config
}
