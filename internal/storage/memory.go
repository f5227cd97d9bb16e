package storage

import (
	"context"
	"io"
	"time"
)

// Memory holds the history of memory files. Versions are never removed.
//
// The caller numbers the versions of a file while it holds the lock of the file's
// mount. A version whose number is taken is ignored, so a commit can be sent twice.
type Memory interface {
	// MemoryVersions returns up to limit of a file's versions, newest first. If
	// before is not zero, it returns only those with a lower number.
	MemoryVersions(ctx context.Context, file string, before int64, limit int) ([]MemoryVersion, error)
	// PutMemoryVersion stores a version that belongs to no thread's commit, with the
	// content that its Hash names.
	PutMemoryVersion(ctx context.Context, version MemoryVersion, content io.Reader) error
}

// A MemoryVersion is what a memory file held from some moment on.
type MemoryVersion struct {
	File    string // a digest of where the file is stored
	Version int64  // counts from 1
	Time    time.Time
	// User and Thread are empty for an edit made outside Paddock.
	User, Thread string
	Hash         string // empty if the file was deleted
	Size         int64
}
