package builtin_test

import (
	"context"
	"encoding/json"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/gate/gatetest"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/internal/tools/builtin"
	"github.com/paddock/paddock/internal/tools/call"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/store"
	"github.com/paddock/paddock/tool"
)

type (
	object = map[string]any
	files  = map[string]string
)

// A fixture calls the file tools as a run would. The rules that restrict sets
// apply to the tools, but not to the fixture's own reads and writes.
type fixture struct {
	testing.TB
	all   *gatetest.Workspace
	agent *gate.Workspace
	model model

	verdict policy.Verdict // of the last call
}

type model struct {
	call.Call
	images bool
	budget int
}

func (m model) AcceptsImages() bool { return m.images }
func (m model) ResultBudget() int   { return m.budget }

func open(t testing.TB, cfg gate.Config) *fixture {
	w := gatetest.Open(t, cfg)
	return &fixture{TB: t, all: w, agent: w.Workspace}
}

func at(path string, b backend.Backend) gate.Config {
	return gate.Config{Mounts: []backend.Mount{{Path: path, Backend: b}}}
}

// onEveryMount runs a test with /ws on each kind of backend.
func onEveryMount(t *testing.T, test func(*fixture)) {
	t.Run("state", func(t *testing.T) { test(open(t, at("/ws", backend.State()))) })
	t.Run("disk", func(t *testing.T) { test(open(t, at("/ws", backend.Disk(t.TempDir())))) })
	t.Run("store", func(t *testing.T) { test(open(t, at("/ws", backend.Store(store.Memory(), "team")))) })
}

func rule(mode policy.Mode, ops policy.Op, paths ...string) policy.Rule {
	return policy.Rule{Ops: ops, Paths: paths, Mode: mode}
}

const both = policy.Read | policy.Write

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) restrict(list ...policy.Rule) {
	set, err := rules.Compile(list, rules.Options{})
	f.check(err)
	f.agent = f.all.Narrow(set)
}

func (f *fixture) put(tree files) {
	f.Helper()
	view := f.all.View(gate.RecordInterrupts)
	for path, content := range tree {
		f.check(view.Write(f.Context(), path, strings.NewReader(content)))
	}
	f.all.Commit(f, view)
}

func (f *fixture) read(path string) string {
	f.Helper()
	file, err := f.all.View(gate.RecordInterrupts).Open(f.Context(), path)
	f.check(err)
	defer file.Close()
	content, err := io.ReadAll(file)
	f.check(err)
	return string(content)
}

func (f *fixture) wantFile(path, want string) {
	f.Helper()
	if got := f.read(path); got != want {
		f.Errorf("%s holds %q, want %q", path, got, want)
	}
}

func fileTool(name string) tool.Tool {
	tools := builtin.FileTools()
	return tools[slices.IndexFunc(tools, func(t tool.Tool) bool { return t.Spec().Name == name })]
}

func (f *fixture) context(view *gate.View) context.Context {
	return call.With(gate.WithView(f.Context(), view), f.model)
}

// stage calls a tool, and leaves its changes in the view.
func (f *fixture) stage(name string, args object) (*gate.View, []llm.Part, error) {
	raw, err := json.Marshal(args)
	f.check(err)
	view := f.agent.View(gate.RecordInterrupts)
	parts, err := fileTool(name).Call(f.context(view), raw)
	f.verdict = view.Verdict()
	return view, parts, err
}

func (f *fixture) apply(view *gate.View) error {
	staged, err := view.Finalize(f.Context())
	if err != nil || staged.Set.Len() == 0 {
		return err
	}
	return f.agent.Apply(f.Context(), staged.Set, true, gatetest.Journal{})
}

// call returns what the model would read.
func (f *fixture) call(name string, args object) string {
	view, parts, err := f.stage(name, args)
	if err == nil {
		err = f.apply(view)
	}
	if err != nil {
		return "error: " + err.Error()
	}
	return parts[0].Text
}

func (f *fixture) wantResult(name string, args object, lines ...string) {
	f.Helper()
	if got, want := f.call(name, args), strings.Join(lines, "\n"); got != want {
		f.Errorf("%s %.200v gave\n%.1000s\nwant\n%.1000s", name, args, got, want)
	}
}

func (f *fixture) wantContains(name string, args object, want string) {
	f.Helper()
	if got := f.call(name, args); !strings.Contains(got, want) {
		f.Errorf("%s %.200v gave\n%.1000s\nwant it to hold %q", name, args, got, want)
	}
}

func (f *fixture) wantVerdict(want policy.Mode) {
	f.Helper()
	if f.verdict.Mode != want {
		f.Errorf("the call's verdict is %v by %s; want %v", f.verdict.Mode, f.verdict.Rule, want)
	}
}
