package queue

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/sqlstore"
	threadlog "github.com/paddock/paddock/internal/thread"
)

const (
	// EventRetention is how long a run's events are kept after the run ends.
	EventRetention = time.Hour
	// temporaryRetention is how long a temporary thread is kept for a client to fetch its result.
	temporaryRetention = time.Minute
)

// expire deletes old events, the rows of dead workers, finished temporary threads, and the
// blobs that only deleted threads referred to.
func (q *Queue) expire(ctx context.Context) error {
	const batch = 500
	old := time.Now().Add(-EventRetention).UnixMicro()
	for n := int64(batch); n == batch; {
		err := q.DB.Write(ctx, func(tx sqlstore.Querier) (err error) {
			if _, err := tx.ExecContext(ctx, `DELETE FROM server_workers WHERE seen < $1`, old); err != nil {
				return err
			}
			n, err = sqlstore.Affected(ctx, tx, `DELETE FROM server_events WHERE (thread, last_id) IN (
				SELECT thread, last_id FROM server_events e WHERE created < $1
				AND NOT EXISTS (SELECT 1 FROM server_runs r WHERE r.id = e.run AND (r.status = 'running' OR r.updated >= $1)) LIMIT $2)`, old, batch)
			return err
		})
		if err != nil {
			return err
		}
	}
	runs, err := sqlstore.All(ctx, q.DB, scanRun, selectWithoutRequest+` WHERE temporary AND updated < $1 AND status NOT IN ('pending', 'running')`,
		time.Now().Add(-temporaryRetention).UnixMicro())
	for _, run := range runs {
		err = errors.Join(err, q.Discard(ctx, run))
	}
	if err == nil && q.needsSweep.Swap(false) {
		_, err = q.DB.Sweep(ctx)
	}
	return err
}

// Discard deletes the thread of a temporary run that has ended, unless the thread has other runs.
func (q *Queue) Discard(ctx context.Context, run *Run) error {
	var onlyRun bool
	err := q.DB.Write(ctx, func(tx sqlstore.Querier) error {
		_, err := tx.ExecContext(ctx, `UPDATE server_runs SET temporary = FALSE WHERE id = $1
			AND EXISTS (SELECT 1 FROM server_runs other WHERE other.thread = $2 AND other.id <> $1)`, run.ID, text(run.Thread))
		if err != nil {
			return err
		}
		return tx.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM server_runs WHERE id = $1 AND temporary AND status NOT IN ('pending', 'running'))`, run.ID).Scan(&onlyRun)
	})
	if err != nil || !onlyRun {
		return err
	}
	q.needsSweep.Store(true)
	q.BeforeDelete(ctx, run.Thread)
	if err := q.Drop(storage.WithCause(asOwner(ctx, run.Owner), storage.Temporary), run.Thread); !errors.Is(err, storage.ErrNotFound) && !errors.Is(err, storage.ErrBusy) {
		return err
	}
	return nil
}

// DeleteThread stops a thread's runs, and then deletes the thread with its runs and crons.
// Only an owner may ask for that, so the audit log names the owner.
func (q *Queue) DeleteThread(ctx context.Context, thread storage.Thread) error {
	runs, err := q.Unfinished(ctx, thread.Owner, thread.ID)
	if err != nil {
		return err
	}
	if len(runs) > 0 {
		if err := q.cancel(ctx, thread.ID, Interrupt, `owner = $2`, text(thread.Owner)); err != nil {
			return err
		}
	}
	for _, run := range runs {
		if _, err := q.Wait(ctx, run, nil, nil); err != nil {
			return err
		}
	}
	q.needsSweep.Store(true)
	q.BeforeDelete(ctx, thread.ID)
	return q.Drop(asOwner(ctx, thread.Owner), thread.ID)
}

// asOwner returns a context whose deletions are recorded as a thread's owner's.
func asOwner(ctx context.Context, owner string) context.Context {
	return storage.WithActor(ctx, cmp.Or(owner, threadlog.Operator))
}
