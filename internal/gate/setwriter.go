package gate

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"time"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/diskfs"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/workspace"
)

// A direction says which side of a set a setWriter writes, and what it may
// assume.
type direction int

const (
	forward  direction = iota // write the after side; every file was just checked
	resume                    // write the after side; the set may be partly applied
	backward                  // restore the before side; the set may be partly applied
)

// A setWriter makes the changes that a set has on the mounts that are not disks.
// Backends cannot rename, so it writes in place, and rolls back from the blobs.
type setWriter struct {
	*applier
	direction direction
	freeing   bool            // make only the changes that free space
	skipped   map[string]bool // entered directories that leave must not change
	// deferred, if not nil, collects the writes to a store mount instead of making them.
	// It maps the backend's names to their files, or to nil for a removal.
	deferred map[string]*storage.File
}

func (a *applier) writeBackends(ctx context.Context, d direction) error {
	if len(a.disks) == len(a.mounts) {
		return nil
	}
	// A backend that is full has room for the old files only once the new ones are gone.
	if d != forward {
		if err := (&setWriter{applier: a, direction: d, freeing: true}).run(ctx); err != nil {
			return err
		}
	}
	return (&setWriter{applier: a, direction: d}).run(ctx)
}

// freesSpace reports whether a change removes a file or makes it smaller.
func freesSpace(c workspace.Change) bool {
	return c.Before != nil && !isDir(c.Before) && (c.After == nil || c.After.Size < c.Before.Size)
}

func (w *setWriter) run(ctx context.Context) error {
	step := func(fn func(context.Context, workspace.Change) error) func(workspace.Change) error {
		return func(c workspace.Change) error {
			if w.direction == backward {
				c = inverse(c)
			}
			if c.Path == w.conflictPath || w.gate.mountOf(c.Path).onDisk() || w.freeing && !freesSpace(c) {
				return nil
			}
			err := fn(ctx, c)
			switch {
			case !errors.Is(err, backend.ErrConflict):
				return pathError("write", c.Path, err)
			case w.direction == forward:
				w.conflictPath = c.Path
				return &ConflictError{[]string{c.Path}}
			}
			w.noteLeft(c.Path)
			return nil
		}
	}
	return w.traverse(ctx, step(w.enter), step(w.leave))
}

// enter makes a change. For a directory, leave does the part that must wait
// until the directory's entries are done.
func (w *setWriter) enter(ctx context.Context, c workspace.Change) error {
	pending, err := w.isPending(ctx, c)
	switch {
	case err != nil:
		return err
	case !pending:
		if isDir(c.Before) || isDir(c.After) {
			if w.skipped == nil {
				w.skipped = map[string]bool{}
			}
			w.skipped[c.Path] = true
		}
		return nil
	case isDir(c.After):
		if c.Before != nil && !isDir(c.Before) {
			err = w.removeUnlessDir(ctx, c.Path)
		}
		if err == nil {
			err = w.write(ctx, c, withMode(c.After, c.After.Mode|diskfs.OwnerAccess))
		}
	case isDir(c.Before):
		if c.Before.Mode&diskfs.OwnerAccess != diskfs.OwnerAccess {
			return w.write(ctx, c, withMode(c.Before, c.Before.Mode|diskfs.OwnerAccess))
		}
		return nil
	case c.After == nil:
		err = w.remove(ctx, c.Path)
	default:
		err = w.write(ctx, c, c.After)
	}
	if w.direction != forward && isAbsent(err) { // the parent folder no longer exists
		w.noteLeft(c.Path)
		return nil
	}
	if err == nil {
		w.report(c)
	}
	return err
}

