package queue

import (
	"context"
	"errors"
	"time"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/sqlstore"
)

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

// retired selects the threads that have been at rest since $1, with nothing to come.
const retired = `SELECT id FROM threads WHERE updated < $1 AND status IN ('idle', 'error')
	AND NOT EXISTS (SELECT 1 FROM server_runs r WHERE r.thread = threads.id AND (r.status IN ('pending', 'running') OR r.updated >= $1))
	AND NOT EXISTS (SELECT 1 FROM server_crons c WHERE c.thread = threads.id AND c.due IS NOT NULL)`

// Retire deletes the threads that have not changed since a time. It keeps any
// that is paused or busy, or has a run or a cron to come, and all audit records.
func (q *Queue) Retire(ctx context.Context, since time.Time) (deleted int, err error) {
	for last := storage.Text(""); ; {
		ids, err := sqlstore.All(ctx, q.DB, sqlstore.Column[storage.Text], retired+` AND id > $2 ORDER BY id LIMIT 256`, since.UnixMicro(), last)
		if err != nil || len(ids) == 0 {
			return deleted, err
		}
		for _, last = range ids {
			switch err := q.retire(ctx, string(last), since); {
			case err == nil:
				deleted++
			case !errors.Is(err, storage.ErrBusy) && !errors.Is(err, storage.ErrNotFound):
				return deleted, err
			}
		}
	}
}

// retire looks again once nothing else can add to the thread or its lane.
func (q *Queue) retire(ctx context.Context, thread string, since time.Time) error {
	return q.DB.DeleteThreadIf(ctx, thread, func(tx sqlstore.Querier) (still bool, err error) {
		if _, err := lockLane(ctx, tx, thread, 0); err != nil && !errors.Is(err, storage.ErrNotFound) {
			return false, err
		}
		err = tx.QueryRowContext(ctx, `SELECT EXISTS (`+retired+` AND id = $2)`, since.UnixMicro(), text(thread)).Scan(&still)
		return still, err
	})
}
