package sqlstore

import (
	"context"
	"time"

	"github.com/paddock/paddock/internal/storage"
)

// resolveDeleted releases the resolutions that a deleted thread's pause was holding.
func resolveDeleted(ctx context.Context, tx Querier, id string) error {
	_, err := tx.ExecContext(ctx, `
		UPDATE outbox SET due = $2, occurred = coalesce(occurred, $2), outcome = CASE WHEN resolution THEN $3 ELSE '' END
		WHERE thread_id = $1 AND interrupt IN (SELECT interrupt FROM outbox WHERE thread_id = $1 AND due IS NULL)`,
		storage.Text(id), storage.Now().UnixMicro(), storage.OutcomeDeleted)
	return err
}

func scanDelivery(row Scanner) (d storage.Delivery, err error) {
	var occurred int64
	err = row.Scan(&d.ID, (*storage.Text)(&d.Thread), &d.Interrupt, &d.Endpoint, (*storage.Text)(&d.Name),
		&d.Resolution, (*[]byte)(&d.Data), &d.Outcome, &occurred, &d.Attempts)
	d.Occurred = time.UnixMicro(occurred).UTC()
	return d, err
}

// ClaimDelivery implements [storage.Outbox]. It reads before it writes, so that polling
// an empty outbox takes no lock.
func (db *DB) ClaimDelivery(ctx context.Context, endpoint string, now, until time.Time) (storage.Delivery, error) {
	for {
		d, err := One(ctx, db, scanDelivery, `
			SELECT id, thread_id, interrupt, endpoint, name, resolution, data, outcome, occurred, attempts FROM outbox AS o
			WHERE endpoint = $1 AND due <= $2 AND claimed <= $2 AND NOT (resolution AND EXISTS (
				SELECT 1 FROM outbox WHERE thread_id = o.thread_id AND interrupt = o.interrupt AND endpoint = o.endpoint AND NOT resolution))
			ORDER BY attempts, due LIMIT 1`, endpoint, now.UnixMicro())
		if err != nil {
			return storage.Delivery{}, err
		}
		claimed, err := db.exec(ctx, `UPDATE outbox SET claimed = $3, attempts = attempts + 1 WHERE id = $1 AND attempts = $2`, d.ID, d.Attempts, until.UnixMicro())
		if err != nil || claimed > 0 {
			d.Attempts++
			return d, err
		}
	}
}

// RetryDelivery implements [storage.Outbox].
func (db *DB) RetryDelivery(ctx context.Context, d storage.Delivery, due time.Time, cause string) error {
	_, err := db.exec(ctx, `UPDATE outbox SET claimed = 0, due = $3, error = $4 WHERE id = $1 AND attempts = $2`, d.ID, d.Attempts, due.UnixMicro(), cause)
	return err
}

// DeleteDelivery implements [storage.Outbox].
func (db *DB) DeleteDelivery(ctx context.Context, id string) error {
	_, err := db.exec(ctx, `DELETE FROM outbox WHERE id = $1`, id)
	return err
}

// ExpireDeliveries implements [storage.Outbox].
func (db *DB) ExpireDeliveries(ctx context.Context, before time.Time) (int64, error) {
	return db.exec(ctx, `DELETE FROM outbox WHERE occurred < $1`, before.UnixMicro())
}

// Backlogs implements [storage.Outbox].
func (db *DB) Backlogs(ctx context.Context) ([]storage.Backlog, error) {
	return All(ctx, db, func(row Scanner) (b storage.Backlog, err error) {
		var oldest int64
		err = row.Scan((*storage.Text)(&b.Name), &b.Waiting, &b.Failing, &oldest, &b.Cause)
		b.Oldest = time.UnixMicro(oldest).UTC()
		return b, err
	}, `SELECT name, count(*), count(nullif(error, '')), min(occurred), max(error) FROM outbox WHERE due IS NOT NULL GROUP BY name ORDER BY name`)
}

// exec runs a statement in a transaction of its own, and returns the number of rows that it changed.
func (db *DB) exec(ctx context.Context, statement string, args ...any) (changed int64, err error) {
	err = db.Write(ctx, func(tx Querier) (err error) {
		changed, err = Affected(ctx, tx, statement, args...)
		return err
	})
	return changed, err
}
