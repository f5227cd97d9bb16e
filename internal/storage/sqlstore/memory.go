package sqlstore

import (
	"cmp"
	"context"
	"io"
	"math"
	"time"

	"github.com/paddock/paddock/internal/storage"
)

// MemoryVersions implements [storage.Memory].
func (db *DB) MemoryVersions(ctx context.Context, file string, before int64, limit int) ([]storage.MemoryVersion, error) {
	scan := func(row Scanner) (storage.MemoryVersion, error) {
		v := storage.MemoryVersion{File: file}
		var created int64
		err := row.Scan(&v.Version, &created, (*storage.Text)(&v.User), (*storage.Text)(&v.Thread), &v.Hash, &v.Size)
		v.Time = time.UnixMicro(created).UTC()
		return v, err
	}
	return All(ctx, db, scan, `SELECT version, created, author, thread_id, hash, size FROM memory_versions
		WHERE file = $1 AND version < $2 ORDER BY version DESC LIMIT $3`, file, cmp.Or(before, math.MaxInt64), limit)
}

// PutMemoryVersion implements [storage.Memory].
func (db *DB) PutMemoryVersion(ctx context.Context, v storage.MemoryVersion, content io.Reader) error {
	insert := func(tx Querier) error { return InsertMemoryVersion(ctx, tx, v) }
	if v.Hash == "" {
		return db.Write(ctx, insert)
	}
	return db.putContent(ctx, v.Hash, content, insert)
}

// InsertMemoryVersion stores a version whose content is stored already.
func InsertMemoryVersion(ctx context.Context, tx Querier, v storage.MemoryVersion) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO memory_versions (file, version, created, author, thread_id, hash, size)
		VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING`,
		v.File, v.Version, v.Time.UnixMicro(), storage.Text(v.User), storage.Text(v.Thread), v.Hash, v.Size)
	return err
}
