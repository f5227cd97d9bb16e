package sqlstore

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"iter"

	"github.com/paddock/paddock/internal/storage"
)

// A blob of at least chunkSize bytes is stored in chunks, one per transaction.
const chunkSize = storage.MaxBatchBlob

// The statements that store a small blob and make a thread refer to it.
const (
	InsertContent    = `INSERT INTO contents (hash, size, data) VALUES ($1, $2, $3) ON CONFLICT (hash) DO NOTHING`
	InsertContentRef = `INSERT INTO thread_contents (thread, content) SELECT $1, key FROM contents WHERE hash = $2 ON CONFLICT DO NOTHING`
)

// PutBlob implements [storage.Contents].
func (db *DB) PutBlob(ctx context.Context, thread, hash string, content io.Reader) error {
	return db.putContent(ctx, hash, content, func(tx Querier) error {
		key, err := threadKey(ctx, tx, thread, db.forPostgres(` FOR KEY SHARE`))
		if err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, InsertContentRef, key, hash)
		return err
	})
}

// putContent stores a blob. It calls addRef in the same transaction, and addRef
// must add a reference to the blob.
func (db *DB) putContent(ctx context.Context, hash string, content io.Reader, addRef func(Querier) error) error {
	chunk, err := io.ReadAll(io.LimitReader(content, chunkSize))
	if err != nil {
		return err
	}
	if len(chunk) == chunkSize {
		return db.putChunks(ctx, hash, chunk, content, addRef)
	}
	if actual := storage.Hash(chunk); actual != hash {
		return storage.HashError(hash, actual)
	}
	return db.writeRefs(ctx, func(tx Querier) error {
		if _, err := tx.ExecContext(ctx, InsertContent, hash, len(chunk), chunk); err != nil {
			return err
		}
		return addRef(tx)
	})
}

// putChunks stores a large blob. The row has no hash until all chunks are
// stored, so that nothing can read or refer to a partial blob.
func (db *DB) putChunks(ctx context.Context, hash string, chunk []byte, rest io.Reader, addRef func(Querier) error) error {
	var key, size int64
	err := db.Write(ctx, func(tx Querier) error {
		return tx.QueryRowContext(ctx, `INSERT INTO contents (size, touched) VALUES (0, $1) RETURNING key`, storage.Now().UnixMicro()).Scan(&key)
	})
	if err != nil {
		return err
	}
	published := false
	defer func() {
		if !published {
			_ = db.deleteUnhashed(context.WithoutCancel(ctx), key) // if this fails, a later Sweep removes it
		}
	}()
	touch := func(tx Querier) error {
		n, err := Affected(ctx, tx, `UPDATE contents SET size = $2, touched = $3 WHERE key = $1 AND touched > 0`, key, size, storage.Now().UnixMicro())
		if err == nil && n == 0 {
			return fmt.Errorf("storing content %s stalled for over %v; store it again", hash, abandonedAfter)
		}
		return err
	}

	sum := sha256.New()
	for len(chunk) > 0 {
		sum.Write(chunk)
		start := size
		size += int64(len(chunk))
		err := db.Write(ctx, func(tx Querier) error {
			if err := touch(tx); err != nil {
				return err
			}
			_, err := tx.ExecContext(ctx, `INSERT INTO chunks (content, start, data) VALUES ($1, $2, $3)`, key, start, chunk)
			return err
		})
		if err != nil {
			return err
		}
		n, err := io.ReadFull(rest, chunk[:chunkSize])
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return err
		}
		chunk = chunk[:n]
	}
	if actual := hex.EncodeToString(sum.Sum(nil)); actual != hash {
		return storage.HashError(hash, actual)
	}

	var updated int64
	err = db.writeRefs(ctx, func(tx Querier) (err error) {
		if err := touch(tx); err != nil {
			return err
		}
		updated, err = Affected(ctx, tx, `UPDATE contents SET hash = $2 WHERE key = $1 AND NOT EXISTS (SELECT 1 FROM contents WHERE hash = $2)`, key, hash)
		if err != nil {
			return err
		}
		return addRef(tx)
	})
	published = err == nil && updated == 1
	return err
}

