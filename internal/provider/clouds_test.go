package provider_test

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/paddock/paddock/internal/provider/providertest"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/bedrock"
	"github.com/paddock/paddock/llm/gemini"
	"github.com/paddock/paddock/llm/openai"
	"github.com/paddock/paddock/llm/vertex"
)

// cloudModels are the models of the shared scenarios. These adapters decide by the name what to send.
var cloudModels = map[providertest.API]string{
	providertest.Gemini:       "gemini-3.8-flash",
	providertest.VertexGemini: "gemini-3.8-flash",
	providertest.VertexClaude: "claude-sonnet-4-5@20250929",
	providertest.Bedrock:      "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
}

// otherFamilies are the models for which those adapters send something else.
var otherFamilies = map[string]providertest.API{
	"gemini-2.5-pro":                            providertest.Gemini,
	"us.amazon.nova-pro-v1:0":                   providertest.Bedrock,
	"us.meta.llama4-maverick-17b-instruct-v1:0": providertest.Bedrock,
	"openai.gpt-oss-120b-1:0":                   providertest.Bedrock,
	"arn:aws:bedrock:us-east-1:111122223333:application-inference-profile/a1b2c3": providertest.Bedrock,
}

// cloudAdapter gives each adapter a key and an address, so that none looks for credentials.
func cloudAdapter(api providertest.API, model string, cfg openai.Config) (llm.Model, error) {
	switch api {
	case providertest.Gemini:
		return gemini.New(gemini.Config{
			Model: model, BaseURL: cfg.BaseURL, APIKey: key, MaxOutput: 100, Headers: cfg.Headers,
			MaxRetries: cfg.MaxRetries, StallTimeout: cfg.StallTimeout, HTTPClient: cfg.HTTPClient,
		})
	case providertest.Bedrock:
		return bedrock.New(bedrock.Config{
			Model: model, BaseURL: cfg.BaseURL, APIKey: key, MaxOutput: 100, Headers: cfg.Headers, Images: cfg.Images,
			MaxRetries: cfg.MaxRetries, StallTimeout: cfg.StallTimeout, HTTPClient: cfg.HTTPClient,
		})
	}
	return vertex.New(vertex.Config{
		Model: model, BaseURL: cfg.BaseURL, AccessToken: key, MaxOutput: 100, Headers: cfg.Headers,
		Project: providertest.Project, Location: providertest.Location,
		MaxRetries: cfg.MaxRetries, StallTimeout: cfg.StallTimeout, HTTPClient: cfg.HTTPClient,
	})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func setenv(t *testing.T, pairs ...string) {
	for pair := range slices.Chunk(pairs, 2) {
		t.Setenv(pair[0], pair[1])
	}
}

func writeFile(t *testing.T, name, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

// inFrames lets a scenario that is written as server-sent events run on Bedrock. It
// turns the errors among such events into exceptions, and drops the rest.
func inFrames(next transport) transport {
	return func(r *http.Request) (*http.Response, error) {
		res, err := next(r)
		if err != nil {
			return nil, err
		}
		body := bufio.NewReader(res.Body)
		if start, _ := body.Peek(5); string(start) != "data:" { // a shorter body is not events
			res.Body = struct {
				io.Reader
				io.Closer
			}{body, res.Body}
			return res, nil
		}
		events, err := io.ReadAll(body)
		frames := providertest.Frame("messageStart", `{"role":"assistant"}`)
		for line := range strings.Lines(string(events)) {
			if data := strings.TrimPrefix(line, "data:"); strings.Contains(data, `"error"`) {
				kind := "modelStreamErrorException"
				if gjson.Get(data, "code").Exists() { // the scenario blames the request
					kind = "validationException"
				}
				frames += providertest.Frame(kind, fmt.Sprintf(`{"message":%q}`, gjson.Get(data, "@ugly").Raw))
			}
		}
		return response(res.StatusCode, frames), err
	}
}

// streamBefore returns the events of a stream that come before the first to hold text.
func streamBefore(api providertest.API, stream, text string) string {
	at := strings.Index(stream, text)
	if api != providertest.Bedrock {
		return stream[:max(strings.LastIndex(stream[:at], "\n\n")+2, strings.LastIndex(stream[:at], "\n\r\n")+3)]
	}
	for end := 0; ; {
		next := end + int(binary.BigEndian.Uint32([]byte(stream[end:])))
		if next > at {
			return stream[:end]
		}
		end = next
	}
}

// overloaded returns the error that a provider may send in the middle of a stream.
func overloaded(api providertest.API) string {
	if api == providertest.Bedrock {
		return providertest.Frame("serviceUnavailableException", `{"message":"Overloaded"}`)
	}
	return "event: error\ndata: {\"type\":\"error\",\"error\":{\"message\":\"Overloaded\"}}\n\n"
}

// A stop is one provider on the way of a conversation, and what it was last asked.
type stop struct {
	model  llm.Model
	server *providertest.Server
	seen   *llm.Request
}

func everyProvider(t *testing.T) (stops []*stop) {
	add := func(api providertest.API, connect func(openai.Config) llm.Model) {
		s := new(stop)
		s.server = providertest.Start(t, providertest.Config{API: api, Key: key, Thinking: true, Model: providertest.Func(func(req *llm.Request) *llm.Message {
			s.seen = req
			return twoCalls(req)
		})})
		s.model = connect(openai.Config{BaseURL: s.server.URL, Images: true})
		stops = append(stops, s)
	}
	for _, api := range apis {
		add(api, func(cfg openai.Config) llm.Model { return adapter(t, api, cfg) })
	}
	for _, model := range slices.Sorted(maps.Keys(otherFamilies)) {
		add(otherFamilies[model], func(cfg openai.Config) llm.Model { return must(cloudAdapter(otherFamilies[model], model, cfg)) })
	}
	return stops
}

func TestOneConversationThroughEveryProvider(t *testing.T) {
	t.Parallel()
	stops := everyProvider(t)
	history := []*llm.Message{textMessage(llm.User, "hi")}
	for step, s := range slices.Concat(stops, stops) {
		reply := ask(t, s.model, history...)
		var calls, failures int
		for _, message := range s.seen.Messages {
			calls += len(message.Calls)
			if message.Failed {
				failures++
			}
		}
		if images := count(s.seen.Messages, llm.ImagePart); calls != 2*step || failures != step || images != step {
			t.Fatalf("at step %d, %s got %d calls, %d failures and %d images", step, s.model.Info().Name, calls, failures, images)
		}
		for i := range reply.Calls { // the agent makes IDs unique, and other providers use other alphabets
			reply.Calls[i].ID = fmt.Sprintf("functions.%s:%d|%s", reply.Calls[i].Name, step, strings.Repeat("é", step*3))
		}
		history = append(history, reply,
			&llm.Message{Role: llm.Tool, CallID: reply.Calls[0].ID, Parts: []llm.Part{llm.Text("no such folder")}, Failed: true},
			&llm.Message{Role: llm.Tool, CallID: reply.Calls[1].ID, Parts: []llm.Part{llm.Text(""), llm.Image("image/png", png)}},
		)
		if step%3 == 2 {
			history = append(history, textMessage(llm.User, "Go on."))
		}
	}

	// A summary is asked for with no tools on offer.
	for _, s := range stops {
		if _, err := s.model.Generate(t.Context(), &llm.Request{Messages: history}, nil); err != nil {
			t.Error(err)
		}
	}
}

func TestEachFamilyGetsItsOwnReasoningBack(t *testing.T) {
	t.Parallel()
	for model, want := range map[string]int{"gemini-2.5-pro": 1, "openai.gpt-oss-120b-1:0": 1, "us.amazon.nova-pro-v1:0": 0} {
		var seen *llm.Request
		server := providertest.Start(t, providertest.Config{API: otherFamilies[model], Thinking: true, Model: providertest.Func(func(req *llm.Request) *llm.Message {
			seen = req
			return twoCalls(req)
		})})
		adapter := must(cloudAdapter(otherFamilies[model], model, openai.Config{BaseURL: server.URL}))
		ask(t, adapter, withResults(ask(t, adapter))...)
		if got := count(seen.Messages, llm.ReasoningPart); got != want {
			t.Errorf("%s got %d blocks of reasoning, want %d: %s", model, got, want, server.Stats().LastBody)
		}
	}
}

func TestAnyHistoryIsValidForEveryFamily(t *testing.T) {
	t.Parallel()
	histories := anyHistory(t)
	for model, api := range otherFamilies {
		server := providertest.Start(t, providertest.Config{API: api, Model: providertest.Func(twoCalls)})
		adapter := must(cloudAdapter(api, model, openai.Config{BaseURL: server.URL, Images: true}))
		for seed := range 60 {
			if ask(t, adapter, histories.Example(seed)...); t.Failed() {
				t.Fatalf("%s, seed %d: %s", model, seed, server.Stats().LastBody)
			}
		}
	}
}

func TestCloudSettings(t *testing.T) {
	providertest.IsolateClouds(t)
	const base, claude = "http://provider.invalid", "global.anthropic.claude-sonnet-4-6"
	withGemini := func(cfg gemini.Config) func(*http.Client) (llm.Model, error) {
		return func(c *http.Client) (llm.Model, error) { cfg.APIKey, cfg.HTTPClient = key, c; return gemini.New(cfg) }
	}
	withVertex := func(cfg vertex.Config) func(*http.Client) (llm.Model, error) {
		return func(c *http.Client) (llm.Model, error) {
			cfg.AccessToken, cfg.Project, cfg.HTTPClient = key, "p", c
			return vertex.New(cfg)
		}
	}
	withBedrock := func(cfg bedrock.Config) func(*http.Client) (llm.Model, error) {
		return func(c *http.Client) (llm.Model, error) {
			cfg.APIKey, cfg.BaseURL, cfg.HTTPClient = key, base, c
			return bedrock.New(cfg)
		}
	}
	for want, build := range map[string]func(*http.Client) (llm.Model, error){
		`"thinkingConfig":{"includeThoughts":true,"thinkingLevel":"LOW"}`:       withGemini(gemini.Config{Model: "gemini-3.8-flash", Effort: "low"}),
		`"thinkingConfig":{"includeThoughts":true,"thinkingBudget":512}`:        withVertex(vertex.Config{Model: "gemini-2.5-pro", ThinkingBudget: 512}),
		`"generationConfig":{"maxOutputTokens":7,"temperature":0}`:              withGemini(gemini.Config{Model: "gemma-4", MaxOutput: 7, Temperature: new(0.0)}),
		`"thinking":{"display":"summarized","type":"adaptive"}`:                 withVertex(vertex.Config{Model: "claude-sonnet-4-6", Effort: "low"}),
		`{"thinking":{"display":"summarized","type":"adaptive"}}`:               withBedrock(bedrock.Config{Model: claude, Effort: "low"}),
		`{"thinking":{"budget_tokens":2000,"type":"enabled"}}`:                  withBedrock(bedrock.Config{Model: claude, ThinkingBudget: 2000}),
		`"inferenceConfig":{"temperature":0.5}`:                                 withBedrock(bedrock.Config{Model: "other.model", Temperature: new(0.5)}),
		`"inferenceConfig":{"maxTokens":32000}`:                                 withBedrock(bedrock.Config{Model: claude, Temperature: new(0.5)}),
		`{"inferenceConfig":{},"outputConfig":{"effort":"high"},"system":[{"te`: withBedrock(bedrock.Config{Model: "other.model", Effort: "high"}),
	} {
		if _, body := sent(t, build); !bytes.Contains(body, []byte(want)) {
			t.Errorf("want %s in %s", want, body)
		}
	}

	failure := func(_ llm.Model, err error) error { return err }
	for want, err := range map[string]error{
		"set GEMINI_API_KEY":          failure(gemini.New(gemini.Config{Model: "m"})),
		"gemini: needs the name":      failure(gemini.New(gemini.Config{APIKey: key})),
		"set a thinking budget":       failure(gemini.New(gemini.Config{Model: "gemini-2.5-pro", APIKey: key, Effort: "low"})),
		"with a thinking budget":      failure(vertex.New(vertex.Config{Model: "gemini-3.8-flash", Effort: "low", ThinkingBudget: 1})),
		"at least 1024":               failure(vertex.New(vertex.Config{Model: "claude-sonnet-4-6", ThinkingBudget: 1})),
		"set GOOGLE_CLOUD_LOCATION":   failure(vertex.New(vertex.Config{Model: "m", Location: "other.invalid/"})),
		"below the output limit":      failure(bedrock.New(bedrock.Config{Model: claude, ThinkingBudget: 40_000})),
		"needs an output limit":       failure(bedrock.New(bedrock.Config{Model: "m", ThinkingBudget: 2000})),
		"not the ID of a model":       failure(bedrock.New(bedrock.Config{Model: ".."})),
		"must begin with http:// or ": failure(bedrock.New(bedrock.Config{Model: "m", BaseURL: "provider.invalid"})),
	} {
		wantError(t, err, want)
	}
}
