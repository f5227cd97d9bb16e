// Package providertest runs loopback servers that speak the providers' APIs and
// enforce their documented rules. It shares no code with the adapters.
//
// A request that breaks a rule fails the test. An oversized request, or one with
// stale signed reasoning, gets the provider's error instead, so that tests can
// check recovery.
package providertest

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/paddock/paddock/llm"
)

// An API is a provider's protocol.
type API string

// The APIs.
const (
	Anthropic API = "anthropic"
	Responses API = "responses"
	Chat      API = "chat"
	Azure     API = "azure"

	Gemini       API = "gemini"
	VertexGemini API = "vertex-gemini"
	VertexClaude API = "vertex-claude"
	Bedrock      API = "bedrock"
)

// Config describes a server.
type Config struct {
	API API
	// Model answers the decoded requests: a script, or a [Func]. A user message
	// that comes right after tool results reaches it as a note.
	Model llm.Model
	// Window, if set, is the most tokens of input and requested output. A token
	// is four bytes of content, and an image is 1,000 tokens.
	Window int
	// Key, if set, is the API key to require.
	Key string
	// Thinking adds reasoning to each reply, which must come back intact. On the
	// Anthropic API its signature is valid only while the history before it is unchanged.
	Thinking bool
	// Intercept, if set, sees each request first, numbered from 1. It reports
	// whether it has answered.
	Intercept func(n int, w http.ResponseWriter, r *http.Request) bool
}

// Func adapts a function to [llm.Model].
type Func func(*llm.Request) *llm.Message

// Info implements [llm.Model].
func (Func) Info() llm.Info { return llm.Info{Name: "script:func"} }

// Generate implements [llm.Model].
func (f Func) Generate(_ context.Context, req *llm.Request, _ func(llm.Delta)) (*llm.Message, error) {
	return f(req), nil
}

// Refuse is a [Func] that refuses every request.
func Refuse(*llm.Request) *llm.Message {
	return &llm.Message{Parts: []llm.Part{llm.Text("I cannot help with that.")}, Stop: llm.StopRefusal}
}

// A Server is a provider on the loopback interface.
type Server struct {
	// URL is the base URL to give to a client.
	URL string

	t       testing.TB
	cfg     Config
	dialect dialect

	mu    sync.Mutex
	stats Stats
	// issued maps the ID of each call to its reply's Native, which a script
	// needs to find its place.
	issued map[string]*llm.Native
}

// Stats counts the requests that a server has received.
type Stats struct {
	Requests  int
	Overflows int // requests refused for their size
	Stale     int // requests refused for a signature
	LastBody  []byte
}

type dialect struct {
	base, path string
	decode     func(*exchange, gjson.Result)
	stream     func(*exchange, *llm.Message)
	overflow   func(tokens, window int) string
	// admit, if set, checks the address and the credentials, and answers if they are wrong.
	admit func(*exchange, *http.Request, []byte) bool
	// refuse, if set, returns the body of an error.
	refuse func(x *exchange, status int, message string) object
}

type object = map[string]any

// Start runs a server until the test ends.
func Start(t testing.TB, cfg Config) *Server {
	s := &Server{t: t, cfg: cfg, issued: map[string]*llm.Native{}}
	s.dialect = map[API]dialect{
		Anthropic: anthropicDialect(), Responses: responsesDialect(), Chat: chatDialect(), Azure: azureDialect(),
		Gemini: geminiDialect(), VertexGemini: vertexGeminiDialect(), VertexClaude: vertexClaudeDialect(), Bedrock: bedrockDialect(),
	}[cfg.API]
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(server.Close)
	s.URL = server.URL + s.dialect.base
	return s
}

// Stats returns the counts so far.
func (s *Server) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stats
}

func (s *Server) locked(fn func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fn()
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	x := &exchange{Server: s, w: w}
	s.locked(func() {
		s.stats.Requests++
		s.stats.LastBody, x.number = body, s.stats.Requests
	})
	if s.cfg.Intercept != nil && s.cfg.Intercept(x.number, w, r) {
		return
	}
	admit := s.dialect.admit
	if admit == nil {
		admit = (*exchange).admit
	}
	if !admit(x, r, body) {
		return
	}
	if x.require(json.Valid(body), "the body is not JSON") {
		s.dialect.decode(x, gjson.ParseBytes(body))
		x.checkPairs()
	}
	switch tokens := x.tokens() + x.req.MaxOutput; {
	case x.violations != nil:
		s.t.Errorf("request %d breaks the rules of the %s API: %v", x.number, s.cfg.API, x.violations)
		x.reject(http.StatusBadRequest, "", x.violations.Error())
	case s.cfg.Window > 0 && tokens > s.cfg.Window:
		s.locked(func() { s.stats.Overflows++ })
		x.reject(http.StatusBadRequest, "context_length_exceeded", s.dialect.overflow(tokens, s.cfg.Window))
	case x.stale != "":
		s.locked(func() { s.stats.Stale++ })
		x.reject(http.StatusBadRequest, "", x.stale)
	default:
		x.answer(r.Context())
	}
}

