package pgengine

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/sqlstore"
)

var errSessionExpired = fmt.Errorf("%w: it could not be reached for so long that this process lost its leases", storage.ErrUnavailable)

type leaseState struct {
	session *session
	commits int64
	audited bool // some commit may have added to the audit chain
}

func (e *engine) Acquire(ctx context.Context, id string) (*storage.Lease, error) {
	s, err := e.currentSession(ctx)
	if err != nil {
		return nil, err
	}
	if _, taken := e.leased.LoadOrStore(claim{s, id}, nil); taken {
		return nil, storage.ThreadError(id, storage.ErrBusy)
	}

	// An aborted statement might still take the lease without our knowing, so ctx
	// stops only the retries.
	var lease *storage.Lease
	err = e.retry(ctx, func() (err error) {
		lease, err = e.acquire(s, id)
		return err
	})
	switch {
	case err == nil:
		return lease, nil
	case errors.Is(err, storage.ErrBusy) || errors.Is(err, storage.ErrNotFound):
		e.leased.Delete(claim{s, id})
	default:
		go e.abandon(s, id)
		if !s.alive() {
			err = errSessionExpired
		}
	}
	return nil, storage.ThreadError(id, err)
}

func (e *engine) Leased(ctx context.Context, id string) (leased bool, err error) {
	s, err := e.currentSession(ctx)
	if err != nil {
		return false, err
	}
	if _, taken := e.leased.Load(claim{s, id}); taken {
		return true, nil
	}
	err = e.retry(ctx, func() error {
		return e.pool.QueryRow(ctx, `SELECT holder IS NOT NULL AND holder <> $2 AND paddock_alive(holder) FROM threads WHERE id = $1`, storage.Text(id), s.id).Scan(&leased)
	})
	if errors.Is(err, sql.ErrNoRows) {
		err = storage.ErrNotFound
	}
	if err != nil {
		return false, storage.ThreadError(id, err)
	}
	return leased, nil
}

// A claim records that a run in this process holds a thread. The database knows
// only which process holds it.
type claim struct {
	session *session
	thread  string
}

// abandon releases a lease that this process may or may not hold.
func (e *engine) abandon(s *session, id string) {
	e.retryRelease(s, `UPDATE threads SET holder = NULL WHERE id = $1 AND holder = $2`, storage.Text(id), s.id)
	e.leased.Delete(claim{s, id})
}

func (e *engine) acquire(s *session, id string) (*storage.Lease, error) {
	var (
		key           int64
		epoch, sealed sql.NullInt64
	)
	err := e.pool.QueryRow(s.ctx, `
		WITH taken AS (
			UPDATE threads SET epoch = epoch + 1, holder = $2, last_commit = 0
			WHERE id = $1 AND (holder IS NULL OR holder = $2 OR NOT paddock_alive(holder))
			RETURNING key, epoch, sealed
		) SELECT key, taken.epoch, taken.sealed FROM threads LEFT JOIN taken USING (key) WHERE id = $1`,
		storage.Text(id), s.id).Scan(&key, &epoch, &sealed)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return nil, storage.ErrNotFound
	case err != nil:
		return nil, err
	case !epoch.Valid:
		return nil, storage.ErrBusy
	}

	lease, err := sqlstore.ReadLease(s.ctx, e.sql, id, epoch.Int64, &sqlstore.LeaseHandle{Key: key, State: &leaseState{session: s}})
	if err != nil {
		return nil, err
	}
	lease.Lost = s.ctx.Done()
	if head := lease.AuditHead; head.Seq > sealed.Int64 {
		err = sqlstore.SealHead(s.ctx, e.sql, sqlstore.Postgres, key, id, head)
	}
	return lease, err
}

