package gate

import (
	"context"
	"io"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/workspace"
)

// Limits on one batch of a readAhead. An open blob may hold its first bytes in memory.
const (
	readAheadFiles = 128
	readAheadBytes = 1 << 20
)

// A readAhead opens the new contents of a set in another goroutine, because fetching
// a small blob takes as long as writing it to a disk. Contents that are asked for in
// the set's order are ready by then.
type readAhead struct {
	blobs   storage.Blobs
	batches chan []openBlob // nil if the set is too small to gain from it
	stop    chan struct{}
	ready   []openBlob
}

type openBlob struct {
	io.ReadCloser
	path string
}

// newReadAhead starts to open the after sides of the changes that are wanted. The
// caller must close it.
func newReadAhead(ctx context.Context, blobs storage.Blobs, set workspace.ChangeSet, wanted func(workspace.Change) bool) *readAhead {
	r := &readAhead{blobs: blobs}
	if set.Added+set.Modified > readAheadFiles {
		r.batches, r.stop = make(chan []openBlob), make(chan struct{})
		go r.fetch(ctx, set, wanted)
	}
	return r
}

// fetch ends at the first error, which the caller of open then meets for itself.
func (r *readAhead) fetch(ctx context.Context, set workspace.ChangeSet, wanted func(workspace.Change) bool) {
	var batch []openBlob
	var size int64
	defer func() {
		r.batches <- batch
		close(r.batches)
	}()
	for c, err := range Changes(ctx, r.blobs, set) {
		if err != nil {
			return
		} else if !wanted(c) {
			continue
		}
		blob, err := r.blobs.Open(ctx, c.After.Hash)
		if err != nil {
			return
		}
		batch, size = append(batch, openBlob{blob, c.Path}), size+c.After.Size
		if len(batch) < readAheadFiles && size < readAheadBytes {
			continue
		}
		select {
		case r.batches <- batch:
			batch, size = nil, 0
		case <-r.stop:
			return
		}
	}
}

// open returns the content of a change's after side.
func (r *readAhead) open(ctx context.Context, c workspace.Change) (io.ReadCloser, error) {
	for r.batches != nil {
		if len(r.ready) == 0 {
			if r.ready = <-r.batches; len(r.ready) == 0 {
				break
			}
		}
		next := r.ready[0]
		order := comparePaths(next.path, c.Path)
		if order > 0 {
			break
		}
		if r.ready = r.ready[1:]; order == 0 {
			return next.ReadCloser, nil
		}
		_ = next.Close()
	}
	return r.blobs.Open(ctx, c.After.Hash)
}

// close waits for the goroutine, and closes the contents that nobody asked for.
func (r *readAhead) close() {
	if r.batches == nil {
		return
	}
	close(r.stop)
	for batch := range r.batches {
		r.ready = append(r.ready, batch...)
	}
	for _, blob := range r.ready {
		_ = blob.Close()
	}
}
