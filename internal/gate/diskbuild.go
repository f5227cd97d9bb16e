package gate

import (
	"context"
	"io"
	"path"

	"github.com/paddock/paddock/internal/diskfs"
	"github.com/paddock/paddock/workspace"
)

func (w *diskWriter) build(ctx context.Context) error {
	if w.set.Len() == w.set.Deleted {
		return nil
	}
	w.contents = newReadAhead(ctx, w.blobs, w.set, func(c workspace.Change) bool {
		return c.After != nil && !isDir(c.After) && !staysInPlace(c) && w.gate.mountOf(c.Path) == w.mount
	})
	defer w.contents.close()
	err := w.pass(ctx, w.buildOne, func(_ context.Context, s step) error {
		if s.inTop && isDir(s.After) && s.After.Mode&diskfs.OwnerAccess != diskfs.OwnerAccess {
			return w.out.Chmod(w.temp(s, newSuffix), s.After.Mode)
		}
		return nil
	})
	// After a power cut, no name may lead to bytes that were not written. A small set
	// has synced each file already.
	if err == nil && (w.builtDir || w.set.Len() > groupedSync) {
		err = pathError("sync", w.mount.Path, w.out.Sync())
	}
	return err
}

func (w *diskWriter) buildOne(ctx context.Context, s step) error {
	if s.After == nil || staysInPlace(s.Change) {
		return nil
	}
	if s.inTop {
		w.tree.KeepOpen(true)
		return w.create(ctx, s)
	}
	it, err := w.stat(s.name)
	if err != nil {
		return err
	}
	if isDir(s.After) && it.isDir() && (w.recovering || s.Before == nil) {
		w.existing[s.Path] = true
		return nil
	}
	if w.recovering {
		if pending, err := w.isPending(s, it); !pending || err != nil {
			return err
		}
	}
	s.After = w.withUsersMode(s.Change, it)
	switch err := w.create(ctx, s); {
	case isAbsent(err) && w.lacksParent(s):
		return w.conflict(s)
	case err != nil:
		return err
	}
	if isDir(s.After) {
		w.top, w.builtDir = s.Path, true
	}
	return nil
}

func (w *diskWriter) lacksParent(s step) bool {
	it, err := w.stat(path.Dir(s.name))
	return err == nil && !it.isDir()
}

func (w *diskWriter) create(ctx context.Context, s step) error {
	meta, err := w.metadataOf(ctx, s.Change)
	if err != nil {
		return err
	}
	meta.Modified = w.times.timeFor(s.Change)
	var content io.Reader
	if isDir(s.After) {
		meta.Mode |= diskfs.OwnerAccess
	} else {
		blob, err := w.contents.open(ctx, s.Change)
		if err != nil {
			return err
		}
		defer blob.Close()
		content = blob
	}
	return w.out.Create(w.temp(s, newSuffix), s.name, meta, content)
}

// withUsersMode returns a change's after side, with the mode that the item has if
// someone has changed that since the before side.
func (w *diskWriter) withUsersMode(c workspace.Change, it item) *node {
	if diskfs.KeepsModes && it.exists && c.Before != nil && c.Before.Kind == c.After.Kind &&
		nodeOf(it).Kind == c.Before.Kind && nodeOf(it).Mode != c.Before.Mode {
		w.noteMode(c, it.Mode.Perm())
		return withMode(c.After, it.Mode.Perm())
	}
	return c.After
}
