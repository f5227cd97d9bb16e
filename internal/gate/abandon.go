package gate

import (
	"context"

	"github.com/paddock/paddock/internal/diskfs"
	"github.com/paddock/paddock/workspace"
)

// Abandon settles a set that [Workspace.Recover] cannot finish. It makes no more of
// the set's changes, and records those that are in place, so that they can be undone.
// What it cannot read counts as not in place. A version of a file that it cannot
// put back keeps its temporary name, which is listed in Kept.
//
// If no change is in place, the error is [ErrNotApplied]. If the set cannot be read,
// or no longer fits the mounts, it wraps [ErrUnsettled]. Nothing is then recorded.
func (w *Workspace) Abandon(ctx context.Context, set workspace.ChangeSet, j Journal) (Recovery, error) {
	a := w.newApplier(set)
	if err := a.validate(ctx, func(workspace.Change) error { return nil }); err != nil {
		return Recovery{}, unsettled(err)
	}
	unlock, lockErr := w.lock(ctx, a.mounts) // a folder that is gone has no lock
	if lockErr == nil {
		defer unlock()
	} else if ctx.Err() != nil {
		return Recovery{}, context.Cause(ctx)
	}
	ctx = context.WithoutCancel(ctx)
	for _, m := range a.mounts {
		if m.onDisk() {
			for _, oldSpellings := range a.respellings.writers() {
				a.abandonDisk(ctx, m, oldSpellings, lockErr == nil)
			}
		}
	}
	for _, r := range a.repos {
		r.abandon(ctx, lockErr == nil)
	}
	reader := a.newReader()
	defer reader.close()
	err := a.traverse(ctx, func(c workspace.Change) error {
		if reader.isInPlace(ctx, c) {
			a.report(c)
		} else {
			a.noteLeft(c.Path)
		}
		return nil
	}, func(workspace.Change) error { return nil })
	if err != nil {
		return a.recovery, unsettled(err)
	}
	if repos, _ := a.madeRepos(); len(a.done)+len(repos) == 0 {
		return a.recovery, ErrNotApplied
	}
	return a.recovery, a.record(ctx, j)
}

// abandonDisk clears the temporary names that it can, and notes the others that may
// hold the user's work. Its errors are those that stopped recovery, and are known.
func (a *applier) abandonDisk(ctx context.Context, m *mount, oldSpellings, locked bool) {
	w, err := a.newDiskWriter(ctx, m, true)
	if err != nil {
		return
	}
	if w.oldSpellings = oldSpellings; locked {
		_ = w.clean(ctx)
	}
	_ = w.out.Sync()
	_ = w.pass(ctx, func(_ context.Context, s step) error {
		for _, suffix := range []string{oldSuffix, asideSuffix} {
			if it, _ := w.stat(w.temp(s, suffix)); it.exists {
				notePath(&a.recovery.Kept, join(m.Path, w.temp(s, suffix)))
			}
		}
		return nil
	}, func(context.Context, step) error { return nil })
}

func (r setReader) isInPlace(ctx context.Context, c workspace.Change) bool {
	it, err := r.stat(ctx, c.Path)
	if err != nil || r.gate.InState(c.Path) {
		return false
	}
	if r.findsPartner(ctx, new(spellings), c.Path) {
		it = item{}
	}
	if isDir(c.After) && setsMode(c) {
		return it.isDir() && (!diskfs.KeepsModes || it.Mode.Perm() == c.After.Mode)
	}
	want := c.After
	if want != nil && !sameContent(c.Before, want) { // the user may have set a mode since
		want = withMode(want, it.Mode.Perm())
	}
	same, err := r.matches(ctx, c.Path, it, want)
	return same && err == nil
}

func (r *repoApplier) abandon(ctx context.Context, locked bool) {
	if t, err := r.begin(ctx, true); err == nil {
		if r.transaction = t; locked {
			_ = t.Lock() // taking over the locks that a crash left is what removes them
		}
		if _, err := t.Check(); err != nil {
			r.release()
		}
	}
	if r.leave() != nil {
		_ = r.leave() // now that it is released, this reads nothing
	}
	if r.left {
		notePath(&r.recovery.Left, r.Dir)
	}
}
