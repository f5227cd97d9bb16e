// Package gemini connects to Gemini models through the Gemini API, with a key
// from Google AI Studio. For Vertex AI, see package vertex.
//
// Replies are streamed, and thought signatures are stored with each message and
// sent back. The service caches prompts without being asked.
package gemini

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/provider"
	"github.com/paddock/paddock/internal/provider/catalog"
	"github.com/paddock/paddock/internal/provider/geminiapi"
	"github.com/paddock/paddock/llm"
)

// Config describes a model. Only Model is required.
type Config struct {
	// Model is a name such as "gemini-3.8-flash".
	Model string
	// BaseURL defaults to GOOGLE_GEMINI_BASE_URL, and then to Google's own. The API's
	// version is v1, unless BaseURL ends in /v1beta.
	BaseURL string
	// APIKey defaults to GEMINI_API_KEY, and then to GOOGLE_API_KEY.
	APIKey string
	// Headers are added to every request, and replace any of the same name. Their
	// values are treated as secrets. One that carries a key makes APIKey optional.
	Headers map[string]string
	// ContextWindow, in tokens, defaults to that of the model's family.
	ContextWindow int
	// MaxOutput caps a reply, thinking included. It defaults to the family's limit.
	MaxOutput   int
	Temperature *float64
	// Effort, such as "low" or "high", is the thinking level of Gemini 3 and later.
	Effort string
	// ThinkingBudget, in tokens, limits the thinking of earlier models.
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

const keyVariable = "GEMINI_API_KEY"

// New returns a model. It makes no request.
func New(cfg Config) (llm.Model, error) {
	cfg.Model = strings.TrimPrefix(cfg.Model, "models/") // as Google's own lists spell it
	name := "gemini:" + cfg.Model
	cfg.APIKey = strings.TrimSpace(cmp.Or(cfg.APIKey, os.Getenv(keyVariable), os.Getenv("GOOGLE_API_KEY")))
	cfg.BaseURL = cmp.Or(cfg.BaseURL, os.Getenv("GOOGLE_GEMINI_BASE_URL"), "https://generativelanguage.googleapis.com")
	cfg.Headers = maps.Clone(cfg.Headers)
	known := catalog.Lookup(name, cfg.BaseURL)
	cfg.ContextWindow, cfg.MaxOutput = provider.Limits(cfg.ContextWindow, cfg.MaxOutput, known.Window, known.Output)

	format := &geminiapi.Format{Model: cfg.Model, MaxOutput: cfg.MaxOutput, Temperature: cfg.Temperature, Effort: cfg.Effort, ThinkingBudget: cfg.ThinkingBudget}
	if err := format.Validate(); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	endpoint := &provider.Endpoint{BaseURL: cfg.BaseURL, Path: geminiapi.Path(cfg.Model), Headers: cfg.Headers, Client: cfg.HTTPClient}
	if version := path.Base(cfg.BaseURL); version != "v1" && version != "v1beta" {
		endpoint.Path = "v1/" + endpoint.Path
	}
	if cfg.APIKey != "" {
		endpoint.Header = http.Header{"X-Goog-Api-Key": {cfg.APIKey}}
	} else if !provider.HasHeader(cfg.Headers, "Authorization", "X-Goog-Api-Key") {
		return nil, fmt.Errorf("%s: no API key; set %s", name, keyVariable)
	}
	return provider.New(&api{format, endpoint}, provider.Options{
		Info:   llm.Info{Name: name, ContextWindow: cfg.ContextWindow, MaxOutput: cfg.MaxOutput, Images: true},
		Native: "gemini", BaseURL: cfg.BaseURL, Key: cfg.APIKey, KeyVariable: keyVariable, Headers: cfg.Headers,
		MaxRetries: cfg.MaxRetries, StallTimeout: cfg.StallTimeout, Advise: advise,
	})
}

type api struct {
	*geminiapi.Format
	endpoint *provider.Endpoint
}

func (a *api) Post(ctx context.Context, body []byte) (*http.Response, error) {
	return geminiapi.Post(ctx, a.endpoint, body)
}

// advise recognises a wrong key, which this service reports as a bad request.
func advise(status int, message string) string {
	if status == http.StatusBadRequest && strings.Contains(message, "API key") {
		return "check the key in " + keyVariable
	}
	return ""
}
