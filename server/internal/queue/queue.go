// Package queue schedules a server's runs. It keeps them in SQL tables that any
// number of server instances may share.
//
// A thread's runs execute one at a time, in the order they were submitted. Each
// thread has a lane: a row that is locked to change the thread's runs, and whose
// counter numbers them.
//
// An instance claims a run by incrementing the run's epoch, and every later
// write of that attempt checks the epoch. If an instance misses its heartbeats,
// its run is taken over only once the thread's lease is free too.
//
// Instances find all work by polling. A [Waker] only reduces the delay.
package queue

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/sqlstore"
)

// Errors of [Queue.Submit].
var (
	ErrBusy     = errors.New("the thread has a run that has not ended")
	ErrAnswered = errors.New("the interrupt has been answered already")
	ErrFull     = errors.New("too many runs are waiting")
	ErrStopping = errors.New("the server is shutting down")
)

// Config configures one instance of the queue.
type Config struct {
	DB *sqlstore.DB
	// Agents names the agents whose runs and crons this instance can take.
	Agents []string
	// Work makes one attempt at a run. It returns nil if the run has not ended and should be
	// resumed later. Its context is cancelled with the cause [ErrCancelled], [ErrRolledBack]
	// or [ErrSuspended].
	Work func(ctx context.Context, job *Job) *End
	// Fire prepares the run for a cron's firing. Several instances may call it
	// for one firing, and one of their runs is accepted.
	Fire func(ctx context.Context, cron *Cron) (*Run, error)
	// BeforeDelete is called before a thread is deleted, once it has no run.
	BeforeDelete func(ctx context.Context, thread string)
	// Drop deletes a thread on request. The default is DB.DeleteThread.
	Drop func(ctx context.Context, thread string) error
	// RejectExpired, if set, is called every few polls to submit the runs that reject expired calls.
	RejectExpired func(ctx context.Context) error
	// Relayed, if set, answers a request that another instance has passed to [Queue.Relay].
	Relayed func(ctx context.Context, agent, thread, request string) (answer string)
	// Slots is the maximum number of runs that this instance runs at once. Backlog is the
	// maximum number of waiting runs across all instances.
	Slots, Backlog int
	// Poll is the unit of the intervals at which the database is polled. The default is half a second.
	Poll   time.Duration
	Waker  Waker // may be nil
	Logger *slog.Logger
}

// A Waker carries hints between instances. It may lose, repeat or delay them.
type Waker interface {
	// Wake sends topic to the listeners, no earlier than at, which may be zero. It must not block.
	Wake(topic string, at time.Time)
	// Listen passes topics to handle until ctx ends.
	Listen(ctx context.Context, handle func(topic string))
}

// The topics of a [Waker].
const (
	topicWork   = "work"    // a run or a cron may be due
	topicCancel = "cancel"  // a run has been told to stop
	topicRelay  = "relay"   // a request waits for the instance that runs its thread
	topicThread = "thread:" // followed by an id: its runs have new events
)

// A Queue is one instance's view of the queue.
type Queue struct {
	Config
	id     string
	agents string // as matched by servedHere

	work, check, dirty signal
	relayed, orphans   signal
	loops              sync.WaitGroup
	jobsDone           sync.WaitGroup
	// abandoned is cancelled when Close stops waiting. That ends every retry loop.
	abandoned  context.Context
	abandon    context.CancelFunc
	needsSweep atomic.Bool // a thread has been deleted since the last sweep

	mu            sync.Mutex
	stopping      bool
	lastUnhealthy time.Time       // when the database was last unavailable or slow
	starved       bool            // runs were left waiting because no slot was free
	jobs          map[string]*Job // by run, from before the claim until after the last write
	feeds         map[string]*feed
	watchers      map[string]map[signal]bool
}

// servedHere matches rows whose agent is in the list $1.
const servedHere = `length(replace($1, '/' || agent || '/', '')) < length($1)`

// New returns a queue that does nothing until [Queue.Start].
func New(cfg Config) *Queue {
	if cfg.Drop == nil {
		cfg.Drop = cfg.DB.DeleteThread
	}
	cfg.Poll = cmp.Or(cfg.Poll, 500*time.Millisecond)
	q := &Queue{
		Config: cfg, id: rand.Text(), agents: "/" + strings.Join(cfg.Agents, "/") + "/",
		work: newSignal(), check: newSignal(), dirty: newSignal(), relayed: newSignal(), orphans: newSignal(),
		jobs: map[string]*Job{}, feeds: map[string]*feed{}, watchers: map[string]map[signal]bool{},
	}
	q.abandoned, q.abandon = context.WithCancel(context.Background())
	return q
}

