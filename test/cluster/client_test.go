//go:build linux

package cluster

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

// A statusError is a response with a status of 300 or more.
type statusError struct {
	status int
	body   string
}

func (r *statusError) Error() string { return fmt.Sprint(r.status, " ", r.body) }

// statusOf returns the status of a statusError, or zero for any other error.
func statusOf(err error) int {
	if r, ok := errors.AsType[*statusError](err); ok {
		return r.status
	}
	return 0
}

// request sends a request such as "POST /threads", and returns the response body.
func (in *instance) request(ctx context.Context, route string, body any) (io.ReadCloser, error) {
	url, listening := in.url.Load().(string)
	if !listening || in.exited.Err() != nil { // its port may be another's by now
		return nil, errors.New("the instance is down")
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
	req.Header.Set("X-Api-Key", in.key)
	if user, ok := ctx.Value(userKey{}).(string); ok {
		req.Header.Set("X-Api-Key", keyOf(user))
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

// try sends a request and stores the response in into: as text if into is a
// *string, and otherwise as JSON. If into is nil, the response is discarded.
func (in *instance) try(ctx context.Context, route string, body, into any) error {
	response, err := in.request(ctx, route, body)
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

func (in *instance) must(route string, body, into any) {
	in.Helper()
	ctx, cancel := context.WithTimeout(in.Context(), waitTimeout)
	defer cancel()
	if err := in.try(ctx, route, body, into); err != nil {
		in.Fatalf("%s: %v", route, err)
	}
}

// prompt returns a run request. It is safe to send twice, since its message has an id.
func prompt(text string) object {
	return object{
		"assistant_id": "agent", "if_not_exists": "create", "stream_mode": []string{"updates", "messages-tuple"},
		"input": object{"messages": []object{{"id": "prompt " + text, "type": "human", "content": text}}},
	}
}

func resume(interrupt, decision string) object {
	return object{"assistant_id": "agent", "command": object{"resume": object{interrupt: object{"decisions": []object{{"type": decision}}}}}}
}

type run struct {
	ID            string `json:"run_id"`
	Thread        string `json:"thread_id"`
	Status, Error string
}

func (r run) path() string { return "/threads/" + r.Thread + "/runs/" + r.ID }

func (in *instance) submit(thread string, request object) (r run) {
	in.Helper()
	in.must("POST /threads/"+thread+"/runs", request, &r)
	return r
}

// join waits for a run to end with a status.
func (in *instance) join(r run, status string) {
	in.Helper()
	in.must("GET "+r.path()+"/join", nil, nil)
	if in.must("GET "+r.path(), nil, &r); r.Status != status {
		in.Fatalf("the run is %+v, want %s", r, status)
	}
}

type state struct {
	Values struct {
		Messages []message
		Files    map[string]struct{ Content string }
	}
	Interrupts []struct {
		ID    string
		Value json.RawMessage
	}
}

type message struct {
	Type, Name, Status string
	Content            json.RawMessage
}

// lastMessageHas reports whether the last message contains text.
func (s state) lastMessageHas(text string) bool {
	messages := s.Values.Messages
	return len(messages) > 0 && strings.Contains(string(messages[len(messages)-1].Content), text)
}

// results joins the results of tools.
func (s state) results() (text string) {
	for _, m := range s.Values.Messages {
		if m.Type == "tool" {
			text += string(m.Content) + "\n"
		}
	}
	return text
}

func (in *instance) state(thread string) (s state) {
	in.Helper()
	in.must("GET /threads/"+thread+"/state", nil, &s)
	return s
}

// approve approves a thread's pending interrupt.
func (in *instance) approve(thread string) run {
	in.Helper()
	pending := in.state(thread).Interrupts
	if len(pending) == 0 {
		in.Fatalf("thread %s is not paused: %s", thread, in.state(thread).results())
	}
	return in.submit(thread, resume(pending[0].ID, "approve"))
}

// metric returns the value of a series, or -1.
func (in *instance) metric(ctx context.Context, series string) float64 {
	var text string
	_ = in.try(ctx, "GET /metrics", nil, &text)
	for line := range strings.Lines(text) {
		if value, ok := strings.CutPrefix(line, series+" "); ok {
			number, _ := strconv.ParseFloat(strings.TrimSpace(value), 64)
			return number
		}
	}
	return -1
}
