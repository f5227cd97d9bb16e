package queue

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/sqlstore"
)

// The causes with which a job's context is cancelled.
var (
	// ErrCancelled asks for the run to end and keep what it has done.
	ErrCancelled = errors.New("the run was cancelled")
	// ErrRolledBack asks for the run to end and for the thread to be rewound to before it.
	ErrRolledBack = errors.New("the run was rolled back")
	// ErrSuspended asks for the run to stop without ending, so that another attempt can resume it.
	ErrSuspended = errors.New("the run was suspended")
)

// MaxTakeovers is how many times a run is taken over from a dead worker before it fails.
// The limit exists because the run itself may be what crashes the workers.
const MaxTakeovers = 5

// A Job is one attempt at a run, on this instance.
type Job struct {
	Run
	id        string
	reserved  time.Time
	ctx       context.Context
	interrupt context.CancelCauseFunc
	// feed is set, under the queue's lock, once the run is claimed.
	feed  *feed
	queue *Queue
}

// reserve takes a slot for a run that is about to be claimed. It returns nil if no slot is
// free, or if the run already has one.
func (q *Queue) reserve(id string) (*Job, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.stopping:
		return nil, ErrStopping
	case q.jobs[id] != nil:
		return nil, nil
	case len(q.jobs) >= q.Slots:
		q.starved = true
		return nil, nil
	}
	job := &Job{id: id, queue: q, reserved: time.Now()}
	job.ctx, job.interrupt = context.WithCancelCause(context.Background())
	q.jobs[id] = job
	q.jobsDone.Add(1)
	return job, nil
}

// release frees the slot of a job, which may be nil.
func (q *Queue) release(job *Job) {
	if job == nil {
		return
	}
	job.interrupt(nil)
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.jobs, job.id)
	if job.feed != nil && q.feeds[job.Thread] == job.feed {
		delete(q.feeds, job.Thread)
	}
	if q.starved && job.feed != nil {
		q.starved = false
		q.work.raise()
	}
	q.jobsDone.Done()
}

// launch starts a goroutine for a run that has been claimed in the given turn.
func (q *Queue) launch(job *Job, run *Run, turn int64) {
	q.mu.Lock()
	job.Run, job.feed = *run, newFeed(run, turn)
	q.feeds[run.Thread] = job.feed
	q.mu.Unlock()
	job.applyCancel(run.Cancel)
	go func() {
		more := q.finish(job, q.attempt(job))
		q.release(job)
		job.feed.close()
		q.wake(topicThread+job.Thread, time.Time{})
		if more {
			q.wake(topicWork, time.Time{})
		}
	}()
}

// Check returns [storage.ErrLeaseLost] if another attempt has taken over the run, which
// can happen while this process is paused. The result stays valid for as long as the
// caller holds the thread's lease.
func (job *Job) Check(ctx context.Context) error {
	q := job.queue
	if time.Since(job.reserved) < q.heartbeatTimeout()/2 { // a claim this recent cannot have been taken over
		return nil
	}
	ours, err := sqlstore.One(ctx, q.DB, sqlstore.Column[bool], `SELECT EXISTS (SELECT 1 FROM server_runs`+fence+`)`, job.ID, job.Attempt)
	if err == nil && !ours {
		return storage.ErrLeaseLost
	}
	return err
}

// fence selects a run's row while it belongs to the attempt numbered $2.
const fence = ` WHERE id = $1 AND epoch = $2 AND status = 'running' AND worker <> ''`

func (job *Job) applyCancel(action Strategy) {
	switch action {
	case Interrupt:
		job.interrupt(ErrCancelled)
	case Rollback:
		job.interrupt(ErrRolledBack)
	}
}

func (q *Queue) attempt(job *Job) (end *End) {
	defer func() {
		if r := recover(); r != nil {
			q.Logger.Error("a run panicked", "run", job.ID, "panic", r, "stack", string(debug.Stack()))
			end = &End{Status: Failed, Error: "the server failed during this run; its log has the details"}
		}
	}()
	if job.Takeovers > MaxTakeovers {
		return &End{Status: Failed, Error: fmt.Sprintf(
			"the server stopped %d times during this run, so the run was abandoned; a run without input continues the thread", job.Takeovers)}
	}
	return q.Work(job.ctx, job)
}

// finish stores the outcome of an attempt, retrying until it succeeds, and reports whether
// the thread has more runs waiting. Followers get the End only after it is stored, so that
// their next request sees the run as ended.
func (q *Queue) finish(job *Job, end *End) (more bool) {
	events := job.feed.unstored()
	var last *Event
	if end != nil {
		last = job.feed.assignID(Event{End: end})
		events = append(events[:len(events):len(events)], last)
	}
	data := encodeEvents(events)
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		var ours bool
		err := q.DB.Write(q.abandoned, func(tx sqlstore.Querier) (err error) {
			ours, more, err = job.storeOutcome(q.abandoned, tx, events, data, end)
			return err
		})
		// An error that will not clear soon, such as a full disk, must not leave clients waiting.
		if last != nil && (err == nil && ours || err != nil && !errors.Is(err, storage.ErrUnavailable)) {
			job.feed.add(last)
			q.notify(job.Thread)
			last = nil
		}
		if err == nil || errors.Is(err, storage.ErrNotFound) {
			return more
		}
		if pause == 50*time.Millisecond {
			q.Logger.Warn("storing the end of a run failed, and will be tried again", "run", job.ID, "error", err)
		}
		select {
		case <-q.abandoned.Done():
			return false
		case <-time.After(pause):
		}
	}
}

// storeOutcome ends a run or requeues it, unless another attempt has taken it over.
func (job *Job) storeOutcome(ctx context.Context, tx sqlstore.Querier, events []*Event, data string, end *End) (ours, more bool, err error) {
	if _, err := lockLane(ctx, tx, job.Thread, 0); err != nil {
		return false, false, err
	}
	if err := job.feed.store(ctx, tx, events, data); err != nil {
		return false, false, err
	}
	var n int64
	switch {
	case end == nil:
		due := time.Now()
		if !errors.Is(context.Cause(job.ctx), ErrSuspended) {
			due = due.Add(2 * job.queue.Poll) // give the transient error time to clear
		}
		n, err = sqlstore.Affected(ctx, tx, `UPDATE server_runs SET worker = '', due = $3`+fence, job.ID, job.Attempt, due.UnixMicro())
		return n > 0, true, err
	case end.RolledBack:
		n, err = sqlstore.Affected(ctx, tx, `DELETE FROM server_runs`+fence, job.ID, job.Attempt)
	default:
		// A thread that is waiting for approval is kept, even if it was temporary.
		n, err = sqlstore.Affected(ctx, tx, `UPDATE server_runs SET status = $3, error = $4, updated = $5, temporary = $6`+fence,
			job.ID, job.Attempt, string(end.Status), text(end.Error), now(), job.Temporary && end.Interrupt == nil)
	}
	if err != nil {
		return false, false, err
	}
	err = tx.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM server_runs WHERE thread = $1 AND status = 'pending')`, text(job.Thread)).Scan(&more)
	return n > 0, more, err
}
