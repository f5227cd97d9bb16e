package landlock

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/landlock/supervisor"
	"github.com/paddock/paddock/internal/executor/launch"
	"github.com/paddock/paddock/internal/executor/plan"
)

// oldestABI is the first version of Landlock that lets a file move between folders.
const oldestABI = 2

// nameFiles are where programs look up users and hosts. Without mounts, nothing
// can stand in for them.
var nameFiles = []string{"/etc/passwd", "/etc/group", "/etc/hosts", "/etc/nsswitch.conf"}

// An Executor is an [executor.Executor].
type Executor struct {
	host *plan.Host
	abi  int // the version of Landlock to rely on
}

// New returns an executor, or an error that says what the kernel lacks.
func New(h *plan.Host) (*Executor, error) {
	abi, err := ll.LandlockGetABIVersion()
	switch {
	case errors.Is(err, unix.EOPNOTSUPP):
		return nil, errors.New("the kernel has Landlock switched off: add landlock to its lsm= boot parameter")
	case err != nil || abi < oldestABI:
		return nil, errors.New("this needs Linux 5.19 or later with Landlock, and a container's seccomp profile must allow the landlock calls")
	}
	// The kernel would not show the supervisor its commands' tags.
	if os.Getuid() != os.Geteuid() || os.Getgid() != os.Getegid() {
		return nil, errors.New("the real and effective user or group differ: run Paddock without setuid or setgid")
	}
	text, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope")
	if scope, _ := strconv.Atoi(strings.TrimSpace(string(text))); scope > 1 {
		return nil, fmt.Errorf("kernel.yama.ptrace_scope is %d, so the arguments of commands' system calls cannot be read: set it to 1", scope)
	}
	return &Executor{h, abi}, nil
}

// Describe implements [executor.Executor].
func (e *Executor) Describe() executor.Description {
	return executor.Description{
		Tier:  "landlock",
		Means: fmt.Sprintf("Landlock (ABI %d), a seccomp supervisor, no capabilities", e.abi),
		Shell: e.host.Shell(),
		Gaps: []string{
			"Commands can learn the names, sizes, times and link targets of the host's files, and watch when they are used, but cannot read their contents.",
			"Commands can read the host's lists of users, hosts, processes and network connections, including other programs' command lines.",
			"Commands' servers use the host's loopback ports, so the host's programs can reach them, and two sessions cannot use the same port.",
			"Commands find the workspace at its mirror's path, and cannot use /tmp in place of $TMPDIR.",
			"Commands have no UDP, openat2, extended attributes, System V IPC or /dev/shm, which Python's multiprocessing needs.",
			"A signal can make a call such as chmod or bind fail with EINTR, if the program's handler does not restart calls.",
			"A call that adjusts another process, and before Linux 6.12 one that signals a thread, is checked by its id. It could reach a process of your user that got the same id at that instant.",
			"If Paddock and the sandbox's supervisor are both killed at once, detached processes live on, still confined.",
		},
	}
}

// Plan implements [executor.Executor].
func (e *Executor) Plan(spec executor.Spec) (executor.Layout, error) {
	layout := plan.InPlace(e.host, spec)
	for _, name := range nameFiles {
		name = plan.Resolve(name)
		// The rules decide about a file that lies in a mount.
		mounted := func(t executor.Tree) bool { return t.HostDir != "" && executor.Within(name, t.HostDir) }
		if !slices.ContainsFunc(spec.Trees, mounted) {
			layout.Binds = append(layout.Binds, executor.Bind{Target: name, Source: name})
		}
	}
	return layout, nil
}

type sandbox struct{ *launch.Sandbox }

// Open implements [executor.Executor].
func (e *Executor) Open(ctx context.Context, layout executor.Layout, limits executor.Limits) (executor.Sandbox, error) {
	tag, err := supervisor.NewTag()
	if err != nil {
		return nil, err
	}
	spec := supervisor.Spec{ABI: e.abi, Tag: tag, MaxProcesses: maxUserProcesses(limits), MaxFileSize: uint64(limits.WriteBytes) + 1}
	for _, b := range layout.Binds {
		if b.Writable {
			spec.Writable = append(spec.Writable, plan.Resolve(b.Source))
		}
		if b.Writable && !isShared(layout, b) {
			spec.Own = append(spec.Own, plan.Resolve(b.Source))
		}
	}
	rules, err := ruleset(layout, e.abi)
	if err != nil {
		return nil, err
	}
	defer rules.Close()
	cmd := &exec.Cmd{
		Path: "/proc/self/exe",
		Args: []string{supervisor.Name},
		// A goroutine that waits in a system call must not keep the others waiting.
		Env:         []string{"GOMAXPROCS=4"},
		ExtraFiles:  []*os.File{rules},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	p, err := launch.Start(cmd)
	if err != nil {
		return nil, fmt.Errorf("starting the supervisor: %w", err)
	}
	p.List = func() (string, []int) { return "/proc", tag.Processes(cmd.Process.Pid) }
	p.Ended = func() {
		if !cmd.ProcessState.Success() { // it could not end its commands
			tag.End()
		}
	}
	sb, err := launch.Open(ctx, p, spec, limits)
	if err != nil {
		return nil, err
	}
	return sandbox{sb}, nil
}

// maxUserProcesses returns the limit for the kernel to enforce. The kernel counts
// all of the user's processes, so this only stops a flood between two samples.
func maxUserProcesses(limits executor.Limits) uint64 {
	const laterOnHost = 4096
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // it fails only for a bad pointer
	return uint64(info.Procs) + laterOnHost + uint64(limits.Processes)
}
