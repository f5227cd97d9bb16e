package liteengine

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/sqlstore"
)

// leaseState tracks a held lease. A lease does not expire: it lasts until it is
// released or its holder dies. A frozen process therefore keeps its threads, and
// nothing has been done twice when it resumes.
type leaseState struct {
	head      int64
	auditHead storage.Link
	// The thread's update time is in three indexes, so storing it with each commit
	// would double the pages written. It is stored once a second and on release.
	updated, stored time.Time
}

func (e *engine) Acquire(ctx context.Context, id string) (*storage.Lease, error) {
	if e.closed.Load() {
		return nil, storage.ErrClosed
	}
	me, err := e.liveness.acquire(e.lockPath(""))
	if err != nil {
		return nil, e.Explain(err)
	}
	if _, taken := e.leased.LoadOrStore(id, nil); taken {
		return nil, storage.ThreadError(id, storage.ErrBusy)
	}
	var lease *storage.Lease
	err = e.Write(ctx, func(tx sqlstore.Querier) (err error) {
		lease, err = e.acquire(ctx, tx, id, me)
		return err
	})
	if err != nil {
		e.leased.Delete(id)
		return nil, storage.ThreadError(id, err)
	}
	return lease, nil
}

func (e *engine) acquire(ctx context.Context, tx sqlstore.Querier, id, me string) (*storage.Lease, error) {
	var (
		handle        sqlstore.LeaseHandle
		epoch, sealed int64
		holder        storage.Text
	)
	err := tx.QueryRowContext(ctx, `SELECT key, epoch + 1, holder, sealed FROM threads WHERE id = ?`, storage.Text(id)).Scan(&handle.Key, &epoch, &holder, &sealed)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, storage.ErrNotFound
	} else if err != nil {
		return nil, err
	}
	if held, err := e.isOtherAndAlive(string(holder), me); err != nil {
		return nil, err
	} else if held {
		pid, _, _ := strings.Cut(strings.TrimPrefix(string(holder), holderPrefix), "-")
		return nil, fmt.Errorf("%w, in process %s", storage.ErrBusy, pid)
	}

	lease, err := sqlstore.ReadLease(ctx, tx, id, epoch, &handle)
	if err != nil {
		return nil, err
	}
	handle.State = &leaseState{head: lease.Thread.Head, auditHead: lease.AuditHead}
	if lease.AuditHead.Seq > sealed {
		if err := sqlstore.SealHead(ctx, tx, sqlstore.SQLite, handle.Key, id, lease.AuditHead); err != nil {
			return nil, err
		}
	}
	_, err = tx.ExecContext(ctx, `UPDATE threads SET epoch = ?, holder = ? WHERE key = ?`, epoch, me, handle.Key)
	return lease, err
}

func (e *engine) Leased(ctx context.Context, id string) (bool, error) {
	if _, taken := e.leased.Load(id); taken {
		return true, nil
	}
	var holder storage.Text
	err := e.Read(ctx, func(q sqlstore.Querier) error {
		return q.QueryRowContext(ctx, `SELECT holder FROM threads WHERE id = ?`, storage.Text(id)).Scan(&holder)
	})
	if errors.Is(err, sql.ErrNoRows) {
		err = storage.ErrNotFound
	}
	if err != nil {
		return false, storage.ThreadError(id, err)
	}
	me, err := e.liveness.acquire(e.lockPath(""))
	if err != nil {
		return false, e.Explain(err)
	}
	return e.isOtherAndAlive(string(holder), me)
}

// isOtherAndAlive reports whether a row's holder is another process that still runs.
// A row that names this process without e.leased doing so is left by a failed release.
func (e *engine) isOtherAndAlive(holder, me string) (bool, error) {
	if holder == "" || holder == me {
		return false, nil
	}
	return isAlive(e.lockPath(""), holder)
}

func (e *engine) Commit(ctx context.Context, lease *storage.Lease, batch *storage.Batch) error {
	handle := sqlstore.LockLease(lease)
	if handle == nil {
		return storage.ThreadError(lease.Thread.ID, storage.ErrLeaseLost)
	}
	defer handle.Unlock()
	state := handle.State.(*leaseState)
	if err := batch.Validate(state.head, state.auditHead.Seq); err != nil {
		return storage.ThreadError(lease.Thread.ID, err)
	}

	now := storage.Now()
	// A transaction that changes no page is not synced, so Sync forces an update.
	touch := batch.Sync || batch.Status != "" || batch.Title != "" || now.Sub(state.stored).Abs() > time.Second
	err := e.writer.do(&job{sync: batch.Sync, fn: func(tx sqlstore.Querier) error {
		var current bool
		err := tx.QueryRowContext(ctx, `SELECT epoch = ? FROM threads WHERE key = ?`, lease.Epoch, handle.Key).Scan(&current)
		if errors.Is(err, sql.ErrNoRows) || err == nil && !current {
			return storage.ErrLeaseLost
		} else if err != nil {
			return err
		}
		if touch {
			if err := updateThread(ctx, tx, handle.Key, batch, now); err != nil {
				return err
			}
		}
		if err := updateOutbox(ctx, tx, lease.Thread.ID, batch, now); err != nil {
			return err
		}
		return insertBatch(ctx, tx, handle.Key, lease.Thread.ID, batch)
	}})
	if err != nil {
		return storage.ThreadError(lease.Thread.ID, e.Explain(err))
	}
	state.head += int64(len(batch.Entries))
	if n := len(batch.Audit); n > 0 {
		state.auditHead = batch.Audit[n-1]
	}
	if state.updated = now; touch {
		state.stored = now
	}
	return nil
}

