package gate

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/paddock/paddock/internal/diskfs"
	"github.com/paddock/paddock/workspace"
)

// write makes all the changes of a set that has been checked, or none.
func (a *applier) write(ctx context.Context) error {
	defer a.releaseRepos() // recovery would not remove git's locks once the outcome is recorded
	if err := a.openDisks(ctx, false); err != nil {
		return err
	}
	if err := a.writeAll(ctx, forward); err != nil {
		return a.rollBack(ctx, err)
	}
	return unsettled(a.finish(ctx))
}

// resume makes the changes of a set that may be partly applied.
func (a *applier) resume(ctx context.Context) error {
	defer a.releaseRepos()
	if err := a.openDisks(ctx, true); err != nil {
		return unsettled(err)
	}
	if err := a.clean(ctx); err != nil {
		return unsettled(err)
	}
	err := a.writeAll(ctx, resume)
	if err == nil {
		return unsettled(a.finish(ctx))
	}
	// The new versions go, so that they take no room until the next attempt.
	if a.clean(ctx) == nil && !a.started && len(a.repos) == 0 && a.check(ctx, nil) == nil {
		return fmt.Errorf("%w: %w", ErrNotApplied, err)
	}
	return unsettled(err)
}

func unsettled(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrUnsettled, err)
}

func (a *applier) openDisks(ctx context.Context, recovering bool) error {
	for _, m := range a.mounts {
		if !m.onDisk() {
			continue
		}
		for _, oldSpellings := range a.respellings.writers() {
			w, err := a.newDiskWriter(ctx, m, recovering)
			if err != nil {
				return err
			}
			w.oldSpellings = oldSpellings
			a.disks = append(a.disks, w)
		}
	}
	// If one mount lies in another's folder, the outer may take that folder as a whole.
	slices.SortStableFunc(a.disks, func(x, y *diskWriter) int { return len(x.mount.HostDir) - len(y.mount.HostDir) })
	return nil
}

// writeAll writes a whole set. What can run out of space comes first. Git's objects
// come before the files and its refs after them, so that no ref ever leads to what
// is not there yet.
func (a *applier) writeAll(ctx context.Context, d direction) error {
	if err := a.prepareRepos(ctx, false, d); err != nil {
		return err
	}
	for _, w := range a.disks {
		if err := w.build(ctx); err != nil {
			return err
		}
	}
	a.started = true
	defer func() {
		if a.linked {
			a.gate.index.expire()
		}
	}()
	if err := a.writeBackends(ctx, d); err != nil {
		return err
	}
	for _, w := range a.disks {
		if err := w.swap(ctx); err != nil {
			return err
		}
	}
	if err := a.prepareRepos(ctx, true, d); err != nil {
		return err
	}
	return a.writeRepos(ctx)
}

// finish drops the old versions. That must come before the outcome is recorded,
// because nothing would look for them after a crash that followed the record.
func (a *applier) finish(ctx context.Context) error {
	for _, w := range a.disks {
		w.finished = true
	}
	slices.SortFunc(a.done, byPath)
	return a.clean(ctx)
}

func (a *applier) clean(ctx context.Context) (err error) {
	for _, w := range a.disks {
		err = errors.Join(err, w.clean(ctx), pathError("sync", w.mount.Path, w.out.Sync()))
	}
	return err
}

// rollBack restores the before side, and returns the cause along with whatever else
// the caller must know.
func (a *applier) rollBack(ctx context.Context, cause error) error {
	err := a.revertRepos(ctx)
	for _, w := range slices.Backward(a.disks) {
		if err == nil {
			err = w.unswap(ctx)
		}
	}
	if a.started {
		err = errors.Join(err, a.writeBackends(ctx, backward))
	}
	if err == nil {
		err = a.clean(ctx)
	} else {
		for _, w := range a.disks {
			_ = w.out.Sync() // this releases the writer, and recovery syncs again
		}
	}
	if a.linked {
		a.gate.index.expire()
	}
	if err != nil {
		// The cause is not wrapped, or a conflict would say that nothing was written.
		return fmt.Errorf("%w: it failed (%s), and could not be rolled back: %w", ErrUnsettled, cause.Error(), err)
	}
	return cause
}

// report adds a change to those that the journal is told of.
func (a *applier) report(c workspace.Change) {
	if !a.gate.InState(c.Path) {
		if a.others++; a.others > maxReported {
			return
		}
	}
	a.done = append(a.done, c)
}

// noteLeft notes that a path stays as it is, without its change.
func (a *applier) noteLeft(name string) {
	a.leaveOut(name)
	notePath(&a.recovery.Left, name)
}

// noteMode notes the mode that a path ends up with, if its change was to set another.
func (a *applier) noteMode(c workspace.Change, perm fs.FileMode) {
	if !diskfs.KeepsModes || !setsMode(c) || perm == c.After.Mode {
		return
	}
	if notePath(&a.recovery.Modes, c.Path); sameContent(c.Before, c.After) {
		a.leaveOut(c.Path)
	}
}

// leaveOut keeps a path's change out of the set that is recorded.
func (a *applier) leaveOut(name string) {
	if a.left == nil {
		a.left = map[string]bool{}
	}
	a.left[name] = true
}

// record tells the journal of the changes that were made. An undo of any other
// would conflict with the user's version for good.
func (a *applier) record(ctx context.Context, j Journal) error {
	isLeft := func(c workspace.Change) bool { return a.left[c.Path] }
	made := a.set
	if repos, all := a.madeRepos(); !all || len(a.left) > 0 {
		changes, err := changesExcept(ctx, a.blobs, a.set, isLeft)
		if err == nil {
			made, err = newSet(ctx, a.blobs, slices.Values(changes), nil, repos)
		}
		if err != nil {
			return unsettled(err)
		}
	}
	return j.Applied(ctx, made, slices.DeleteFunc(a.done, isLeft))
}
