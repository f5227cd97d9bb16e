package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/storage"
)

// A large content that has not grown for this long was left by a dead process.
const abandonedAfter = time.Hour

// garbage selects contents. Its parameter is the time before which one without a hash is abandoned.
const garbage = `CASE WHEN hash IS NULL THEN touched < $1 ELSE
	NOT EXISTS (SELECT 1 FROM thread_contents WHERE content = contents.key) AND
	NOT EXISTS (SELECT 1 FROM files WHERE files.hash = contents.hash) END`

// Sweep implements [storage.Contents]. It works in short transactions: each
// takes the names from some contents, which puts them beyond new references,
// and later ones remove their bytes.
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
		for some := range slices.Chunk(candidates, 32) {
			size, err := db.sweepSome(ctx, some, cutoff)
			if freed += size; err != nil {
				return freed, err
			}
		}
	}
}

func (db *DB) sweepSome(ctx context.Context, candidates []contentRow, cutoff int64) (int64, error) {
	var (
		freed   int64
		chunked []int64
	)
	err := db.guarded(ctx, "FALSE", func(tx Querier) error {
		freed, chunked = 0, nil
		for _, c := range candidates {
			var size int64
			err := tx.QueryRowContext(ctx, `UPDATE contents SET hash = NULL, touched = 0, data = NULL WHERE key = $2 AND `+garbage+` RETURNING size`, cutoff, c.key).Scan(&size)
			if errors.Is(err, sql.ErrNoRows) {
				continue // something has come to refer to it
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
		if err := db.discard(ctx, key); err != nil {
			return freed, err
		}
	}
	return freed, nil
}

// discard removes a content, unless it has a hash, a few chunks at a time.
func (db *DB) discard(ctx context.Context, key int64) error {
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

// referring is Write for a transaction that adds references to contents.
func (db *DB) referring(ctx context.Context, fn func(Querier) error) error {
	return db.guarded(ctx, "TRUE", fn)
}

// guarded keeps a sweep from judging contents while references to them are on their way.
func (db *DB) guarded(ctx context.Context, shared string, fn func(Querier) error) error {
	return db.Write(ctx, func(tx Querier) error {
		if db.Dialect() == Postgres {
			if _, err := tx.ExecContext(ctx, `SELECT paddock_guard_contents(`+shared+`)`); err != nil {
				return err
			}
		}
		return fn(tx)
	})
}
