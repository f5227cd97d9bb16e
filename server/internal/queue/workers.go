package queue

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/sqlstore"
)

const (
	// silentPolls is how many polls may pass without a heartbeat before an instance may be dead.
	silentPolls = 6
	// claimBatch is how many runs are claimed at once.
	claimBatch = 32
)

// These conditions match the runs that may be claimed at the time $2.
const (
	requeued   = `status = 'running' AND worker = '' AND due <= $2`
	nextInLane = `status = 'pending' AND due <= $2 AND NOT EXISTS (
		SELECT 1 FROM server_runs other WHERE other.thread = server_runs.thread
		AND (other.status = 'running' OR other.status = 'pending' AND other.due <= $2 AND other.place < server_runs.place))`
)

// dispatch fires the crons and claims the runs that are due.
func (q *Queue) dispatch(ctx context.Context) error {
	return errors.Join(q.fireCrons(ctx), q.claimRuns(ctx))
}

// checkSchema stops this instance from claiming work after a newer version has migrated the database.
func (q *Queue) checkSchema(ctx context.Context) error {
	return q.DB.Read(ctx, func(db sqlstore.Querier) error {
		_, err := sqlstore.UpToDate(ctx, db, q.DB.Dialect())
		return err
	})
}

func (q *Queue) claimRuns(ctx context.Context) error {
	runs, err := sqlstore.All(ctx, q.DB, scanRun,
		selectWithoutRequest+` WHERE `+requeued+` AND `+servedHere+` UNION ALL `+selectWithoutRequest+` WHERE `+nextInLane+` AND `+servedHere+` ORDER BY due LIMIT $3`,
		q.agents, now(), claimBatch)
	if err != nil || len(runs) == 0 {
		return err
	}
	if err := q.checkSchema(ctx); err != nil {
		return err
	}
	var claims sync.WaitGroup
	errs, tried := make([]error, len(runs)), 0
	for i, run := range runs {
		if job, _ := q.reserve(run.ID); job != nil {
			tried++
			claims.Go(func() { errs[i] = q.claim(ctx, job, run) })
		}
	}
	claims.Wait()
	if err = errors.Join(errs...); err == nil && len(runs) == claimBatch && tried > 0 {
		q.work.raise()
	}
	return err
}

func (q *Queue) claim(ctx context.Context, job *Job, found *Run) error {
	var (
		run  *Run
		turn int64
	)
	err := q.DB.Write(ctx, func(tx sqlstore.Querier) (err error) {
		if turn, err = lockLane(ctx, tx, found.Thread, 1); err != nil {
			return err
		}
		run, err = scanRun(tx.QueryRowContext(ctx, `
			UPDATE server_runs SET status = 'running', worker = $3, epoch = epoch + 1, claimed = `+q.clock()+`, updated = $2,
				turn = CASE turn WHEN 0 THEN $4 ELSE turn END
			WHERE id = $1 AND (`+requeued+` OR `+nextInLane+`) RETURNING `+runColumns+`, request`, found.ID, now(), q.id, turn))
		if errors.Is(err, sql.ErrNoRows) {
			return storage.ErrNotFound // another instance claimed it first
		}
		return err
	})
	if err == nil {
		q.launch(job, run, turn)
		return nil
	}
	q.release(job)
	if errors.Is(err, storage.ErrNotFound) {
		return nil
	}
	return err
}

// reconcile compares this instance's jobs with the rows assigned to it. It applies
// cancellations, requeues rows that have no job, and suspends jobs that have no row.
func (q *Queue) reconcile(ctx context.Context) error {
	unlisted := map[string]*Job{}
	q.mu.Lock()
	for id, job := range q.jobs {
		if job.feed != nil {
			unlisted[id] = job
		}
	}
	q.mu.Unlock()

	type claim struct {
		id     string
		epoch  int
		cancel Strategy
	}
	rows, err := sqlstore.All(ctx, q.DB, func(row sqlstore.Scanner) (c claim, err error) {
		err = row.Scan(&c.id, &c.epoch, &c.cancel)
		return c, err
	}, `SELECT id, epoch, cancel FROM server_runs WHERE status = 'running' AND worker = $1`, q.id)
	if err != nil {
		return err
	}
	for _, row := range rows {
		if job := unlisted[row.id]; job != nil {
			job.applyCancel(row.cancel)
			delete(unlisted, row.id)
			continue
		}
		q.mu.Lock()
		stray := q.jobs[row.id] == nil
		q.mu.Unlock()
		if stray { // a claim whose commit seemed to fail, or a run that has just ended
			err = errors.Join(err, q.requeue(ctx, row.id, row.epoch, 0))
		} else if row.cancel != "" {
			q.check.raise()
		}
	}
	for _, job := range unlisted {
		job.interrupt(ErrSuspended)
	}
	return err
}

