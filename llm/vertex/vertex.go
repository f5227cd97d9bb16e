// Package vertex connects to Gemini and Claude models on Google Cloud's Vertex AI.
//
// It signs in with Application Default Credentials, which it looks for at the first
// request. Replies are streamed, the prompt is cached, and signed reasoning is stored
// with each message and sent back.
package vertex

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/provider"
	"github.com/paddock/paddock/internal/provider/catalog"
	"github.com/paddock/paddock/internal/provider/claudeapi"
	"github.com/paddock/paddock/internal/provider/geminiapi"
	"github.com/paddock/paddock/llm"
)

// Config describes a model. Only Model is required.
type Config struct {
	// Model is a name such as "gemini-3.8-flash" or "claude-sonnet-5-5". One that
	// begins with "claude" is Anthropic's, and any other is Google's.
	Model string
	// Project defaults to GOOGLE_CLOUD_PROJECT, and then to that of the credentials.
	// For Claude, ANTHROPIC_VERTEX_PROJECT_ID comes first.
	Project string
	// Location defaults to GOOGLE_CLOUD_LOCATION, GOOGLE_CLOUD_REGION and then "global".
	// For Claude, CLOUD_ML_REGION comes first.
	Location string
	// BaseURL defaults to GOOGLE_VERTEX_BASE_URL, or for Claude to
	// ANTHROPIC_VERTEX_BASE_URL, and then to the location's.
	BaseURL string
	// AccessToken defaults to CLOUDSDK_AUTH_ACCESS_TOKEN. Without one, tokens come from
	// Application Default Credentials.
	AccessToken string
	// Headers are added to every request, and replace any of the same name. Their
	// values are treated as secrets. An Authorization header replaces the credentials.
	Headers map[string]string
	// ContextWindow, in tokens, defaults to that of the model's family.
	ContextWindow int
	// MaxOutput caps a reply. It defaults to the family's limit, and for Claude to at most 32,000 tokens.
	MaxOutput int
	// Temperature is ignored with a warning for Claude, whose API takes none.
	Temperature *float64
	// Effort, such as "low" or "high", says how much the model reasons.
	Effort string
	// ThinkingBudget, in tokens, replaces Effort for models before Gemini 3 and Claude 4.6.
	ThinkingBudget int
	// MaxRetries defaults to 4. A negative number means none.
	MaxRetries int
	// StallTimeout is how long the server may send nothing before the request is
	// retried. It defaults to 10 minutes.
	StallTimeout time.Duration
	// HTTPClient defaults to a shared client that follows no redirects. Any other client
	// follows them only within the origin of BaseURL. It is not used to fetch credentials.
	HTTPClient *http.Client
}

const tokenVariable = "CLOUDSDK_AUTH_ACCESS_TOKEN"

// New returns a model. It makes no request, and reads no file.
func New(cfg Config) (llm.Model, error) {
	name, claude := "vertex:"+cfg.Model, strings.HasPrefix(cfg.Model, "claude")
	cfg.setDefaults(claude)
	if !provider.IsRegion(cfg.Location) {
		return nil, fmt.Errorf("%s: %q is not a location; set GOOGLE_CLOUD_LOCATION to one such as global or us-east5", name, cfg.Location)
	}
	opts := provider.Options{
		Info:    llm.Info{Name: name, Images: true},
		BaseURL: cfg.BaseURL, Key: cfg.AccessToken, KeyVariable: tokenVariable, Headers: cfg.Headers,
		MaxRetries: cfg.MaxRetries, StallTimeout: cfg.StallTimeout, Advise: cfg.advise,
	}
	build := cfg.gemini
	if claude {
		build = cfg.claude
	}
	api, err := build(&opts)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	api.cfg, api.account.Find = cfg, cfg.findAccount
	return provider.New(api, opts)
}

func (cfg *Config) setDefaults(claude bool) {
	baseVariable := "GOOGLE_VERTEX_BASE_URL"
	if claude {
		baseVariable = "ANTHROPIC_VERTEX_BASE_URL"
		cfg.Project = cmp.Or(cfg.Project, os.Getenv("ANTHROPIC_VERTEX_PROJECT_ID"))
		cfg.Location = cmp.Or(cfg.Location, os.Getenv("CLOUD_ML_REGION"))
	}
	cfg.Project = cmp.Or(cfg.Project, os.Getenv("GOOGLE_CLOUD_PROJECT"))
	cfg.Location = cmp.Or(cfg.Location, os.Getenv("GOOGLE_CLOUD_LOCATION"), os.Getenv("GOOGLE_CLOUD_REGION"), "global")
	cfg.BaseURL = cmp.Or(cfg.BaseURL, os.Getenv(baseVariable), "https://"+host(cfg.Location))
	cfg.AccessToken = strings.TrimSpace(cmp.Or(cfg.AccessToken, os.Getenv(tokenVariable)))
	cfg.Headers = maps.Clone(cfg.Headers)
}

