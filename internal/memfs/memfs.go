// Package memfs builds the trees of state mounts, which package backend keeps
// out of its public API.
package memfs

import (
	"iter"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/storage"
)

// Backend is what [backend.State] returns. No backend outside this module can implement it.
type Backend interface {
	backend.Backend
	Restore(blobs storage.Blobs, files iter.Seq2[string, storage.File]) backend.FS
}

// New returns a tree of files, named relative to its root, whose contents are
// in blobs. Their parents are implied.
func New(blobs storage.Blobs, files iter.Seq2[string, storage.File]) backend.FS {
	return backend.State().(Backend).Restore(blobs, files)
}
