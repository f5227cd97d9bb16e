package namespaces

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/namespaces/boot"
)

// A Sandbox isolates one command. The caller adds layers, calls
// [Sandbox.MountSystem] and [Sandbox.Run], reads each layer's changes, and then
// calls [Sandbox.Close].
type Sandbox struct {
	launcher *Launcher
	limits   executor.Limits

	stateDir      string   // the state directory, as this process sees it
	childStateDir string   // the state directory, as the child process sees it
	tmpfs         *os.File // keeps the state directory alive, if it is a tmpfs
	lock          *os.File // marks the state directory as in use, if it is on the host

	layers []*Layer
	mounts []boot.Mount
	layout Layout

	cmd     *exec.Cmd
	first   *os.Process // process 1 of the namespace
	spec    *os.File
	output  *os.File
	control *net.UnixConn
}

// A Command is what runs in a sandbox.
type Command struct {
	Argv, Env []string
	Dir       string
	// Output receives standard output and standard error.
	Output io.Writer
	// Proxy, if set, is called with a listener on the sandbox's [ProxyAddress]. Proxy
	// must return when the listener is closed.
	Proxy func(net.Listener)
}

// ProxyAddress is where a command finds the proxy.
func ProxyAddress() string { return "127.0.0.1:" + strconv.Itoa(boot.ProxyPort) }

// New prepares a sandbox.
func (l *Launcher) New(limits executor.Limits) (_ *Sandbox, err error) {
	sb := &Sandbox{launcher: l, limits: limits}
	if l.stateParent != "" {
		return sb, sb.createStateDir(l.stateParent)
	}
	if err = sb.start(reexecCommand(strconv.FormatInt(limits.WriteBytes+setupAllowance, 10))); err == nil {
		_, sb.tmpfs, err = sb.expect(boot.TmpfsMounted)
	}
	if err != nil {
		sb.Close()
		return nil, err
	}
	sb.stateDir, sb.childStateDir = "/proc/self/fd/"+strconv.Itoa(int(sb.tmpfs.Fd())), boot.TmpfsDir
	return sb, nil
}

// setupAllowance is the space reserved in a tmpfs for files that are written
// before the command starts.
const setupAllowance = MaxCopyBytes + 64<<20

// MaxCopyBytes bounds the files that a caller may copy into layers.
const MaxCopyBytes = 512 << 20

// start starts the launcher's process, which then waits for its specification.
func (sb *Sandbox) start(cmd *exec.Cmd) error {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "control"), os.NewFile(uintptr(pair[1]), "control")
	defer ours.Close()
	defer theirs.Close()
	conn, err := net.FileConn(ours)
	if err != nil {
		return err
	}
	sb.control = conn.(*net.UnixConn)
	var stdin, stdout *os.File
	if stdin, sb.spec, err = os.Pipe(); err != nil {
		return err
	}
	defer stdin.Close()
	if sb.output, stdout, err = os.Pipe(); err != nil {
		return err
	}
	defer stdout.Close()

	cmd.Env = []string{"GOMAXPROCS=1"} // inherit nothing from Paddock's environment
	cmd.Dir = "/"
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stdout
	cmd.ExtraFiles = append([]*os.File{theirs}, cmd.ExtraFiles...)
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("creating namespaces: %w", err)
	}
	sb.cmd, sb.first = cmd, cmd.Process
	return nil
}

