//go:build unix

package seatbelt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/plan"
)

var errClosed = errors.New("the sandbox was closed")

// An Executor runs each command under sandbox-exec.
type Executor struct {
	host    *plan.Host
	program string
	list    func() ([]process, error) // this user's living processes
}

// Describe implements [executor.Executor].
func (e *Executor) Describe() executor.Description {
	return executor.Description{
		Tier: "seatbelt", Means: "Seatbelt, through sandbox-exec", Shell: e.host.Shell(), SharesLoopback: true,
		Gaps: []string{
			"This tier has not been run on a Mac: its profile and its handling of processes are tested only on Linux.",
			"Commands can tell which folders and symbolic links exist on this machine, and where the links lead.",
			"A process that starts a session of its own and loses its parent can outlive its command, as can any if Paddock is killed. It stays confined.",
			"Memory is not limited, and the limit on processes does not count threads.",
			"Commands can serve only the localhost ports in sandbox.network. Other programs can reach those servers, and connections to those ports are not audited.",
			"Other listed hosts are reached only through the HTTP proxy. With any host listed, the system's certificate service may fetch addresses that a command chooses.",
			"Commands have no /tmp, terminals, shared memory, UDP or Unix sockets.",
		},
	}
}

// Plan implements [executor.Executor].
func (e *Executor) Plan(spec executor.Spec) (executor.Layout, error) {
	return plan.InPlace(e.host, spec), nil
}

// Open implements [executor.Executor]. It starts nothing, since each command is confined by itself.
func (e *Executor) Open(_ context.Context, layout executor.Layout, limits executor.Limits) (executor.Sandbox, error) {
	p, err := newProfile(layout)
	if err != nil {
		return nil, err
	}
	sb := &sandbox{Executor: e, profile: p, limits: limits, loopback: layout.Loopback, sizes: map[*family]int{}}
	sb.life, sb.end = context.WithCancel(context.Background())
	return sb, nil
}

type sandbox struct {
	*Executor
	profile profile
	limits  executor.Limits
	life    context.Context
	end     func()
	running sync.WaitGroup

	mu       sync.Mutex
	loopback executor.Loopback
	sizes    map[*family]int // how many processes each running command has
}

func (sb *sandbox) Done() <-chan struct{} { return sb.life.Done() }

func (sb *sandbox) Close() {
	sb.mu.Lock()
	sb.end()
	sb.mu.Unlock()
	sb.running.Wait()
}

// Listen listens on this machine's own loopback interface, for the commands that start later.
func (sb *sandbox) Listen(address netip.AddrPort) (net.Listener, error) {
	if !address.Addr().IsLoopback() {
		return nil, fmt.Errorf("commands share this machine's addresses: %w", errors.ErrUnsupported)
	}
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(address))
	if err != nil {
		return nil, err
	}
	sb.mu.Lock()
	defer sb.mu.Unlock()
	sb.loopback.Connect = append([]uint16{address.Port()}, sb.loopback.Connect...)
	return listener, nil
}

func (sb *sandbox) Start(ctx context.Context, c executor.Command) (executor.Wait, error) {
	sb.mu.Lock()
	defer sb.mu.Unlock()
	if sb.life.Err() != nil {
		return nil, errClosed
	}
	cmd := exec.Command(sb.program, sb.profile.withPorts(sb.loopback.Connect, sb.loopback.Serve).args(c.Argv)...)
	// A nil environment would pass on Paddock's own. A new session leaves the user's terminal behind.
	cmd.Dir, cmd.Env, cmd.SysProcAttr = c.Dir, append([]string{}, c.Env...), &syscall.SysProcAttr{Setsid: true}
	var streams executor.Streams
	theirs, err := streams.Open(c)
	if err == nil {
		cmd.Stdin, cmd.Stdout, cmd.Stderr = theirs[0], theirs[1], theirs[2]
		err = cmd.Start()
	}
	for _, file := range theirs {
		file.Close()
	}
	if err != nil {
		streams.Close()
		return nil, err
	}
	ended := make(chan error, 1)
	sb.running.Go(func() { ended <- sb.supervise(ctx, cmd) })
	return func() (int, error) {
		err := <-ended
		streams.Finish()
		status := cmd.ProcessState.Sys().(syscall.WaitStatus)
		if status.Signaled() {
			return 128 + int(status.Signal()), err
		}
		return status.ExitStatus(), err
	}, nil
}

// supervise returns once a command and the processes that it started have ended.
// An error says why it was stopped.
func (sb *sandbox) supervise(ctx context.Context, cmd *exec.Cmd) error {
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // the status is read from its state
		close(exited)
	}()
	f := &family{leader: cmd.Process.Pid, list: sb.list}
	stopped := sb.watch(ctx, f, exited)
	err := f.kill()
	<-exited
	sb.mu.Lock()
	defer sb.mu.Unlock()
	delete(sb.sizes, f)
	return cmp.Or(stopped, err)
}

// watch follows a command's processes until it exits or has to be stopped.
func (sb *sandbox) watch(ctx context.Context, f *family, exited <-chan struct{}) error {
	tick := time.NewTicker(executor.SampleInterval)
	defer tick.Stop()
	for {
		select {
		case <-exited:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-sb.life.Done():
			return errClosed
		case <-tick.C:
		}
		err := f.update()
		if err = cmp.Or(err, sb.limits.Check(sb.usage(f))); err != nil {
			return err
		}
	}
}

// usage records the size of one command's family, and returns what all the commands use.
func (sb *sandbox) usage(f *family) (used executor.Limits) {
	sb.mu.Lock()
	defer sb.mu.Unlock()
	sb.sizes[f] = len(f.members)
	for _, size := range sb.sizes {
		used.Processes += size
	}
	return used
}
