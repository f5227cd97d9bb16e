package paddock_test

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
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/policy"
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

var gatedReports = []policy.Rule{rule(policy.Write, policy.Interrupt, "/reports/**", "/ws/reports/**")}

// counter returns a tool with an effect, and how often that has happened.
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

// A rig drives one thread. Each run gets a new agent, so nothing can pass
// between runs except through the store.
type rig struct {
	testing.TB
	cfg paddock.Config
}

func newRig(t testing.TB, cfg paddock.Config) *rig {
	if cfg.Store == nil {
		cfg.Store = store.Memory()
	}
	r := &rig{t, cfg}
	t.Cleanup(func() {
		report, err := audit.Verify(context.Background(), cfg.Store, "")
		if err != nil || !report.OK() {
			t.Errorf("the audit log does not verify: %v, %v", report, err)
		}
	})
	return r
}

func (r *rig) agent() *paddock.Agent {
	r.Helper()
	agent, err := paddock.New(r.cfg)
	check(r, err)
	return agent
}

func (r *rig) start(req paddock.Request) *paddock.Run {
	r.Helper()
	req.Thread = threadID
	run, err := r.agent().Start(r.Context(), req)
	check(r, err)
	return run
}

func (r *rig) wait(run *paddock.Run, want paddock.RunStatus) paddock.Result {
	r.Helper()
	result, err := run.Wait()
	if result.Status != want {
		r.Fatalf("the run ended as %s (%v), want %s; results: %q", result.Status, err, want, r.results())
	}
	return result
}

func (r *rig) prompt(text string, want paddock.RunStatus) paddock.Result {
	r.Helper()
	return r.wait(r.start(paddock.Request{Prompt: text}), want)
}

func (r *rig) answer(want paddock.RunStatus, decisions ...paddock.Decision) paddock.Result {
	r.Helper()
	run, err := r.agent().Resume(r.Context(), paddock.Answer{Thread: threadID, Interrupt: r.thread().Interrupt.ID, Decisions: decisions, User: "reviewer"})
	check(r, err)
	return r.wait(run, want)
}

func (r *rig) thread() *paddock.Thread {
	r.Helper()
	thread, err := r.agent().Thread(r.Context(), threadID)
	check(r, err)
	return thread
}

// results returns the tool results, a failed one prefixed with "!".
func (r *rig) results() []string { return resultsOf(r.thread().Messages) }

func resultsOf(messages []*llm.Message) (results []string) {
	for _, m := range messages {
		if m.Role == llm.Tool {
			results = append(results, map[bool]string{true: "!"}[m.Failed]+m.Text())
		}
	}
	return results
}

// wantResults checks that each result holds a phrase, and has failed if that begins with "!".
func (r *rig) wantResults(phrases ...string) {
	r.Helper()
	wantResults(r, r.results(), phrases...)
}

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

func (r *rig) file(path string) string {
	r.Helper()
	files, err := r.agent().Workspace(r.Context(), threadID, "")
	check(r, err)
	defer files.Close()
	content, err := files.Open(r.Context(), path)
	if err != nil {
		return absent
	}
	defer content.Close()
	data, err := io.ReadAll(content)
	check(r, err)
	return string(data)
}

func (r *rig) wantFile(path, want string) {
	r.Helper()
	if got := r.file(path); got != want {
		r.Fatalf("%s holds %q, want %q", path, got, want)
	}
}

func (r *rig) audit() (records []audit.Record) {
	r.Helper()
	for record, err := range audit.Read(r.Context(), r.cfg.Store, audit.Query{Thread: threadID}) {
		check(r, err)
		records = append(records, record)
	}
	return records
}

// wantAudit checks the log as "event tool decision" lines.
func (r *rig) wantAudit(want ...string) {
	r.Helper()
	var got []string
	for _, record := range r.audit() {
		got = append(got, string(record.Event)+" "+record.Tool+" "+record.Decision)
		if record.Rule == "" || !json.Valid(record.Args) {
			r.Errorf("a record lacks its rule or arguments: %+v", record)
		}
	}
	if !slices.Equal(got, want) {
		r.Fatalf("the audit log is %q, want %q", got, want)
	}
}

// A spy keeps the requests that pass through it.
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

// A modelFunc is a model with a given window.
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
