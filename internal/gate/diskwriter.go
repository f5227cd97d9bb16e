package gate

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/paddock/paddock/internal/diskfs"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/workspace"
)

// groupedSync is the number of changes above which one sync of the file system
// is faster than one sync for each file.
const groupedSync = 32

// Each path that a set changes has three temporary names beside it. They follow
// from the set and the path, so recovery finds them without any other record.
const (
	// newSuffix names the new version while it is written. It is never the user's work.
	newSuffix = ".new"
	// oldSuffix names the complete version that is not in place. It may be the user's
	// work, so it is removed only if it equals a side of the change.
	oldSuffix = ".old"
	// asideSuffix names a version halfway through a swap that takes three renames.
	asideSuffix = ".aside"
)

var temporaryName = regexp.MustCompile(`(?i)/\.paddock-[0-9a-f]{20}\.(new|old|aside)(/|$)`)

// hasTemporaryName reports whether a path, or a folder above it, could be taken for a
// version of another.
func hasTemporaryName(name string) bool {
	const prefix = "/.paddock-"
	for rest := name; ; rest = rest[1:] { // every path is judged, so spare most the expression
		at := strings.Index(rest, "/.")
		if at < 0 {
			return false
		}
		if rest = rest[at:]; strings.EqualFold(rest[:min(len(rest), len(prefix))], prefix) {
			return temporaryName.MatchString(rest)
		}
	}
}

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
	visit := func(fn stepFunc) func(workspace.Change) error {
		return func(c workspace.Change) error {
			if w.gate.mountOf(c.Path) != w.mount || w.respellings.isOld[w.respellings.top(c.Path)] != w.oldSpellings {
				return nil
			}
			if !within(c.Path, w.top) {
				w.top = ""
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

// temp returns where a step's path is while it, or the folder that is handled as a
// whole, has a temporary name.
func (w *diskWriter) temp(s step, suffix string) string {
	top := cmp.Or(w.top, s.Path)
	base := ".paddock-" + storage.Hash([]byte(w.set.ID + top))[:20] + suffix
	return strings.TrimPrefix(w.mount.rel(parent(top))+"/", "./") + base + s.Path[len(top):]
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

func (w *diskWriter) build(ctx context.Context) error {
	if w.set.Len() == w.set.Deleted {
		return nil
	}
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
		blob, err := w.blobs.Open(ctx, s.After.Hash)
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

func (w *diskWriter) swap(ctx context.Context) error {
	return w.pass(ctx, w.swapOne, func(ctx context.Context, s step) error {
		switch {
		case staysInPlace(s.Change) && s.After.Mode&diskfs.OwnerAccess != diskfs.OwnerAccess:
			return w.changeInPlace(ctx, s)
		case s.inTop && isDir(s.Before) && !w.recovering:
			last := len(w.unseen) - 1
			if w.unseen[last] > 0 {
				return w.conflict(s)
			}
			w.unseen = w.unseen[:last]
		}
		return nil
	})
}

func (w *diskWriter) swapOne(ctx context.Context, s step) error {
	switch {
	case s.inTop:
		w.report(s.Change)
		return w.verify(s)
	case w.existing[s.Path]:
		if w.recovering {
			w.report(s.Change)
		}
		return nil
	case staysInPlace(s.Change):
		w.reached = s.Path
		if isDir(s.After) && s.After.Mode&diskfs.OwnerAccess != diskfs.OwnerAccess {
			return nil // a folder loses permissions only after its entries are done
		}
		if err := w.changeInPlace(ctx, s); !w.recovering || !isStuck(err) {
			return err
		}
		return w.conflict(s)
	}
	err := w.putInPlace(s)
	if isAbsent(err) || errors.Is(err, fs.ErrExist) || w.recovering && isStuck(err) {
		return w.skip(s)
	} else if err != nil {
		return err
	}
	if w.report(s.Change); w.recovering {
		notePath(&w.recovery.Written, s.Path)
	}
	if isDir(s.Before) || isDir(s.After) {
		w.top = s.Path
	}
	return w.verify(s)
}

// putInPlace gives a path its new version, and the old one its temporary name.
func (w *diskWriter) putInPlace(s step) (err error) {
	built, old := w.temp(s, newSuffix), w.temp(s, oldSuffix)
	w.setAside = w.setAside || s.Before != nil
	var moved bool
	switch {
	case s.Before == nil:
		err = w.out.Move(built, s.name)
	case s.After != nil:
		if err = w.out.Move(built, old); err == nil {
			moved, err = w.exchange(s)
		}
	case w.recovering:
		it, err := w.stat(s.name)
		if err != nil {
			return err
		}
		if pending, err := w.isPending(s, it); !pending {
			return cmp.Or(err, fs.ErrExist)
		}
		fallthrough
	default:
		moved, err = w.moveOut(s.name, old)
	}
	if moved || err == nil {
		w.reached = s.Path
	}
	return err
}

// skip handles a change that cannot be swapped. That is no conflict if it has been
// made already: before a crash, or through another mount of the same folder.
func (w *diskWriter) skip(s step) error {
	w.setAside = true
	it, err := w.stat(s.name)
	if err != nil {
		return err
	}
	done, err := holds(w.tree, s.name, it, s.After)
	if err = ignoreInUse(err); err != nil {
		return err
	}
	if !done || isDir(s.After) {
		return w.conflict(s)
	}
	w.noteMode(s.Change, it.Mode.Perm())
	if w.report(s.Change); !w.recovering {
		w.existing[s.Path] = true
	}
	return nil
}

// exchange swaps a path with its old name. It reports whether the path has changed,
// which can be so despite an error.
func (w *diskWriter) exchange(s step) (changed bool, err error) {
	old, aside := w.temp(s, oldSuffix), w.temp(s, asideSuffix)
	if err := w.out.Exchange(old, s.name); !errors.Is(err, errors.ErrUnsupported) && !errors.Is(err, syscall.EXDEV) {
		return err == nil, err
	}
	if _, err := w.moveOut(s.name, aside); err != nil {
		return false, err
	}
	if err := w.out.Move(old, s.name); err != nil {
		return false, err
	}
	return true, w.out.Move(aside, old)
}

// verify checks that what was swapped out is the before side. Since no program can
// reach it by its name any more, no save can slip in after this check. Recovery
// leaves the check to clean, which puts the user's version back.
func (w *diskWriter) verify(s step) error {
	if s.Before == nil || w.recovering {
		return nil
	}
	old := w.temp(s, oldSuffix)
	it, err := w.stat(old)
	if err != nil {
		return err
	}
	sides := []*node{s.Before, s.After} // another mount of the folder may have made the change
	if isDir(s.After) {
		sides = sides[:1]
	}
	same, err := holds(w.tree, old, it, sides...)
	if err != nil {
		return explainInUse(s.Path, it, err)
	} else if !same {
		return w.conflict(s)
	}
	if s.inTop && it.exists {
		w.unseen[len(w.unseen)-1]--
	}
	if isDir(s.Before) {
		var names []string
		if it.isDir() {
			names, err = w.tree.Names(old)
		}
		w.unseen = append(w.unseen, len(names))
	}
	return err
}

func (w *diskWriter) changeInPlace(ctx context.Context, s step) error {
	it, err := w.stat(s.name)
	if err != nil {
		return err
	}
	same, err := holds(w.tree, s.name, it, s.Before)
	switch err = ignoreInUse(err); {
	case err != nil || !same && w.undone:
		return err
	case !same:
		return w.conflict(s)
	}
	if w.report(s.Change); !it.isDir() {
		return w.out.Touch(s.name, modTimeOf(s.After))
	}
	// A folder must be readable to get its attributes, and a crash can leave it so.
	if widened := s.Before.Mode | diskfs.OwnerAccess; it.Mode.Perm() != widened || s.Before.Mode&0o400 != 0 {
		s.After = w.withUsersMode(s.Change, it)
	}
	if sameAttributes(s.Before, s.After) || s.After.Owner == "" && s.After.Attributes == "" {
		return w.out.Chmod(s.name, s.After.Mode)
	}
	meta, err := w.metadataOf(ctx, s.Change)
	if err == nil && it.Mode&0o400 == 0 {
		err = w.out.Chmod(s.name, it.Mode.Perm()|diskfs.OwnerAccess)
	}
	if err != nil {
		return err
	}
	return w.out.Put(s.name, meta, nil)
}

// unswap puts back what swap has taken out: the very files, by renames alone.
func (w *diskWriter) unswap(ctx context.Context) error {
	if w.undone = true; w.reached == "" {
		return nil
	}
	return w.pass(ctx, w.unswapOne, func(context.Context, step) error { return nil })
}

func (w *diskWriter) unswapOne(ctx context.Context, s step) error {
	if s.inTop || w.existing[s.Path] || comparePaths(s.Path, w.reached) > 0 {
		return nil
	}
	if staysInPlace(s.Change) {
		s.Change = inverse(s.Change)
		return w.changeInPlace(ctx, s)
	}
	var err error
	switch w.top = s.Path; {
	case s.Before == nil:
		err = w.out.Move(s.name, w.temp(s, oldSuffix))
	case s.After == nil:
		err = w.merge(w.temp(s, oldSuffix), s.name)
	default:
		if err = w.endExchange(s); err == nil {
			_, err = w.exchange(s)
		}
	}
	if isAbsent(err) { // the user has deleted it since
		return nil
	}
	return err
}