func (q *Queue) requeue(ctx context.Context, id string, epoch, takeovers int) error {
	var n int64
	err := q.DB.Write(ctx, func(tx sqlstore.Querier) (err error) {
		n, err = sqlstore.Affected(ctx, tx, `UPDATE server_runs SET worker = '', takeovers = takeovers + $3
			WHERE id = $1 AND epoch = $2 AND status = 'running' AND worker <> ''`, id, epoch, takeovers)
		return err
	})
	if n > 0 {
		q.wake(topicWork, time.Time{})
	}
	return err
}

// heartbeatTimeout is how long an instance may go without a heartbeat before it may be dead.
func (q *Queue) heartbeatTimeout() time.Duration { return silentPolls * q.Poll }

// trackHealth records whether the database is healthy. It reports whether the database has
// been healthy for long enough that every live instance could store a heartbeat.
func (q *Queue) trackHealth(healthy bool) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !healthy {
		q.lastUnhealthy = time.Now()
	}
	return time.Since(q.lastUnhealthy) >= q.heartbeatTimeout()
}

// heartbeat records that this instance is alive, however busy it is.
func (q *Queue) heartbeat(ctx context.Context) error {
	if q.Active() == 0 {
		return nil
	}
	began := time.Now()
	err := q.DB.Heartbeat(ctx, `INSERT INTO server_workers (id, seen) VALUES ($1, `+q.clock()+`) ON CONFLICT (id) DO UPDATE SET seen = excluded.seen`, q.id)
	q.trackHealth(err == nil && time.Since(began) < q.heartbeatTimeout()/2)
	return err
}

// orphaned returns a condition that matches the runs of other instances than self that have
// been silent for timeout microseconds. Both name parameters of the statement.
func (q *Queue) orphaned(self, timeout string) string {
	cutoff := q.clock() + ` - ` + timeout
	return `status = 'running' AND worker NOT IN ('', ` + self + `) AND claimed < ` + cutoff + `
		AND worker NOT IN (SELECT id FROM server_workers WHERE seen >= ` + cutoff + `)`
}

// requeueOrphans requeues each run whose worker has stopped sending heartbeats and whose
// thread is not leased.
func (q *Queue) requeueOrphans(ctx context.Context) error {
	suspects, err := sqlstore.All(ctx, q.DB, scanRun, selectWithoutRequest+` WHERE `+q.orphaned("$1", "$2"), q.id, q.heartbeatTimeout().Microseconds())
	if !q.trackHealth(err == nil) {
		return err
	}
	for _, run := range suspects {
		if leased, err := q.fenceUnlessLeased(ctx, run.Thread); err != nil {
			return err
		} else if leased {
			continue
		}
		q.Logger.Warn("taking over a run whose instance has stopped", "run", run.ID, "thread", run.Thread)
		if err := q.requeue(ctx, run.ID, run.Attempt, 1); err != nil {
			return err
		}
	}
	return nil
}

// Leased reports whether a live process holds a thread's lease.
func (q *Queue) Leased(ctx context.Context, thread string) (bool, error) {
	leased, err := q.DB.Leased(ctx, thread)
	if errors.Is(err, storage.ErrNotFound) {
		return false, nil
	}
	return leased, err
}

// fenceUnlessLeased is like Leased, but also ends an expired lease, so that its holder
// can commit nothing more.
func (q *Queue) fenceUnlessLeased(ctx context.Context, thread string) (bool, error) {
	lease, err := q.DB.Acquire(ctx, thread)
	switch {
	case errors.Is(err, storage.ErrBusy):
		return true, nil
	case errors.Is(err, storage.ErrNotFound):
		return false, nil
	case err != nil:
		return false, err
	}
	return false, q.DB.Release(context.WithoutCancel(ctx), lease)
}
