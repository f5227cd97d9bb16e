package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/storage"
)

// An unfinished blob that has not grown for this long was left by a dead process.
const abandonedAfter = time.Hour

// garbage is the condition for a blob that can be removed. A blob without a hash
// is garbage if it was last touched before the time in $1.
const garbage = `CASE WHEN hash IS NULL THEN touched < $1 ELSE
	NOT EXISTS (SELECT 1 FROM thread_contents WHERE content = contents.key) AND
	NOT EXISTS (SELECT 1 FROM memory_versions WHERE memory_versions.hash = contents.hash) AND
	NOT EXISTS (SELECT 1 FROM files WHERE files.hash = contents.hash) END`

// Sweep implements [storage.Contents]. It uses short transactions. The first
// clears the hashes of a batch of blobs, so that nothing new can refer to them,
// and later ones remove their chunks.
func (db *DB) Sweep(ctx context.Context) (freed int64, err error) {
	cutoff := storage.Now().Add(-abandonedAfter).UnixMicro()
	for after := int64(0); ; {
		candidates, err := all(ctx, db, scanContent, `SELECT key, hash FROM contents WHERE key > $2 AND `+garbage+` ORDER BY key LIMIT $3`, cutoff, after, 8*pageRows)
		if err != nil {
			return freed, err
		}
		if len(candidates) == 0 {
			return freed, db.Compact(ctx)
		}
		after = candidates[len(candidates)-1].key
		for batch := range slices.Chunk(candidates, 32) {
			size, err := db.sweepBatch(ctx, batch, cutoff)
			if freed += size; err != nil {
				return freed, err
			}
		}
	}
}

func (db *DB) sweepBatch(ctx context.Context, candidates []contentRow, cutoff int64) (int64, error) {
	var (
		freed   int64
		chunked []int64
	)
	err := db.writeGuarded(ctx, "FALSE", func(tx Querier) error {
		freed, chunked = 0, nil
		for _, c := range candidates {
			var size int64
			err := tx.QueryRowContext(ctx, `UPDATE contents SET hash = NULL, touched = 0, data = NULL WHERE key = $2 AND `+garbage+` RETURNING size`, cutoff, c.key).Scan(&size)
			if errors.Is(err, sql.ErrNoRows) {
				continue // it gained a reference after it was selected
			} else if err != nil {
				return err
			}
			freed += size
			if size >= chunkSize {
				chunked = append(chunked, c.key)
			} else if _, err := tx.ExecContext(ctx, `DELETE FROM contents WHERE key = $1`, c.key); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	for _, key := range chunked {
		if err := db.deleteUnhashed(ctx, key); err != nil {
			return freed, err
		}
	}
	return freed, nil
}

// deleteUnhashed deletes a blob, a few chunks at a time, unless it has a hash.
func (db *DB) deleteUnhashed(ctx context.Context, key int64) error {
	for more := true; more; {
		err := db.Write(ctx, func(tx Querier) error {
			more = false
			if n, err := Affected(ctx, tx, `UPDATE contents SET touched = 0 WHERE key = $1 AND hash IS NULL`, key); err != nil || n == 0 {
				return err
			}
			n, err := Affected(ctx, tx, `DELETE FROM chunks WHERE content = $1 AND start IN (SELECT start FROM chunks WHERE content = $1 LIMIT 8)`, key)
			if more = n > 0; err != nil || more {
				return err
			}
			_, err = tx.ExecContext(ctx, `DELETE FROM contents WHERE key = $1`, key)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// writeRefs is Write for a transaction that adds references to blobs.
func (db *DB) writeRefs(ctx context.Context, fn func(Querier) error) error {
	return db.writeGuarded(ctx, "TRUE", fn)
}

// writeGuarded is Write under a lock that keeps Sweep from removing a blob while
// another transaction adds a reference to it. The SQL literal shared is TRUE for
// transactions that add references, and FALSE for Sweep.
func (db *DB) writeGuarded(ctx context.Context, shared string, fn func(Querier) error) error {
	return db.Write(ctx, func(tx Querier) error {
		if db.Dialect() == Postgres {
			if _, err := tx.ExecContext(ctx, `SELECT paddock_guard_contents(`+shared+`)`); err != nil {
				return err
			}
		}
		return fn(tx)
	})
}
