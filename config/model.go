package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/text/suggest"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/anthropic"
	"github.com/paddock/paddock/llm/openai"
	"github.com/paddock/paddock/llm/script"
)

var providers = []string{"anthropic", "openai", "openai-compatible", "ollama", "azure", "gemini", "vertex", "bedrock", "script"}

// Model returns the model of a name such as "anthropic:claude-sonnet-5-5", with
// its key from the environment. It makes no request. Its error is an [*Error].
func Model(name string) (llm.Model, error) {
	opened, err := model{Name: name}.open()
	if err != nil {
		return nil, &Error{Err: err}
	}
	return opened, nil
}

func (m model) split() (provider, name string, err error) {
	provider, name, found := strings.Cut(m.Name, ":")
	provider, name = strings.ToLower(strings.TrimSpace(provider)), strings.TrimSpace(name)
	switch {
	case m.Name == "":
		err = errors.New("a model is required: write one such as anthropic:claude-sonnet-5-5")
	case !found && strings.HasPrefix(provider, "claude"):
		err = fmt.Errorf("%q names no provider: did you mean anthropic:%s?", m.Name, m.Name)
	case !found || name == "":
		err = fmt.Errorf("%q is not PROVIDER:NAME: the providers are %s", m.Name, strings.Join(providers, ", "))
	case !slices.Contains(providers, provider):
		err = fmt.Errorf("unknown provider %q: %s", provider, suggest.From(provider, providers))
	}
	return provider, name, err
}

// scriptFile returns the file of a scripted model, or "".
func (m model) scriptFile() string {
	if provider, name, _ := m.split(); provider == "script" {
		return name
	}
	return ""
}

func (v *validator) model(place string, m model) {
	provider, _, err := m.split()
	if err != nil {
		v.fail(place, "%w", err)
		return
	}
	if address, err := url.Parse(m.BaseURL); m.BaseURL != "" && (err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https") {
		v.fail(place+".base_url", "write a whole address, such as http://localhost:8080/v1")
	}
	if m.ThinkingBudget > 0 && !slices.Contains([]string{"anthropic", "gemini", "vertex", "bedrock"}, provider) {
		v.fail(place+".thinking_budget", "only anthropic, gemini, vertex and bedrock models take this: use effort")
	}
	v.variable(place+".api_key_env", m.APIKeyEnv)
	v.headers(place+".headers", m.Headers)
	if m.Price != nil && (m.Price.Input == nil || m.Price.Output == nil) {
		v.fail(place+".price", "give both prices in dollars per million tokens, as {input: 3, output: 15}")
	}
	v.fallbacks(place+".fallback", m.Fallback)
}

// variable validates the name of an environment variable. The error does not quote
// the name, in case the user wrote the key itself there.
func (v *validator) variable(place, name string) {
	if strings.Trim(name, wordCharacters) != "" {
		v.fail(place, "write the name of an environment variable, such as TEAM_API_KEY, with no $ and not its value")
	}
}

// withAbsScript returns the model with the paths of its scripts made absolute.
func (s *source) withAbsScript(m model) model {
	if file := m.scriptFile(); file != "" {
		m.Name = "script:" + s.hostPath(file)
	}
	m.Fallback = slices.Clone(m.Fallback)
	for i, other := range m.Fallback {
		m.Fallback[i] = fallback(s.withAbsScript(model(other)))
	}
	return m
}

// Model returns the model that [File.Build] would use if [Options.Model] were override.
func (f *File) Model(override string) (llm.Model, error) {
	main, err := f.mainModel(override)
	if err != nil {
		return nil, err
	}
	opened, err := f.openModel(main)
	switch {
	case err == nil:
		return opened, nil
	case override != "":
		return nil, &Error{Err: err}
	}
	return nil, f.errorAt("model", "%w", err)
}

