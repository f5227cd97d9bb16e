package boot

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/signal"

	"golang.org/x/sys/unix"
)

// The sandbox starts from init because init runs on the main thread, and the
// changes that confine makes apply to one thread.
func init() {
	if len(os.Args) == 0 || os.Args[0] != Name || os.Getpid() != 1 {
		return
	}
	fail(0, run())
	unix.Exit(1)
}

// run builds the sandbox and serves requests. It returns only if building fails.
func run() error {
	unix.CloseOnExec(ControlFD)
	input := gob.NewDecoder(os.Stdin)
	var spec Spec
	if err := input.Decode(&spec); err != nil {
		return fmt.Errorf("reading the specification: %w", err)
	}
	requests := make(chan Request)
	go func() {
		for {
			var r Request
			if input.Decode(&r) != nil {
				unix.Exit(1) // the launcher is gone, and the kernel kills the other processes
			}
			requests <- r
		}
	}()
	if len(spec.Mounts) > 0 {
		if err := errors.Join(buildRoot(spec.Mounts), enableLoopback(), unix.Sethostname([]byte("sandbox"))); err != nil {
			return err
		}
	}
	// Catching every signal also keeps a command from ending this process with one.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals)
	if err := confine(spec); err != nil {
		return err
	}
	Report{Kind: Ready}.send()

	running := commands{}
	for {
		select {
		case <-signals:
			running.reap()
		case r := <-requests:
			if err := serve(r, running); err != nil {
				fail(r.ID, err)
			}
		}
	}
}

func serve(r Request, running commands) error {
	switch r.Op {
	case Start:
		return running.start(r)
	case Kill:
		running.kill(r.ID)
	case Socket:
		return sendSocket(r)
	}
	return nil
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

// sendSocket gives the launcher a socket in the sandbox's network namespace.
func sendSocket(r Request) error {
	fd, err := unix.Socket(r.Family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("socket", err)
	}
	defer unix.Close(fd)
	Report{Kind: Created, ID: r.ID}.send(fd)
	return nil
}
