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

// The causes with which a job's context ends.
var (
	// ErrCancelled asks for the run to end and keep what it has done.
	ErrCancelled = errors.New("the run was cancelled")
	// ErrRolledBack asks for the run to end and for the thread to forget it.
	ErrRolledBack = errors.New("the run was rolled back")
	// ErrSuspended asks for the run to stop without ending, for another attempt to continue.
	ErrSuspended = errors.New("the run was suspended")
)

// MaxTakeovers is how many dead workers a run may outlive. It may be what kills them.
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

// reserve takes a slot for a run that is about to be claimed. It returns nil if there is none.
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

// launch works on a run that has been claimed in the given turn.
func (q *Queue) launch(job *Job, run *Run, turn int64) {
	q.mu.Lock()
	job.Run, job.feed = *run, newFeed(run, turn)
	q.feeds[run.Thread] = job.feed
	q.mu.Unlock()
	job.obey(run.Cancel)
	go func() {
		more := q.settle(job, q.attempt(job))
		q.release(job)
		job.feed.close()
		q.wake(topicThread+job.Thread, time.Time{})
		if more {
			q.wake(topicWork, time.Time{})
		}
	}()
}

// Check fails with [storage.ErrLeaseLost] if the run has passed to another
// attempt, as it may while this instance is frozen. The answer holds for as
// long as the caller has the thread's lease.
func (job *Job) Check(ctx context.Context) error {
	q := job.queue
	if time.Since(job.reserved) < q.silence()/2 { // no claim is suspected so soon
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

func (job *Job) obey(action Strategy) {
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
			end = &End{Status: Failed, Error: "the server failed while it worked on this run; its log has the details"}
		}
	}()
	if job.Takeovers > MaxTakeovers {
		return &End{Status: Failed, Error: fmt.Sprintf(
			"the server stopped %d times while it worked on this run, so it was given up; a run without input continues the thread", job.Takeovers)}
	}
	return q.Work(job.ctx, job)
}

// settle stores how an attempt came out, for as long as that takes, and reports
// whether the thread has more to run. Followers hear of the end only then, so
// that what they ask next agrees with it.
func (q *Queue) settle(job *Job, end *End) (more bool) {
	events := job.feed.unstored()
	var last *Event
	if end != nil {
		last = job.feed.number(Event{End: end})
		events = append(events[:len(events):len(events)], last)
	}
	data := encodeEvents(events)
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		var ours bool
		err := q.DB.Write(q.abandoned, func(tx sqlstore.Querier) (err error) {
			ours, more, err = job.conclude(q.abandoned, tx, events, data, end)
			return err
		})
		// A fault that will not pass soon, such as a full disk, must not leave clients waiting.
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

// conclude ends a run or hands it back, unless another attempt has it by now.
func (job *Job) conclude(ctx context.Context, tx sqlstore.Querier, events []*Event, data string, end *End) (ours, more bool, err error) {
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
			due = due.Add(2 * job.queue.Poll) // whatever stopped it needs time to pass
		}
		n, err = sqlstore.Affected(ctx, tx, `UPDATE server_runs SET worker = '', due = $3`+fence, job.ID, job.Attempt, due.UnixMicro())
		return n > 0, true, err
	case end.RolledBack:
		n, err = sqlstore.Affected(ctx, tx, `DELETE FROM server_runs`+fence, job.ID, job.Attempt)
	default:
		// A thread that waits for a person is kept, even if it was made for this run.
		n, err = sqlstore.Affected(ctx, tx, `UPDATE server_runs SET status = $3, error = $4, updated = $5, temporary = $6`+fence,
			job.ID, job.Attempt, string(end.Status), text(end.Error), now(), job.Temporary && end.Interrupt == nil)
	}
	if err != nil {
		return false, false, err
	}
	err = tx.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM server_runs WHERE thread = $1 AND status = 'pending')`, text(job.Thread)).Scan(&more)
	return n > 0, more, err
}
