package provider_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/provider/providertest"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/anthropic"
	"github.com/paddock/paddock/llm/openai"
)

var (
	apis = []providertest.API{
		providertest.Anthropic, providertest.Responses, providertest.Chat, providertest.Azure,
		providertest.Gemini, providertest.VertexGemini, providertest.VertexClaude, providertest.Bedrock,
	}
	key   = "test" + "-key-" + "0123456789"
	png   = []byte("\x89PNG\r\n\x1a\n and so on")
	tools = []llm.ToolSpec{{Name: "ls", Schema: json.RawMessage(`{"type":"object"}`)}, {Name: "read_file"}}
)

func eachAPI(t *testing.T, test func(*testing.T, providertest.API)) {
	t.Parallel()
	for _, api := range apis {
		t.Run(string(api), func(t *testing.T) { t.Parallel(); test(t, api) })
	}
}

// adapter returns a model for api, with cfg's connection settings.
func adapter(t testing.TB, api providertest.API, cfg openai.Config) (model llm.Model) {
	t.Helper()
	var err error
	cfg.Model, cfg.APIKey = "m", key
	switch api {
	case providertest.Anthropic:
		model, err = anthropic.New(anthropic.Config{
			Model: "m", BaseURL: cfg.BaseURL, APIKey: key, MaxOutput: 100, Headers: cfg.Headers,
			MaxRetries: cfg.MaxRetries, StallTimeout: cfg.StallTimeout, HTTPClient: cfg.HTTPClient,
		})
	case providertest.Responses:
		model, err = openai.New(cfg)
	case providertest.Azure:
		model, err = openai.Azure(cfg)
	case providertest.Chat:
		model, err = openai.Compatible(cfg)
	default:
		model, err = cloudAdapter(api, cloudModels[api], cfg)
	}
	if err != nil {
		t.Fatal(err)
	}
	return model
}

func start(t testing.TB, cfg providertest.Config) (llm.Model, *providertest.Server) {
	if cfg.Model == nil {
		cfg.Model = providertest.Func(func(*llm.Request) *llm.Message { return textMessage(llm.Assistant, "fine") })
	}
	server := providertest.Start(t, cfg)
	return adapter(t, cfg.API, openai.Config{BaseURL: server.URL, Images: true}), server
}

type transport func(*http.Request) (*http.Response, error)

func (fn transport) RoundTrip(r *http.Request) (*http.Response, error) { return fn(r) }

func response(status int, body string) *http.Response {
	return &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body))}
}

// canned returns a model whose requests go to fn, not to a socket.
func canned(t testing.TB, api providertest.API, retries int, fn transport) llm.Model {
	if api == providertest.Bedrock {
		fn = inFrames(fn)
	}
	return adapter(t, api, openai.Config{BaseURL: "http://provider.invalid/v1", MaxRetries: retries, HTTPClient: &http.Client{Transport: fn}})
}

func answering(t testing.TB, api providertest.API, status int, body string) llm.Model {
	return canned(t, api, -1, func(*http.Request) (*http.Response, error) { return response(status, body), nil })
}

// recorded returns the stream in which api sends reply.
func recorded(t testing.TB, api providertest.API, reply *llm.Message) string {
	server := providertest.Start(t, providertest.Config{API: api, Model: providertest.Func(func(*llm.Request) *llm.Message { return reply })})
	var stream []byte
	ask(t, adapter(t, api, openai.Config{BaseURL: server.URL, HTTPClient: &http.Client{Transport: transport(func(r *http.Request) (*http.Response, error) {
		res, err := http.DefaultTransport.RoundTrip(r)
		if err != nil {
			return nil, err
		}
		defer res.Body.Close()
		stream, err = io.ReadAll(res.Body)
		return response(res.StatusCode, string(stream)), err
	})}}), textMessage(llm.User, "hi"))
	return string(stream)
}

func textMessage(role llm.Role, text string) *llm.Message {
	return &llm.Message{Role: role, Parts: []llm.Part{llm.Text(text)}}
}

// withResults returns reply and a result for each of its calls.
func withResults(reply *llm.Message, parts ...llm.Part) []*llm.Message {
	messages := []*llm.Message{reply}
	for _, call := range reply.Calls {
		messages = append(messages, &llm.Message{Role: llm.Tool, CallID: call.ID, Parts: parts})
	}
	return messages
}

// A screen shows deltas as a front end would.
type screen struct {
	text, reasoning, args string
	restarts              int
	warnings              []string
}

func (s *screen) show(d llm.Delta) {
	s.text, s.reasoning = s.text+d.Text, s.reasoning+d.Reasoning
	switch {
	case d.Call != nil:
		s.args += d.Call.Name + d.Call.Args
	case d.Restart:
		*s = screen{restarts: s.restarts + 1}
	case d.Warning != "":
		s.warnings = append(s.warnings, d.Warning)
	}
}

func try(t testing.TB, model llm.Model, messages ...*llm.Message) (*llm.Message, *screen, error) {
	s := &screen{}
	if len(messages) == 0 {
		messages = append(messages, textMessage(llm.User, "hi"))
	}
	reply, err := model.Generate(t.Context(), &llm.Request{System: "Be brief.", Messages: messages, Tools: tools}, s.show)
	return reply, s, err
}

// ask returns the reply as it would come back from storage.
func ask(t testing.TB, model llm.Model, messages ...*llm.Message) (stored *llm.Message) {
	t.Helper()
	reply, _, err := try(t, model, messages...)
	if err != nil {
		t.Fatal(err)
	}
	data, err := json.Marshal(reply)
	if err != nil || json.Unmarshal(data, &stored) != nil {
		t.Fatalf("the reply cannot be stored: %v", err)
	}
	return stored
}

// summary shows a reply's text and calls; a call that must not run is "name!".
func summary(reply *llm.Message) string {
	text := reply.Text()
	for _, call := range reply.Calls {
		if call.Malformed != "" {
			text += " " + call.Name + "!"
		} else {
			text += fmt.Sprintf(" %s%s", call.Name, call.Args)
		}
	}
	return strings.TrimSpace(text)
}

func wantError(t *testing.T, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) || strings.Contains(err.Error(), key) {
			t.Errorf("error = %v; want it to hold %q and not the key", err, phrase)
		}
	}
}
