package sqlstore

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/paddock/paddock/internal/storage"
)

// The head is looked up, not stored, so that a commit need not rewrite the thread's row.
const selectThreads = `SELECT id, agent, owner, status, title, origin, created, updated, metadata,
	(SELECT coalesce(max(seq), 0) FROM entries WHERE thread = threads.key) FROM threads`

func scanThread(scan func(...any) error) (storage.Thread, error) {
	var (
		t                storage.Thread
		created, updated int64
		metadata         []byte
	)
	text := func(s *string) any { return (*storage.Text)(s) }
	err := scan(text(&t.ID), text(&t.Agent), text(&t.Owner), text(&t.Status), text(&t.Title), text(&t.Origin), &created, &updated, &metadata, &t.Head)
	if err != nil {
		return t, orNotFound(err)
	}
	t.SetStatus(t.Status)
	t.Created, t.Updated = time.UnixMicro(created).UTC(), time.UnixMicro(updated).UTC()
	if err := json.Unmarshal(metadata, &t.Metadata); err != nil {
		return t, damagedError("the metadata of thread %q is not JSON", t.ID)
	}
	return t, nil
}

// Thread implements [storage.Threads].
func (db *DB) Thread(ctx context.Context, id string) (thread storage.Thread, err error) {
	err = db.Read(ctx, func(q Querier) error {
		thread, err = scanThread(q.QueryRowContext(ctx, selectThreads+` WHERE id = $1`, storage.Text(id)).Scan)
		return err
	})
	return thread, threadError(id, err)
}

// CreateThread implements [storage.Threads].
func (db *DB) CreateThread(ctx context.Context, t storage.Thread) error {
	t, err := t.Prepare()
	if err != nil {
		return err
	}
	metadata, err := storage.NewMetadata(t.Metadata)
	if err != nil {
		return err
	}
	return threadError(t.ID, db.Write(ctx, func(tx Querier) error {
		// If a deleted thread had this id, its chain was sealed when it was deleted.
		var key int64
		err := tx.QueryRowContext(ctx, `
			INSERT INTO threads (id, agent, owner, status, title, folded_title, origin, created, updated, metadata, sealed)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, (SELECT coalesce(max(seq), 0) FROM links WHERE thread_id = $1))
			ON CONFLICT (id) DO NOTHING RETURNING key`,
			storage.Text(t.ID), storage.Text(t.Agent), storage.Text(t.Owner), storage.Text(t.Status),
			storage.Text(t.Title), storage.Text(storage.FoldTitle(t.Title)), storage.Text(t.Origin),
			t.Created.UnixMicro(), t.Updated.UnixMicro(), encodeMetadata(metadata)).Scan(&key)
		if errors.Is(err, sql.ErrNoRows) {
			return storage.ErrExists
		} else if err != nil {
			return err
		}
		return insertLabels(ctx, tx, key, metadata)
	}))
}

// PatchThread implements [storage.Threads].
func (db *DB) PatchThread(ctx context.Context, id string, values map[string]any) error {
	return threadError(id, db.Write(ctx, func(tx Querier) error {
		var (
			key      int64
			stored   []byte
			metadata storage.Metadata
		)
		err := tx.QueryRowContext(ctx, `SELECT key, metadata FROM threads WHERE id = $1`+db.forPostgres(` FOR UPDATE`), storage.Text(id)).Scan(&key, &stored)
		if err != nil {
			return orNotFound(err)
		}
		if err := json.Unmarshal(stored, &metadata); err != nil {
			return damagedError("its metadata is not JSON")
		}
		if metadata, err = metadata.Merge(values); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `UPDATE threads SET metadata = $2, updated = $3 WHERE key = $1`, key, encodeMetadata(metadata), storage.Now().UnixMicro()); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `DELETE FROM labels WHERE thread = $1`, key); err != nil {
			return err
		}
		return insertLabels(ctx, tx, key, metadata)
	}))
}

