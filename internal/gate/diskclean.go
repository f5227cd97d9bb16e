package gate

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/paddock/paddock/internal/diskfs"
)

// clean leaves no temporary name behind, whichever pass was the last to run, and
// wherever that stopped.
func (w *diskWriter) clean(ctx context.Context) error {
	if w.finished && !w.setAside {
		return nil
	}
	return w.pass(ctx, w.cleanOne, w.cleanDir)
}

func (w *diskWriter) cleanOne(_ context.Context, s step) error {
	if !s.inTop {
		if staysInPlace(s.Change) {
			return nil
		}
		if err := w.removeUnfinished(s); err != nil {
			return err
		}
	}
	it, err := w.stat(w.temp(s, oldSuffix))
	if err != nil || !it.exists {
		return err
	}
	if it.isDir() && (isDir(s.Before) || isDir(s.After)) {
		if !s.inTop {
			w.top = s.Path
		}
		return nil
	}
	if gone, err := w.discard(s, it); gone || err != nil {
		return err
	}
	return w.restoreUsers(s)
}

// removeUnfinished clears the names that only a pass that was cut off leaves behind.
func (w *diskWriter) removeUnfinished(s step) error {
	if w.finished && !w.recovering && !w.existing[s.Path] {
		return nil
	}
	if w.recovering && !w.finished {
		if err := w.out.RemoveTemp(s.name); err != nil { // the name that earlier releases used
			return err
		}
	}
	if s.After == nil {
		return nil
	}
	if err := w.out.RemoveAll(w.temp(s, newSuffix)); err != nil || s.Before == nil {
		return err
	}
	return w.endExchange(s)
}

// endExchange finishes or reverses an exchange by three renames that was cut off.
func (w *diskWriter) endExchange(s step) error {
	aside := w.temp(s, asideSuffix)
	if it, err := w.stat(aside); err != nil || !it.exists {
		return err
	}
	err := w.out.Move(aside, w.temp(s, oldSuffix))
	if errors.Is(err, fs.ErrExist) {
		return w.merge(aside, s.name)
	}
	return err
}

// cleanDir removes a folder that is not in place, once the set's own entries are gone.
func (w *diskWriter) cleanDir(_ context.Context, s step) error {
	if !s.inTop {
		return nil
	}
	old := w.temp(s, oldSuffix)
	if it, err := w.stat(old); err != nil || !it.isDir() {
		return err
	}
	if gone, err := w.remove(old); gone || err != nil {
		return err
	}
	return w.restoreUsers(s)
}

// discard removes the version of a file that is not in place, unless it is the user's.
func (w *diskWriter) discard(s step, it item) (gone bool, err error) {
	old := w.temp(s, oldSuffix)
	if !w.isVerified(s, it) {
		if ours, err := holds(w.tree, old, it, s.Before, s.After); !ours || err != nil || it.isDir() {
			return false, ignoreInUse(err)
		}
	}
	if err := w.passOnMode(s, it); err != nil {
		return false, err
	}
	return w.remove(old)
}

// isVerified reports whether a file is still as swap found it, which saves reading it again.
func (w *diskWriter) isVerified(s step, it item) bool {
	changed := it.Changed
	if !s.inTop { // the rename has changed that time
		changed = it.Modified
	}
	return w.finished && !w.recovering && !it.isDir() && diskfs.Settled(changed, w.began)
}

// passOnMode gives the version in place the mode that the user has given the other.
func (w *diskWriter) passOnMode(s step, old item) error {
	if !diskfs.KeepsModes || s.Before == nil || s.After == nil || s.Before.Kind != fileKind || s.After.Kind != fileKind {
		return nil
	}
	isSets := func(it item) bool { return it.Mode == s.Before.Mode || it.Mode == s.After.Mode }
	if isSets(old) {
		return nil
	}
	it, err := w.stat(s.name)
	// A version that could not keep the file's group has fewer permissions for that reason.
	if err != nil || !it.exists || !isSets(it) || !it.SameGroup(old.Stat) {
		return err
	}
	w.noteMode(s.Change, old.Mode.Perm())
	return w.out.Chmod(s.name, old.Mode.Perm())
}

// remove reports no error for what can never be removed, such as a mount point,
// since then the set could never be settled.
func (w *diskWriter) remove(name string) (gone bool, err error) {
	err = w.out.Remove(name)
	if diskfs.IsNotEmpty(err) || isStuck(err) {
		return false, nil
	} else if isAbsent(err) {
		return true, nil
	}
	return err == nil, err
}

// restoreUsers gives its path back to a version that must not be removed. What lies
// in a folder that is handled as a whole goes back with that folder.
func (w *diskWriter) restoreUsers(s step) error {
	if w.noteLeft(s.Path); s.inTop && s.Path != w.top {
		return nil
	}
	old := w.temp(s, oldSuffix)
	it, err := w.stat(s.name)
	if err != nil {
		return err
	}
	if !it.exists || it.isDir() {
		return w.merge(old, s.name)
	}
	if ours, err := holds(w.tree, s.name, it, s.Before, s.After); ignoreInUse(err) != nil {
		return err
	} else if !ours || err != nil {
		return w.merge(old, s.name)
	}
	if _, err := w.exchange(s); isAbsent(err) {
		return w.merge(old, s.name)
	} else if err != nil {
		return err
	}
	// After a rollback no undo leads to the before side, so it is kept too.
	if it, err = w.stat(old); err != nil {
		return err
	}
	sides := []*node{s.After, s.Before}
	if w.undone {
		sides = sides[:1]
	}
	if ours, err := holds(w.tree, old, it, sides...); ignoreInUse(err) != nil {
		return err
	} else if ours && err == nil && !it.isDir() {
		return w.out.RemoveAll(old)
	}
	return w.keep(old, s.name)
}

// merge moves an entry to a name that the user may have taken since. Two folders
// become one, and of two files both are kept.
func (w *diskWriter) merge(from, to string) error {
	if err := w.out.Move(from, to); !errors.Is(err, fs.ErrExist) {
		return err
	}
	for _, name := range []string{from, to} {
		if it, err := w.stat(name); err != nil {
			return err
		} else if !it.isDir() {
			return w.keep(from, to)
		}
	}
	names, err := w.tree.Names(from)
	if err != nil {
		return err
	}
	for _, base := range names {
		if err := w.merge(from+"/"+base, to+"/"+base); err != nil {
			return err
		}
	}
	return w.out.Remove(from)
}

// keep gives a second version of a file a name beside it, where the user will see it.
func (w *diskWriter) keep(from, beside string) error {
	const maxBase = 200 // leaves room for the suffix in a name of 255 bytes
	dir, base := path.Split(beside)
	base = strings.ToValidUTF8(base[:min(len(base), maxBase)], "")
	for n := 1; ; n++ {
		name := fmt.Sprintf("%s%s.kept-%d", dir, base, n)
		if err := w.out.Move(from, name); !errors.Is(err, fs.ErrExist) {
			if err == nil {
				notePath(&w.recovery.Kept, join(w.mount.Path, name))
			}
			return err
		}
	}
}