func host(location string) string {
	switch location {
	case "global":
		return "aiplatform.googleapis.com"
	case "us", "eu":
		return "aiplatform." + location + ".rep.googleapis.com"
	}
	return location + "-aiplatform.googleapis.com"
}

// gemini returns the API of Google's own models, and completes opts for it.
func (cfg Config) gemini(opts *provider.Options) (*api, error) {
	info, known := &opts.Info, catalog.Lookup(opts.Info.Name, cfg.BaseURL)
	info.ContextWindow, info.MaxOutput = provider.Limits(cfg.ContextWindow, cfg.MaxOutput, known.Window, known.Output)
	opts.Native = "vertex-gemini"
	format := &geminiapi.Format{Model: cfg.Model, MaxOutput: info.MaxOutput, Temperature: cfg.Temperature, Effort: cfg.Effort, ThinkingBudget: cfg.ThinkingBudget}
	return &api{Format: format, path: "google/" + geminiapi.Path(cfg.Model), post: geminiapi.Post}, format.Validate()
}

// claude returns the API of Anthropic's models, and completes opts for it.
func (cfg Config) claude(opts *provider.Options) (*api, error) {
	info := &opts.Info
	window, output := claudeapi.Limits(info.Name, cfg.BaseURL)
	info.ContextWindow, info.MaxOutput = provider.Limits(cfg.ContextWindow, cfg.MaxOutput, window, output)
	opts.Native, opts.Warning = "vertex-claude", claudeapi.TemperatureWarning(info.Name, cfg.Temperature)
	format := &claudeapi.Format{MaxOutput: info.MaxOutput, Effort: cfg.Effort, ThinkingBudget: cfg.ThinkingBudget}
	path := "anthropic/models/" + url.PathEscape(cfg.Model) + ":streamRawPredict"
	post := func(ctx context.Context, endpoint *provider.Endpoint, body []byte) (*http.Response, error) {
		return endpoint.Post(ctx, body)
	}
	return &api{Format: format, path: path, post: post}, format.Validate()
}

// advise names the fix for the failures that Vertex AI's users meet first.
func (cfg Config) advise(status int, _ string) string {
	switch status {
	case http.StatusUnauthorized:
		if cfg.AccessToken == "" {
			return signIn
		}
	case http.StatusForbidden:
		return "check that the project has Vertex AI and the model enabled, and that the account has the role roles/aiplatform.user"
	case http.StatusNotFound:
		return "check the model's name and the base URL " + cfg.BaseURL + ", and that the location " + cfg.Location + " has the model"
	}
	return ""
}

// An api sends a publisher's wire format to the project's endpoint.
type api struct {
	provider.Format
	path    string // of the model's method, below "publishers"
	post    func(context.Context, *provider.Endpoint, []byte) (*http.Response, error)
	cfg     Config
	account provider.Lazy[*account]
}

func (a *api) Post(ctx context.Context, body []byte) (res *http.Response, err error) {
	defer func() {
		if provider.Denied(res, err) {
			a.account.Forget() // the user may sign in again, which rewrites a file that has been read
		}
	}()
	account, err := a.account.Get(ctx)
	if err != nil {
		return nil, err
	}
	token, err := account.token(ctx)
	if err != nil {
		return nil, err
	}
	endpoint := &provider.Endpoint{
		BaseURL: strings.TrimSuffix(strings.TrimRight(a.cfg.BaseURL, "/"), "/v1"),
		Path:    fmt.Sprintf("v1/projects/%s/locations/%s/publishers/%s", account.project, a.cfg.Location, a.path),
		Key:     token, Headers: a.cfg.Headers, Client: a.cfg.HTTPClient,
	}
	if account.quotaProject != "" {
		endpoint.Header = http.Header{"X-Goog-User-Project": {account.quotaProject}}
	}
	return a.post(ctx, endpoint, body)
}
