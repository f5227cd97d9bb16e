package landlock

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/plan"
	"github.com/paddock/paddock/internal/executor/seccomp"
	"github.com/paddock/paddock/internal/testenv"
)

// TestMain runs a probe instead of the tests if a test has asked for one.
func TestMain(m *testing.M) {
	if name := os.Getenv("PADDOCK_TEST_PROBE"); name != "" {
		probes[name](os.Args[1:])
		unix.Exit(0)
	}
	os.Exit(m.Run())
}

func newExecutor(t testing.TB, h *plan.Host) *Executor {
	e, err := New(h)
	if err != nil {
		testenv.Missing(t, err.Error())
	}
	return e
}

// imitate returns an executor that relies on no more than an older Landlock has.
func imitate(t testing.TB, abi int) *Executor {
	e := newExecutor(t, plan.NewHost(nil))
	e.abi = min(e.abi, abi)
	return e
}

// filtered starts its sandboxes under a filter like Docker's default.
type filtered struct{ *Executor }

func (e filtered) Open(ctx context.Context, layout executor.Layout, limits executor.Limits) (sb executor.Sandbox, err error) {
	filter := seccomp.Join(
		seccomp.Number.In([]uint32{
			unix.SYS_UNSHARE, unix.SYS_SETNS, unix.SYS_MOUNT, unix.SYS_PIVOT_ROOT, unix.SYS_PIDFD_GETFD, unix.SYS_KCMP,
			unix.SYS_PTRACE, unix.SYS_PROCESS_VM_READV, unix.SYS_PROCESS_VM_WRITEV, unix.SYS_BPF, unix.SYS_KEYCTL, unix.SYS_IO_URING_SETUP,
		}, seccomp.Fail(unix.EPERM)),
		seccomp.On(unix.SYS_CLONE, seccomp.Arg(0).Has(seccomp.Namespaces, seccomp.Fail(unix.EPERM))),
		seccomp.On(unix.SYS_CLONE3, seccomp.Fail(unix.ENOSYS)),
		seccomp.Allow(),
	)
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // the thread ends with the goroutine
		if err = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err == nil {
			_, err = filter.Install(0)
		}
		if err == nil {
			sb, err = e.Executor.Open(ctx, layout, limits)
		}
	}()
	<-done
	return sb, err
}

// onEachMachine runs a test on this kernel, and on each machine that can be imitated.
func onEachMachine(t *testing.T, test func(*testing.T, executor.Executor)) {
	t.Run("this kernel", func(t *testing.T) { test(t, newExecutor(t, plan.NewHost(nil))) })
	t.Run("imitated", func(t *testing.T) {
		testenv.SkipIfShort(t, "each machine repeats every test")
		t.Run("Docker's filter", func(t *testing.T) { test(t, filtered{newExecutor(t, plan.NewHost(nil))}) })
		for abi := oldestABI; abi <= 5; abi++ {
			t.Run(fmt.Sprint("ABI ", abi), func(t *testing.T) { test(t, imitate(t, abi)) })
		}
	})
}

// A box is a sandbox with one folder to work in.
type box struct {
	testing.TB
	executor.Sandbox
	shell, dir, cache string
	env               []string
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tempDir returns a folder whose path is short enough for a socket's name.
func tempDir(t testing.TB) string {
	dir, err := os.MkdirTemp("", "landlock")
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return plan.Resolve(dir)
}

var roomy = executor.Limits{Processes: 512, Memory: 4 << 30, WriteBytes: 1 << 30}

// onlyRoot looks a path up in an empty workspace.
func onlyRoot(path string) (os.FileMode, bool) { return os.ModeDir, path == "/" }

// openIn opens a sandbox that works in dir, and can also read this program and the paths given.
func openIn(e executor.Executor, dir, cache string, limits executor.Limits, shown ...string) (executor.Sandbox, error) {
	spec := executor.Spec{Trees: []executor.Tree{{Path: "/", Dir: dir, Writable: true}}, Private: dir + "/private", Cache: cache, Workdir: "/", Lookup: onlyRoot}
	for _, p := range append(shown, plan.Resolve("/proc/self/exe")) {
		spec.Extra = append(spec.Extra, executor.Bind{Target: p, Source: p})
	}
	layout, err := e.Plan(spec)
	if err = errors.Join(err, os.MkdirAll(spec.Private+"/home", 0o700), os.MkdirAll(spec.Private+"/tmp", 0o700)); err != nil {
		return nil, err
	}
	return e.Open(context.Background(), layout, limits)
}

func open(t testing.TB, e executor.Executor, shown ...string) *box {
	return openWith(t, e, tempDir(t), roomy, shown...)
}

func openWith(t testing.TB, e executor.Executor, cache string, limits executor.Limits, shown ...string) *box {
	b := &box{TB: t, shell: e.Describe().Shell, dir: tempDir(t), cache: cache}
	b.env = []string{"PATH=/usr/bin:/bin", "HOME=" + b.dir + "/private/home", "TMPDIR=" + b.dir + "/private/tmp", "XDG_CACHE_HOME=" + cache}
	var err error
	b.Sandbox, err = openIn(e, b.dir, cache, limits, shown...)
	must(t, err)
	t.Cleanup(b.Close)
	return b
}

func (b *box) script(line string) executor.Command {
	return executor.Command{Argv: []string{b.shell, "-c", line}, Env: b.env, Dir: b.dir}
}

func (b *box) probe(name string, args ...any) executor.Command {
	c := executor.Command{Argv: []string{plan.Resolve("/proc/self/exe")}, Env: append([]string{"PADDOCK_TEST_PROBE=" + name}, b.env...), Dir: b.dir}
	for _, arg := range args {
		c.Argv = append(c.Argv, fmt.Sprint(arg))
	}
	return c
}

func (b *box) write(name, text string) {
	must(b, os.WriteFile(filepath.Join(b.dir, name), []byte(text), 0o644))
}

// want runs a command that must succeed with the given output.
func (b *box) want(c executor.Command, want string) {
	b.Helper()
	var output bytes.Buffer
	c.Stdout = &output
	wait, err := b.Start(b.Context(), c)
	must(b, err)
	if code, err := wait(); code != 0 || err != nil || strings.TrimSpace(output.String()) != want {
		b.Errorf("got exit code %d, %v, and this in place of %q:\n%s", code, err, want, &output)
	}
}

// job starts a command, and returns its first line. Its input stays open until end is called.
func (b *box) job(c executor.Command) (line string, end func() error) {
	b.Helper()
	stdin, input := io.Pipe()
	output, stdout := io.Pipe()
	c.Stdin, c.Stdout = stdin, stdout
	wait, err := b.Start(b.Context(), c)
	must(b, err)
	ended := make(chan error, 1)
	go func() {
		_, err := wait()
		stdout.Close()
		ended <- err
	}()
	b.Cleanup(func() { input.Close() })
	line, _ = bufio.NewReader(output).ReadString('\n')
	output.Close()
	return strings.TrimSpace(line), func() error {
		input.Close()
		return <-ended
	}
}
