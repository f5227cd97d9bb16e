package memstore

import (
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/paddock/paddock/internal/storage"
)

type chain struct {
	links  []storage.Link
	sealed int // how many of them the global chain covers
}

func (db *DB) links(id string) []storage.Link {
	if c := db.chains[id]; c != nil {
		return c.links
	}
	return nil
}

// Acquire implements [storage.Logs].
func (db *DB) Acquire(_ context.Context, id string) (*storage.Lease, error) {
	db.mu.Lock()
	defer db.mu.Unlock()
	t, err := db.find(id)
	if err != nil {
		return nil, err
	}
	if t.leased {
		return nil, storage.ThreadError(id, storage.ErrBusy)
	}
	t.leased = true
	t.epoch++
	head := last(db.links(id))
	head.Body = nil
	return &storage.Lease{Thread: t.export(), Epoch: t.epoch, AuditHead: head, Token: t}, nil
}

// Leased implements [storage.Logs].
func (db *DB) Leased(_ context.Context, id string) (bool, error) {
	db.mu.Lock()
	defer db.mu.Unlock()
	t, err := db.find(id)
	return err == nil && t.leased, err
}

// leasedThread returns a lease's thread, and reports whether the lease is still valid.
func leasedThread(lease *storage.Lease) (*thread, bool) {
	t, ok := lease.Token.(*thread)
	return t, ok && t.leased && t.epoch == lease.Epoch
}

// Commit implements [storage.Logs].
func (db *DB) Commit(_ context.Context, lease *storage.Lease, batch *storage.Batch) error {
	now := storage.Now()
	db.mu.Lock()
	defer db.mu.Unlock()
	t, ok := leasedThread(lease)
	if !ok {
		return storage.ThreadError(lease.Thread.ID, storage.ErrLeaseLost)
	}
	id := t.row.ID
	if err := batch.Validate(t.row.Head, int64(len(db.links(id)))); err != nil {
		return storage.ThreadError(id, err)
	}

	t.entries = append(t.entries, batch.Entries...)
	t.row.Head, t.row.Updated = int64(len(t.entries)), now
	db.addLinks(id, batch.Audit...)
	db.addVersions(batch.Versions...)
	for _, blob := range batch.Blobs {
		db.addBlob(blob.Hash, blob.Data)
		t.blobs[blob.Hash] = struct{}{}
	}
	db.writeFiles(batch.Files)
	db.updateOutbox(id, batch, now)
	if batch.Status != "" {
		if t.row.SetStatus(batch.Status); t.row.Unsettled {
			db.unsettled[id] = t
		} else {
			delete(db.unsettled, id)
		}
	}
	if batch.Title != "" {
		t.row.Title, t.foldedTitle = batch.Title, storage.FoldTitle(batch.Title)
	}
	return nil
}

// Release implements [storage.Logs].
func (db *DB) Release(_ context.Context, lease *storage.Lease) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	t, ok := leasedThread(lease)
	if !ok {
		return nil
	}
	t.leased = false
	db.seal(t.row.ID)
	return nil
}

// Seal implements [storage.Logs].
func (db *DB) Seal(_ context.Context, lease *storage.Lease) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	if t, ok := leasedThread(lease); ok {
		db.seal(t.row.ID)
	}
	return nil
}

func (db *DB) addLinks(id string, links ...storage.Link) {
	if len(links) == 0 {
		return
	}
	if db.chains[id] == nil {
		db.chains[id] = new(chain)
	}
	db.chains[id].links = append(db.chains[id].links, links...)
}

func (db *DB) seal(id string) {
	if c := db.chains[id]; c != nil && c.sealed < len(c.links) {
		c.sealed = len(c.links)
		db.seals = append(db.seals, last(db.seals).Next(storage.SealBody(id, last(c.links))))
	}
}

// Entries implements [storage.Logs].
func (db *DB) Entries(_ context.Context, id string, after int64) iter.Seq2[storage.Entry, error] {
	return snapshot(db, func() []storage.Entry {
		if t := db.threads[id]; t != nil {
			return itemsAfter(t.entries, after)
		}
		return nil
	})
}

// Links implements [storage.Audit].
func (db *DB) Links(_ context.Context, id string, after int64) iter.Seq2[storage.Link, error] {
	return snapshot(db, func() []storage.Link { return itemsAfter(db.links(id), after) })
}

// Chains implements [storage.Audit].
func (db *DB) Chains(context.Context) iter.Seq2[string, error] {
	return snapshot(db, func() []string { return slices.Sorted(maps.Keys(db.chains)) })
}

// Seals implements [storage.Audit].
func (db *DB) Seals(_ context.Context, after int64) iter.Seq2[storage.Link, error] {
	return snapshot(db, func() []storage.Link { return itemsAfter(db.seals, after) })
}