// Commit runs a single statement. Each commit has a number, so it can safely be
// sent again if an outage hides whether it succeeded.
func (e *engine) Commit(_ context.Context, lease *storage.Lease, batch *storage.Batch) error {
	id := lease.Thread.ID
	handle := sqlstore.LockLease(lease)
	if handle == nil {
		return storage.ThreadError(id, storage.ErrLeaseLost)
	}
	defer handle.Unlock()
	state := handle.State.(*leaseState)
	s := state.session
	if !s.alive() {
		return storage.ThreadError(id, storage.ErrLeaseLost)
	}
	columns, err := batchColumns(batch)
	if err != nil {
		return storage.ThreadError(id, err)
	}
	state.commits++
	state.audited = state.audited || len(batch.Audit) > 0
	args := append(parameters{handle.Key, lease.Epoch, state.commits, storage.Now().UnixMicro()}, columns...)
	statement := args.commitStatement(batch, s.id)

	var outcome string
	attempts := 0
	err = e.retry(s.ctx, func() error {
		attempts++
		return e.pool.QueryRow(s.ctx, statement, args...).Scan(&outcome)
	})
	switch {
	case outcome == "ok":
		if batch.Files != nil {
			e.locked.Delete(lockKey(batch.Files.Lock))
		}
		return nil
	case outcome == "unordered":
		err = fmt.Errorf("%w: the batch does not continue the log and the audit chain", storage.ErrInvalid)
	case outcome == "lost" && attempts == 1:
		err = storage.ErrLeaseLost
	case outcome == "lost" || !s.alive():
		err = fmt.Errorf("%w, and %w", errSessionExpired, storage.ErrLeaseLost)
	}
	return storage.ThreadError(id, err)
}

// batchColumns returns the arguments of paddock_commit that come from the batch.
func batchColumns(batch *storage.Batch) ([]any, error) {
	var (
		firstEntry, firstLink  sql.NullInt64
		checksums              []int32
		linkHashes, blobHashes []string
		entries, links, blobs  [][]byte
	)
	for _, entry := range batch.Entries {
		firstEntry = sql.NullInt64{Int64: batch.Entries[0].Seq, Valid: true}
		checksums, entries = append(checksums, sqlstore.Checksum(entry.Data)), append(entries, entry.Data)
	}
	for _, link := range batch.Audit {
		firstLink = sql.NullInt64{Int64: batch.Audit[0].Seq, Valid: true}
		linkHashes, links = append(linkHashes, link.Hash), append(links, link.Body)
	}
	for _, blob := range batch.Blobs {
		blobHashes, blobs = append(blobHashes, blob.Hash), append(blobs, blob.Data)
	}
	// The database validates where the batch starts, since after an outage only the
	// database knows the head.
	return []any{
		storage.Text(batch.Status), storage.Text(batch.Title), storage.Text(storage.FoldTitle(batch.Title)),
		firstEntry, checksums, entries, firstLink, linkHashes, links, blobHashes, blobs,
	}, batch.Validate(firstEntry.Int64-1, firstLink.Int64-1)
}

// Seal does not keep the lease locked, so that commits need not wait for it. Any
// stored link is safe to seal, whoever holds the thread by then.
func (e *engine) Seal(ctx context.Context, lease *storage.Lease) error {
	handle := sqlstore.LockLease(lease)
	if handle == nil {
		return nil
	}
	handle.Unlock()
	head, err := sqlstore.AuditHead(ctx, e.sql, lease.Thread.ID)
	if err == nil {
		err = sqlstore.SealHead(ctx, e.sql, sqlstore.Postgres, handle.Key, lease.Thread.ID, head)
	}
	return e.Explain(err)
}

func (e *engine) Release(_ context.Context, lease *storage.Lease) error {
	handle := sqlstore.LockLease(lease)
	if handle == nil {
		return nil
	}
	defer handle.Unlock()
	handle.Released = true
	id, state := lease.Thread.ID, handle.State.(*leaseState)
	s := state.session

	err := e.retry(s.ctx, func() (err error) {
		head := lease.AuditHead
		if state.audited {
			if head, err = sqlstore.AuditHead(s.ctx, e.sql, id); err != nil {
				return err
			}
		}
		_, err = e.pool.Exec(s.ctx, `
			WITH released AS (UPDATE threads SET holder = NULL WHERE key = $1 AND epoch = $2 RETURNING key)
			SELECT paddock_seal(key, $3, $4) FROM released`, handle.Key, lease.Epoch, head.Seq, storage.SealBody(id, head))
		return err
	})
	if err != nil && s.alive() {
		go e.abandon(s, id)
		return storage.ThreadError(id, err)
	}
	// If the session has expired, so has the lease, and the next holder seals the chain.
	e.leased.Delete(claim{s, id})
	return nil
}
