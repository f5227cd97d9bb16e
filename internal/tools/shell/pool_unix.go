//go:build unix

package shell

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/mirror"
	"github.com/paddock/paddock/internal/gate"
)

const (
	// idleLifetime is how long a session stays open after its last call, unless it has jobs.
	idleLifetime = 10 * time.Minute
	// unreadLifetime is the same for a session whose jobs have ended unread.
	unreadLifetime = 24 * time.Hour
	// maxUnreadSessions bounds such sessions, since each holds a mirror and a process.
	maxUnreadSessions = 64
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
	proxy   *sharedProxy
	git     gitState

	// turn holds a token while a call uses the session.
	turn chan struct{}
	// served is the thread that last had the turn.
	served      string
	connections connections
	// workspace is as of the last call, and notes are for the next.
	workspace executor.Workspace
	notes     []string
	scratch   func(path string) string // see [executor.Config]
	closed    bool
	// syncing is held by a sync between calls, from before it asks for the turn.
	syncing sync.Mutex

	// The pool's lock guards these.
	key, thread string
	calls       int // that have the turn or wait for it
	idle        *time.Timer
	lastCall    time.Time
}

func (s *session) close() error {
	defer s.dir.Release()
	defer s.proxy.close()
	return s.Close()
}

// A pool holds an agent's open sessions. A thread keeps its session for as long
// as no other thread needs one, so that it finds its scratch files again.
type pool struct {
	open  func(key, thread string) (*session, error)
	slots chan struct{}
	jobs  jobTable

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
	for _, s := range p.remove(func(s *session) bool { return s.calls == 0 && s.dir.Removed() }) {
		_ = p.retire(s, errors.New("the sandbox's copy of the files was removed")) // there is nothing left to save
	}
	thread := view.Thread()
	for _, s := range p.removeLongestWaiting(thread) {
		_ = p.retire(s, nil) // a mirror that was not saved is only copied again
	}
	s, err := p.find(view.CacheKey(), thread)
	if err != nil {
		<-p.slots
		return nil, err
	}
	if err := take(ctx, s.turn); err != nil {
		p.leave(s)
		return nil, err
	}
	if s.closed || p.isClosed() {
		p.release(s)
		return nil, errClosed
	}
	if s.served != thread {
		s.EndProcesses() // shared memory and the like belong to the other thread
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
		at = slices.IndexFunc(p.sessions, func(s *session) bool { return s.key == key && s.calls == 0 && !p.hasJobs(s) })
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

// hasJobs is called with the pool's lock held.
func (p *pool) hasJobs(s *session) bool { return len(p.jobs.using(s.key, s.thread)) > 0 }

// waitingSince returns when a session began to wait for a call to read its ended jobs.
// It is called with the pool's lock held.
func (p *pool) waitingSince(s *session) (since time.Time, waiting bool) {
	jobs := p.jobs.using(s.key, s.thread)
	if s.calls > 0 || s.Busy() || len(jobs) == 0 || slices.ContainsFunc(jobs, (*job).running) {
		return since, false
	}
	since = s.lastCall
	for _, j := range jobs {
		if j.ended.After(since) {
			since = j.ended
		}
	}
	return since, true
}

// removeLongestWaiting takes the sessions beyond maxUnreadSessions out of the pool, but
// not the thread's own. The caller must retire them.
func (p *pool) removeLongestWaiting(thread string) []*session {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.sessions) <= maxUnreadSessions {
		return nil
	}
	waiting := map[*session]time.Time{}
	for _, s := range p.sessions {
		if since, ok := p.waitingSince(s); ok && s.thread != thread {
			waiting[s] = since
		}
	}
	longest := slices.SortedFunc(maps.Keys(waiting), func(a, b *session) int { return waiting[a].Compare(waiting[b]) })
	longest = longest[:max(len(longest)-maxUnreadSessions, 0)]
	p.sessions = slices.DeleteFunc(p.sessions, func(s *session) bool { return slices.Contains(longest, s) })
	return longest
}

// ifFree calls use with the view's session, if a job is running there. It does
// not wait for a call that is using the session, since a sync follows that too.
func (p *pool) ifFree(view *gate.View, use func(*session) error) error {
	key := view.CacheKey()
	p.mu.Lock()
	at := slices.IndexFunc(p.sessions, func(s *session) bool { return s.key == key && s.thread == view.Thread() && s.Busy() })
	if at < 0 {
		p.mu.Unlock()
		return nil
	}
	s := p.sessions[at]
	p.mu.Unlock()

	s.syncing.Lock()
	defer s.syncing.Unlock()
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
		if !s.closed && s.served == view.Thread() {
			return use(s)
		}
	default:
	}
	return nil
}

func (p *pool) release(s *session) {
	<-s.turn
	p.leave(s)
}

func (p *pool) leave(s *session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.calls--
	s.lastCall = time.Now()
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
	since, waiting := p.waitingSince(s)
	switch at := slices.Index(p.sessions, s); {
	case at < 0:
	case s.calls > 0 || s.Busy() || p.hasJobs(s) && (!waiting || time.Since(since) < unreadLifetime):
		s.idle.Reset(idleLifetime)
	default:
		p.sessions = slices.Delete(p.sessions, at, at+1)
		_ = p.retire(s, nil) // a mirror that was not saved is only copied again
	}
}

// remove takes sessions out of the pool. The caller must retire them.
func (p *pool) remove(match func(*session) bool) (removed []*session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sessions = slices.DeleteFunc(p.sessions, func(s *session) bool {
		if !match(s) {
			return false
		}
		removed = append(removed, s)
		return true
	})
	return removed
}

// retire waits for the call that is using a session, stops its jobs for the
// given cause, and closes it.
func (p *pool) retire(s *session, cause error) error {
	s.idle.Stop()
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	s.closed = true
	jobs := p.jobs.using(s.key, s.thread)
	for _, j := range jobs {
		j.stop(cause)
		j.expired.Store(true)
	}
	if len(jobs) > 0 {
		if paths, err := s.dropWrites(); len(paths) > 0 || err != nil {
			slog.Warn("background jobs ended, and their last writes were dropped because no call had collected them",
				"thread", s.thread, "jobs", idsOf(jobs), "paths", summary(paths))
		}
	}
	return s.close()
}

// dropWrites discards the uncollected changes, and returns their paths outside scratch space.
func (s *session) dropWrites() (paths []string, err error) {
	err = s.Changes(context.Background(), s.workspace, func(_ executor.Mount, change mirror.Change) (mirror.Disposition, error) {
		if s.scratch(change.Path) != "" {
			return mirror.Scratch, nil
		}
		paths = append(paths, change.Path)
		return mirror.Drop, nil
	})
	return paths, err
}

// close waits for the calls that are running, and then closes every session.
func (p *pool) close() (err error) {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	for _, s := range p.remove(func(*session) bool { return true }) {
		err = errors.Join(err, p.retire(s, errClosed))
	}
	return err
}
