package server

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/internal/storage/sqlstore"
	"github.com/paddock/paddock/internal/storage/sqlstore/pgtest"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/store"
	"github.com/paddock/paddock/store/postgres"
	"github.com/paddock/paddock/store/sqlite"
	"github.com/paddock/paddock/tool"
)

func init() { pollInterval, heartbeatInterval = 100*time.Millisecond, 200*time.Millisecond }

const timeout = 2 * time.Minute

type obj = map[string]any

// An opener opens the same database on each call, once for each server in a test.
type opener func() (*store.Store, error)

func onSQLite(t testing.TB) opener {
	path := filepath.Join(t.TempDir(), "paddock.db")
	return func() (*store.Store, error) { return sqlite.Open(context.Background(), path) }
}

func onBothDatabases(t *testing.T, test func(*testing.T, opener)) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) { test(t, onSQLite(t)) })
	t.Run("postgres", func(t *testing.T) {
		testenv.SkipIfShort(t, "needs PostgreSQL")
		url := pgtest.URL(t)
		test(t, func() (*store.Store, error) { return postgres.Open(context.Background(), url) })
	})
}

func writeStep(path, content string) script.Step {
	return script.Step{Calls: []script.Call{{Name: "write_file", Args: obj{"file_path": path, "content": content}}}}
}

func callStep(name string, args obj) script.Step {
	return script.Step{Calls: []script.Call{{Name: name, Args: args}}}
}

// deskScripts returns the model's scripts. A word in the prompt selects one.
func deskScripts() []script.Script {
	done := script.Step{Text: "All is done.", WordDelay: time.Microsecond}
	return []script.Script{
		{When: "report", Steps: []script.Step{writeStep("/notes/a.md", "note"), writeStep("/reports/a.md", "first"), done}},
		{When: "twice", Steps: []script.Step{writeStep("/reports/a.md", "first"), writeStep("/reports/b.md", "second"), done}},
		{When: "hold", Steps: []script.Step{writeStep("/notes/held.md", "held"), callStep("hold", nil), done}},
		{When: "delegate", Steps: []script.Step{callStep("task", obj{"description": "report", "subagent_type": "general-purpose"}), done}},
		{When: "plan", Steps: []script.Step{callStep("write_todos", obj{"todos": []obj{{"content": "look", "status": "pending"}}}), callStep("shout", nil), done}},
		{Steps: []script.Step{done}},
	}
}

// A testServer is a server on loopback, with a client for it.
type testServer struct {
	t      testing.TB
	server *Server
	agent  *paddock.Agent
	url    string
	header http.Header
	stop   func()
	// held receives a value when the tool "hold" starts. The tool returns when release is called.
	held    chan struct{}
	release func()
}

