package namespaces

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/launch"
	"github.com/paddock/paddock/internal/executor/namespaces/boot"
	"github.com/paddock/paddock/internal/executor/plan"
	"github.com/paddock/paddock/internal/executor/seccomp"
)

type sandbox struct{ *launch.Sandbox }

// Open implements [executor.Executor].
func (l *Launcher) Open(ctx context.Context, layout executor.Layout, limits executor.Limits) (executor.Sandbox, error) {
	spec := boot.Spec{MaxProcesses: uint64(limits.Processes + launch.ProcessSlack), MaxFileSize: uint64(limits.WriteBytes) + 1}
	var (
		p     *launch.Process
		first *os.Process // process 1 of the namespace
		err   error
	)
	if l.bwrap != "" {
		p, first, err = startBubblewrap(l.bwrap, mountsOf(layout), layout.Private)
	} else {
		spec.Mounts = mountsOf(layout)
		cmd := inNamespaces()
		p, err = launch.Start(cmd)
		first = cmd.Process
	}
	if err != nil {
		return nil, fmt.Errorf("creating namespaces: %w", err)
	}
	// The kernel lets process 1 be collected only once its namespace is empty.
	p.Stop = func() { _ = first.Kill() }
	proc := "/proc/" + strconv.Itoa(first.Pid) + "/root/proc"
	p.List = func() (string, []int) { return proc, boot.Processes(proc) }
	sb, err := launch.Open(ctx, p, spec, limits)
	if err != nil {
		return nil, err
	}
	return sandbox{sb}, nil
}

func mountsOf(layout executor.Layout) []boot.Mount {
	var mounts []boot.Mount
	for _, b := range layout.Binds {
		mounts = append(mounts, boot.Mount{Kind: boot.Bind, Target: b.Target, Source: b.Source, Writable: b.Writable})
	}
	for _, device := range plan.Devices {
		mounts = append(mounts, boot.Mount{Kind: boot.Device, Target: device, Source: device})
	}
	return append(mounts, boot.Mount{Kind: boot.Proc, Target: "/proc"})
}

// inNamespaces returns the command that starts this program in new namespaces.
func inNamespaces() *exec.Cmd {
	return &exec.Cmd{
		Path: "/proc/self/exe",
		Args: []string{boot.Name},
		SysProcAttr: &syscall.SysProcAttr{
			Cloneflags:  seccomp.Namespaces,
			Setsid:      true,
			UidMappings: identityMap("/proc/self/uid_map", os.Geteuid()),
			GidMappings: identityMap("/proc/self/gid_map", os.Getegid()),
			AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SETPCAP},
		},
	}
}