// OpenBlob implements [storage.Contents].
func (db *DB) OpenBlob(ctx context.Context, hash string) (io.ReadCloser, error) {
	r := &contentReader{ctx: ctx, db: db, hash: hash, sum: sha256.New()}
	err := db.Read(ctx, func(q Querier) error {
		return q.QueryRowContext(ctx, `SELECT key, size, data FROM contents WHERE hash = $1`, storage.Text(hash)).Scan(&r.key, &r.size, &r.unread)
	})
	if err != nil {
		return nil, fmt.Errorf("content %s: %w", hash, orNotFound(err))
	}
	if err := r.hashChunk(); err != nil {
		return nil, err
	}
	return io.NopCloser(r), nil
}

// A contentReader fetches one chunk at a time. It verifies the hash before it
// returns any of the last chunk.
type contentReader struct {
	ctx                context.Context
	db                 *DB
	hash               string
	key, size, fetched int64
	sum                hash.Hash
	unread             []byte
	err                error
}

func (r *contentReader) Read(p []byte) (int, error) {
	if r.err == nil && len(r.unread) == 0 {
		r.err = r.fetch()
	}
	if r.err != nil {
		return 0, r.err
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *contentReader) fetch() error {
	if r.fetched >= r.size {
		return io.EOF
	}
	err := r.db.Read(r.ctx, func(q Querier) error {
		return q.QueryRowContext(r.ctx, `SELECT data FROM chunks WHERE content = $1 AND start = $2`, r.key, r.fetched).Scan(&r.unread)
	})
	if errors.Is(err, sql.ErrNoRows) || err == nil && len(r.unread) == 0 {
		return fmt.Errorf("content %s was removed while it was read, or the database is damaged: %w", r.hash, io.ErrUnexpectedEOF)
	} else if err != nil {
		return err
	}
	return r.hashChunk()
}

func (r *contentReader) hashChunk() error {
	r.sum.Write(r.unread)
	r.fetched += int64(len(r.unread))
	if r.fetched >= r.size && hex.EncodeToString(r.sum.Sum(nil)) != r.hash {
		return damagedError("content %s does not match its hash", r.hash)
	}
	return nil
}

// ThreadBlobs implements [storage.Contents].
func (db *DB) ThreadBlobs(ctx context.Context, thread string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for content, err := range paged(contentRow{}, func(last contentRow) ([]contentRow, error) {
			return all(ctx, db, scanContent, `
				SELECT content, hash FROM thread_contents JOIN contents ON contents.key = content
				WHERE thread = (SELECT key FROM threads WHERE id = $1) AND content > $2
				ORDER BY content LIMIT $3`, storage.Text(thread), last.key, pageRows)
		}) {
			if !yield(string(content.hash), err) {
				return
			}
		}
	}
}

type contentRow struct {
	key  int64
	hash storage.Text
}

func scanContent(rows *sql.Rows) (c contentRow, err error) {
	err = rows.Scan(&c.key, &c.hash)
	return c, err
}

// ShareBlobs implements [storage.Contents].
func (db *DB) ShareBlobs(ctx context.Context, from, to string) error {
	return db.writeRefs(ctx, func(tx Querier) error {
		source, err := threadKey(ctx, tx, from, db.forPostgres(` FOR KEY SHARE`))
		if err != nil {
			return err
		}
		target, err := threadKey(ctx, tx, to, db.forPostgres(` FOR KEY SHARE`))
		if err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `INSERT INTO thread_contents (thread, content) SELECT $2, content FROM thread_contents WHERE thread = $1 ON CONFLICT DO NOTHING`, source, target)
		return err
	})
}
