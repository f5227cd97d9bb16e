package boot

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// The sandbox starts from init because init runs on the main thread, and the
// changes that confine makes apply to one thread.
func init() {
	if len(os.Args) == 0 || os.Args[0] != Name || os.Getpid() != 1 {
		return
	}
	if code, err := run(); err != nil {
		report(Failed, err.Error())
	} else {
		report(Exited, string([]byte{code}))
	}
	unix.Exit(0)
}

func run() (code byte, err error) {
	unix.CloseOnExec(ControlFD)
	if len(os.Args) > 1 {
		if err := mountTmpfs(os.Args[1]); err != nil {
			return 0, err
		}
	}
	var spec Spec
	if err := gob.NewDecoder(os.Stdin).Decode(&spec); err != nil {
		return 0, fmt.Errorf("reading the specification: %w", err)
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		unix.Exit(1) // the launcher is gone
	}()

	if len(spec.Mounts) > 0 {
		if err := errors.Join(buildRoot(spec), enableLoopback(), unix.Sethostname([]byte("sandbox"))); err != nil {
			return 0, err
		}
	}
	var listener []int
	if spec.Proxy {
		fd, err := listen()
		if err != nil {
			return 0, fmt.Errorf("listening for the proxy: %w", err)
		}
		listener = []int{fd}
	}
	if err := confine(spec); err != nil {
		return 0, err
	}
	if err := os.Chdir(spec.Dir); err != nil {
		return 0, err
	}
	null, err := unix.Open("/dev/null", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, fmt.Errorf("opening /dev/null: %w", err)
	}
	report(Started, "", listener...)
	pid, err := syscall.ForkExec(spec.Argv[0], spec.Argv, &syscall.ProcAttr{
		Env:   spec.Env,
		Files: []uintptr{uintptr(null), 1, 1},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		return 0, fmt.Errorf("starting %s: %w", spec.Argv[0], err)
	}
	return reap(pid)
}

// reap waits for orphaned processes until the command exits. It then kills the
// remaining processes, and returns when all of them have exited.
func reap(command int) (code byte, err error) {
	for ended := false; ; {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WALL, nil)
		switch {
		case errors.Is(err, unix.ECHILD) && ended:
			return code, errors.Join(os.Stdout.Close(), os.Stderr.Close())
		case err != nil && !errors.Is(err, unix.EINTR):
			return 0, fmt.Errorf("waiting for the command: %w", err)
		case pid == command && !ended:
			if code, ended = byte(status.ExitStatus()), true; status.Signaled() {
				code = 128 + byte(status.Signal())
			}
			_ = unix.Kill(-1, unix.SIGKILL) // -1 reaches only the processes in this namespace
		}
	}
}

func report(kind byte, text string, fds ...int) {
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	if unix.Sendmsg(ControlFD, append([]byte{kind}, text...), rights, nil, unix.MSG_NOSIGNAL) != nil {
		unix.Exit(1)
	}
}

// confine drops the privileges that were needed to build the sandbox, for this
// thread and every process that it starts.
func confine(spec Spec) error {
	// Other threads keep their capabilities, so the command must not reach this
	// process's memory or descriptors.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return fmt.Errorf("making the first process non-dumpable: %w", err)
	}
	// Do not pass on any descriptor that Paddock inherited.
	if err := unix.CloseRange(ControlFD, ^uint(0)>>33, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return fmt.Errorf("closing descriptors: %w", err)
	}
	for resource, limit := range map[int]uint64{
		unix.RLIMIT_CORE:  0,
		unix.RLIMIT_NPROC: spec.MaxProcesses,
		unix.RLIMIT_FSIZE: spec.MaxFileSize,
	} {
		var now unix.Rlimit
		err := unix.Getrlimit(resource, &now)
		if err == nil {
			err = unix.Setrlimit(resource, &unix.Rlimit{Cur: min(limit, now.Cur), Max: min(limit, now.Max)})
		}
		if err != nil {
			return fmt.Errorf("setting limits: %w", err)
		}
	}
	for capability := uintptr(0); ; capability++ {
		held, err := unix.PrctlRetInt(unix.PR_CAPBSET_READ, capability, 0, 0, 0)
		if err != nil {
			break // past the last one
		}
		// Under bubblewrap this call may fail. That is safe, because no_new_privs is set
		// below.
		if held == 1 && unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0) != nil {
			break
		}
	}
	var none [2]unix.CapUserData
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
		return fmt.Errorf("dropping capabilities: %w", err)
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("refusing new privileges: %w", err)
	}
	return installFilter()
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

// listen opens a socket in the sandbox's network namespace. The launcher accepts
// connections on the socket from outside the namespace.
func listen() (int, error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	if err := unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: ProxyPort}); err != nil {
		return 0, err
	}
	return fd, unix.Listen(fd, unix.SOMAXCONN)
}
