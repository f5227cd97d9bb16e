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
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/namespaces/boot"
	"github.com/paddock/paddock/internal/executor/plan"
)

// A sandbox is the host's side of one first process.
type sandbox struct {
	limits  executor.Limits
	cmd     *exec.Cmd
	first   *os.Process // process 1 of the namespace
	input   *os.File    // its standard input, which carries the requests
	errors  *os.File    // its standard error
	control *net.UnixConn
	done    chan struct{}

	sending  sync.Mutex
	requests *gob.Encoder

	mu      sync.Mutex
	lastID  uint64
	waiting map[uint64]chan boot.Report
}

// Open implements [executor.Executor].
func (l *Launcher) Open(ctx context.Context, layout executor.Layout, limits executor.Limits) (executor.Sandbox, error) {
	sb := &sandbox{limits: limits, done: make(chan struct{}), waiting: map[uint64]chan boot.Report{}}
	spec := boot.Spec{MaxProcesses: uint64(limits.Processes + processSlack), MaxFileSize: uint64(limits.WriteBytes) + 1}
	var err error
	if l.bwrap != "" {
		err = sb.startBubblewrap(l.bwrap, mountsOf(layout), layout.Private)
	} else {
		spec.Mounts = mountsOf(layout)
		err = sb.start(inNamespaces())
	}
	if err == nil {
		stop := context.AfterFunc(ctx, func() { _ = sb.first.Kill() })
		_ = sb.requests.Encode(spec) // if the process is gone, the next step says why
		err = sb.awaitReady()
		stop()
	}
	if err != nil {
		sb.release()
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	go sb.dispatch()
	return sb, nil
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
			Cloneflags:  boot.Namespaces,
			Setsid:      true,
			UidMappings: identityMap("/proc/self/uid_map", os.Geteuid()),
			GidMappings: identityMap("/proc/self/gid_map", os.Getegid()),
			AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SETPCAP},
		},
	}
}

// start starts the first process, which then waits for its specification.
func (sb *sandbox) start(cmd *exec.Cmd) error {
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
	var stdin, stderr *os.File
	if stdin, sb.input, err = os.Pipe(); err != nil {
		return err
	}
	defer stdin.Close()
	if sb.errors, stderr, err = os.Pipe(); err != nil {
		return err
	}
	defer stderr.Close()

	cmd.Env = []string{"GOMAXPROCS=1"} // none of Paddock's environment
	cmd.Dir = "/"
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stderr, stderr
	cmd.ExtraFiles = append([]*os.File{theirs}, cmd.ExtraFiles...)
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("creating namespaces: %w", err)
	}
	sb.cmd, sb.first, sb.requests = cmd, cmd.Process, gob.NewEncoder(sb.input)
	return nil
}

// awaitReady reads the first report, which says whether the sandbox was built.
func (sb *sandbox) awaitReady() error {
	report, err := boot.ReadReport(sb.control.ReadMsgUnix)
	if err == nil {
		return report.Err()
	}
	sb.end()
	said, _ := io.ReadAll(io.LimitReader(sb.errors, 2048))
	return fmt.Errorf("the launcher ended early: %s", said)
}

// dispatch passes each report to the request that it answers, until the first process ends.
func (sb *sandbox) dispatch() {
	defer close(sb.done)
	defer sb.release()
	for {
		report, err := boot.ReadReport(sb.control.ReadMsgUnix)
		if err != nil {
			return
		}
		sb.mu.Lock()
		reports := sb.waiting[report.ID]
		if report.Kind != boot.Started {
			delete(sb.waiting, report.ID)
		}
		sb.mu.Unlock()
		if reports != nil {
			reports <- report
		}
	}
}

// end kills the first process. The kernel lets it be reaped only once its
// namespace is empty, so no command is running afterwards.
func (sb *sandbox) end() {
	if sb.cmd != nil && sb.cmd.ProcessState == nil {
		_ = sb.first.Kill()
		_ = sb.cmd.Wait()
	}
}

func (sb *sandbox) release() {
	sb.end()
	sb.input.Close()
	sb.errors.Close()
	if sb.control != nil {
		sb.control.Close()
	}
}

func (sb *sandbox) Done() <-chan struct{} { return sb.done }

func (sb *sandbox) Close() {
	_ = sb.first.Kill()
	<-sb.done
}

var errEnded = errors.New("the sandbox ended before the command did")

// A pending request has been sent to the first process, which reports on it at most twice.
type pending struct {
	sb      *sandbox
	id      uint64
	reports chan boot.Report
}

// request sends a request under a new id, with any files that it needs.
func (sb *sandbox) request(r boot.Request, files ...*os.File) pending {
	sb.mu.Lock()
	sb.lastID++
	p := pending{sb, sb.lastID, make(chan boot.Report, 2)}
	sb.waiting[p.id] = p.reports
	sb.mu.Unlock()
	r.ID = p.id
	sb.send(r, files...)
	return p
}

// send ends the sandbox if it fails, which is how those who wait learn of it.
func (sb *sandbox) send(r boot.Request, files ...*os.File) {
	sb.sending.Lock()
	defer sb.sending.Unlock()
	var err error
	if len(files) > 0 {
		fds := make([]int, len(files))
		for i, file := range files {
			fds[i] = int(file.Fd())
		}
		_, _, err = sb.control.WriteMsgUnix([]byte{0}, unix.UnixRights(fds...), nil)
	}
	if err != nil || sb.requests.Encode(r) != nil {
		_ = sb.first.Kill()
	}
}

func (p pending) next() (boot.Report, error) {
	select {
	case report := <-p.reports:
		return report, report.Err()
	case <-p.sb.done:
		if len(p.reports) > 0 {
			return p.next()
		}
		return boot.Report{}, errEnded
	}
}
