package gate

import (
	"context"
	"errors"
	"time"

	"github.com/paddock/paddock/internal/diskfs"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/workspace"
)

// groupedSync is the number of changes above which one sync of the file system
// is faster than one sync for each file.
const groupedSync = 32

// A diskWriter makes the changes that a set has on one disk mount, in passes:
//
//  1. build writes each new version beside its target. Only this pass needs space.
//  2. swap puts the new versions in place, and checks what that takes out.
//  3. unswap, only if something has failed, puts the old versions back.
//  4. clean removes the versions that are not in place, unless they are the user's.
//
// A folder that is created, deleted or replaced is swapped as a whole.
type diskWriter struct {
	*applier
	mount      *mount
	tree       *diskfs.Tree
	out        *diskfs.Writer
	recovering bool
	began      time.Time
	// oldSpellings marks a writer that only removes the entries whose names another
	// spelling takes. It goes before the mount's other writer, which makes the rest of the changes.
	oldSpellings bool
	listed       *spellings
	contents     *readAhead // during build

	top      string          // the folder that the current pass handles as a whole, if any
	reached  string          // the last path that swap has changed
	existing map[string]bool // paths whose after side was there already
	unseen   []int           // for each open folder that was swapped out, the entries not yet verified
	builtDir bool
	setAside bool // swap has given something a temporary name
	finished bool // the set is in place
	undone   bool // the set was rolled back
}

func (a *applier) newDiskWriter(ctx context.Context, m *mount, recovering bool) (*diskWriter, error) {
	vol, err := a.volumeOf(ctx, m.Path)
	if err != nil {
		return nil, err
	}
	tree := vol.disk.Forced()
	return &diskWriter{
		applier: a, mount: m, tree: tree, recovering: recovering, began: time.Now(), existing: map[string]bool{},
		out: tree.Writer(storage.Hash([]byte(a.set.ID))[:16], a.set.Len() > groupedSync),
	}, nil
}

// A step is a change as a pass sees it.
type step struct {
	workspace.Change
	name string // the path, within the mount
	// inTop reports that the path is, or lies in, the folder that is handled as a whole.
	inTop bool
}

type stepFunc func(context.Context, step) error

// pass is like traverse, for the changes on the writer's mount.
func (w *diskWriter) pass(ctx context.Context, enter, leave stepFunc) error {
	w.top = ""
	defer w.tree.KeepOpen(false)
	visit := func(fn stepFunc) func(workspace.Change) error {
		return func(c workspace.Change) error {
			if w.gate.mountOf(c.Path) != w.mount || w.respellings.isOld[w.respellings.top(c.Path)] != w.oldSpellings {
				return nil
			}
			if !within(c.Path, w.top) {
				w.top = ""
			}
			if w.top == "" || w.top == c.Path {
				w.tree.KeepOpen(false) // the user may move this path's folder between two operations
			}
			err := fn(ctx, step{c, w.mount.rel(c.Path), w.top != ""})
			if _, conflict := errors.AsType[*ConflictError](err); conflict {
				return err
			}
			return pathError("write", c.Path, err)
		}
	}
	return w.traverse(ctx, visit(enter), visit(leave))
}

// stat returns the zero item if nothing has that name.
func (w *diskWriter) stat(name string) (item, error) {
	it, err := statOnDisk(w.tree, name)
	if !it.exists || len(w.respellings.isOld) == 0 {
		return it, err
	}
	if w.listed == nil || w.started || w.recovering { // a listing holds only until something is renamed
		w.listed = new(spellings)
	}
	if w.findsPartner(context.Background(), w.listed, join(w.mount.Path, name)) {
		return item{}, nil
	}
	return it, err
}

// staysInPlace reports whether a change sets only the metadata of what is there.
func staysInPlace(c workspace.Change) bool { return isDir(c.Before) && isDir(c.After) || isTouch(c) }

// isPending reports whether recovery still has to make a change, and may.
func (w *diskWriter) isPending(s step, it item) (bool, error) {
	pending, err := holds(w.tree, s.name, it, s.Before)
	if pending && s.After != nil && sameContent(s.Before, s.After) {
		pending = it.Mode.Perm() == s.Before.Mode
	}
	return pending && err == nil, ignoreInUse(err)
}

// conflict handles a path that someone else has changed: an apply fails, and
// recovery leaves the path alone.
func (w *diskWriter) conflict(s step) error {
	if !w.recovering {
		return &ConflictError{[]string{s.Path}}
	}
	w.noteLeft(s.Path)
	return nil
}
