//go:build unix

// Package executortest is the conformance suite that every executor must pass.
package executortest

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/mirror"
	"github.com/paddock/paddock/internal/executor/mirror/mirrortest"
)

// Run tests an executor through a session. Its shell must be bash.
func Run(t *testing.T, e executor.Executor) {
	for name, test := range map[string]func(*fixture){
		"streams and exit codes":     testStreams,
		"changes":                    testChanges,
		"private folders":            testPrivateFolders,
		"no process is left":         testNoProcessIsLeft,
		"jobs":                       testJobs,
		"a job's write limit":        testJobWriteLimit,
		"services":                   testServices,
		"close ends jobs":            testCloseEndsJobs,
		"survives hostile commands":  testHostileCommands,
		"the host is out of reach":   testHost,
		"the fiftieth command works": testManyCommands,
	} {
		t.Run(name, func(t *testing.T) { test(newFixture(t, e)) })
	}
}

type fixture struct {
	*testing.T
	*executor.Session
	executor  executor.Executor
	project   *mirrortest.Folder
	workspace executor.Workspace
	changed   []string // by the last command
}

var service = netip.MustParseAddrPort("127.0.0.1:31999")

func greet(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		_, _ = io.WriteString(conn, "hello")
		conn.Close()
	}
}

func newFixture(t *testing.T, e executor.Executor) *fixture {
	f := &fixture{T: t, executor: e, project: &mirrortest.Folder{Dir: t.TempDir(), Mount: "/ws"}}
	f.workspace.Mounts = []executor.Mount{
		{Path: "/", Writable: true, Source: &mirrortest.Folder{Dir: t.TempDir(), Mount: "/"}},
		{Path: "/ws", HostDir: f.project.Dir, Writable: true, Source: f.project},
	}
	var err error
	f.Session, err = executor.Open(e, executor.Config{
		Dir: t.TempDir(), Workdir: "/ws", Limits: executor.Limits{Processes: 256, Memory: 1 << 30, WriteBytes: 4 << 20},
		Services: map[netip.AddrPort]func(net.Listener){service: greet},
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

func (f *fixture) start(ctx context.Context, line string, c executor.Command) executor.Wait {
	f.Helper()
	_, err := f.Sync(ctx, f.workspace)
	f.must(err)
	c.Argv, c.Env = []string{f.executor.Describe().Shell, "-c", line}, []string{"PATH=/usr/bin:/bin"}
	wait, err := f.Start(ctx, c)
	f.must(err)
	return wait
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

func (f *fixture) job(line string) *job {
	stdin, input := io.Pipe()
	output, stdout := io.Pipe()
	ctx, stop := context.WithCancel(f.Context())
	j := &job{input, bufio.NewReader(output), stop, make(chan error, 1)}
	wait := f.start(ctx, line, executor.Command{Stdin: stdin, Stdout: stdout, Background: true})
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

func testStreams(f *fixture) {
	var stdout, stderr bytes.Buffer
	input := strings.Repeat("\x00\xffinput", 100_000)
	code, err := f.start(f.Context(), "cat; echo problem > /dev/stderr; exit 7", executor.Command{Stdin: strings.NewReader(input), Stdout: &stdout, Stderr: &stderr})()
	if code != 7 || err != nil || stdout.String() != input || stderr.String() != "problem\n" {
		f.Errorf("got exit code %d, %v, %d bytes of %d, and %q", code, err, stdout.Len(), len(input), &stderr)
	}
	f.want("cat; echo out; echo err >&2", "out\nerr")
	if code, _ := f.start(f.Context(), "kill -TERM $$", executor.Command{})(); code != 143 {
		f.Errorf("a signal gave exit code %d", code)
	}
}

func testChanges(f *fixture) {
	f.want("mkdir d; echo 1 > d/a; echo 2 > b", "")
	f.want("cat b", "2")
	if f.changed != nil {
		f.Errorf("reading changed %q", f.changed)
	}
	f.want("before=$(stat -c %i d); mv d e; test $before = $(stat -c %i e)", "")
	if want := []string{"/ws/d", "/ws/d/a", "/ws/e", "/ws/e/a"}; !slices.Equal(f.changed, want) {
		f.Errorf("renaming a folder changed %q", f.changed)
	}
	f.must(os.WriteFile(f.project.Host("/ws/b"), []byte("edited"), 0o644))
	f.want("cat b e/a; echo > /dropped", "edited1")
	f.want("test ! -e /dropped", "")
}

func testPrivateFolders(f *fixture) {
	f.want("echo > ~/file; mkdir -m 0 /dev/shm/locked", "")
	f.want("find ~/file /dev/shm -mindepth 1 2> /dev/null; test ! -e ~/file", "")
}

const detach = "setsid sleep 600 & (setsid sleep 600 &); "

// sleepers counts the sleeping processes that a command can see.
const sleepers = "grep -lx sleep /proc/[0-9]*/comm 2> /dev/null | wc -l"

func testNoProcessIsLeft(f *fixture) {
	f.want(detach, "")
	f.want(sleepers, "0")
	j := f.job("trap '' TERM HUP; " + detach + "echo ready; wait")
	f.wantLine(j, "ready")
	j.stop()
	if err := <-j.ended; !errors.Is(err, context.Canceled) {
		f.Errorf("a stopped job ended with %v", err)
	}
	f.want(sleepers, "0")
}

func testJobs(f *fixture) {
	j := f.job(detach + "until [ $(" + sleepers + `) = 2 ]; do :; done; echo ready; while read -r name; do cat "$name"; echo made > by-job; echo done; done`)
	f.wantLine(j, "ready")
	f.want(detach+"echo one > a", "")
	f.want(sleepers, "2") // the job's, however they detached themselves

	f.must(os.WriteFile(f.project.Host("/ws/a"), []byte("two\n"), 0o644))
	_, err := f.Sync(f.Context(), f.workspace)
	f.must(err)
	fmt.Fprintln(j.input, "a")
	f.wantLine(j, "two")
	f.wantLine(j, "done")
	if f.collect(); !slices.Equal(f.changed, []string{"/ws/by-job"}) || !f.Busy() {
		f.Errorf("the job changed %q", f.changed)
	}
	j.input.Close()
	f.must(<-j.ended)
	f.want(sleepers, "0")
}

// The limit applies from one sync to the next, and not to the whole life of a job.
func testJobWriteLimit(f *fixture) {
	j := f.job("while read -r name; do head -c 1M /dev/zero > ~/$name; sleep 0.06; echo done; done")
	for i := range 6 {
		f.want("true", "")
		fmt.Fprintln(j.input, i)
		f.wantLine(j, "done")
	}
	j.input.Close()
	f.must(<-j.ended)
}

func testServices(f *fixture) {
	f.want(fmt.Sprintf("cat < /dev/tcp/%s/%d", service.Addr(), service.Port()), "hello")
}

func testCloseEndsJobs(f *fixture) {
	j := f.job("echo ready; sleep 600")
	f.wantLine(j, "ready")
	f.must(f.Close())
	if err := <-j.ended; err == nil {
		f.Error("a job that was cut short ended without an error")
	}
}

func testHostileCommands(f *fixture) {
	for _, line := range []string{
		"kill -TERM 1; kill -QUIT 1; kill -KILL -1", "chmod 0 . /", "mv /dev /elsewhere; ln -s / /dev", "rm -f /bin /lib /lib64 /etc/passwd",
	} {
		_, _ = f.start(f.Context(), line, executor.Command{})()
		f.collect()
		f.want("echo > /dev/null && /bin/sh -c 'echo works > a' && cat a", "works")
	}
}

func testHost(f *fixture) {
	f.must(executor.SelfTest(f.Context(), f.executor, f.TempDir(), "/usr/bin:/bin"))
	f.Setenv("PLANTED", "secret")
	outside := filepath.Join(f.TempDir(), "socket")
	listener, err := net.Listen("unix", outside)
	f.must(err)
	defer listener.Close()
	f.want(fmt.Sprintf("test ! -e %q && ! grep -s PLANTED= /proc/*/environ", outside), "")
}

func testManyCommands(f *fixture) {
	for i := range 50 {
		f.want("echo >> lines; wc -l < lines", fmt.Sprint(i+1))
	}
}
