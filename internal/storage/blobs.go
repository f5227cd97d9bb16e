package storage

import (
	"context"
	"io"
)

// Blobs is one thread's access to contents by hash.
type Blobs interface {
	Put(ctx context.Context, content io.Reader) (hash string, size int64, err error)
	Open(ctx context.Context, hash string) (io.ReadCloser, error)
}
