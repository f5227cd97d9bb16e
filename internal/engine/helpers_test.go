// These tests drive the engine through package paddock, as a program would.

package engine_test

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
	"github.com/paddock/paddock/store"
	"github.com/paddock/paddock/store/sqlite"
	"github.com/paddock/paddock/tool"
)

const threadID = "t"

type args = map[string]any

var (
	approve = paddock.Decision{Type: paddock.Approve}
	reject  = paddock.Decision{Type: paddock.Reject, Message: "not today"}
	done    = script.Step{Text: "done"}
)

func calls(calls ...script.Call) script.Step { return script.Step{Calls: calls} }

func write(path, content string) script.Call {
	return script.Call{Name: "write_file", Args: args{"file_path": path, "content": content}}
}

func read(path string) script.Call {
	return script.Call{Name: "read_file", Args: args{"file_path": path}}
}

func edit(path, from, to string) script.Call {
	return script.Call{Name: "edit_file", Args: args{"file_path": path, "old_string": from, "new_string": to}}
}

func task(kind, description string) script.Call {
	return script.Call{Name: "task", Args: args{"subagent_type": kind, "description": description}}
}

func rule(ops policy.Op, mode policy.Mode, paths ...string) policy.Rule {
	return policy.Rule{Ops: ops, Mode: mode, Paths: paths}
}

var reportsNeedApproval = []policy.Rule{rule(policy.Write, policy.Interrupt, "/reports/**", "/ws/reports/**")}

// counter returns a tool with a side effect, and the number of times that it
// has run.
func counter() (tool.Tool, *atomic.Int32) {
	count := new(atomic.Int32)
	return tool.Func("bump", "Counts.", func(context.Context, struct{}) (int32, error) { return count.Add(1), nil }), count
}

// disk returns a mount at /ws over a new folder with some files.
func disk(t testing.TB, files map[string]string) (string, []backend.Mount) {
	dir := t.TempDir()
	for name, content := range files {
		put(t, filepath.Join(dir, name), content)
	}
	return dir, []backend.Mount{{Path: "/ws", Backend: backend.Disk(dir)}}
}

