package memstore

import (
	"context"

	"github.com/paddock/paddock/internal/storage"
)

// Snapshot implements [storage.Snapshots].
func (db *DB) Snapshot(_ context.Context, id string) ([]byte, error) {
	db.mu.RLock()
	defer db.mu.RUnlock()
	if t := db.threads[id]; t != nil && t.snapshot != nil {
		return t.snapshot, nil
	}
	return nil, storage.ErrNotFound
}

// PutSnapshot implements [storage.Snapshots].
func (db *DB) PutSnapshot(_ context.Context, lease *storage.Lease, data []byte) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	if t, ok := leasedThread(lease); ok {
		t.snapshot = data
	}
	return nil
}
