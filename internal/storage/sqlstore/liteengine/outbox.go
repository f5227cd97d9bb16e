package liteengine

import (
	"context"
	"time"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/sqlstore"
)

// updateOutbox stores a batch's resolutions and deliveries.
func updateOutbox(ctx context.Context, tx sqlstore.Querier, id string, batch *storage.Batch, now time.Time) error {
	for _, r := range batch.Resolutions {
		if _, err := tx.ExecContext(ctx, `
			UPDATE outbox SET due = ?3, occurred = coalesce(occurred, ?3), outcome = iif(resolution, ?4, '')
			WHERE thread_id = ?1 AND interrupt = ?2`, storage.Text(id), r.Interrupt, now.UnixMicro(), r.Outcome); err != nil {
			return err
		}
	}
	for _, d := range batch.Deliveries {
		if _, err := tx.ExecContext(ctx, `
			INSERT INTO outbox (id, thread_id, interrupt, endpoint, name, resolution, data, occurred, due)
			VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, iif(?6, NULL, ?8), iif(?6, NULL, ?8))`,
			d.ID, storage.Text(id), d.Interrupt, d.Endpoint, storage.Text(d.Name), d.Resolution, string(d.Data), now.UnixMicro()); err != nil {
			return err
		}
	}
	return nil
}
