package sqlstore

import (
	"context"

	"github.com/paddock/paddock/internal/storage"
)

// Snapshot implements [storage.Snapshots].
func (db *DB) Snapshot(ctx context.Context, id string) ([]byte, error) {
	return One(ctx, db, Column[[]byte], `SELECT data FROM snapshots WHERE thread = (SELECT key FROM threads WHERE id = $1)`, storage.Text(id))
}

// PutSnapshot implements [storage.Snapshots].
func (db *DB) PutSnapshot(ctx context.Context, lease *storage.Lease, data []byte) error {
	return db.Write(ctx, func(tx Querier) error {
		_, err := tx.ExecContext(ctx, `INSERT INTO snapshots (thread, data) SELECT key, $3 FROM threads WHERE key = $1 AND epoch = $2
			ON CONFLICT (thread) DO UPDATE SET data = excluded.data`, lease.Token.(*LeaseHandle).Key, lease.Epoch, data)
		return err
	})
}
