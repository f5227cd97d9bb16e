package shell

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/gate"
)

const (
	// idleLifetime is how long a session stays open after its last call, unless a job is running.
	idleLifetime = 10 * time.Minute
	// callsPerCore bounds the commands that run at once, and so the mirrors on disk. Others queue.
	callsPerCore = 4
)

var errClosed = errors.New("the agent has been closed")

// A session is an executor's session, in use by one thread under one set of rules.
type session struct {
	*executor.Session
	dir     *executor.LockedDir
	cursor  gate.Cursor
	network *network
	git     gitState

	// turn holds a token while a call uses the session.
	turn chan struct{}
	// served is the thread that last had the turn.
	served string

	// The pool's lock guards these.
	key, thread string
	calls       int // that have the turn or wait for it
	idle        *time.Timer
}

func (s *session) close() error {
	defer s.dir.Release()
	return s.Close()
}

// A pool holds an agent's open sessions. A thread keeps its session for as long
// as no other thread needs one, so that it finds its scratch files again.
type pool struct {
	open  func(key, thread string) (*session, error)
	slots chan struct{}

	mu       sync.Mutex
	sessions []*session
	closed   bool
}

func newPool(open func(key, thread string) (*session, error)) *pool {
	return &pool{open: open, slots: make(chan struct{}, callsPerCore*runtime.NumCPU())}
}

// acquire returns the session for a view, once no other call is using it. The
// caller must release it.
func (p *pool) acquire(ctx context.Context, view *gate.View) (*session, error) {
	if err := take(ctx, p.slots); err != nil {
		return nil, err
	}
	thread := view.Thread()
	s, err := p.find(view.CacheKey(), thread)
	if err != nil {
		<-p.slots
		return nil, err
	}
	if err := take(ctx, s.turn); err != nil {
		p.leave(s)
		return nil, err
	}
	if p.isClosed() {
		p.release(s)
		return nil, errClosed
	}
	if s.served != thread {
		s.Restart() // shared memory and the like belong to the other thread
		s.served = thread
		rememberThread(s.dir.Path, thread)
	}
	return s, nil
}

func take(ctx context.Context, tokens chan struct{}) error {
	select {
	case tokens <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (p *pool) find(key, thread string) (*session, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, errClosed
	}
	at := slices.IndexFunc(p.sessions, func(s *session) bool { return s.key == key && s.thread == thread })
	if at < 0 {
		at = slices.IndexFunc(p.sessions, func(s *session) bool { return s.key == key && s.isIdle() })
	}
	if at < 0 {
		s, err := p.open(key, thread)
		if err != nil {
			return nil, err
		}
		s.key, s.turn = key, make(chan struct{}, 1)
		s.idle = time.AfterFunc(idleLifetime, func() { p.expire(s) })
		at, p.sessions = len(p.sessions), append(p.sessions, s)
	}
	s := p.sessions[at]
	s.thread = thread
	s.calls++
	return s, nil
}

// isIdle is called with the pool's lock held.
func (s *session) isIdle() bool { return s.calls == 0 && !s.Busy() }

func (p *pool) release(s *session) {
	<-s.turn
	p.leave(s)
}

func (p *pool) leave(s *session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.calls--
	s.idle.Reset(idleLifetime)
	<-p.slots
}

func (p *pool) isClosed() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.closed
}

func (p *pool) expire(s *session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.closed:
	case s.isIdle():
		p.sessions = slices.DeleteFunc(p.sessions, func(other *session) bool { return other == s })
		_ = s.close() // a mirror that was not saved is only copied again
	default:
		s.idle.Reset(idleLifetime)
	}
}

// close waits for the calls that are running, and then closes every session.
func (p *pool) close() (err error) {
	p.mu.Lock()
	sessions := p.sessions
	p.sessions, p.closed = nil, true
	p.mu.Unlock()
	for _, s := range sessions {
		s.idle.Stop()
		s.turn <- struct{}{}
		err = errors.Join(err, s.close())
		<-s.turn
	}
	return err
}