// mainModel returns the file's model, or the override if there is one. An override
// that names another model of the same provider inherits only the base URL, the
// key variable and the headers.
func (f *File) mainModel(override string) (model, error) {
	own, other := f.withAbsScript(f.doc.Model), model{Name: override}
	if override == "" {
		return own, nil
	}
	provider, name, err := other.split()
	if err != nil {
		return other, &Error{Err: err}
	}
	if provider == "script" {
		name, err = filepath.Abs(name)
		return model{Name: "script:" + name}, err
	}
	if ownProvider, ownName, _ := own.split(); ownProvider == provider && ownName == name {
		return own, nil
	} else if ownProvider == provider {
		other.BaseURL, other.APIKeyEnv, other.Headers = own.BaseURL, own.APIKeyEnv, own.Headers
	}
	return other, nil
}

// openModel opens a model, if the outer files allow its address.
func (f *File) openModel(m model) (llm.Model, error) {
	if err := f.allowsModel(m); err != nil {
		return nil, err
	}
	return m.open()
}

func (m model) open() (opened llm.Model, err error) {
	if m.Headers, err = expand(m.Headers); err != nil {
		return nil, fmt.Errorf("%s: headers: %w", m.Name, err)
	}
	if opened, err = m.newAdapter(); err != nil || m.Price == nil {
		return opened, err
	}
	return llm.WithPrice(opened, llm.Price{Input: *m.Price.Input, Output: *m.Price.Output, CacheRead: m.Price.CacheRead, CacheWrite: m.Price.CacheWrite}), nil
}

func (m model) newAdapter() (llm.Model, error) {
	provider, name, err := m.split()
	if err != nil {
		return nil, err
	}
	key := os.Getenv(m.APIKeyEnv)
	if m.APIKeyEnv != "" && key == "" {
		return nil, fmt.Errorf("%s needs a key: set %s", m.Name, m.APIKeyEnv)
	}
	retries := 0
	if m.MaxRetries != nil {
		retries = cmp.Or(*m.MaxRetries, -1) // the providers read zero as "use the default"
	}
	settings := openai.Config{
		Model: name, BaseURL: m.BaseURL, APIKey: key, Headers: m.Headers, ContextWindow: m.ContextWindow, MaxOutput: m.MaxOutput,
		Temperature: m.Temperature, Effort: m.Effort, Images: m.Images, MaxRetries: retries, StallTimeout: time.Duration(m.StallTimeout),
	}
	switch provider {
	case "anthropic":
		return anthropic.New(anthropic.Config{
			Model: name, BaseURL: m.BaseURL, APIKey: key, Headers: m.Headers, ContextWindow: m.ContextWindow, MaxOutput: m.MaxOutput,
			Temperature: m.Temperature, Effort: m.Effort, ThinkingBudget: m.ThinkingBudget, MaxRetries: retries, StallTimeout: settings.StallTimeout,
		})
	case "openai":
		return openai.New(settings)
	case "openai-compatible":
		return openai.Compatible(settings)
	case "ollama":
		return openai.Ollama(settings)
	case "azure":
		return openai.Azure(settings)
	case "gemini", "vertex", "bedrock":
		return openCloud(provider, settings, m.ThinkingBudget)
	}
	scripted, err := script.Load(name)
	if err != nil {
		return nil, err
	}
	return sizedModel{scripted, m.ContextWindow, m.MaxOutput}, nil
}

// A sizedModel gives a scripted model the configured context window, so that a
// script can demonstrate compaction.
type sizedModel struct {
	llm.Model
	window, output int
}

func (m sizedModel) Info() llm.Info {
	info := m.Model.Info()
	info.ContextWindow, info.MaxOutput = m.window, m.output
	return info
}

// An offlineModel is the placeholder model of an agent that was built without API keys.
type offlineModel llm.Info

func (m offlineModel) Info() llm.Info { return llm.Info(m) }

func (m offlineModel) Generate(context.Context, *llm.Request, func(llm.Delta)) (*llm.Message, error) {
	return nil, fmt.Errorf("%s cannot be called, because the agent was built without keys", m.Name)
}