// admit checks the address and the key of an API that takes its model from the body.
func (x *exchange) admit(r *http.Request, body []byte) bool {
	key := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	if x.cfg.API == Anthropic {
		key = cmp.Or(key, r.Header.Get("X-Api-Key"))
		x.require(r.Header.Get("Anthropic-Version") != "", "the anthropic-version header is required")
	}
	if x.cfg.API == Azure {
		key = x.azureKey(r)
	}
	if r.Method != http.MethodPost || r.URL.Path != x.dialect.path {
		x.reject(http.StatusNotFound, "", "Not found")
		return false
	}
	if x.cfg.Key != "" && key != x.cfg.Key {
		x.reject(http.StatusUnauthorized, "invalid_api_key", "Incorrect API key provided: "+key)
		return false
	}
	x.model = gjson.GetBytes(body, "model").Str
	x.require(x.model != "" && gjson.GetBytes(body, "stream").Bool(), "model and stream are required")
	return true
}

// An exchange is one request and its answer.
type exchange struct {
	*Server
	w          http.ResponseWriter
	number     int
	req        llm.Request
	violations error
	stale      string

	model        string
	showThoughts bool // Gemini shows its reasoning only on request
	cachePoints  int
}

func (x *exchange) require(ok bool, format string, args ...any) bool {
	if !ok {
		x.violations = errors.Join(x.violations, fmt.Errorf(format, args...))
	}
	return ok
}

func (x *exchange) reject(status int, code, message string) {
	detail := object{"type": "invalid_request_error", "message": message}
	body := object{"error": detail}
	if x.dialect.refuse != nil {
		body = x.dialect.refuse(x, status, message)
	} else if x.cfg.API == Anthropic {
		body["type"], body["request_id"] = "error", fmt.Sprint("req_", x.number)
	} else if withNulls(detail, "code", "param"); code != "" {
		detail["code"] = code
	}
	x.w.Header().Set("Content-Type", "application/json")
	x.w.WriteHeader(status)
	_ = json.NewEncoder(x.w).Encode(body) // the client may have gone
}

func (x *exchange) answer(ctx context.Context) {
	reply, err := x.cfg.Model.Generate(ctx, &x.req, func(llm.Delta) {})
	if err != nil {
		x.reject(http.StatusBadRequest, "", err.Error())
		return
	}
	if len(x.req.Tools) == 0 && len(reply.Calls) > 0 {
		reply = &llm.Message{Parts: []llm.Part{llm.Text("No tools were offered, so this scripted reply has no calls.")}}
	}
	for i := range reply.Calls {
		reply.Calls[i].ID = fmt.Sprintf("call_%dx%d", x.number, i)
		x.locked(func() { x.issued[reply.Calls[i].ID] = reply.Native })
	}
	reply.Usage = llm.Usage{Input: x.tokens(), Output: 1 + contentSize(reply)/4}
	x.w.Header().Set("Content-Type", "text/event-stream")
	x.dialect.stream(x, reply)
}

// send writes an event. A kind that is not empty becomes its name and its type field.
func (x *exchange) send(kind string, fields object) {
	if kind != "" {
		fields = maps.Clone(fields)
		fields["type"] = kind
		fmt.Fprintf(x.w, "event: %s\n", kind)
	}
	data, err := json.Marshal(fields)
	if err != nil {
		x.t.Errorf("encoding an event: %v", err)
	}
	fmt.Fprintf(x.w, "data: %s\n\n", data)
}

// withNulls adds the fields that a service always sends, but that mean nothing here.
func withNulls(fields object, names ...string) object {
	for _, name := range names {
		fields[name] = nil
	}
	return fields
}

// halves cuts text in two between characters, so that clients must join pieces.
func halves(text string) []string {
	if text == "" {
		return nil
	}
	runes := []rune(text)
	return []string{string(runes[:len(runes)/2]), string(runes[len(runes)/2:])}
}

// Thought is the reasoning of every reply from a server that thinks.
const Thought = "Let me think."

func sign(text string) string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(text))) }
