package gate

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"syscall"

	"github.com/paddock/paddock/internal/diskfs"
)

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
		w.tree.KeepOpen(true)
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