// Start begins claiming runs, including those that a crash or a shutdown left unfinished.
func (q *Queue) Start() {
	ctx := q.abandoned
	q.every(ctx, q.pollInterval(), nil, "looking for work", q.poll)
	q.every(ctx, 0, q.work, "starting runs", q.dispatch)
	q.every(ctx, 0, q.check, "checking runs", q.reconcile)
	q.every(ctx, 0, q.orphans, "taking over from dead instances", q.requeueOrphans)
	q.every(ctx, q.Poll, q.relayed, "taking requests from the other instances", q.serveRelayed)
	q.every(ctx, 2*q.Poll, nil, "reporting to the other instances", q.heartbeat)
	q.every(ctx, time.Minute, nil, "expiring events", q.expire)
	if q.RejectExpired != nil {
		q.every(ctx, 4*q.Poll, nil, "rejecting expired calls", q.RejectExpired)
	}
	q.loops.Go(func() { q.flushEvents(ctx) })
	if q.Waker != nil {
		q.loops.Go(func() { q.Waker.Listen(ctx, q.handleNotification) })
	}
}

// Close suspends the running runs and requeues them. A run that has not stopped when ctx
// is done is left as a crash would leave it.
func (q *Queue) Close(ctx context.Context) error {
	q.mu.Lock()
	q.stopping = true
	for _, job := range q.jobs {
		job.interrupt(ErrSuspended)
	}
	q.mu.Unlock()

	done := make(chan struct{})
	go func() {
		q.jobsDone.Wait()
		close(done)
	}()
	var err error
	select {
	case <-done:
	case <-ctx.Done():
		err = ctx.Err()
	}
	q.abandon()
	q.loops.Wait()
	return err
}

// Active returns the number of runs that this instance is running.
func (q *Queue) Active() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.jobs)
}

// Waiting returns the number of runs, on all instances, that are due and have not started.
func (q *Queue) Waiting(ctx context.Context) (int, error) {
	return sqlstore.One(ctx, q.DB, sqlstore.Column[int], `SELECT count(*) FROM server_runs WHERE status = 'pending' AND due <= $1`, now())
}

// Stopping reports whether [Queue.Close] has been called.
func (q *Queue) Stopping() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.stopping
}

// every calls step immediately, then whenever early is raised, and at each interval unless
// that is zero. It logs only the first of consecutive failures.
func (q *Queue) every(ctx context.Context, interval time.Duration, early signal, doing string, step func(context.Context) error) {
	q.loops.Go(func() {
		ticks := time.Tick(interval) // nil for zero
		for failing := false; ; {
			err := step(ctx)
			if err != nil && !failing && ctx.Err() == nil {
				q.Logger.Warn(doing+" failed, and will be tried again", "error", err)
			}
			failing = err != nil
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			case <-early:
			}
		}
	})
}

// wake passes a topic to this instance and to the others.
func (q *Queue) wake(topic string, at time.Time) {
	if !at.After(time.Now()) {
		q.handleNotification(topic)
	}
	q.wakeOthers(topic, at)
}

func (q *Queue) wakeOthers(topic string, at time.Time) {
	if q.Waker != nil {
		q.Waker.Wake(topic, at)
	}
}

func (q *Queue) handleNotification(topic string) {
	switch thread, isThread := strings.CutPrefix(topic, topicThread); {
	case isThread:
		q.notify(thread)
	case topic == topicCancel:
		q.check.raise()
	case topic == topicRelay:
		q.relayed.raise()
	default:
		q.work.raise()
	}
}

// clock returns SQL for the database's time, which all instances agree on.
func (q *Queue) clock() string {
	if q.DB.Dialect() == sqlstore.Postgres {
		return `CAST(extract(epoch FROM clock_timestamp()) * 1000000 AS BIGINT)`
	}
	return `CAST(unixepoch('subsec') * 1000000 AS INTEGER)`
}

// A signal wakes one waiter. Raising it again before the waiter wakes has no effect.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func text(s string) storage.Text { return storage.Text(s) }

func into(s *string) *storage.Text { return (*storage.Text)(s) }
