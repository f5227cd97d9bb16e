//go:build unix

package container_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/container"
	"github.com/paddock/paddock/internal/executor/container/containertest"
	"github.com/paddock/paddock/internal/executor/mirror"
	"github.com/paddock/paddock/internal/executor/mirror/mirrortest"
	"github.com/paddock/paddock/internal/executor/plan"
	"github.com/paddock/paddock/internal/testenv"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newExecutor(t testing.TB, h *plan.Host, programs ...string) (*container.Executor, containertest.Podman) {
	t.Helper()
	testenv.SkipIfShort(t, "it starts containers")
	podman := containertest.New(t, programs...)
	e, err := container.New(t.Context(), h, podman.Image, podman.Runtime)
	must(t, err)
	return e, podman
}

// A fixture is a session with a root mount, and a disk at /ws.
type fixture struct {
	testing.TB
	*executor.Session
	shell         string
	root, project *mirrortest.Folder
	workspace     executor.Workspace
	env           []string
	changed       string // by the last command
}

// newFixture keeps all of the session's folders in dir.
func newFixture(t testing.TB, e executor.Executor, dir string) *fixture {
	f := &fixture{TB: t, shell: e.Describe().Shell}
	f.root, f.project = &mirrortest.Folder{Dir: filepath.Join(dir, "root"), Mount: "/"}, &mirrortest.Folder{Dir: filepath.Join(dir, "project"), Mount: "/ws"}
	must(t, os.MkdirAll(f.root.Host("/tmp"), 0o755))
	must(t, os.MkdirAll(f.project.Dir, 0o755))
	f.workspace.Mounts = []executor.Mount{{Path: "/", Writable: true, Source: f.root}, {Path: "/ws", HostDir: f.project.Dir, Writable: true, Source: f.project}}
	var err error
	f.Session, err = executor.Open(e, executor.Config{Dir: filepath.Join(dir, "session"), Workdir: "/ws", Limits: executor.Limits{Processes: 32, Memory: 64 << 20, WriteBytes: 64 << 20}})
	must(t, err)
	t.Cleanup(func() { must(t, f.Close()) })
	return f
}

func (f *fixture) start(line string, c executor.Command) (executor.Wait, error) {
	f.Helper()
	_, err := f.Sync(f.Context(), f.workspace)
	must(f, err)
	c.Argv, c.Env = []string{f.shell, "-c", line}, f.env
	return f.Start(f.Context(), c)
}

// run runs a command, and applies its changes.
func (f *fixture) run(line string) (string, error) {
	f.Helper()
	var output strings.Builder
	wait, err := f.start(line, executor.Command{Stdout: &output})
	if err != nil {
		return "", err
	}
	_, err = wait()
	var changed []string
	var steps []func() error
	must(f, f.Changes(f.Context(), f.workspace, func(m executor.Mount, c mirror.Change) (mirror.Disposition, error) {
		step, err := m.Source.(*mirrortest.Folder).Prepare(c)
		changed, steps = append(changed, c.Path), append(steps, step)
		return mirror.Staged, err
	}))
	for _, step := range steps {
		must(f, step())
	}
	f.changed = strings.Join(changed, " ")
	return strings.TrimSpace(output.String()), err
}

func (f *fixture) want(line, want string) {
	f.Helper()
	if got, err := f.run(line); got != want || err != nil {
		f.Fatalf("%s\ngot  %q, %v\nwant %q", line, got, err, want)
	}
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

// containerOf returns the name of the container of the fixture in dir.
func containerOf(dir string) string {
	return container.NameFor(filepath.Join(dir, "session", "private"))
}
