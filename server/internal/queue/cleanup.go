package queue

import (
	"context"
	"errors"
	"time"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/sqlstore"
)

const (
	// EventLife is how long a run's events are kept after its end.
	EventLife = time.Hour
	// temporaryLife is how long a temporary thread waits for a client to fetch its result.
	temporaryLife = time.Minute
)

// expire removes old events, long-silent workers, finished temporary threads,
// and the contents that deleted threads have left.
func (q *Queue) expire(ctx context.Context) error {
	const batch = 500
	old := time.Now().Add(-EventLife).UnixMicro()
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
	runs, err := sqlstore.All(ctx, q.DB, scanRun, selectBrief+` WHERE temporary AND updated < $1 AND status NOT IN ('pending', 'running')`,
		time.Now().Add(-temporaryLife).UnixMicro())
	for _, run := range runs {
		err = errors.Join(err, q.Discard(ctx, run))
	}
	if err == nil && q.littered.Swap(false) {
		_, err = q.DB.Sweep(ctx)
	}
	return err
}

// Discard deletes the thread of an ended temporary run, unless it has been put to other use.
func (q *Queue) Discard(ctx context.Context, run *Run) error {
	var alone bool
	err := q.DB.Write(ctx, func(tx sqlstore.Querier) error {
		_, err := tx.ExecContext(ctx, `UPDATE server_runs SET temporary = FALSE WHERE id = $1
			AND EXISTS (SELECT 1 FROM server_runs other WHERE other.thread = $2 AND other.id <> $1)`, run.ID, text(run.Thread))
		if err != nil {
			return err
		}
		return tx.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM server_runs WHERE id = $1 AND temporary AND status NOT IN ('pending', 'running'))`, run.ID).Scan(&alone)
	})
	if err != nil || !alone {
		return err
	}
	q.littered.Store(true)
	if err := q.DB.DeleteThread(ctx, run.Thread); !errors.Is(err, storage.ErrNotFound) && !errors.Is(err, storage.ErrBusy) {
		return err
	}
	return nil
}

// DeleteThread stops a thread's runs, and deletes it with them and its crons.
func (q *Queue) DeleteThread(ctx context.Context, thread storage.Thread) error {
	runs, err := q.Unended(ctx, thread.Owner, thread.ID)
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
	q.littered.Store(true)
	return q.DB.DeleteThread(ctx, thread.ID)
}
