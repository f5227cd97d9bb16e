package queue

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/sqlstore"
)

// MaxThreadBacklog is the maximum number of runs that may wait on one thread.
const MaxThreadBacklog = 100

// Submit stores a run durably, and fills in its status and times. If the thread is idle,
// a slot is free and the schema is this version's, the run starts on this instance immediately.
func (q *Queue) Submit(ctx context.Context, run *Run) error { return q.submit(ctx, run, nil) }

// submit implements Submit. If before is not nil, it is called first in the same transaction.
func (q *Queue) submit(ctx context.Context, run *Run, before func(sqlstore.Querier) error) error {
	run.Created = storage.Now()
	run.Updated = run.Created
	if run.Due.Before(run.Created) {
		run.Due = run.Created
	}
	job, err := q.reserve(run.ID)
	if err != nil {
		return err
	}

	var turn int64
	var stopped bool
	ctx = context.WithoutCancel(ctx) // otherwise a client that disconnects leaves the outcome unknown
	err = q.DB.WriteSynced(ctx, func(tx sqlstore.Querier) (err error) {
		if before != nil {
			if err := before(tx); err != nil {
				return err
			}
		}
		if turn, err = enterLane(ctx, tx, run); err != nil {
			return err
		}
		var free bool
		if free, stopped, err = applyStrategy(ctx, tx, run); err != nil {
			return err
		}
		start := free && job != nil && run.Due.Equal(run.Created)
		if start {
			// As in [Queue.checkSchema]: this version would ignore what a newer one added to the thread.
			if _, err := sqlstore.UpToDate(ctx, tx, q.DB.Dialect()); errors.Is(err, sqlstore.ErrNewer) {
				start = false
			} else if err != nil {
				return err
			}
		}
		run.Status, run.Attempt = Pending, 0
		if start {
			run.Status, run.Attempt = Running, 1
		} else if err := q.checkBacklog(ctx, tx); err != nil {
			return err
		}
		return q.insert(ctx, tx, run, turn)
	})
	if errors.Is(err, storage.ErrUnavailable) {
		// The commit may have happened, and a client that tried again would run twice.
		if _, lookupErr := q.Run(ctx, run.ID); lookupErr == nil {
			err = nil
		}
	}
	if err == nil && run.Status == Running {
		q.launch(job, run, turn)
		return nil
	}
	q.release(job)
	if err != nil {
		return err
	}
	if stopped {
		q.wake(topicCancel, time.Time{})
		q.wake(topicThread+run.Thread, time.Time{})
	}
	q.wake(topicWork, run.Due)
	return nil
}

// enterLane locks the lane of the run's thread, creating it if necessary, and returns its next number.
func enterLane(ctx context.Context, tx sqlstore.Querier, run *Run) (number int64, err error) {
	err = tx.QueryRowContext(ctx, `
		INSERT INTO server_lanes (thread, counter) SELECT id, 1 FROM threads WHERE id = $1 AND origin = $2
		ON CONFLICT (thread) DO UPDATE SET counter = server_lanes.counter + 1 RETURNING counter`,
		text(run.Thread), text(run.Origin)).Scan(&number)
	if errors.Is(err, sql.ErrNoRows) {
		return 0, storage.ThreadError(run.Thread, storage.ErrNotFound)
	}
	return number, err
}

// lockLane locks a lane and adds to its counter.
func lockLane(ctx context.Context, tx sqlstore.Querier, thread string, add int) (number int64, err error) {
	err = tx.QueryRowContext(ctx, `UPDATE server_lanes SET counter = counter + $2 WHERE thread = $1 RETURNING counter`, text(thread), add).Scan(&number)
	if errors.Is(err, sql.ErrNoRows) {
		return 0, storage.ThreadError(thread, storage.ErrNotFound)
	}
	return number, err
}

