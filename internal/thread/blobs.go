package thread

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"strings"
	"sync"

	"github.com/paddock/paddock/internal/storage"
)

const (
	// maxPendingBytes limits the blobs that wait in memory for a flush. As many again
	// may be on their way to the database.
	maxPendingBytes = 4 << 20
	// maxRecentBytes limits the blobs that stay in memory after a flush. They are
	// kept because a file that was just written is often read or edited next.
	maxRecentBytes = 256 << 10
	// entryOverhead is about what a pending blob takes beyond its bytes, which matters for many small files.
	entryOverhead = 256
)

// Put implements [storage.Blobs]. A small blob is buffered until the next Flush.
func (l *Log) Put(ctx context.Context, content io.Reader) (hash string, size int64, err error) {
	data, err := readSmall(content)
	if err != nil {
		return "", 0, err
	}
	if len(data) > storage.MaxBatchBlob {
		spooled, hash, size, err := storage.Spool(io.MultiReader(bytes.NewReader(data), content))
		if err != nil {
			return "", 0, err
		}
		defer spooled.Close()
		return hash, size, l.cache.db.PutBlob(ctx, l.lease.Thread.ID, hash, spooled)
	}

	hash = storage.Hash(data)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.recent.add(hash, data) {
		l.batch.Blobs = append(l.batch.Blobs, storage.Blob{Hash: hash, Data: data})
	}
	if l.recent.bytes > maxPendingBytes {
		err = l.flushBlobs(ctx)
	}
	return hash, int64(len(data)), err
}

// readSmall reads all of content, or just enough to show that it is too large for a batch.
func readSmall(content io.Reader) ([]byte, error) {
	if text, ok := content.(*strings.Reader); ok && text.Len() <= storage.MaxBatchBlob {
		data := make([]byte, text.Len())
		_, err := io.ReadFull(text, data)
		return data, err
	}
	// Growing a slice for each of many files would take several reads and copies.
	buffer := readBuffers.Get().(*bytes.Buffer)
	defer readBuffers.Put(buffer)
	buffer.Reset()
	_, err := buffer.ReadFrom(io.LimitReader(content, storage.MaxBatchBlob+1))
	return append([]byte{}, buffer.Bytes()...), err
}

var readBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// flushBlobs stores the buffered blobs in another goroutine, while the next ones are read.
// It leaves the buffered entries, which may have to be committed together with entries that are not appended yet.
func (l *Log) flushBlobs(ctx context.Context) error {
	if l.awaitBlobs(); l.err == nil {
		batch, done := &storage.Batch{Blobs: l.batch.Blobs}, make(chan error, 1)
		l.storing = done
		go func() { done <- l.cache.db.Commit(context.WithoutCancel(ctx), l.lease, batch) }()
	}
	l.batch.Blobs = nil
	l.recent.rotate()
	return l.err
}

// awaitBlobs waits for the commit that flushBlobs started. No entry may be stored
// before the blobs that it names.
func (l *Log) awaitBlobs() {
	if l.storing != nil {
		l.err, l.storing = cmp.Or(l.err, <-l.storing), nil
		l.recent.dropPrevious()
	}
}

// Open implements [storage.Blobs].
func (l *Log) Open(ctx context.Context, hash string) (io.ReadCloser, error) {
	if data, ok := l.recent.get(hash); ok {
		return io.NopCloser(bytes.NewReader(data)), nil
	}
	return l.cache.db.OpenBlob(ctx, hash)
}

// ReadBlobs returns the blobs of db for a caller that holds no lease. Blobs that
// the caller puts are kept in memory and never reach db.
func ReadBlobs(db storage.DB) storage.Blobs { return readBlobs{storage.MemoryBlobs(), db} }

type readBlobs struct {
	storage.Blobs
	db storage.DB
}

func (b readBlobs) Open(ctx context.Context, hash string) (io.ReadCloser, error) {
	if content, err := b.Blobs.Open(ctx, hash); err == nil {
		return content, nil
	}
	return b.db.OpenBlob(ctx, hash)
}
