package launch

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/launch/serve"
)

// A Sandbox is all of an [executor.Sandbox] but Listen.
type Sandbox struct {
	process *Process
	limits  executor.Limits
	done    chan struct{}

	sending  sync.Mutex
	requests *gob.Encoder

	mu      sync.Mutex
	lastID  uint64
	waiting map[uint64]chan serve.Report
}

// Open sends a first process its specification, and waits until it has built the
// sandbox. If that fails, the process has ended.
func Open(ctx context.Context, p *Process, spec any, limits executor.Limits) (*Sandbox, error) {
	sb := &Sandbox{process: p, limits: limits, done: make(chan struct{}), requests: gob.NewEncoder(p.input), waiting: map[uint64]chan serve.Report{}}
	stop := context.AfterFunc(ctx, p.Stop)
	_ = sb.requests.Encode(spec) // if the process is gone, the next step says why
	err := sb.awaitReady()
	stop()
	if err != nil {
		p.release()
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	go sb.dispatch()
	return sb, nil
}

// awaitReady reads the first report, which says whether the sandbox was built.
func (sb *Sandbox) awaitReady() error {
	report, err := serve.ReadReport(sb.process.control.ReadMsgUnix)
	if err == nil {
		return report.Err()
	}
	sb.process.end()
	said, _ := io.ReadAll(io.LimitReader(sb.process.errors, 2048))
	return fmt.Errorf("the launcher ended early: %s", said)
}

// dispatch passes each report to the request that it answers, until the first process ends.
func (sb *Sandbox) dispatch() {
	defer close(sb.done)
	defer sb.process.release()
	for {
		report, err := serve.ReadReport(sb.process.control.ReadMsgUnix)
		if err != nil {
			return
		}
		sb.mu.Lock()
		reports := sb.waiting[report.ID]
		if report.Kind != serve.Started {
			delete(sb.waiting, report.ID)
		}
		sb.mu.Unlock()
		if reports != nil {
			reports <- report
		}
	}
}

// Done implements [executor.Sandbox].
func (sb *Sandbox) Done() <-chan struct{} { return sb.done }

// Close implements [executor.Sandbox].
func (sb *Sandbox) Close() {
	sb.process.Stop()
	<-sb.done
}

// Socket asks the first process for a socket that serves an address.
func (sb *Sandbox) Socket(address netip.AddrPort) (*os.File, error) {
	report, err := sb.request(serve.Request{Op: serve.Socket, Address: address}).next()
	return report.File, err
}

var errEnded = errors.New("the sandbox ended before the command did")

// A pending request has been sent to the first process, which reports on it at most twice.
type pending struct {
	sb      *Sandbox
	id      uint64
	reports chan serve.Report
}

// request sends a request under a new id, with any files that it needs.
func (sb *Sandbox) request(r serve.Request, files ...*os.File) pending {
	sb.mu.Lock()
	sb.lastID++
	p := pending{sb, sb.lastID, make(chan serve.Report, 2)}
	sb.waiting[p.id] = p.reports
	sb.mu.Unlock()
	r.ID = p.id
	sb.send(r, files...)
	return p
}

// send ends the sandbox if it fails, which is how those who wait learn of it.
func (sb *Sandbox) send(r serve.Request, files ...*os.File) {
	sb.sending.Lock()
	defer sb.sending.Unlock()
	var err error
	if len(files) > 0 {
		fds := make([]int, len(files))
		for i, file := range files {
			fds[i] = int(file.Fd())
		}
		_, _, err = sb.process.control.WriteMsgUnix([]byte{0}, unix.UnixRights(fds...), nil)
	}
	if err != nil || sb.requests.Encode(r) != nil {
		sb.process.Stop()
	}
}

func (p pending) next() (serve.Report, error) {
	select {
	case report := <-p.reports:
		return report, report.Err()
	case <-p.sb.done:
		if len(p.reports) > 0 {
			return p.next()
		}
		return serve.Report{}, errEnded
	}
}
