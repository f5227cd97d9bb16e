package shell

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/gate/gatetest"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/tools/call"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
)

// marker is the content of every file that a command must not see.
const marker = "MARK-1"

const both = policy.Read | policy.Write

func rule(mode policy.Mode, ops policy.Op, paths ...string) policy.Rule {
	return policy.Rule{Ops: ops, Paths: paths, Mode: mode}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tree writes files below dir. A content of "-> x" makes a link, and one that starts with "#!" a program.
func tree(t testing.TB, dir string, files map[string]string) string {
	t.Helper()
	for name, content := range files {
		name = filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(name), 0o755))
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			must(t, os.Symlink(target, name))
		} else if strings.HasPrefix(content, "#!") {
			must(t, os.WriteFile(name, []byte(content), 0o755))
		} else {
			must(t, os.WriteFile(name, []byte(content), 0o644))
		}
	}
	return dir
}

// contents is the reverse of tree.
func contents(t testing.TB, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	must(t, filepath.WalkDir(dir, func(name string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() || d.Type()&fs.ModeDevice != 0 { // scratch space holds whiteouts
			return err
		}
		if target, err := os.Readlink(name); err == nil {
			files[name[len(dir)+1:]] = "-> " + target
			return nil
		}
		data, err := os.ReadFile(name)
		files[name[len(dir)+1:]] = string(data)
		return err
	}))
	return files
}

// A fixture is the execute tool, a workspace, and the part of a run that the tool
// needs.
type fixture struct {
	*gatetest.Workspace
	t    testing.TB
	tool *Execute
}

func open(t testing.TB, files gate.Config, cfg sandbox.Config) *fixture {
	t.Helper()
	if cfg.Launcher == sandbox.Bubblewrap {
		testenv.Program(t, "bwrap")
	}
	w := gatetest.Open(t, files)
	execute, err := New(cfg, w.Gate)
	if errors.Is(err, ErrUnavailable) {
		testenv.Missing(t, err.Error())
	}
	must(t, err)
	t.Cleanup(func() { must(t, execute.Close()) })
	return &fixture{w, t, execute}
}

// project mounts dir at /ws.
func project(dir string, rules ...policy.Rule) gate.Config {
	return gate.Config{Mounts: []backend.Mount{{Path: "/ws", Backend: backend.Disk(dir)}}, Rules: rules}
}

// An outcome is what a call told the model and the run.
type outcome struct {
	text   string
	err    error
	staged gate.Staged

	mu          sync.Mutex
	code        int
	streamed    string
	connections []string
	onOutput    func(string)
	auditErr    error
}

func (o *outcome) ID() string           { return "call" }
func (o *outcome) AcceptsImages() bool  { return false }
func (o *outcome) Emit(json.RawMessage) {}
func (o *outcome) Exited(code int)      { o.code = code }

func (o *outcome) Output(text string) {
	if o.streamed += text; o.onOutput != nil {
		o.onOutput(text)
	}
}

func (o *outcome) Connecting(_ context.Context, attempt call.Connection, verdict policy.Verdict) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.connections = append(o.connections, strings.TrimSpace(verdict.Mode.String()+" "+attempt.Address+" "+attempt.Method+" "+attempt.Path))
	return o.auditErr
}

// call runs a command and applies what needs no approval, as a run does.
func (b *fixture) call(ctx context.Context, w *gate.Workspace, o *outcome, args map[string]any) *outcome {
	b.t.Helper()
	view := w.View(gate.DenyInterrupts)
	raw, _ := json.Marshal(args)
	parts, err := b.tool.Call(call.With(gate.WithView(ctx, view), o), raw)
	if o.err = err; len(parts) > 0 {
		o.text = parts[0].Text
	}
	o.staged, err = view.Finalize(b.t.Context())
	must(b.t, err)
	if o.staged.Verdict.Mode == policy.Allow && !o.staged.Set.Empty() {
		must(b.t, w.Apply(b.t.Context(), o.staged.Set, false, gatetest.Journal{}))
	}
	return o
}