func newTestServer(t testing.TB, open opener, adjust ...func(*paddock.Config, *Config)) *testServer {
	t.Helper()
	db, err := open()
	if err != nil {
		t.Fatal(err)
	}
	released := make(chan struct{})
	r := &testServer{t: t, header: http.Header{}, held: make(chan struct{}, 100), release: sync.OnceFunc(func() { close(released) })}
	agent := paddock.Config{
		Name: "desk", Model: script.Choose(deskScripts()...), Store: db,
		Permissions: []policy.Rule{
			{Ops: policy.Read | policy.Write, Paths: []string{"/**/.env"}, Mode: policy.Deny},
			{Ops: policy.Write, Paths: []string{"/reports/**"}, Mode: policy.Interrupt},
		},
		Tools: []tool.Tool{
			tool.Func("hold", "Waits.", func(ctx context.Context, _ struct{}) (string, error) {
				r.held <- struct{}{}
				select {
				case <-released:
					return "released", nil
				case <-ctx.Done():
					return "", ctx.Err()
				}
			}),
			tool.Func("shout", "Emits.", func(ctx context.Context, _ struct{}) (string, error) {
				tool.Emit(ctx, obj{"name": "app.shout", "data": 1})
				return "shouted", nil
			}),
		},
	}
	cfg := Config{Logger: slog.New(slog.DiscardHandler)}
	for _, change := range adjust {
		change(&agent, &cfg)
	}
	if r.agent, err = paddock.New(agent); err != nil {
		t.Fatal(err)
	}
	cfg.Agents = append([]*paddock.Agent{r.agent}, cfg.Agents...)
	if r.server, err = New(cfg); err != nil {
		t.Fatal(err)
	}
	web := httptest.NewServer(r.server)
	r.url, r.stop = web.URL, sync.OnceFunc(func() {
		r.release()
		if err := r.server.Shutdown(context.Background()); err != nil {
			t.Error(err)
		}
		web.Close()
		if err := db.Close(); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(r.stop)
	return r
}

// with returns a client that also sends a header.
func (r *testServer) with(name, value string) *testServer {
	other := *r
	other.header = r.header.Clone()
	other.header.Set(name, value)
	return &other
}

// send makes a request such as "GET /ok". A string body goes as it is, and any other as JSON.
func (r *testServer) send(route string, body any) (*http.Response, error) {
	data, _ := json.Marshal(body)
	if text, isText := body.(string); isText || body == nil {
		data = []byte(text)
	}
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequest(method, r.url+path, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	request.Header, request.Host = r.header, r.header.Get("Host")
	return (&http.Client{Timeout: timeout}).Do(request)
}

// A doc is decoded JSON.
type doc struct{ value any }

// at follows keys and indexes; a negative index counts from the end.
func (d doc) at(path ...any) doc {
	for _, step := range path {
		switch step := step.(type) {
		case string:
			fields, _ := d.value.(obj)
			d.value = fields[step]
		case int:
			items, _ := d.value.([]any)
			if d.value = nil; step < len(items) && -step <= len(items) {
				d.value = items[(step+len(items))%len(items)]
			}
		}
	}
	return d
}

// String returns a string as it is, and any other value as JSON.
func (d doc) String() string {
	if text, ok := d.value.(string); ok {
		return text
	}
	data, _ := json.Marshal(d.value)
	return string(data)
}

func (d doc) str(path ...any) string { return d.at(path...).String() }

// each joins one field of every item of a list.
func (d doc) each(path ...any) string {
	var fields []string
	items, _ := d.value.([]any)
	for _, item := range items {
		fields = append(fields, doc{item}.str(path...))
	}
	return strings.Join(fields, ",")
}

func (r *testServer) try(route string, body any) (int, http.Header, doc) {
	r.t.Helper()
	response, err := r.send(route, body)
	if err != nil {
		r.t.Errorf("%s: %v", route, err)
		return 0, nil, doc{}
	}
	defer response.Body.Close()
	var answer doc
	if response.Header.Get("Content-Type") != eventStream {
		data, _ := io.ReadAll(response.Body)
		if err := json.Unmarshal(data, &answer.value); err != nil && len(data) > 0 {
			r.t.Errorf("%s: the answer is not JSON: %s", route, data)
		}
	}
	return response.StatusCode, response.Header, answer
}

func (r *testServer) expect(status int, route string, body any) doc {
	r.t.Helper()
	got, _, answer := r.try(route, body)
	if got != status {
		r.t.Fatalf("%s %v: status %d, want %d: %s", route, doc{body}, got, status, answer)
	}
	return answer
}

func (r *testServer) ok(route string, body any) doc {
	r.t.Helper()
	return r.expect(http.StatusOK, route, body)
}

func (r *testServer) equal(what, got, want string) {
	r.t.Helper()
	if got != want {
		r.t.Errorf("%s: got %s, want %s", what, got, want)
	}
}

func (r *testServer) contains(what, got, part string) {
	r.t.Helper()
	if !strings.Contains(got, part) {
		r.t.Errorf("%s: %s lacks %s", what, got, part)
	}
}

func (r *testServer) waitUntil(what string, done func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(timeout); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// promptRequest returns a run request with a prompt. More holds further fields, as
// alternating names and values.
func promptRequest(prompt string, more ...any) obj {
	return request("input", obj{"messages": []obj{{"type": "human", "content": prompt}}}, append(more, "if_not_exists", "create"))
}

func resumeRequest(value any, more ...any) obj { return request("command", obj{"resume": value}, more) }

func request(key string, value any, more []any) obj {
	body := obj{"assistant_id": "desk", key: value}
	for i := 0; i < len(more); i += 2 {
		body[more[i].(string)] = more[i+1]
	}
	return body
}

func decision(kind string) obj { return obj{"decisions": []obj{{"type": kind}}} }

// wait runs a request on a thread to its end, and returns the last state.
func (r *testServer) wait(thread string, body obj) doc {
	r.t.Helper()
	return r.ok("POST /threads/"+thread+"/runs/wait", body)
}

// start queues a request, and returns the run's path.
func (r *testServer) start(thread string, body obj) string {
	r.t.Helper()
	return "/threads/" + thread + "/runs/" + r.ok("POST /threads/"+thread+"/runs", body).str("run_id")
}

func (r *testServer) status(path string) string {
	r.t.Helper()
	return r.ok("GET "+path, nil).str("status")
}

func (r *testServer) values(thread string) doc {
	r.t.Helper()
	return r.ok("GET /threads/"+thread+"/state", nil).at("values")
}

// prompts joins the user messages of a thread.
func (r *testServer) prompts(thread string) string {
	r.t.Helper()
	var said []any
	messages, _ := r.values(thread).at("messages").value.([]any)
	for _, message := range messages {
		if (doc{message}).str("type") == "human" {
			said = append(said, message)
		}
	}
	return doc{said}.each("content")
}

func (r *testServer) records(thread string) (records []audit.Record) {
	r.t.Helper()
	for record, err := range audit.Read(context.Background(), r.agent.Store(), audit.Query{Thread: thread}) {
		if err != nil {
			r.t.Fatal(err)
		}
		records = append(records, record)
	}
	return records
}

func (r *testServer) exec(statement string) {
	r.t.Helper()
	if err := r.server.db.Write(context.Background(), func(tx sqlstore.Querier) error {
		_, err := tx.ExecContext(context.Background(), statement)
		return err
	}); err != nil {
		r.t.Fatal(err)
	}
}

type frame struct {
	event string
	id    int64 // -1 if it has none
	data  doc
}

func (f frame) String() string { return fmt.Sprint(f.id, " ", f.event, " ", f.data) }

// listen opens a stream at once. Leaving the loop disconnects.
func (r *testServer) listen(route string, body any) iter.Seq[frame] {
	r.t.Helper()
	response, err := r.send(route, body) //nolint:bodyclose // the iterator closes it
	if err != nil {
		r.t.Fatal(err)
	}
	return func(yield func(frame) bool) {
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			data, _ := io.ReadAll(response.Body)
			r.t.Errorf("%s: status %d: %s", route, response.StatusCode, data)
			return
		}
		lines := bufio.NewScanner(response.Body)
		lines.Buffer(nil, 64<<20)
		for f := (frame{id: -1}); lines.Scan(); {
			switch field, value, _ := strings.Cut(lines.Text(), ": "); {
			case field == "event":
				f.event = value
			case field == "id":
				f.id, _ = strconv.ParseInt(value, 10, 64)
			case field == "data":
				if err := json.Unmarshal([]byte(value), &f.data.value); err != nil {
					r.t.Errorf("an event's data is not JSON: %s", value)
				}
			case value == "heartbeat":
				f.event = "heartbeat"
			case f.event != "":
				if !yield(f) {
					return
				}
				f = frame{id: -1}
			}
		}
	}
}

type frames []frame

// collect reads a stream to its end, or through the first frame for which last is true. It drops heartbeats.
func collect(stream iter.Seq[frame], last func(frame) bool) (all frames) {
	for f := range stream {
		if f.event != "heartbeat" {
			if all = append(all, f); last != nil && last(f) {
				break
			}
		}
	}
	return all
}

func (r *testServer) stream(route string, body any) frames {
	r.t.Helper()
	return collect(r.listen(route, body), nil)
}

// of returns the data of the frames of one event, as a list.
func (all frames) of(event string) doc {
	var data []any
	for _, f := range all {
		if f.event == event {
			data = append(data, f.data.value)
		}
	}
	return doc{data}
}
