package queue

import (
	"context"
	"errors"
	"time"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/sqlstore"
)

// selectExpired selects the threads that have been inactive since $1 and have no run or
// cron scheduled.
const selectExpired = `SELECT id FROM threads WHERE updated < $1 AND status IN ('idle', 'error')
	AND NOT EXISTS (SELECT 1 FROM server_runs r WHERE r.thread = threads.id AND (r.status IN ('pending', 'running') OR r.updated >= $1))
	AND NOT EXISTS (SELECT 1 FROM server_crons c WHERE c.thread = threads.id AND c.due IS NOT NULL)`

// DeleteExpired deletes the threads that have not changed since the given time. It keeps
// threads that are paused or busy or have a run or a cron scheduled, and it keeps all
// audit records.
func (q *Queue) DeleteExpired(ctx context.Context, since time.Time) (deleted int, err error) {
	for last := storage.Text(""); ; {
		ids, err := sqlstore.All(ctx, q.DB, sqlstore.Column[storage.Text], selectExpired+` AND id > $2 ORDER BY id LIMIT 256`, since.UnixMicro(), last)
		if err != nil || len(ids) == 0 {
			return deleted, err
		}
		for _, last = range ids {
			switch err := q.deleteIfExpired(ctx, string(last), since); {
			case err == nil:
				deleted++
			case !errors.Is(err, storage.ErrBusy) && !errors.Is(err, storage.ErrNotFound):
				return deleted, err
			}
		}
	}
}

// deleteIfExpired locks a thread and its lane, and deletes the thread if it is still expired.
func (q *Queue) deleteIfExpired(ctx context.Context, thread string, since time.Time) error {
	q.BeforeDelete(ctx, thread)
	return q.DB.DeleteThreadIf(storage.WithCause(ctx, storage.Expired), thread, func(tx sqlstore.Querier) (still bool, err error) {
		if _, err := lockLane(ctx, tx, thread, 0); err != nil && !errors.Is(err, storage.ErrNotFound) {
			return false, err
		}
		err = tx.QueryRowContext(ctx, `SELECT EXISTS (`+selectExpired+` AND id = $2)`, since.UnixMicro(), text(thread)).Scan(&still)
		return still, err
	})
}
