package storage

import "context"

// Snapshots holds at most one snapshot for each thread, and deletes it with the thread.
// A snapshot is a cache of what the log holds, and its reader checks it.
type Snapshots interface {
	// Snapshot fails with ErrNotFound if the thread has none. The caller must not change the result.
	Snapshot(ctx context.Context, thread string) ([]byte, error)
	// PutSnapshot replaces a thread's snapshot, and may retain data. It does nothing
	// if the thread has been leased again, or deleted.
	PutSnapshot(ctx context.Context, lease *Lease, data []byte) error
}
