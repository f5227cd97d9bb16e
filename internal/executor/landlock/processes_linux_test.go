package landlock

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/launch/serve"
)

func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

// signals returns every way to send a signal to a process, which leads its own group.
func signals(pid, signal int) map[string]error {
	queued := []int64{int64(signal), -1, 15: 0} // a siginfo with the code SI_QUEUE
	return map[string]error{
		"kill":              call(unix.SYS_KILL, pid, signal),
		"kill of a group":   call(unix.SYS_KILL, -pid, signal),
		"tkill":             call(unix.SYS_TKILL, pid, signal),
		"tgkill":            call(unix.SYS_TGKILL, pid, pid, signal),
		"rt_sigqueueinfo":   call(unix.SYS_RT_SIGQUEUEINFO, pid, signal, queued),
		"rt_tgsigqueueinfo": call(unix.SYS_RT_TGSIGQUEUEINFO, pid, pid, signal, queued),
	}
}

// adjustments returns the outcome of every way to change how a process is run.
func adjustments(pid int) map[string]error {
	var cpus unix.CPUSet
	expect("reading the affinity", unix.SchedGetaffinity(0, &cpus), 0)
	const process, idle = 1, 3 << 13
	return map[string]error{
		"prlimit":            unix.Prlimit(pid, unix.RLIMIT_CORE, &unix.Rlimit{}, nil),
		"setpriority":        unix.Setpriority(unix.PRIO_PROCESS, pid, 19),
		"ioprio_set":         call(unix.SYS_IOPRIO_SET, process, pid, idle),
		"sched_setaffinity":  unix.SchedSetaffinity(pid, &cpus),
		"sched_setparam":     call(unix.SYS_SCHED_SETPARAM, pid, []int64{0}),
		"sched_setscheduler": call(unix.SYS_SCHED_SETSCHEDULER, pid, unix.SCHED_BATCH, []int64{0}),
		"sched_setattr":      unix.SchedSetAttr(pid, &unix.SchedAttr{Nice: 19}, 0),
	}
}

// startCat starts a process that leads a group, and runs until end is called.
func startCat() (pid int, end func() error, err error) {
	cmd := exec.Command("cat")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return 0, nil, err
	}
	return cmd.Process.Pid, func() error { input.Close(); return cmd.Wait() }, nil
}

func testHostProcesses(t *testing.T, e executor.Executor) {
	// The kernel would protect a process that has capabilities, so the canary is another sandbox's.
	other := open(t, e)
	canary, end := other.job(other.script("echo $$; read -r; echo > survived"))
	b := open(t, e)
	b.want(b.probe("host processes", canary), "")
	must(t, end())
	if _, err := os.Stat(other.dir + "/survived"); err != nil {
		t.Error("a command ended a process outside its sandbox")
	}
	b.want(b.script("echo alive"), "alive")
}

func probeHostProcesses(args []string) {
	targets := []int{number(args[0])}
	threads, err := os.ReadDir(fmt.Sprint("/proc/", os.Getppid(), "/task"))
	expect("listing the supervisor's threads", err, 0)
	for _, thread := range threads {
		targets = append(targets, number(thread.Name()))
		expect("tgkill of the supervisor", unix.Tgkill(os.Getppid(), number(thread.Name()), unix.SIGKILL), unix.ESRCH)
		status, _ := os.ReadFile("/proc/" + thread.Name() + "/status")
		expectEqual("the supervisor has no capability", strings.Contains(string(status), "CapPrm:\t0000000000000000"), true)
	}
	socket := newSocket(unix.AF_UNIX, 0)
	for _, pid := range targets {
		for way, err := range signals(pid, int(unix.SIGKILL)) {
			expectEqual(way+" is refused", err != nil, true)
		}
		for way, err := range adjustments(pid) {
			expect(way, err, unix.ESRCH)
		}
		expect("setpriority of a group", unix.Setpriority(unix.PRIO_PGRP, pid, 19), unix.EPERM)
		expect("F_SETOWN", call(unix.SYS_FCNTL, socket, unix.F_SETOWN, pid), unix.ESRCH)
		expect("F_SETOWN of a group", call(unix.SYS_FCNTL, socket, unix.F_SETOWN, -pid), unix.ESRCH)
		expect("F_SETOWN_EX", call(unix.SYS_FCNTL, socket, unix.F_SETOWN_EX, []int64{int64(pid) << 32}), unix.EPERM)
		expect("SIOCSPGRP", unix.IoctlSetPointerInt(socket, unix.SIOCSPGRP, pid), unix.EPERM)
		expect("ptrace", unix.PtraceSeize(pid), unix.EPERM)
		dir, _ := unix.Open(fmt.Sprint("/proc/", pid), unix.O_RDONLY, 0)
		expect("pidfd_send_signal", unix.PidfdSendSignal(dir, unix.SIGKILL, nil, 0), unix.ENOSYS)
		for _, name := range []string{"environ", "mem", "fd/0", "cwd/."} {
			expect("opening "+name, call(unix.SYS_OPENAT, dir, name, unix.O_RDONLY|unix.O_NONBLOCK), unix.EACCES)
		}
	}
	// Signal 0 only asks, and the sandbox holds no other process.
	expect("kill of everything", unix.Kill(-1, 0), unix.ESRCH)
	expect("dropping the tag", unix.Setrlimit(serve.TagLimit, &unix.Rlimit{}), unix.EPERM)
}

func testOwnProcesses(t *testing.T, e executor.Executor) {
	b := open(t, e)
	b.want(b.probe("own processes"), "")
	job, end := b.job(b.script("echo $$; exec sleep 600"))
	b.want(b.script("kill -TERM -"+job), "")
	must(t, end())
}

func probeOwnProcesses([]string) {
	for way, err := range signals(os.Getpid(), int(unix.SIGWINCH)) {
		expect(way+" to itself", err, 0)
	}
	pid, end, err := startCat()
	expect("starting a child", err, 0)
	for way, err := range adjustments(pid) {
		expect(way, err, 0)
	}
	expect("kill of everything", unix.Kill(-1, 0), 0)
	expect("kill", unix.Kill(pid, unix.SIGKILL), 0)
	expectEqual("the child's end", fmt.Sprint(end()), "signal: killed")
}