func put(t testing.TB, path, content string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(content), 0o644))
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openSQLite(t testing.TB, path string) *store.Store {
	t.Helper()
	db, err := sqlite.Open(context.Background(), path)
	check(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

// A fixture drives one thread. Each run gets a new agent, so nothing can pass
// between runs except through the store.
type fixture struct {
	testing.TB
	cfg paddock.Config
}

func newFixture(t testing.TB, cfg paddock.Config) *fixture {
	if cfg.Store == nil {
		cfg.Store = store.Memory()
	}
	f := &fixture{t, cfg}
	t.Cleanup(func() {
		report, err := audit.Verify(context.Background(), cfg.Store, "")
		if err != nil || !report.OK() {
			t.Errorf("the audit log does not verify: %v, %v", report, err)
		}
	})
	return f
}

func (f *fixture) agent() *paddock.Agent {
	f.Helper()
	agent, err := paddock.New(f.cfg)
	check(f, err)
	return agent
}

func (f *fixture) start(req paddock.Request) *paddock.Run {
	f.Helper()
	req.Thread = threadID
	run, err := f.agent().Start(f.Context(), req)
	check(f, err)
	return run
}

func (f *fixture) wait(run *paddock.Run, want paddock.RunStatus) paddock.Result {
	f.Helper()
	result, err := run.Wait()
	if result.Status != want {
		f.Fatalf("the run ended as %s (%v), want %s; results: %q", result.Status, err, want, f.results())
	}
	return result
}

func (f *fixture) prompt(text string, want paddock.RunStatus) paddock.Result {
	f.Helper()
	return f.wait(f.start(paddock.Request{Prompt: text}), want)
}

func (f *fixture) answer(want paddock.RunStatus, decisions ...paddock.Decision) paddock.Result {
	f.Helper()
	run, err := f.agent().Resume(f.Context(), paddock.Answer{Thread: threadID, Interrupt: f.thread().Interrupt.ID, Decisions: decisions, User: "reviewer"})
	check(f, err)
	return f.wait(run, want)
}

func (f *fixture) thread() *paddock.Thread {
	f.Helper()
	thread, err := f.agent().Thread(f.Context(), threadID)
	check(f, err)
	return thread
}

// results returns the tool results, a failed one prefixed with "!".
func (f *fixture) results() []string { return resultsOf(f.thread().Messages) }

func resultsOf(messages []*llm.Message) (results []string) {
	for _, m := range messages {
		if m.Role == llm.Tool {
			results = append(results, map[bool]string{true: "!"}[m.Failed]+m.Text())
		}
	}
	return results
}

func (f *fixture) wantResults(phrases ...string) {
	f.Helper()
	wantResults(f, f.results(), phrases...)
}

// wantResults checks that each result contains its phrase. A phrase that begins
// with "!" expects a failed result.
func wantResults(t testing.TB, results []string, phrases ...string) {
	t.Helper()
	if !slices.EqualFunc(results, phrases, func(result, phrase string) bool {
		phrase, failed := strings.CutPrefix(phrase, "!")
		return strings.HasPrefix(result, "!") == failed && strings.Contains(result, phrase)
	}) {
		t.Fatalf("results are %q, want them to hold %q", results, phrases)
	}
}

const absent = "<absent>"

func (f *fixture) file(path string) string {
	f.Helper()
	files, err := f.agent().Workspace(f.Context(), threadID, "")
	check(f, err)
	defer files.Close()
	content, err := files.Open(f.Context(), path)
	if err != nil {
		return absent
	}
	defer content.Close()
	data, err := io.ReadAll(content)
	check(f, err)
	return string(data)
}

func (f *fixture) wantFile(path, want string) {
	f.Helper()
	if got := f.file(path); got != want {
		f.Fatalf("%s holds %q, want %q", path, got, want)
	}
}

func (f *fixture) audit() (records []audit.Record) {
	f.Helper()
	for record, err := range audit.Read(f.Context(), f.cfg.Store, audit.Query{Thread: threadID}) {
		check(f, err)
		records = append(records, record)
	}
	return records
}

// wantAudit checks the log as "event tool decision" lines.
func (f *fixture) wantAudit(want ...string) {
	f.Helper()
	var got []string
	for _, record := range f.audit() {
		got = append(got, string(record.Event)+" "+record.Tool+" "+record.Decision)
		if record.Rule == "" || !json.Valid(record.Args) {
			f.Errorf("a record lacks its rule or arguments: %+v", record)
		}
	}
	if !slices.Equal(got, want) {
		f.Fatalf("the audit log is %q, want %q", got, want)
	}
}

// A spy is middleware that records every model request.
type spy struct {
	mu       sync.Mutex
	requests []llm.Request
}

func (s *spy) middleware() []paddock.Middleware {
	return []paddock.Middleware{{Model: func(next paddock.ModelFunc) paddock.ModelFunc {
		return func(ctx context.Context, req *llm.Request, emit func(llm.Delta)) (*llm.Message, error) {
			s.mu.Lock()
			s.requests = append(s.requests, *req)
			s.mu.Unlock()
			return next(ctx, req, emit)
		}
	}}}
}

func (s *spy) last() llm.Request { return s.requests[len(s.requests)-1] }

func transcript(messages []*llm.Message) string {
	var text strings.Builder
	for _, m := range messages {
		text.WriteString(m.Text() + "\n")
	}
	return text.String()
}

// A modelFunc is a model made from a function and the size of a context window.
type modelFunc struct {
	window   int
	generate paddock.ModelFunc
}

func (m modelFunc) Info() llm.Info { return llm.Info{Name: "test:func", ContextWindow: m.window} }

func (m modelFunc) Generate(ctx context.Context, req *llm.Request, emit func(llm.Delta)) (*llm.Message, error) {
	return m.generate(ctx, req, emit)
}

func say(text string) *llm.Message { return &llm.Message{Parts: []llm.Part{llm.Text(text)}} }

func calling(calls ...script.Call) *llm.Message {
	m := new(llm.Message)
	for _, call := range calls {
		data, _ := json.Marshal(call.Args)
		m.Calls = append(m.Calls, llm.ToolCall{Name: call.Name, Args: data})
	}
	return m
}

func wantError(t testing.TB, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Fatalf("got the error %v, want one with %q", err, phrase)
		}
	}
}

func needSandbox(t testing.TB) *sandbox.Config {
	cfg := sandbox.Config{Workdir: "/ws", CacheDir: t.TempDir()}
	if _, err := sandbox.Probe(t.Context(), cfg); err != nil {
		testenv.Missing(t, err.Error())
	}
	return &cfg
}

func execute(command string) script.Call {
	return script.Call{Name: "execute", Args: args{"command": command}}
}
