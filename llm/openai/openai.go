// Package openai connects to OpenAI's models, also on Azure, and to the servers that
// imitate its Chat Completions API: Ollama, llama.cpp, vLLM, LM Studio and many hosts.
//
// Replies are streamed. Nothing is stored at the provider: reasoning is kept
// with each message and sent back.
package openai

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/provider"
	"github.com/paddock/paddock/internal/provider/catalog"
	"github.com/paddock/paddock/llm"
)

// Config describes a model. Each constructor says where an empty BaseURL or
// APIKey comes from.
type Config struct {
	// Model is a name such as "gpt-6.2-sol" or "qwen3:8b".
	Model   string
	BaseURL string
	APIKey  string
	// Headers are added to every request, and replace any of the same name. Their
	// values are treated as secrets. One that carries a key makes APIKey optional.
	Headers map[string]string
	// ContextWindow and MaxOutput, in tokens, are known for most hosted models.
	// For a local model, set the window that its server was started with.
	ContextWindow int
	MaxOutput     int
	Temperature   *float64
	// Effort is the reasoning effort, such as "low" or "high".
	Effort string
	// Images says that the model accepts images. Most hosted models do not need it.
	Images bool
	// MaxRetries defaults to 4. A negative number means none.
	MaxRetries int
	// StallTimeout is how long the server may send nothing before the request is
	// retried. It defaults to 10 minutes.
	StallTimeout time.Duration
	// HTTPClient defaults to a shared client that follows no redirects. Any other
	// client follows them only within the origin of BaseURL.
	HTTPClient *http.Client
}

const keyVariable = "OPENAI_API_KEY"

// New returns a model that uses the Responses API. It makes no request.
// The defaults are OPENAI_API_KEY, and OPENAI_BASE_URL or else OpenAI's own.
func New(cfg Config) (llm.Model, error) {
	cfg.BaseURL = cmp.Or(cfg.BaseURL, os.Getenv("OPENAI_BASE_URL"), "https://api.openai.com/v1")
	c, opts := newClient(cfg, "openai", keyVariable, "responses")
	if opts.Key == "" && !provider.HasHeader(cfg.Headers, "Authorization") {
		return nil, fmt.Errorf("%s: no API key; set %s", opts.Info.Name, keyVariable)
	}
	if id := os.Getenv("OPENAI_ORG_ID"); id != "" {
		c.Header.Set("OpenAI-Organization", id)
	}
	if id := os.Getenv("OPENAI_PROJECT_ID"); id != "" {
		c.Header.Set("OpenAI-Project", id)
	}
	opts.Native = "openai"
	return provider.New(responses{c}, opts)
}

// Compatible returns a model that uses Chat Completions. It makes no request.
// The defaults are OPENAI_BASE_URL and OPENAI_API_KEY; a key is optional.
func Compatible(cfg Config) (llm.Model, error) {
	if cfg.BaseURL = cmp.Or(cfg.BaseURL, os.Getenv("OPENAI_BASE_URL")); cfg.BaseURL == "" {
		return nil, fmt.Errorf("openai-compatible:%s: no address; set base_url or OPENAI_BASE_URL to one such as http://localhost:8080/v1", cfg.Model)
	}
	c, opts := newClient(cfg, "openai-compatible", keyVariable, "chat/completions")
	opts.TruncationWarning = truncationWarning(opts, "--ctx-size in llama.cpp, OLLAMA_CONTEXT_LENGTH or num_ctx in Ollama, Context Length in LM Studio")
	return provider.New(chat{c}, opts)
}

// Ollama is [Compatible] for an Ollama server. The defaults are OLLAMA_HOST or
// else this machine, and OLLAMA_API_KEY. It never sends OPENAI_API_KEY.
func Ollama(cfg Config) (llm.Model, error) {
	cfg.BaseURL = ollamaURL(cmp.Or(cfg.BaseURL, strings.TrimSpace(os.Getenv("OLLAMA_HOST")), "127.0.0.1"))
	c, opts := newClient(cfg, "ollama", "OLLAMA_API_KEY", "chat/completions")
	opts.TruncationWarning = truncationWarning(opts, "OLLAMA_CONTEXT_LENGTH or num_ctx")
	return provider.New(chat{c}, opts)
}

func truncationWarning(opts provider.Options, setting string) string {
	return opts.Info.Name + " counted far fewer tokens than it was sent, so its server is probably dropping part of the prompt; " +
		"raise the server's context length (" + setting + ") and set context_window to match"
}

// ollamaURL completes an address in any form that OLLAMA_HOST accepts.
func ollamaURL(address string) string {
	bare := !strings.Contains(address, "://")
	if bare {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	if err != nil {
		return address // provider.New reports the error
	}
	if bare {
		u.Host = net.JoinHostPort(cmp.Or(u.Hostname(), "127.0.0.1"), cmp.Or(u.Port(), "11434"))
	}
	u.Path = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/v1") + "/v1"
	return u.String()
}

// A client holds what the Responses and Chat Completions formats share.
type client struct {
	provider.Endpoint
	cfg    Config
	family family
	known  catalog.Model
}

func newClient(cfg Config, kind, keyVariable, path string) (*client, provider.Options) {
	key := strings.TrimSpace(cmp.Or(cfg.APIKey, os.Getenv(keyVariable)))
	cfg.Headers = maps.Clone(cfg.Headers)
	c := &client{
		Endpoint: provider.Endpoint{BaseURL: cfg.BaseURL, Path: path, Key: key, Header: http.Header{}, Headers: cfg.Headers, Client: cfg.HTTPClient},
		cfg:      cfg,
		family:   familyOf(cfg.Model),
		known:    catalog.Lookup(kind+":"+cfg.Model, cfg.BaseURL),
	}
	info := llm.Info{Name: kind + ":" + cfg.Model, Images: cfg.Images || c.known.Images}
	info.ContextWindow, info.MaxOutput = provider.Limits(cfg.ContextWindow, cfg.MaxOutput, c.known.Window, c.known.Output)
	return c, provider.Options{
		Info: info, Native: info.Name, BaseURL: cfg.BaseURL, Key: key, KeyVariable: keyVariable, Headers: cfg.Headers,
		MaxRetries: cfg.MaxRetries, StallTimeout: cfg.StallTimeout,
	}
}

type object = provider.Object

func (c *client) fields() object {
	fields := object{"model": c.cfg.Model, "stream": true}
	if c.cfg.Temperature != nil {
		fields["temperature"] = *c.cfg.Temperature
	}
	return fields
}

// maxOutput returns the limit to send, or 0 to leave it to the server.
func (c *client) maxOutput(req *llm.Request) int {
	if req.MaxOutput == 0 {
		return c.cfg.MaxOutput
	}
	return min(req.MaxOutput, cmp.Or(c.cfg.MaxOutput, c.known.Output, req.MaxOutput))
}

// split separates the text of a prompt or result from its images. Neither API
// has a field for a failed result, so the text starts with "Error".
func split(turn provider.Turn) (text string, images []*provider.Image) {
	var texts []string
	for _, block := range turn.Blocks {
		if block.Image != nil {
			images = append(images, block.Image)
		} else {
			texts = append(texts, block.Text)
		}
	}
	text = cmp.Or(strings.Join(texts, "\n"), "(See the attached image.)")
	if turn.Failed && !strings.HasPrefix(text, "Error") {
		text = "Error: " + text
	}
	return text, images
}
