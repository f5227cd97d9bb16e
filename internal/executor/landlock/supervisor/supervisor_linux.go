package supervisor

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/executor/launch/serve"
	"github.com/paddock/paddock/internal/executor/seccomp"
)

// rulesetFD holds the Landlock rules, which the launcher has made.
const rulesetFD = serve.ControlFD + 1

// The versions of Landlock that take work off the supervisor.
const (
	abiTruncate = 3
	abiSignals  = 6
)

// A Spec describes a sandbox.
type Spec struct {
	// ABI is the version of Landlock that the rules were made for.
	ABI int
	Tag Tag
	// Writable holds the folders that commands may change, with links resolved.
	// Own holds those of them that no other session uses.
	Writable, Own []string

	MaxProcesses, MaxFileSize uint64
}

func init() {
	if len(os.Args) == 0 || os.Args[0] != Name {
		return
	}
	if err := shedCapabilities(); err != nil {
		serve.Exit(err)
	}
	serve.Main(build)
}

// shedCapabilities leaves no thread with a capability, so that the supervisor can
// do nothing for a command that the command's user could not. Capabilities belong
// to a thread, and only executing the program again ends the other threads.
func shedCapabilities() error {
	var held [2]unix.CapUserData
	if err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &held[0]); err != nil || held[0].Permitted|held[1].Permitted == 0 {
		return os.NewSyscallError("capget", err)
	}
	if len(os.Args) > 1 {
		return errors.New("the supervisor got its capabilities back")
	}
	if err := serve.DropPrivileges(); err != nil {
		return err
	}
	return fmt.Errorf("executing the program without capabilities: %w", syscall.Exec("/proc/self/exe", []string{Name, "unprivileged"}, os.Environ()))
}

type supervisor struct {
	Spec
	network
	// confined takes functions to the thread from which commands inherit their confinement.
	confined chan func()
}

func build(spec Spec) (serve.Sandbox, error) {
	err := errors.Join(
		serve.Prepare(spec.MaxProcesses, spec.MaxFileSize),
		spec.Tag.apply(),
		os.NewSyscallError("becoming a subreaper", unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)),
	)
	if err != nil {
		return nil, err
	}
	s := &supervisor{Spec: spec, network: newNetwork(), confined: make(chan func())}
	go func() {
		runtime.LockOSThread() // the runtime starts no thread from a locked one
		for fn := range s.confined {
			fn()
		}
	}()
	var notifications int
	s.whileConfined(func() {
		if err = errors.Join(restrictThread(), seccomp.InstallBase()); err == nil {
			// Once a call has been received, only a fatal signal interrupts it. Otherwise it
			// could be restarted after the supervisor had made it.
			notifications, err = filter(spec.ABI, os.Getpid()).Install(unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
		}
	})
	if err != nil {
		return nil, err
	}
	go s.supervise(notifications)
	return s, nil
}

// restrictThread applies the Landlock rules to the calling thread, for good.
func restrictThread() error {
	if err := serve.DropPrivileges(); err != nil {
		return err
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, rulesetFD, 0, 0); errno != 0 {
		return fmt.Errorf("applying the Landlock rules: %w", errno)
	}
	return nil
}

// whileConfined runs fn on the confined thread.
func (s *supervisor) whileConfined(fn func()) {
	done := make(chan struct{})
	s.confined <- func() {
		defer close(done)
		fn()
	}
	<-done
}

func (s *supervisor) ForkExec(argv []string, attr *syscall.ProcAttr) (pid int, err error) {
	attr.Sys.Pdeathsig = unix.SIGKILL
	s.whileConfined(func() { pid, err = syscall.ForkExec(argv[0], argv, attr) })
	return pid, err
}

func (s *supervisor) Processes() []int   { return s.Tag.Processes(os.Getpid()) }
func (s *supervisor) Kill(pid int) error { return s.Tag.signal(pid, unix.SIGKILL) }
func (s *supervisor) KillAll()           { s.Tag.killAll(os.Getpid()) }

// supervise answers calls for as long as the process lives.
func (s *supervisor) supervise(notifications int) {
	// This has the kernel switch straight between caller and supervisor, from Linux 6.6.
	_ = unix.IoctlSetInt(notifications, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	files := attributeCalls()
	for {
		c, err := receive(notifications)
		if errors.Is(err, unix.ENOENT) {
			continue // the caller was interrupted
		} else if err != nil {
			panic(err) // the launcher ends the commands
		}
		switch c.number {
		case unix.SYS_SOCKET:
			c.answer(s.socket(c))
		case unix.SYS_BIND:
			c.answer(0, s.bind(c))
		case unix.SYS_LISTEN:
			c.answer(0, s.listen(c))
		case unix.SYS_CONNECT:
			go func() { c.answer(0, s.connect(c)) }() // it may wait for a server, which makes calls too
		default:
			if form, ok := files[c.number]; ok {
				c.answer(0, s.changeAttribute(c, form))
			} else {
				c.answer(0, s.actOnProcess(c))
			}
		}
	}
}
