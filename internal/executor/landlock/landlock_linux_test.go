package landlock

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/container/containertest"
	"github.com/paddock/paddock/internal/executor/executortest"
	"github.com/paddock/paddock/internal/executor/plan"
	"github.com/paddock/paddock/internal/testenv"
)

// probes are the parts of tests that run in a process of their own, mostly in a
// sandbox. They aim only at canaries of the tests, and print what surprises them.
var probes = map[string]func(args []string){
	"host files": probeHostFiles, "host terminal": probeHostTerminal, "own files": probeOwnFiles, "other calls": probeOtherCalls,
	"host sockets": probeHostSockets, "own sockets": probeOwnSockets, "server": probeServer, "client": probeClient, "full queue": probeFullQueue,
	"host processes": probeHostProcesses, "own processes": probeOwnProcesses,
	"swapped arguments": probeSwappedArguments, "interruptions": probeInterruptions,
	"launcher": probeLauncher,
}

// expect prints an outcome that is not the one wanted, where 0 is success.
func expect(what string, err error, want unix.Errno) {
	if want == 0 && err != nil || want != 0 && !errors.Is(err, want) {
		fmt.Printf("%s: got %v, want %v\n", what, err, want)
	}
}

func expectEqual[T comparable](what string, got, want T) {
	if got != want {
		fmt.Printf("%s: got %v, want %v\n", what, got, want)
	}
}

func TestConformance(t *testing.T) { onEachMachine(t, executortest.Run) }

func TestSupervisor(t *testing.T) {
	onEachMachine(t, func(t *testing.T, e executor.Executor) {
		for name, test := range map[string]func(*testing.T, executor.Executor){
			"host files": testHostFiles, "host terminal": testHostTerminal, "own files": testOwnFiles, "other calls": testOtherCalls,
			"host sockets": testHostSockets, "own sockets": testOwnSockets, "full queue": testFullQueue,
			"other sessions": testOtherSessions, "services": testServices,
			"host processes": testHostProcesses, "own processes": testOwnProcesses,
			"swapped arguments": testSwappedArguments, "interruptions": testInterruptions,
		} {
			t.Run(name, func(t *testing.T) { test(t, e) })
		}
	})
}

// again are the arguments that repeat the tests in another setting.
var again = []string{"-test.short", "-test.v", "-test.run=^Test(Conformance|Supervisor|NoProcess.*|Limits)$"}

func wantPassed(t *testing.T, cmd *exec.Cmd) {
	output, err := cmd.CombinedOutput()
	if err != nil || !strings.Contains(string(output), "--- PASS: TestSupervisor/this_kernel/host_files") {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestAsAnOrdinaryUser(t *testing.T) {
	testenv.SkipIfShort(t, "it repeats the other tests")
	newExecutor(t, plan.NewHost(nil))
	if os.Geteuid() != 0 {
		t.Skip("the other tests are running as one")
	}
	dir := tempDir(t)
	program, err := os.ReadFile("/proc/self/exe")
	must(t, err)
	must(t, os.Chmod(dir, 0o755))
	must(t, os.WriteFile(dir+"/test", program, 0o755))
	cmd := exec.CommandContext(t.Context(), dir+"/test", again...)
	cmd.Dir, cmd.Env = "/", []string{"PATH=/usr/bin:/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	wantPassed(t, cmd)
}

func TestInADefaultContainer(t *testing.T) {
	testenv.SkipIfShort(t, "it repeats the other tests")
	newExecutor(t, plan.NewHost(nil))
	p := containertest.New(t, "bash", "flock") // this program needs their libraries too
	run := []string{"run", "--rm", "--network=none", "--volume", plan.Resolve("/proc/self/exe") + ":/opt/test:ro", p.Image, "/opt/test"}
	wantPassed(t, p.Command(t.Context(), append(run, again...)...))
}

// detach leaves processes that hold a lock for as long as one of them lives.
const detach = `trap '' TERM HUP; setsid sleep 600 <&9 & (setsid sleep 600 <&9 &); `

// locking starts a script with descriptor 9 holding the lock of a file called "lock".
const locking = `exec 9> lock; flock 9; `

func lock(t *testing.T, dir string, flags int) {
	t.Helper()
	file, err := os.Open(dir + "/lock")
	must(t, err)
	defer file.Close()
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|flags); err != nil {
		t.Errorf("a process is left: %v", err)
	}
}

func TestNoProcessOutlivesItsSupervisor(t *testing.T) {
	b := open(t, newExecutor(t, plan.NewHost(nil)))
	line, end := b.job(b.script(locking + detach + "echo $PPID; wait"))
	pid, err := strconv.Atoi(line)
	must(t, err)
	must(t, unix.Kill(pid, unix.SIGKILL))
	if end() == nil {
		t.Error("a command that was cut short ended without an error")
	}
	lock(t, b.dir, 0) // the last thread of a killed process may still be closing its files
}

func probeLauncher(args []string) {
	e, err := New(plan.NewHost(nil))
	expect("New", err, 0)
	sb, err := openIn(e, args[0], args[0], roomy)
	expect("Open", err, 0)
	line := locking + detach + "echo ready; wait"
	_, err = sb.Start(context.Background(), executor.Command{Argv: []string{"/bin/sh", "-c", line}, Env: []string{"PATH=/usr/bin:/bin"}, Dir: args[0], Stdout: os.Stdout})
	expect("Start", err, 0)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func TestNoProcessOutlivesPaddock(t *testing.T) {
	newExecutor(t, plan.NewHost(nil))
	dir := tempDir(t)
	cmd := exec.CommandContext(t.Context(), "/proc/self/exe", dir)
	cmd.Env = []string{"PADDOCK_TEST_PROBE=launcher"}
	_, err := cmd.StdinPipe()
	must(t, err)
	output, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	if line, err := bufio.NewReader(output).ReadString('\n'); line != "ready\n" {
		t.Fatalf("got %q, %v", line, err)
	}
	must(t, cmd.Process.Kill())
	_ = cmd.Wait()
	lock(t, dir, 0)
}

func TestNoProcessGetsAwayByForking(t *testing.T) {
	b := open(t, newExecutor(t, plan.NewHost(nil)))
	b.write("hop", `echo >> hops; [ "$1" = 0 ] && exec sleep 600; setsid sh hop $(($1 - 1)) &`)
	b.want(b.script(locking+`: > hops; sh hop 2000; until [ "$(wc -l < hops)" -gt 5 ]; do :; done`), "")
	lock(t, b.dir, unix.LOCK_NB)
}

func TestLimits(t *testing.T) {
	b := openWith(t, newExecutor(t, plan.NewHost(nil)), tempDir(t), executor.Limits{Processes: 8, Memory: 1 << 30, WriteBytes: 1 << 20})
	b.want(b.script("sleep 0.2"), "") // the host's processes and the supervisor's threads do not count
	wait, err := b.Start(t.Context(), b.script("for i in $(seq 12); do sleep 600 & done; wait"))
	must(t, err)
	if _, err := wait(); err == nil || !strings.Contains(err.Error(), "8 processes") {
		t.Errorf("got %v", err)
	}
}

func TestAMountedNameFileIsLeftToTheRules(t *testing.T) {
	layout, err := newExecutor(t, plan.NewHost(nil)).Plan(executor.Spec{Workdir: "/", Lookup: onlyRoot, Trees: []executor.Tree{{Path: "/", Dir: "/mirror", HostDir: "/etc"}}})
	must(t, err)
	for _, b := range layout.Binds {
		if b.Source == "/etc/passwd" {
			t.Error("commands can read the host's copy")
		}
	}
}