func (w *setWriter) leave(ctx context.Context, c workspace.Change) error {
	if w.skipped[c.Path] {
		delete(w.skipped, c.Path)
		return nil
	}
	if isDir(c.After) {
		if c.After.Mode&diskfs.OwnerAccess == diskfs.OwnerAccess {
			return nil
		}
		return w.write(ctx, c, c.After)
	}
	if w.direction != forward {
		list, err := w.list(ctx, c.Path, nil)
		if list.close(); err != nil {
			return err
		}
		if len(list.entries) > 0 {
			w.noteLeft(c.Path)
			return nil
		}
	}
	err := w.remove(ctx, c.Path)
	if err == nil && c.After != nil {
		err = w.write(ctx, c, c.After)
	}
	if err == nil {
		w.report(c)
	}
	return err
}

// isPending reports whether a change still has to be made.
func (w *setWriter) isPending(ctx context.Context, c workspace.Change) (bool, error) {
	creates := c.Before == nil && isDir(c.After)
	if w.direction == forward && !creates {
		return true, nil
	}
	it, err := w.lstat(ctx, c.Path)
	if err != nil {
		return false, err
	}
	if w.direction == forward { // a folder that someone else made keeps its mode
		return !it.isDir() || it.implied, nil
	}
	done, err := w.matches(ctx, c.Path, it, c.After)
	if done && (isTouch(c) || isDir(c.After) && (it.implied || it.Mode.Perm() != c.After.Mode)) {
		return true, nil
	}
	if done {
		w.report(c)
	}
	if done || err != nil {
		return false, err
	}
	pending, err := w.matches(ctx, c.Path, it, c.Before)
	if pending = pending || isPartlyApplied(c, it); pending && w.direction == resume {
		notePath(&w.recovery.Written, c.Path)
	} else if !pending && err == nil {
		w.noteLeft(c.Path)
	}
	return pending, err
}

// isPartlyApplied reports whether a crash in the middle of the change could have
// left this item: swapping a directory and a file removes the old one first.
func isPartlyApplied(c workspace.Change, it item) bool {
	return !it.exists && c.Before != nil && c.After != nil && isDir(c.Before) != isDir(c.After)
}

// report leaves the changes that free space to the full pass, which finds them done.
func (w *setWriter) report(c workspace.Change) {
	if !w.freeing {
		w.applier.report(c)
	}
}

// lockedVolume is like volumeOf, but fails if the lock has expired. A process
// that has lost its lock must not even roll back its own writes, because another
// process may have finished the set since.
func (w *setWriter) lockedVolume(ctx context.Context, name string) (*volume, error) {
	vol, err := w.volumeOf(ctx, name)
	if err == nil && !vol.state && w.gate.checkLocks != nil {
		err = w.gate.checkLocks()
	}
	return vol, err
}

// write puts n at a change's path, in place of the change's before side.
func (w *setWriter) write(ctx context.Context, c workspace.Change, n *node) error {
	c.After = n
	vol, err := w.lockedVolume(ctx, c.Path)
	if err != nil {
		return err
	}
	rel, mode := vol.rel(c.Path), modeOf(n)
	file := storage.File{Path: rel, Mode: mode, Size: n.Size, Hash: n.Hash, Modified: time.Now()}
	if vol.records != nil && !isDir(n) {
		return vol.records.Adopt(rel, file)
	}
	var content io.Reader
	if !isDir(n) {
		blob, err := w.blobs.Open(ctx, n.Hash)
		if err != nil {
			return err
		}
		defer blob.Close()
		content = blob
	}
	if w.deferred != nil { // opening the content has shown that it is stored
		w.deferred[rel] = new(file)
		return nil
	}
	return vol.Write(ctx, rel, mode, content)
}

// remove succeeds if the file is already gone. That happens when two mounts show
// one file and the set removes it from both.
func (w *setWriter) remove(ctx context.Context, name string) error {
	vol, err := w.lockedVolume(ctx, name)
	if err != nil {
		return err
	}
	if w.deferred != nil {
		w.deferred[vol.rel(name)] = nil
		return nil
	}
	err = vol.Remove(ctx, vol.rel(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (w *setWriter) removeUnlessDir(ctx context.Context, name string) error {
	if it, err := w.lstat(ctx, name); err != nil || it.isDir() {
		return err
	}
	return w.remove(ctx, name)
}
