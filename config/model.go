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

var providers = []string{"anthropic", "openai", "openai-compatible", "ollama", "script"}

// Model returns the model of a name such as "anthropic:claude-sonnet-4-6", with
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
		err = errors.New("a model is required: write one such as anthropic:claude-sonnet-4-6")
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

func (c *checker) model(place string, m model) {
	provider, _, err := m.split()
	if err != nil {
		c.fail(place, "%w", err)
		return
	}
	if address, err := url.Parse(m.BaseURL); m.BaseURL != "" && (err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https") {
		c.fail(place+".base_url", "write a whole address, such as http://localhost:8080/v1")
	}
	if m.ThinkingBudget > 0 && provider != "anthropic" {
		c.fail(place+".thinking_budget", "only anthropic models take this: use effort")
	}
	c.variable(place+".api_key_env", m.APIKeyEnv)
}

// variable checks the name of an environment variable, and does not repeat what may be a key.
func (c *checker) variable(place, name string) {
	if strings.Trim(name, wordCharacters) != "" {
		c.fail(place, "write the name of an environment variable, such as TEAM_API_KEY, with no $ and not its value")
	}
}

// anchored returns the model with its script's path made absolute.
func (f *File) anchored(m model) model {
	if file := m.scriptFile(); file != "" {
		m.Name = "script:" + f.hostPath(file)
	}
	return m
}

// Model returns the agent's model as [File.Build] would, given [Options.Model].
func (f *File) Model(override string) (llm.Model, error) {
	main, err := f.mainModel(override)
	if err != nil {
		return nil, err
	}
	opened, err := main.open()
	switch {
	case err == nil:
		return opened, nil
	case override != "":
		return nil, &Error{Err: err}
	}
	return nil, f.errorAt("model", "%w", err)
}

// mainModel returns the file's model or, given another name, that one. It keeps
// the address and the key of the same provider, and no setting of another model.
func (f *File) mainModel(override string) (model, error) {
	own, other := f.doc.Model, model{Name: override}
	if override == "" {
		return f.anchored(own), nil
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
		other.BaseURL, other.APIKeyEnv = own.BaseURL, own.APIKeyEnv
	}
	return other, nil
}

func (m model) open() (llm.Model, error) {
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
		retries = cmp.Or(*m.MaxRetries, -1) // to the providers, zero is the default
	}
	settings := openai.Config{
		Model: name, BaseURL: m.BaseURL, APIKey: key, ContextWindow: m.ContextWindow, MaxOutput: m.MaxOutput,
		Temperature: m.Temperature, Effort: m.Effort, Images: m.Images, MaxRetries: retries, StallTimeout: time.Duration(m.StallTimeout),
	}
	switch provider {
	case "anthropic":
		return anthropic.New(anthropic.Config{
			Model: name, BaseURL: m.BaseURL, APIKey: key, ContextWindow: m.ContextWindow, MaxOutput: m.MaxOutput,
			Temperature: m.Temperature, Effort: m.Effort, ThinkingBudget: m.ThinkingBudget, MaxRetries: retries, StallTimeout: settings.StallTimeout,
		})
	case "openai":
		return openai.New(settings)
	case "openai-compatible":
		return openai.Compatible(settings)
	case "ollama":
		return openai.Ollama(settings)
	}
	scripted, err := script.Load(name)
	if err != nil {
		return nil, err
	}
	return sizedModel{scripted, m.ContextWindow, m.MaxOutput}, nil
}

// A sizedModel gives a script the window that the file sets, so that it can show compaction.
type sizedModel struct {
	llm.Model
	window, output int
}

func (m sizedModel) Info() llm.Info {
	info := m.Model.Info()
	info.ContextWindow, info.MaxOutput = m.window, m.output
	return info
}

// An absentModel stands in for a model that will not be asked.
type absentModel llm.Info

func (m absentModel) Info() llm.Info { return llm.Info(m) }

func (m absentModel) Generate(context.Context, *llm.Request, func(llm.Delta)) (*llm.Message, error) {
	return nil, fmt.Errorf("%s cannot be asked, since the agent was built without keys", m.Name)
}