// Run runs the command and returns its exit code. If ctx is cancelled or a limit
// is exceeded, Run returns the cause. All of the command's processes have exited
// when Run returns.
func (sb *Sandbox) Run(ctx context.Context, c Command) (code int, err error) {
	spec := boot.Spec{
		Argv: c.Argv, Env: c.Env, Dir: c.Dir, Proxy: c.Proxy != nil,
		MaxProcesses: uint64(sb.limits.Processes + processSlack), MaxFileSize: uint64(sb.limits.WriteBytes) + 1,
	}
	if sb.launcher.bwrap != "" {
		// Bubblewrap dies with the thread that started it.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err = sb.startBubblewrap()
	} else {
		spec.Mounts, spec.Root = sb.mounts, sb.childStateDir+"/root"
		if sb.cmd == nil {
			err = sb.start(reexecCommand())
		}
	}
	if err != nil {
		return 0, sb.startError(err)
	}

	var background sync.WaitGroup
	defer background.Wait()
	defer sb.kill()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	background.Go(func() {
		<-ctx.Done()
		_ = sb.first.Kill()
	})

	written := sb.meter()
	_ = gob.NewEncoder(sb.spec).Encode(spec) // if the process is gone, its report says why
	_, socket, err := sb.expect(boot.Started)
	if err != nil {
		return 0, cmp.Or(context.Cause(ctx), sb.startError(err))
	}
	background.Go(func() { _, _ = io.Copy(c.Output, sb.output) })
	background.Go(func() { stop(watch(ctx, sb.first.Pid, sb.limits, written)) })
	if socket != nil {
		defer socket.Close()
		listener, err := net.FileListener(socket)
		if err != nil {
			return 0, err
		}
		defer listener.Close()
		background.Go(func() { c.Proxy(listener) })
	}
	status, _, err := sb.expect(boot.Exited)
	switch {
	case err == nil && len(status) == 1:
		if sb.tmpfs != nil {
			// Tearing down the namespaces is slow, and nothing needs to wait for it.
			go func(cmd *exec.Cmd) { _ = cmd.Wait() }(sb.cmd)
			sb.cmd = nil
		}
		return int(status[0]), checkLimits(sb.limits, executor.Limits{WriteBytes: written()})
	case ctx.Err() != nil:
		return 0, context.Cause(ctx)
	}
	return 0, fmt.Errorf("the sandbox ended before the command did: %w", err)
}

// expect reads the next report from the first process. It returns an error if the
// report is not of the given kind.
func (sb *Sandbox) expect(kind byte) (text string, file *os.File, err error) {
	data, rights := make([]byte, 4096), make([]byte, unix.CmsgSpace(4))
	n, size, _, _, err := sb.control.ReadMsgUnix(data, rights)
	if messages, _ := unix.ParseSocketControlMessage(rights[:max(size, 0)]); len(messages) > 0 {
		if fds, _ := unix.ParseUnixRights(&messages[0]); len(fds) > 0 {
			file = os.NewFile(uintptr(fds[0]), "sandbox")
		}
	}
	switch {
	case err == nil && n > 0 && data[0] == kind:
		return string(data[1:n]), file, nil
	case err == nil && n > 0:
		err = errors.New(string(data[1:n]))
	case kind == boot.Exited:
		err = errors.New("its first process was killed")
	default:
		sb.kill()
		stderr, _ := io.ReadAll(io.LimitReader(sb.output, 2048))
		err = fmt.Errorf("the launcher ended early: %s", stderr)
	}
	if file != nil {
		file.Close()
	}
	return "", nil, err
}

// kill kills process 1 and waits for it. Process 1 can be reaped only when the
// namespace is empty, so nothing writes to the state directory afterwards.
func (sb *Sandbox) kill() {
	if sb.cmd != nil && sb.cmd.ProcessState == nil {
		_ = sb.first.Kill()
		_ = sb.cmd.Wait()
	}
}

// Close stops the sandbox and removes its state directory.
func (sb *Sandbox) Close() {
	sb.kill()
	for _, f := range []*os.File{sb.spec, sb.output, sb.tmpfs} {
		f.Close()
	}
	if sb.control != nil {
		sb.control.Close()
	}
	if sb.launcher.stateParent != "" {
		_ = RemoveAll(sb.stateDir)
		sb.lock.Close()
	}
}

// reexecCommand returns a command that starts this program in new namespaces.
func reexecCommand(args ...string) *exec.Cmd {
	return &exec.Cmd{
		Path: "/proc/self/exe",
		Args: append([]string{boot.Name}, args...),
		SysProcAttr: &syscall.SysProcAttr{
			Cloneflags:  boot.Namespaces,
			Setsid:      true,
			UidMappings: identityMap("/proc/self/uid_map", os.Geteuid()),
			GidMappings: identityMap("/proc/self/gid_map", os.Getegid()),
			// An overlay acts with the capabilities of the process that mounted it.
			AmbientCaps: []uintptr{
				unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SETPCAP,
				unix.CAP_DAC_OVERRIDE, unix.CAP_CHOWN, unix.CAP_FOWNER, unix.CAP_FSETID,
			},
		},
	}
}
