package gate

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"time"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/diskfs"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/workspace"
)

// groupedSync is the number of changes above which one sync of the file system
// is faster than one sync for each file.
const groupedSync = 32

// ownerAccess is added to a directory's mode while the changes below it are
// made.
const ownerAccess = 0o700

// A direction says which side of a set a setWriter writes, and what it may
// assume.
type direction int

const (
	forward  direction = iota // write the after side; every file was just checked
	resume                    // write the after side; the set may be partly applied
	backward                  // restore the before side; the set may be partly applied
)

// A setWriter writes the changes of a set to the mounts.
type setWriter struct {
	*applier
	direction direction
	writers   map[*mount]*diskfs.Writer
	skipped   map[string]bool // entered directories that leave must not change
	started   bool            // files may have been written
	linked    bool            // a symbolic link has changed
	others    int             // how many of done are outside state mounts

	done []workspace.Change
}

func (a *applier) newSetWriter(d direction) *setWriter {
	return &setWriter{applier: a, direction: d}
}

func (w *setWriter) run(ctx context.Context) error {
	step := func(fn func(context.Context, workspace.Change) error) func(workspace.Change) error {
		return func(c workspace.Change) error {
			if w.direction == backward {
				c = inverse(c)
			}
			if c.Path == w.conflictPath {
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
			notePath(&w.recovery.Left, c.Path)
			return nil
		}
	}
	err := w.traverse(ctx, step(w.enter), step(w.leave))
	for m, writer := range w.writers {
		err = errors.Join(err, pathError("sync", m.Path, writer.Sync()))
	}
	if w.linked {
		w.gate.index.expire()
	}
	slices.SortFunc(w.done, byPath)
	return err
}

// enter makes a change. For a directory, leave does the part that must wait
// until the directory's entries are done.
func (w *setWriter) enter(ctx context.Context, c workspace.Change) error {
	w.linked = w.linked || c.Before != nil && c.Before.Kind == symlinkKind || c.After != nil && c.After.Kind == symlinkKind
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
			err = w.write(ctx, c, withMode(c.After, c.After.Mode|ownerAccess))
		}
	case isDir(c.Before):
		if c.Before.Mode&ownerAccess != ownerAccess {
			return w.write(ctx, c, withMode(c.Before, c.Before.Mode|ownerAccess))
		}
		return nil
	case c.After == nil:
		err = w.remove(ctx, c.Path)
	default:
		err = w.write(ctx, c, c.After)
	}
	if w.direction != forward && isAbsent(err) { // the parent folder no longer exists
		notePath(&w.recovery.Left, c.Path)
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
		if c.After.Mode&ownerAccess == ownerAccess {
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
			notePath(&w.recovery.Left, c.Path)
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
	if vol, err := w.volumeOf(ctx, c.Path); err == nil && vol.disk != nil && w.direction == resume {
		if err := w.writer(vol).RemoveTemp(vol.rel(c.Path)); err != nil {
			return false, err
		}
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
	if pending = pending || w.isPartlyApplied(c, it); pending && w.direction == resume {
		notePath(&w.recovery.Written, c.Path)
	} else if !pending && err == nil {
		notePath(&w.recovery.Left, c.Path)
	}
	return pending, err
}

// isPartlyApplied reports whether a crash in the middle of the change could have
// left this item.
func (w *setWriter) isPartlyApplied(c workspace.Change, it item) bool {
	if c.After == nil {
		return false
	}
	if !it.exists { // swapping a directory and a file removes the old one first
		return c.Before != nil && isDir(c.Before) != isDir(c.After)
	}
	// A power cut before a grouped sync can keep a file's name and lose its bytes.
	return w.set.Len() > groupedSync && c.After.Kind == fileKind && it.Mode.IsRegular() && it.Size == 0
}

func (w *setWriter) report(c workspace.Change) {
	if !w.gate.InState(c.Path) {
		if w.others++; w.others > maxReported {
			return
		}
	}
	w.done = append(w.done, c)
}

func (w *setWriter) writer(vol *volume) *diskfs.Writer {
	if w.writers[vol.mount] == nil {
		if w.writers == nil {
			w.writers = map[*mount]*diskfs.Writer{}
		}
		w.writers[vol.mount] = vol.disk.Writer(storage.Hash([]byte(w.set.ID))[:16], w.set.Len() > groupedSync)
	}
	return w.writers[vol.mount]
}

// lockedVolume is like volumeOf, but fails if the lock has expired. A process
// that has lost its lock must not even roll back its own writes, because another
// process may have finished the set since.
func (w *setWriter) lockedVolume(ctx context.Context, name string) (*volume, error) {
	vol, err := w.volumeOf(ctx, name)
	if err == nil && !vol.state && vol.disk == nil && w.gate.checkLocks != nil {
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
	if vol.disk != nil && isTouch(c) {
		return w.writer(vol).Touch(rel, modTimeOf(n))
	}
	if vol.records != nil && !isDir(n) {
		return vol.records.Adopt(rel, storage.File{Path: rel, Mode: mode, Size: n.Size, Hash: n.Hash, Modified: time.Now()})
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
	if vol.disk != nil {
		meta, err := w.metadataOf(ctx, c)
		if err != nil {
			return err
		}
		return w.writer(vol).Put(rel, meta, content)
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
	if vol.disk != nil {
		err = w.writer(vol).Remove(vol.rel(name))
	} else {
		err = vol.Remove(ctx, vol.rel(name))
	}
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