func (b *fixture) try(line string) *outcome {
	b.t.Helper()
	return b.call(b.t.Context(), b.Workspace.Workspace, &outcome{}, map[string]any{"command": line})
}

// during runs a command, and calls act once the command has printed "ready".
func (b *fixture) during(ctx context.Context, line string, act func()) *outcome {
	b.t.Helper()
	o := &outcome{onOutput: func(text string) {
		if strings.Contains(text, "ready") {
			act()
		}
	}}
	return b.call(ctx, b.Workspace.Workspace, o, map[string]any{"command": line})
}

// ok runs a command that must succeed, and returns its output.
func (b *fixture) ok(line string) string {
	b.t.Helper()
	o := b.try(line)
	if o.err != nil || o.code != 0 {
		b.t.Fatalf("%s: %v\n%s", line, o.err, o.text)
	}
	return o.output()
}

// resultHeading matches the status and the notes. A note starts with a capitalised word.
var resultHeading = regexp.MustCompile(`^(\[(job-|[A-Z][a-z]* ).*\]\n)+`)

// output returns what the command printed.
func (o *outcome) output() string { return resultHeading.ReplaceAllString(o.text, "") }

func (b *fixture) want(line, output string) {
	b.t.Helper()
	if got := b.ok(line); got != output {
		b.t.Errorf("%s\ngot  %q\nwant %q", line, got, output)
	}
}

func (b *fixture) approve(o *outcome) {
	b.t.Helper()
	if o.staged.Verdict.Mode != policy.Interrupt {
		b.t.Fatalf("not held: %+v, %v\n%s", o.staged, o.err, o.text)
	}
	must(b.t, b.Apply(b.t.Context(), o.staged.Set, true, gatetest.Journal{}))
}

// read and write work as the file tools do.
func (b *fixture) read(path string) (string, error) {
	r, err := b.View(gate.DenyInterrupts).Open(b.t.Context(), path)
	if err != nil {
		return "", err
	}
	defer r.Close()
	data, err := io.ReadAll(r)
	return string(data), err
}

func (b *fixture) write(path, content string) {
	b.t.Helper()
	view := b.View(gate.RecordInterrupts)
	must(b.t, view.Write(b.t.Context(), path, strings.NewReader(content)))
	b.Commit(b.t, view)
}

func (b *fixture) holds(path, content string) {
	b.t.Helper()
	if got, err := b.read(path); err != nil || got != content {
		b.t.Errorf("%s holds %q, %v; want %q", path, got, err, content)
	}
}

func (b *fixture) lacks(path string) {
	b.t.Helper()
	if got, err := b.read(path); !errors.Is(err, fs.ErrNotExist) {
		b.t.Errorf("%s holds %q, %v; want nothing", path, got, err)
	}
}

// TestUnprivileged runs the whole package again as nobody, since root passes
// checks that users do not.
func TestUnprivileged(t *testing.T) {
	testenv.SkipIfShort(t, "runs the whole package again")
	if os.Geteuid() != 0 {
		return // the other tests already run unprivileged
	}
	const nobody = 65534
	home, err := os.MkdirTemp("", "nobody")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(home) })
	self, err := os.ReadFile("/proc/self/exe")
	must(t, err)
	must(t, os.WriteFile(home+"/test", self, 0o755))
	if err := os.Chown(home, nobody, nobody); err != nil {
		testenv.Missing(t, "this test needs the user nobody: "+err.Error())
	}

	cmd := exec.CommandContext(t.Context(), home+"/test", "-test.v", "-test.run=^Test")
	cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "CI=" + os.Getenv("CI")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody, Groups: []uint32{otherGroup}}}
	output, err := cmd.CombinedOutput()
	if cmd.Process == nil {
		testenv.Missing(t, "this test needs to start a program as nobody: "+err.Error())
	}
	if err != nil || !strings.Contains(string(output), "--- PASS: TestCommandPolicy") {
		t.Fatalf("%v\n%s", err, output)
	}
	if strings.Contains(string(output), "--- SKIP") {
		testenv.Missing(t, "some tests were skipped as nobody:\n"+string(output))
	}
}