// DeleteThread implements [storage.Threads].
func (db *DB) DeleteThread(ctx context.Context, id string) error {
	return db.DeleteThreadIf(ctx, id, func(Querier) (bool, error) { return true, nil })
}

// DeleteThreadIf is like DeleteThread, but fails with [storage.ErrBusy] if cond
// returns false. It calls cond with the thread leased and its row locked.
func (db *DB) DeleteThreadIf(ctx context.Context, id string, cond func(Querier) (bool, error)) error {
	lease, err := db.Acquire(ctx, id)
	if err != nil {
		return err
	}
	if lease.Thread.Unsettled {
		return errors.Join(threadError(id, storage.ErrUnsettled), db.Release(ctx, lease))
	}
	key := lease.Token.(*LeaseHandle).Key
	err = db.Write(ctx, func(tx Querier) error {
		if err := tx.QueryRowContext(ctx, `SELECT 1 FROM threads WHERE key = $1 AND epoch = $2`+db.forPostgres(` FOR UPDATE`), key, lease.Epoch).Scan(new(int)); errors.Is(err, sql.ErrNoRows) {
			return storage.ErrBusy
		} else if err != nil {
			return err
		}
		if ok, err := cond(tx); err != nil {
			return err
		} else if !ok {
			return storage.ErrBusy
		}
		for _, table := range []string{"entries", "labels", "thread_contents"} {
			if _, err := tx.ExecContext(ctx, `DELETE FROM `+table+` WHERE thread = $1`, key); err != nil {
				return err
			}
		}
		if err := resolveDeleted(ctx, tx, id); err != nil {
			return err
		}
		// Sealing takes a lock that all threads share, so it comes as late as it can.
		if err := db.recordDeletion(ctx, tx, key, lease); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `DELETE FROM threads WHERE key = $1`, key)
		return err
	})
	return errors.Join(threadError(id, err), db.Release(ctx, lease))
}

func (db *DB) recordDeletion(ctx context.Context, tx Querier, key int64, lease *storage.Lease) error {
	body := storage.DeletionBody(ctx, lease.Thread)
	if body == nil {
		return nil
	}
	link := lease.AuditHead.Next(body)
	if _, err := tx.ExecContext(ctx, InsertLink, storage.Text(lease.Thread.ID), link.Seq, link.Hash, link.Body); err != nil {
		return err
	}
	return SealHead(ctx, tx, db.Dialect(), key, lease.Thread.ID, link)
}

func threadKey(ctx context.Context, q Querier, id, locking string) (key int64, err error) {
	err = q.QueryRowContext(ctx, `SELECT key FROM threads WHERE id = $1`+locking, storage.Text(id)).Scan(&key)
	return key, threadError(id, orNotFound(err))
}

func encodeMetadata(metadata storage.Metadata) string {
	if len(metadata) == 0 {
		return "{}"
	}
	data, _ := json.Marshal(metadata) // its values are JSON already
	return string(data)
}

func insertLabels(ctx context.Context, tx Querier, thread int64, metadata storage.Metadata) error {
	for key, value := range metadata {
		if _, err := tx.ExecContext(ctx, `INSERT INTO labels (digest, thread) VALUES ($1, $2)`, digest(key, string(value)), thread); err != nil {
			return err
		}
	}
	return nil
}

// digest returns a fixed-size index key for a pair of strings.
func digest(first, second string) []byte {
	sum := sha256.Sum256(append(binary.AppendUvarint(nil, uint64(len(first))), first+second...))
	return sum[:]
}

// threadError adds a thread's id to err, unless err is nil.
func threadError(id string, err error) error {
	if err == nil {
		return nil
	}
	return storage.ThreadError(id, err)
}

func damagedError(format string, args ...any) error {
	return fmt.Errorf("%w: %s; restore it from a backup", storage.ErrDamaged, fmt.Sprintf(format, args...))
}
