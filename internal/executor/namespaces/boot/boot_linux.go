package boot

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/executor/launch/serve"
	"github.com/paddock/paddock/internal/executor/seccomp"
)

// The sandbox starts from init because init runs on the main thread, and the
// confinement applies to one thread.
func init() {
	if len(os.Args) > 0 && os.Args[0] == Name && os.Getpid() == 1 {
		serve.Main(build)
	}
}

// build makes the sandbox, and then drops the privileges that were needed for that.
func build(spec Spec) (serve.Sandbox, error) {
	if len(spec.Mounts) > 0 {
		if err := errors.Join(buildRoot(spec.Mounts), enableLoopback(), unix.Sethostname([]byte("sandbox"))); err != nil {
			return nil, err
		}
	}
	return sandbox{}, errors.Join(serve.Prepare(spec.MaxProcesses, spec.MaxFileSize), serve.DropPrivileges(), seccomp.InstallBase())
}

func enableLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("enabling loopback: %w", err)
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return os.NewSyscallError("enabling loopback", unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request))
}

// A sandbox is the namespaces in which this is process 1.
type sandbox struct{}

func (sandbox) ForkExec(argv []string, attr *syscall.ProcAttr) (int, error) {
	return syscall.ForkExec(argv[0], argv, attr)
}

func (sandbox) Processes() []int { return Processes("/proc") }

// Processes lists what a sandbox's proc file system holds, apart from the first process.
func Processes(proc string) []int {
	return slices.DeleteFunc(serve.ListProcesses(proc), func(pid int) bool { return pid == 1 })
}

func (sandbox) Kill(pid int) error { return unix.Kill(pid, unix.SIGKILL) }

// KillAll reaches only the namespace, since that is all that process 1 can see.
func (sandbox) KillAll() { _ = unix.Kill(-1, unix.SIGKILL) }

// Socket returns a TCP socket in the sandbox's network namespace.
func (sandbox) Socket(r serve.Request) (int, error) {
	family := unix.AF_INET6
	if r.Address.Addr().Is4() {
		family = unix.AF_INET
	}
	return unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
}