// applyStrategy applies the run's strategy to the runs ahead of it. It reports whether the
// thread is free, and whether any run was told to stop.
func applyStrategy(ctx context.Context, tx sqlstore.Querier, run *Run) (free, stopped bool, err error) {
	var ahead, waiting, answers int
	err = tx.QueryRowContext(ctx, `
		SELECT count(*) FILTER (WHERE status = 'running' OR status = 'pending' AND due <= $2),
			count(*) FILTER (WHERE status = 'pending'),
			count(*) FILTER (WHERE $3 <> '' AND interrupt = $3 AND status IN ('pending', 'running', 'success'))
		FROM server_runs WHERE thread = $1`, text(run.Thread), now(), run.answerKey()).Scan(&ahead, &waiting, &answers)
	switch {
	case err != nil:
		return false, false, err
	case answers > 0:
		return false, false, ErrAnswered
	case ahead > 0 && run.Strategy == Reject:
		return false, false, ErrBusy
	case ahead > 0 && run.Strategy != Enqueue:
		return false, true, stopRuns(ctx, tx, run.Thread, run.Strategy, `(status = 'running' OR due <= $2)`, now())
	case waiting >= MaxThreadBacklog:
		return false, false, fmt.Errorf("%w: a thread may have %d", ErrFull, MaxThreadBacklog)
	}
	return ahead == 0, false, nil
}

func (q *Queue) checkBacklog(ctx context.Context, tx sqlstore.Querier) error {
	var waiting int
	if err := tx.QueryRowContext(ctx, `SELECT count(*) FROM server_runs WHERE status = 'pending'`).Scan(&waiting); err != nil {
		return err
	}
	if waiting >= q.Backlog {
		return fmt.Errorf("%w: the limit is %d", ErrFull, q.Backlog)
	}
	return nil
}

func (q *Queue) insert(ctx context.Context, tx sqlstore.Querier, run *Run, place int64) error {
	turn, worker := int64(0), ""
	if run.Status == Running {
		turn, worker = place, q.id
	}
	_, err := tx.ExecContext(ctx, `
		INSERT INTO server_runs (id, thread, place, turn, status, worker, epoch, takeovers, cancel, claimed, due, created, updated,
			owner, actor, agent, assistant, strategy, interrupt, branch, temporary, error, request)
		VALUES ($1, $2, $3, $4, $5, $6, $7, 0, '', `+q.clock()+`, $8, $9, $9, $10, $11, $12, $13, $14, $15, $16, $17, '', $18)`,
		run.ID, text(run.Thread), place, turn, string(run.Status), worker, run.Attempt, run.Due.UnixMicro(), run.Created.UnixMicro(),
		text(run.Owner), text(run.Actor), run.Agent, run.Assistant, string(run.Strategy), run.answerKey(), run.From, run.Temporary, string(run.Request))
	return err
}

// Cancel tells a run to stop, on whichever instance is running it. The action is
// [Interrupt] or [Rollback]. Cancel does nothing to a run that has ended.
func (q *Queue) Cancel(ctx context.Context, run *Run, action Strategy) error {
	return q.cancel(ctx, run.Thread, action, `id = $2`, run.ID)
}

func (q *Queue) cancel(ctx context.Context, thread string, action Strategy, which string, arg any) error {
	err := q.DB.WriteSynced(ctx, func(tx sqlstore.Querier) error {
		if _, err := lockLane(ctx, tx, thread, 0); err != nil {
			return err
		}
		return stopRuns(ctx, tx, thread, action, which, arg)
	})
	if err == nil {
		q.wake(topicCancel, time.Time{})
		q.wake(topicThread+thread, time.Time{})
	}
	return err
}

// stopRuns ends a thread's pending runs that match a condition on $2, and flags the running one.
func stopRuns(ctx context.Context, tx sqlstore.Querier, thread string, action Strategy, which string, arg any) error {
	where := ` WHERE thread = $1 AND ` + which
	_, err := tx.ExecContext(ctx, `UPDATE server_runs SET cancel = $3`+where+` AND status = 'running' AND cancel = ''`, text(thread), arg, string(action))
	if err != nil {
		return err
	}
	if action == Rollback {
		_, err = tx.ExecContext(ctx, `DELETE FROM server_runs`+where+` AND status = 'pending'`, text(thread), arg)
		return err
	}
	_, err = tx.ExecContext(ctx, `UPDATE server_runs SET status = 'interrupted', updated = $3`+where+` AND status = 'pending'`, text(thread), arg, now())
	return err
}
