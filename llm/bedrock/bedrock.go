// Package bedrock connects to models on Amazon Bedrock through the Converse API.
//
// Credentials and the region come from where the AWS command line finds them, at the
// first request. Replies are streamed, the prompt is cached for Claude and Nova, and
// reasoning is stored with each message and sent back.
package bedrock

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
	"github.com/paddock/paddock/internal/provider/claudeapi"
	"github.com/paddock/paddock/llm"
)

// Config describes a model. Only Model is required.
type Config struct {
	// Model is the ID or ARN of a model or an inference profile, such as
	// "global.anthropic.claude-sonnet-5-5".
	Model string
	// Region defaults to the one in the model's ARN, and then to AWS_REGION,
	// AWS_DEFAULT_REGION or the region of the AWS profile.
	Region string
	// BaseURL defaults to the endpoint that AWS's settings give for Bedrock Runtime, such
	// as AWS_ENDPOINT_URL_BEDROCK_RUNTIME, and then to the region's.
	BaseURL string
	// APIKey is a Bedrock API key, and defaults to AWS_BEARER_TOKEN_BEDROCK. Without
	// one, requests are signed with the default AWS credentials.
	APIKey string
	// Headers are added to every request, and replace any of the same name. Their
	// values are treated as secrets. An Authorization header turns off signing.
	Headers map[string]string
	// ContextWindow, in tokens, defaults to the model's, if it is known.
	ContextWindow int
	// MaxOutput caps a reply. It defaults to the model's limit, and for Claude to at most 32,000 tokens.
	MaxOutput int
	// Temperature is ignored with a warning for Claude, whose newer models refuse one.
	Temperature *float64
	// Effort, such as "low" or "high", says how much the model reasons. For Claude it
	// also turns on adaptive thinking.
	Effort string
	// ThinkingBudget, in tokens, turns on thinking for models before Claude 4.6.
	ThinkingBudget int
	// Images says that the model accepts images. It is needed only for one that is not known to.
	Images bool
	// MaxRetries defaults to 4. A negative number means none.
	MaxRetries int
	// StallTimeout is how long the server may send nothing before the request is
	// retried. It defaults to 10 minutes.
	StallTimeout time.Duration
	// HTTPClient defaults to a shared client that follows no redirects. Any other client
	// follows them only within the origin of BaseURL. It is not used to fetch credentials.
	HTTPClient *http.Client
}

const keyVariable = "AWS_BEARER_TOKEN_BEDROCK"

// New returns a model. It makes no request, and reads no file.
func New(cfg Config) (llm.Model, error) {
	name, family := "bedrock:"+cfg.Model, familyOf(cfg.Model)
	cfg.APIKey = strings.TrimSpace(cmp.Or(cfg.APIKey, os.Getenv(keyVariable)))
	cfg.Headers = maps.Clone(cfg.Headers)
	known := catalog.Lookup(name, cfg.BaseURL)
	var warning string
	if family.claude {
		warning, cfg.Temperature = claudeapi.TemperatureWarning(name, cfg.Temperature), nil
		known.Window, known.Output = claudeapi.Limits(name, cfg.BaseURL)
	}
	cfg.ContextWindow, cfg.MaxOutput = provider.Limits(cfg.ContextWindow, cfg.MaxOutput, known.Window, known.Output)
	if err := cfg.validate(); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return provider.New(&api{newClient(cfg), cfg, family}, provider.Options{
		Info: llm.Info{Name: name, ContextWindow: cfg.ContextWindow, MaxOutput: cfg.MaxOutput, Images: cfg.Images || known.Images || family.claude},
		// Bedrock serves many makers' models, and none accepts another's reasoning.
		Native:  name,
		BaseURL: cmp.Or(cfg.BaseURL, "https://bedrock-runtime."+cmp.Or(cfg.Region, "REGION")+".amazonaws.com"),
		Key:     cfg.APIKey, KeyVariable: keyVariable, Headers: cfg.Headers,
		MaxRetries: cfg.MaxRetries, StallTimeout: cfg.StallTimeout, Advise: cfg.advise, Warning: warning,
	})
}

func (cfg Config) validate() error {
	switch {
	case cfg.Model == "." || cfg.Model == "..":
		return errors.New("that is not the ID of a model")
	case cfg.ThinkingBudget != 0 && cfg.MaxOutput == 0:
		return errors.New("a thinking budget needs an output limit above it; set one")
	}
	return (&claudeapi.Format{MaxOutput: cfg.MaxOutput, ThinkingBudget: cfg.ThinkingBudget}).Validate()
}

// advise names the fix for the failures that Bedrock's users meet first.
func (cfg Config) advise(status int, message string) string {
	switch denied := status == http.StatusUnauthorized || status == http.StatusForbidden; {
	case strings.Contains(message, "on-demand throughput"):
		return "name an inference profile, such as global." + cfg.Model + " or us." + cfg.Model
	case strings.Contains(message, "model identifier is invalid"):
		return "check the model's ID, and that the region has the model"
	case denied && cfg.APIKey == "":
		return "check the AWS credentials, and that they allow bedrock:InvokeModelWithResponseStream on this model"
	}
	return ""
}

// api is the wire format of the Converse API.
type api struct {
	*client
	cfg    Config
	family family
}
