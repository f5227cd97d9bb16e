//go:build unix

// Package executortest is the conformance suite that every executor must pass.
//
// Its commands need only a POSIX shell and utilities, as in a busybox image. They
// aim only at files, sockets and processes that the suite made, so an executor
// that confines nothing fails the tests and does no harm.
package executortest

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/mirror"
	"github.com/paddock/paddock/internal/executor/mirror/mirrortest"
	"github.com/paddock/paddock/internal/executor/plan"
)

// Run tests an executor through a session.
func Run(t *testing.T, e executor.Executor) {
	run(t, e, behaviourTests)
	run(t, e, boundaryTests)
}

// RunUnconfined runs the tests that a stand-in which confines nothing can pass.
func RunUnconfined(t *testing.T, e executor.Executor) {
	run(t, e, slices.DeleteFunc(slices.Clone(behaviourTests), func(test test) bool { return test.name == hostileCommands }))
}

func run(t *testing.T, e executor.Executor, tests []test) {
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) { test.run(newFixture(t, e)) })
	}
}

type test struct {
	name string
	run  func(*fixture)
}

type fixture struct {
	*testing.T
	*executor.Session
	executor  executor.Executor
	project   *mirrortest.Folder
	workspace executor.Workspace
	// services may be added to until the first command starts.
	services map[netip.AddrPort]func(net.Listener)
	changed  []string // by the last command
}

func newFixture(t *testing.T, e executor.Executor) *fixture {
	f := &fixture{T: t, executor: e, project: &mirrortest.Folder{Dir: t.TempDir(), Mount: "/ws"}}
	f.services = map[netip.AddrPort]func(net.Listener){}
	readOnly := &mirrortest.Folder{Dir: t.TempDir(), Mount: "/ro"}
	f.must(os.WriteFile(readOnly.Host("/ro/file"), []byte("kept"), 0o644))
	f.workspace.Mounts = []executor.Mount{
		{Path: "/", Writable: true, Source: &mirrortest.Folder{Dir: t.TempDir(), Mount: "/"}},
		{Path: "/ro", HostDir: readOnly.Dir, Source: readOnly},
		{Path: "/ws", HostDir: f.project.Dir, Writable: true, Source: f.project},
	}
	var err error
	f.Session, err = executor.Open(e, executor.Config{
		Dir: plan.Resolve(t.TempDir()), Workdir: "/ws", Limits: executor.Limits{Processes: 256, Memory: 1 << 30, WriteBytes: 4 << 20},
		Services: f.services,
	})
	f.must(err)
	t.Cleanup(func() { f.must(f.Close()) })
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) sync() {
	f.Helper()
	_, err := f.Sync(f.Context(), f.workspace)
	f.must(err)
}

func (f *fixture) start(ctx context.Context, line string, c executor.Command) executor.Wait {
	f.Helper()
	f.sync()
	return f.launch(ctx, line, c)
}

// launch starts a command without a sync. $ROOT and $RO name the other two mounts.
func (f *fixture) launch(ctx context.Context, line string, c executor.Command) executor.Wait {
	f.Helper()
	at := f.Layout().Locate
	c.Argv = []string{f.executor.Describe().Shell, "-c", line}
	c.Env = []string{"PATH=/usr/bin:/bin", "HOME=" + at(plan.Home), "TMPDIR=" + at(plan.Temp), "ROOT=" + at("/"), "RO=" + at("/ro")}
	wait, err := f.Start(ctx, c)
	if errors.Is(err, errors.ErrUnsupported) {
		f.Skip(err)
	}
	f.must(err)
	return wait
}

// try runs a command that may fail, and returns its output.
func (f *fixture) try(line string) string {
	f.Helper()
	var output bytes.Buffer
	_, _ = f.start(f.Context(), line, executor.Command{Stdout: &output})()
	f.collect()
	return output.String()
}

// collect applies the changes to the project, and drops the others.
func (f *fixture) collect() {
	f.Helper()
	var steps []func() error
	f.changed = nil
	f.must(f.Changes(f.Context(), f.workspace, func(m executor.Mount, c mirror.Change) (mirror.Disposition, error) {
		if m.Path != "/ws" {
			return mirror.Drop, nil
		}
		step, err := f.project.Prepare(c)
		steps, f.changed = append(steps, step), append(f.changed, c.Path)
		return mirror.Staged, err
	}))
	for _, step := range steps {
		f.must(step())
	}
	slices.Sort(f.changed)
}

// want runs a command that must succeed with the given output.
func (f *fixture) want(line, want string) {
	f.Helper()
	var output bytes.Buffer
	code, err := f.start(f.Context(), line, executor.Command{Stdout: &output})()
	if got := strings.TrimSpace(output.String()); code != 0 || err != nil || got != want {
		f.Fatalf("%s\ngot  %q, exit code %d, %v\nwant %q", line, got, code, err, want)
	}
	f.collect()
}

// A job is a background command whose input and output the test holds.
type job struct {
	input  io.WriteCloser
	output *bufio.Reader
	stop   func()
	ended  chan error
}

// job starts a job in the mirrors as the last sync left them.
func (f *fixture) job(line string) *job {
	stdin, input := io.Pipe()
	output, stdout := io.Pipe()
	ctx, stop := context.WithCancel(f.Context())
	j := &job{input, bufio.NewReader(output), stop, make(chan error, 1)}
	wait := f.launch(ctx, line, executor.Command{Stdin: stdin, Stdout: stdout, Background: true})
	go func() {
		_, err := wait()
		stdout.Close()
		j.ended <- err
	}()
	f.Cleanup(func() { input.Close(); output.Close() })
	return j
}

func (f *fixture) wantLine(j *job, want string) {
	f.Helper()
	if got, err := j.output.ReadString('\n'); got != want+"\n" {
		f.Fatalf("the job printed %q, %v; want %q", got, err, want)
	}
}