func updateThread(ctx context.Context, tx sqlstore.Querier, key int64, batch *storage.Batch, now time.Time) error {
	_, err := tx.ExecContext(ctx, `
		UPDATE threads SET updated = ?1, status = iif(?2 = '', status, ?2),
			title = iif(?3 = '', title, ?3), folded_title = iif(?3 = '', folded_title, ?4)
		WHERE key = ?5`,
		now.UnixMicro(), storage.Text(batch.Status), storage.Text(batch.Title), storage.Text(storage.FoldTitle(batch.Title)), key)
	return err
}

func insertBatch(ctx context.Context, tx sqlstore.Querier, key int64, id string, batch *storage.Batch) error {
	for _, entry := range batch.Entries {
		if _, err := tx.ExecContext(ctx, `INSERT INTO entries (thread, seq, checksum, data) VALUES (?, ?, ?, ?)`, key, entry.Seq, int64(sqlstore.Checksum(entry.Data)), []byte(entry.Data)); err != nil {
			return err
		}
	}
	for _, link := range batch.Audit {
		if _, err := tx.ExecContext(ctx, `INSERT INTO links (thread_id, seq, hash, body) VALUES (?, ?, ?, ?)`, storage.Text(id), link.Seq, link.Hash, link.Body); err != nil {
			return err
		}
	}
	for _, version := range batch.Versions {
		if err := sqlstore.InsertMemoryVersion(ctx, tx, version); err != nil {
			return err
		}
	}
	for _, blob := range batch.Blobs {
		if _, err := tx.ExecContext(ctx, sqlstore.InsertContent, blob.Hash, int64(len(blob.Data)), blob.Data); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, sqlstore.InsertContentRef, key, blob.Hash); err != nil {
			return err
		}
	}
	return sqlstore.WriteFiles(ctx, tx, batch.Files)
}

func (e *engine) Seal(ctx context.Context, lease *storage.Lease) error {
	handle := sqlstore.LockLease(lease)
	if handle == nil {
		return nil
	}
	defer handle.Unlock()
	return e.Write(ctx, func(tx sqlstore.Querier) error {
		return sqlstore.SealHead(ctx, tx, sqlstore.SQLite, handle.Key, lease.Thread.ID, handle.State.(*leaseState).auditHead)
	})
}

func (e *engine) Release(ctx context.Context, lease *storage.Lease) error {
	handle := sqlstore.LockLease(lease)
	if handle == nil {
		return nil
	}
	defer handle.Unlock()
	handle.Released = true
	id, state := lease.Thread.ID, handle.State.(*leaseState)

	release := func(tx sqlstore.Querier) error {
		n, err := sqlstore.Affected(ctx, tx, `UPDATE threads SET holder = NULL WHERE key = ? AND epoch = ?`, handle.Key, lease.Epoch)
		if err != nil || n == 0 {
			return err
		}
		if !state.updated.Equal(state.stored) {
			if _, err := tx.ExecContext(ctx, `UPDATE threads SET updated = max(updated, ?) WHERE key = ?`, state.updated.UnixMicro(), handle.Key); err != nil {
				return err
			}
		}
		if state.auditHead.Seq == lease.AuditHead.Seq {
			return nil
		}
		return sqlstore.SealHead(ctx, tx, sqlstore.SQLite, handle.Key, id, state.auditHead)
	}
	defer e.leased.Delete(id)
	if err := e.writer.do(&job{fn: release}); err != nil {
		go e.retryRelease(release) // otherwise the thread stays busy until this process exits
		return storage.ThreadError(id, e.Explain(err))
	}
	return nil
}

func (e *engine) retryRelease(fn func(sqlstore.Querier) error) {
	for !e.closed.Load() {
		time.Sleep(e.busyTimeout / 10)
		if e.writer.do(&job{fn: fn}) == nil {
			return
		}
	}
}
