package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"hash/crc32"
	"iter"

	"github.com/paddock/paddock/internal/storage"
)

// Checksum returns the checksum that is stored with an entry. Without it, a
// database that does not verify its pages would return corrupt bytes as data.
func Checksum(data []byte) int32 { return int32(crc32.ChecksumIEEE(data)) }

// ReadLease builds a lease from the thread's row and the head of its audit chain.
func ReadLease(ctx context.Context, q Querier, id string, epoch int64, handle *LeaseHandle) (*storage.Lease, error) {
	thread, err := scanThread(q.QueryRowContext(ctx, selectThreads+` WHERE key = $1`, handle.Key).Scan)
	if err != nil {
		return nil, err
	}
	head, err := AuditHead(ctx, q, id)
	if err != nil {
		return nil, err
	}
	return &storage.Lease{Thread: thread, Epoch: epoch, AuditHead: head, Token: handle}, nil
}

// AuditHead returns the last link of a thread's chain, without its body.
func AuditHead(ctx context.Context, q Querier, id string) (head storage.Link, err error) {
	err = q.QueryRowContext(ctx, `SELECT seq, hash FROM links WHERE thread_id = $1 ORDER BY seq DESC LIMIT 1`, storage.Text(id)).Scan(&head.Seq, &head.Hash)
	if errors.Is(err, sql.ErrNoRows) {
		return head, nil
	}
	return head, err
}

// InsertLink is the statement that adds a link to a thread's chain.
const InsertLink = `INSERT INTO links (thread_id, seq, hash, body) VALUES ($1, $2, $3, $4)`

// SealHead appends the head of a thread's chain to the global chain, unless it is there.
func SealHead(ctx context.Context, q Querier, dialect string, key int64, id string, head storage.Link) error {
	if dialect == Postgres {
		_, err := q.ExecContext(ctx, `SELECT paddock_seal($1, $2, $3)`, key, head.Seq, storage.SealBody(id, head))
		return err
	}
	if n, err := Affected(ctx, q, `UPDATE threads SET sealed = $2 WHERE key = $1 AND sealed < $2`, key, head.Seq); err != nil || n == 0 {
		return err
	}
	var last storage.Link
	err := q.QueryRowContext(ctx, `SELECT seq, hash FROM seals ORDER BY seq DESC LIMIT 1`).Scan(&last.Seq, &last.Hash)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return err
	}
	next := last.Next(storage.SealBody(id, head))
	_, err = q.ExecContext(ctx, `INSERT INTO seals (seq, hash, body) VALUES ($1, $2, $3)`, next.Seq, next.Hash, next.Body)
	return err
}

// Entries implements [storage.Logs].
func (db *DB) Entries(ctx context.Context, id string, after int64) iter.Seq2[storage.Entry, error] {
	var key int64 // looked up once, in case the thread is deleted and its id reused
	return paged(storage.Entry{Seq: max(after, 0)}, func(last storage.Entry) ([]storage.Entry, error) {
		if key == 0 {
			err := db.Read(ctx, func(q Querier) (err error) {
				key, err = threadKey(ctx, q, id, "")
				return err
			})
			if errors.Is(err, storage.ErrNotFound) {
				return nil, nil
			} else if err != nil {
				return nil, err
			}
		}
		entries, err := all(ctx, db, scanEntry, `SELECT seq, checksum, data FROM entries WHERE thread = $1 AND seq > $2 ORDER BY seq LIMIT $3`, key, last.Seq, pageRows)
		for i, entry := range entries {
			if want := last.Seq + int64(i) + 1; entry.Seq != want {
				return nil, threadError(id, damagedError("entry %d is missing", want))
			}
		}
		return entries, threadError(id, err)
	})
}

func scanEntry(rows *sql.Rows) (entry storage.Entry, err error) {
	var checksum int64
	if err := rows.Scan(&entry.Seq, &checksum, (*[]byte)(&entry.Data)); err != nil {
		return entry, err
	}
	if checksum != int64(Checksum(entry.Data)) {
		return entry, damagedError("entry %d does not match its checksum", entry.Seq)
	}
	return entry, nil
}

// Links implements [storage.Audit].
func (db *DB) Links(ctx context.Context, id string, after int64) iter.Seq2[storage.Link, error] {
	return paged(storage.Link{Seq: after}, func(last storage.Link) ([]storage.Link, error) {
		return all(ctx, db, scanLink, `SELECT seq, hash, body FROM links WHERE thread_id = $1 AND seq > $2 ORDER BY seq LIMIT $3`, storage.Text(id), last.Seq, pageRows)
	})
}

// Chains implements [storage.Audit].
func (db *DB) Chains(ctx context.Context) iter.Seq2[string, error] {
	return paged("", func(last string) ([]string, error) {
		// Skip from one id to the next in the index, without reading every link.
		return all(ctx, db, scanText, `
			WITH RECURSIVE chains (id, n) AS (
				SELECT (SELECT min(thread_id) FROM links WHERE thread_id > $1), 1
				UNION ALL
				SELECT (SELECT min(thread_id) FROM links WHERE thread_id > id), n + 1 FROM chains WHERE id IS NOT NULL AND n < $2
			) SELECT id FROM chains WHERE id IS NOT NULL ORDER BY n`, storage.Text(last), pageRows)
	})
}

// Seals implements [storage.Audit].
func (db *DB) Seals(ctx context.Context, after int64) iter.Seq2[storage.Link, error] {
	return paged(storage.Link{Seq: after}, func(last storage.Link) ([]storage.Link, error) {
		return all(ctx, db, scanLink, `SELECT seq, hash, body FROM seals WHERE seq > $1 ORDER BY seq LIMIT $2`, last.Seq, pageRows)
	})
}

func scanLink(rows *sql.Rows) (link storage.Link, err error) {
	err = rows.Scan(&link.Seq, &link.Hash, &link.Body)
	return link, err
}
