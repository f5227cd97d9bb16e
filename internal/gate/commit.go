package gate

import (
	"context"
	"maps"
	"slices"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/workspace"
)

// A Committer is a [Journal] that is kept in a database. It can write to a store mount
// in that database in the commit that records the write, so that nothing is left to
// roll back or recover.
type Committer interface {
	DB() storage.DB
	// Commit takes the place of Intend, the writes and Applied. The contents of the
	// files are in the session's blobs.
	Commit(ctx context.Context, set workspace.ChangeSet, files []workspace.Change, writes *storage.FileBatch) error
}

// storeBackend is what [backend.Store] and [backend.UserStore] return. Its method
// names an internal type, so no backend outside this module can implement it.
type storeBackend interface {
	Space(backend.Session) (db storage.DB, space string)
}

// commit applies a checked set in one commit of the journal, if it can. That takes a
// set of limited size, on a single store mount in the journal's database. The set must
// change no link, since the journal follows links as they are before the commit.
func (a *applier) commit(ctx context.Context, j Journal) (ok bool, err error) {
	committer, ok := j.(Committer)
	if !ok || len(a.mounts) != 1 || len(a.repos) > 0 || a.linked || a.set.Len() > maxReported {
		return false, nil
	}
	m := a.mounts[0]
	store, ok := m.backend.(storeBackend)
	if !ok {
		return false, nil
	}
	db, space := store.Space(a.session)
	if db != committer.DB() {
		return false, nil
	}
	for c, err := range Changes(ctx, a.blobs, a.set) {
		// What is stored at or above a mount point is hidden, and so has not been checked.
		if err != nil || a.gate.mountParents[c.Path] != nil || c.Path == m.Path {
			return err != nil, err
		}
	}

	w := &setWriter{applier: a, deferred: map[string]*storage.File{}}
	if err := w.run(ctx); err != nil {
		return true, err
	}
	writes := &storage.FileBatch{Space: space, Lock: a.lockName(m.owner)}
	for _, name := range slices.Sorted(maps.Keys(w.deferred)) {
		if file := w.deferred[name]; file != nil {
			writes.Put = append(writes.Put, *file)
		} else {
			writes.Delete = append(writes.Delete, name)
		}
	}
	slices.SortFunc(a.done, byPath)
	return true, committer.Commit(ctx, a.set, a.done, writes)
}
