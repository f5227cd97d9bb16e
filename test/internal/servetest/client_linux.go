package servetest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
)

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}

type object = map[string]any

type keyKey struct{}

// WithKey returns a context whose requests carry an API key of their own.
func WithKey(ctx context.Context, key string) context.Context {
	return context.WithValue(ctx, keyKey{}, key)
}

// A statusError is a response with a status of 300 or more.
type statusError struct {
	status int
	body   string
}

func (r *statusError) Error() string { return fmt.Sprint(r.status, " ", r.body) }

// StatusOf returns the status of a request that the server refused, or zero for any other error.
func StatusOf(err error) int {
	if r, ok := errors.AsType[*statusError](err); ok {
		return r.status
	}
	return 0
}

// Request sends a request such as "POST /threads", and returns the response body.
func (s *Server) Request(ctx context.Context, route string, body any) (io.ReadCloser, error) {
	url := s.URL()
	if url == "" || s.Exited.Err() != nil { // its port may be another's by now
		return nil, errors.New("the server is down")
	}
	var data []byte
	if body != nil {
		data, _ = json.Marshal(body)
	}
	method, path, _ := strings.Cut(route, " ")
	req, err := http.NewRequestWithContext(ctx, method, url+path, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	req.Header.Set("X-Api-Key", s.key)
	if key, ok := ctx.Value(keyKey{}).(string); ok {
		req.Header.Set("X-Api-Key", key)
	}
	req.Header.Set("Last-Event-ID", "-1")
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode >= http.StatusMultipleChoices {
		defer resp.Body.Close()
		text, _ := io.ReadAll(resp.Body)
		return nil, &statusError{resp.StatusCode, string(text)}
	}
	return resp.Body, nil
}

// Try sends a request and stores the response in into: as text if into is a
// *string, and otherwise as JSON. If into is nil, the response is discarded.
func (s *Server) Try(ctx context.Context, route string, body, into any) error {
	response, err := s.Request(ctx, route, body)
	if err != nil {
		return err
	}
	defer response.Close()
	data, err := io.ReadAll(response)
	if text, ok := into.(*string); ok {
		*text = string(data)
	} else if into != nil && err == nil {
		err = json.Unmarshal(data, into)
	}
	return err
}

// Must is like [Server.Try], but fails the test on an error.
func (s *Server) Must(route string, body, into any) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), Timeout)
	defer cancel()
	if err := s.Try(ctx, route, body, into); err != nil {
		s.t.Fatalf("%s: %v", route, err)
	}
}

// Prompt returns a run request. It is safe to send twice, since its message has an id.
func Prompt(text string) map[string]any {
	return object{
		"assistant_id": "agent", "if_not_exists": "create", "stream_mode": []string{"updates", "messages-tuple"},
		"input": object{"messages": []object{{"id": "prompt " + text, "type": "human", "content": text}}},
	}
}

// Resume returns a run request that answers an interrupt.
func Resume(interrupt, decision string) map[string]any {
	return object{"assistant_id": "agent", "command": object{"resume": object{interrupt: object{"decisions": []object{{"type": decision}}}}}}
}

// A Run is a run as the server describes it.
type Run struct {
	ID            string `json:"run_id"`
	Thread        string `json:"thread_id"`
	Status, Error string
}

// Path returns the path of the run's routes.
func (r Run) Path() string { return "/threads/" + r.Thread + "/runs/" + r.ID }

// Submit starts a run without waiting for it.
func (s *Server) Submit(thread string, request object) (r Run) {
	s.t.Helper()
	s.Must("POST /threads/"+thread+"/runs", request, &r)
	return r
}

// Join waits for a run to end with a status.
func (s *Server) Join(r Run, status string) {
	s.t.Helper()
	s.Must("GET "+r.Path()+"/join", nil, nil)
	if s.Must("GET "+r.Path(), nil, &r); r.Status != status {
		s.t.Fatalf("the run is %+v, want %s", r, status)
	}
}

// A State is a thread's state.
type State struct {
	Values struct {
		Messages []Message
		Files    map[string]struct{ Content string }
	}
	Interrupts []struct {
		ID    string
		Value json.RawMessage
	}
}

// A Message is a message in a [State].
type Message struct {
	Type, Name, Status string
	Content            json.RawMessage
}

// LastMessageHas reports whether the last message contains text.
func (s State) LastMessageHas(text string) bool {
	messages := s.Values.Messages
	return len(messages) > 0 && strings.Contains(string(messages[len(messages)-1].Content), text)
}

// Results joins the results of tools.
func (s State) Results() (text string) {
	for _, m := range s.Values.Messages {
		if m.Type == "tool" {
			text += string(m.Content) + "\n"
		}
	}
	return text
}

// State returns a thread's state.
func (s *Server) State(thread string) (state State) {
	s.t.Helper()
	s.Must("GET /threads/"+thread+"/state", nil, &state)
	return state
}

// Approve approves a thread's pending interrupt.
func (s *Server) Approve(thread string) Run {
	s.t.Helper()
	pending := s.State(thread).Interrupts
	if len(pending) == 0 {
		s.t.Fatalf("thread %s is not paused: %s", thread, s.State(thread).Results())
	}
	return s.Submit(thread, Resume(pending[0].ID, "approve"))
}

// Metric returns the value of a series, or -1.
func (s *Server) Metric(ctx context.Context, series string) float64 {
	var text string
	_ = s.Try(ctx, "GET /metrics", nil, &text)
	for line := range strings.Lines(text) {
		if value, ok := strings.CutPrefix(line, series+" "); ok {
			number, _ := strconv.ParseFloat(strings.TrimSpace(value), 64)
			return number
		}
	}
	return -1
}
