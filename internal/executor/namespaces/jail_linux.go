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

	"github.com/paddock/paddock/internal/executor/namespaces/boot"
)

// A Jail is the sandbox of one command. Add layers, furnish it, run the
// command, read the layers' changes, and close it.
type Jail struct {
	launcher *Launcher
	limits   Limits

	stage  string   // where this process finds the stage
	inside string   // where the launcher finds it
	memory *os.File // holds a stage that is a tmpfs
	lock   *os.File // holds one that is not

	layers []*Layer
	mounts []boot.Mount
	layout Layout

	cmd     *exec.Cmd
	first   *os.Process // process 1 of the namespace
	spec    *os.File
	output  *os.File
	control *net.UnixConn
}

// A Command is what runs in a jail.
type Command struct {
	Argv, Env []string
	Dir       string
	// Output receives standard output and standard error.
	Output io.Writer
	// Proxy, if set, is called with a listener on the sandbox's [ProxyAddress].
	// It must return once that is closed.
	Proxy func(net.Listener)
}

// ProxyAddress is where a command finds the proxy.
func ProxyAddress() string { return "127.0.0.1:" + strconv.Itoa(boot.ProxyPort) }

// New prepares a jail.
func (l *Launcher) New(limits Limits) (_ *Jail, err error) {
	j := &Jail{launcher: l, limits: limits}
	if l.stageIn != "" {
		return j, j.stageOnHost(l.stageIn)
	}
	if err = j.start(namespaces(strconv.FormatInt(limits.WriteBytes+stageAllowance, 10))); err == nil {
		_, j.memory, err = j.expect(boot.Staged)
	}
	if err != nil {
		j.Close()
		return nil, err
	}
	j.stage, j.inside = "/proc/self/fd/"+strconv.Itoa(int(j.memory.Fd())), boot.MemoryStage
	return j, nil
}

// stageAllowance is room in a tmpfs for what is there before the command starts.
const stageAllowance = MaxCopyBytes + 64<<20

// MaxCopyBytes bounds the files that a caller may copy into layers.
const MaxCopyBytes = 512 << 20

// start starts the launcher's process, which then waits for its specification.
func (j *Jail) start(cmd *exec.Cmd) error {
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
	j.control = conn.(*net.UnixConn)
	var stdin, stdout *os.File
	if stdin, j.spec, err = os.Pipe(); err != nil {
		return err
	}
	defer stdin.Close()
	if j.output, stdout, err = os.Pipe(); err != nil {
		return err
	}
	defer stdout.Close()

	cmd.Env = []string{"GOMAXPROCS=1"} // none of the harness's
	cmd.Dir = "/"
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stdout
	cmd.ExtraFiles = append([]*os.File{theirs}, cmd.ExtraFiles...)
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("creating namespaces: %w", err)
	}
	j.cmd, j.first = cmd, cmd.Process
	return nil
}

// Run runs the command and returns its exit code. If ctx ends or a limit is
// passed, the error is the cause. No process of the command's outlives the call.
func (j *Jail) Run(ctx context.Context, c Command) (code int, err error) {
	spec := boot.Spec{
		Argv: c.Argv, Env: c.Env, Dir: c.Dir, Proxy: c.Proxy != nil,
		MaxProcesses: uint64(j.limits.Processes + processSlack), MaxFileSize: uint64(j.limits.WriteBytes) + 1,
	}
	if j.launcher.bwrap != "" {
		// Bubblewrap dies with the thread that started it.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err = j.startBubblewrap()
	} else {
		spec.Mounts, spec.Root = j.mounts, j.inside+"/root"
		if j.cmd == nil {
			err = j.start(namespaces())
		}
	}
	if err != nil {
		return 0, j.explain(err)
	}

	var background sync.WaitGroup
	defer background.Wait()
	defer j.end()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	background.Go(func() {
		<-ctx.Done()
		_ = j.first.Kill()
	})

	written := j.meter()
	_ = gob.NewEncoder(j.spec).Encode(spec) // if the process is gone, its report says why
	_, socket, err := j.expect(boot.Started)
	if err != nil {
		return 0, cmp.Or(context.Cause(ctx), j.explain(err))
	}
	background.Go(func() { _, _ = io.Copy(c.Output, j.output) })
	background.Go(func() { stop(watch(ctx, j.first.Pid, j.limits, written)) })
	if socket != nil {
		defer socket.Close()
		listener, err := net.FileListener(socket)
		if err != nil {
			return 0, err
		}
		defer listener.Close()
		background.Go(func() { c.Proxy(listener) })
	}
	status, _, err := j.expect(boot.Exited)
	switch {
	case err == nil && len(status) == 1:
		if j.memory != nil {
			// Taking the namespaces down is slow, and nothing depends on it.
			go func(cmd *exec.Cmd) { _ = cmd.Wait() }(j.cmd)
			j.cmd = nil
		}
		return int(status[0]), j.limits.check(Limits{WriteBytes: written()})
	case ctx.Err() != nil:
		return 0, context.Cause(ctx)
	}
	return 0, fmt.Errorf("the sandbox ended before the command did: %w", err)
}

// expect reads the first process's next report, which should be of this kind.
func (j *Jail) expect(kind byte) (text string, file *os.File, err error) {
	data, rights := make([]byte, 4096), make([]byte, unix.CmsgSpace(4))
	n, size, _, _, err := j.control.ReadMsgUnix(data, rights)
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
		j.end()
		said, _ := io.ReadAll(io.LimitReader(j.output, 2048))
		err = fmt.Errorf("the launcher ended early: %s", said)
	}
	if file != nil {
		file.Close()
	}
	return "", nil, err
}

// end kills process 1. It can be reaped only once the namespace is empty, so
// nothing writes to the stage afterwards.
func (j *Jail) end() {
	if j.cmd != nil && j.cmd.ProcessState == nil {
		_ = j.first.Kill()
		_ = j.cmd.Wait()
	}
}

// Close ends the jail and frees its stage.
func (j *Jail) Close() {
	j.end()
	for _, f := range []*os.File{j.spec, j.output, j.memory} {
		f.Close()
	}
	if j.control != nil {
		j.control.Close()
	}
	if j.launcher.stageIn != "" {
		_ = RemoveAll(j.stage)
		j.lock.Close()
	}
}

// namespaces returns the command that starts this program in new namespaces.
func namespaces(args ...string) *exec.Cmd {
	return &exec.Cmd{
		Path: "/proc/self/exe",
		Args: append([]string{boot.Name}, args...),
		SysProcAttr: &syscall.SysProcAttr{
			Cloneflags:  boot.Namespaces,
			Setsid:      true,
			UidMappings: identity("/proc/self/uid_map", os.Geteuid()),
			GidMappings: identity("/proc/self/gid_map", os.Getegid()),
			// An overlay acts with the capabilities of the process that mounted it.
			AmbientCaps: []uintptr{
				unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SETPCAP,
				unix.CAP_DAC_OVERRIDE, unix.CAP_CHOWN, unix.CAP_FOWNER, unix.CAP_FSETID,
			},
		},
	}
}
