package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/paddock/paddock/internal/diskfs"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/workspace"
)

const (
	maxConflicts = 100
	// maxReported limits the changes outside state mounts that are passed to
	// [Journal.Applied].
	maxReported = 1000
)

// A Journal records a change set as it is applied. Both methods are called with
// the set's mounts locked.
type Journal interface {
	// Intend durably records that the set is about to be written. It is called after
	// the checks and before any write, unless the set touches only state mounts. If
	// Intend returns an error, nothing is written.
	Intend(context.Context, workspace.ChangeSet) error
	// Applied records the outcome. The files are the first thousand changes outside
	// state mounts, and every change on state mounts. Changes on state mounts become
	// durable only through Applied.
	Applied(ctx context.Context, set workspace.ChangeSet, files []workspace.Change) error
}

// Apply judges a set again and applies all of it or none.
//
// If the set is denied, or needs approval and approved is false, Apply returns a
// [*DeniedError]. If the files have changed since they were staged, it returns a
// [*ConflictError]. Once the checks have passed, cancelling ctx has no effect.
// If only [Journal.Applied] fails, a set whose intent was recorded stays
// applied, and [Workspace.Recover] records it later.
func (w *Workspace) Apply(ctx context.Context, set workspace.ChangeSet, approved bool, j Journal) error {
	if set.Empty() {
		return nil
	}
	a, v := w.newApplier(set), w.View(DenyInterrupts)
	refuse := func(verdict policy.Verdict) error {
		if verdict.Mode == policy.Deny || verdict.Mode == policy.Interrupt && !approved {
			return &DeniedError{verdict}
		}
		return nil
	}
	var dirVerdict policy.Verdict // the previous change's verdict, if that change is dir-only
	err := a.validate(ctx, func(c workspace.Change) error {
		if dirVerdict.Mode != policy.Allow && !below(c.Path, dirVerdict.Path) {
			if err := refuse(dirVerdict); err != nil {
				return err
			}
		}
		verdict, err := v.judgeChange(ctx, c)
		if dirVerdict = (policy.Verdict{}); err != nil {
			return err
		}
		if isDirOnly(c) && c.Path != w.gate.mountOf(c.Path).Path {
			dirVerdict = verdict
			return nil
		}
		return refuse(verdict)
	})
	if err == nil {
		err = refuse(dirVerdict)
	}
	for _, r := range a.repos {
		err = cmp.Or(err, refuse(v.judgeRepo(r.repoChange)))
	}
	if err != nil {
		return err
	}
	return a.apply(ctx, j, func(name string, it item) error {
		return refuse(v.judgeHardLinks(policy.Verdict{Op: policy.Write, Path: name}, it))
	})
}

// An applier applies one set. Each pass streams the set again, so memory use
// does not grow with the size of the set.
type applier struct {
	*files
	set    workspace.ChangeSet
	mounts []*mount
	repos  []*repoApplier
	// conflictPath is a path that a writer outside our locks changed after the
	// check. The rollback leaves that writer's version in place.
	conflictPath string
	recovery     Recovery
}

func (w *Workspace) newApplier(set workspace.ChangeSet) *applier {
	return &applier{files: w.files, set: set}
}

func (a *applier) addMount(name string) {
	if m := a.gate.mountOf(name); !slices.Contains(a.mounts, m) {
		a.mounts = append(a.mounts, m)
	}
}

// validate checks that the set is well formed, collects its mounts, and calls fn
// with each change.
func (a *applier) validate(ctx context.Context, fn func(workspace.Change) error) error {
	if err := a.loadRepos(ctx); err != nil {
		return err
	}
	last := ""
	for c, err := range Changes(ctx, a.blobs, a.set) {
		if err != nil {
			return err
		}
		if clean, err := rules.CleanExact(c.Path); err != nil || clean != c.Path || comparePaths(last, c.Path) >= 0 {
			return fmt.Errorf("change set %.12s is damaged at %q", a.set.ID, c.Path)
		}
		last = c.Path
		a.addMount(c.Path)
		a.noteChange(c)
		if err := fn(c); err != nil {
			return err
		}
	}
	return nil
}

// apply locks the mounts, checks for conflicts, and writes the set between the
// two journal records. If judge is not nil, apply calls it for every file before
// changing any.
func (a *applier) apply(ctx context.Context, j Journal, judge func(string, item) error) error {
	unlock, err := a.lock(ctx, a.mounts)
	if err != nil {
		return err
	}
	defer unlock()
	for _, r := range a.repos {
		if err := r.precheck(ctx); err != nil {
			return err
		}
	}
	if err := a.check(ctx, judge); err != nil {
		return err
	}
	intended := slices.ContainsFunc(a.mounts, func(m *mount) bool { return !m.state })
	ctx = context.WithoutCancel(ctx)
	if intended {
		if err := j.Intend(ctx, a.set); err != nil {
			return err
		}
	}
	sw := a.newSetWriter(forward)
	defer a.releaseRepos()
	if err = sw.writeAll(ctx); err == nil {
		a.releaseRepos() // recovery would not remove git's locks once the outcome is recorded
		if err = j.Applied(ctx, a.set, sw.done); err == nil || intended {
			return err
		}
	}
	if !sw.started {
		return err
	}
	if undoErr := errors.Join(a.newSetWriter(backward).run(ctx), a.revertRepos(ctx)); undoErr != nil {
		return errors.Join(err, fmt.Errorf("%w, and could not be rolled back: %w", ErrUnsettled, undoErr))
	}
	return err
}

// traverse calls enter with each change. For a change to a directory, it also
// calls leave after visiting the changes below that directory.
func (a *applier) traverse(ctx context.Context, enter, leave func(workspace.Change) error) error {
	var open []workspace.Change
	leaveUntil := func(name string) error {
		for ; len(open) > 0 && !below(name, open[len(open)-1].Path); open = open[:len(open)-1] {
			if err := leave(open[len(open)-1]); err != nil {
				return err
			}
		}
		return nil
	}
	for c, err := range Changes(ctx, a.blobs, a.set) {
		if err == nil {
			err = leaveUntil(c.Path)
		}
		if err == nil && a.leavesObject(ctx, c, open) {
			continue
		}
		if err == nil {
			err = enter(c)
		}
		if err != nil {
			return err
		}
		if isDir(c.Before) || isDir(c.After) {
			open = append(open, c)
		}
	}
	return leaveUntil("")
}

// check returns a [*ConflictError] if the files differ from the before side of
// the set.
func (a *applier) check(ctx context.Context, judge func(string, item) error) error {
	var (
		conflicts []string
		made      = map[string]bool{} // entered directories that will exist
		remaining = map[string]int{}  // entries left in entered directories that must end up empty
		lastDir   string              // the last directory found to exist
	)
	conflict := func(name string) {
		if len(conflicts) < maxConflicts {
			conflicts = append(conflicts, name)
		}
	}
	err := a.traverse(ctx, func(c workspace.Change) error {
		it, err := a.lstat(ctx, c.Path)
		if err == nil && judge != nil {
			err = judge(c.Path, it)
		}
		if err != nil {
			return err
		}
		ok, err := a.matches(ctx, c.Path, it, c.Before)
		// It is not a conflict if someone else has created the same folder.
		ok = ok || c.Before == nil && isDir(c.After) && it.isDir()
		dir := parent(c.Path)
		if ok && !it.exists && !made[dir] && dir != lastDir && !a.repoOwnsFolder(dir) {
			var above item
			above, err = a.lstat(ctx, dir)
			if ok = above.isDir() && !above.implied; ok {
				lastDir = dir
			}
		}
		if !ok {
			conflict(c.Path)
		}
		if _, emptied := remaining[dir]; emptied && it.exists && c.After == nil {
			remaining[dir]--
		}
		if isDir(c.After) {
			made[c.Path] = true
		} else if ok && err == nil && isDir(c.Before) {
			var list listing
			list, err = a.list(ctx, c.Path, nil)
			list.close()
			remaining[c.Path] = len(list.entries)
		}
		return errors.Join(err, ctx.Err())
	}, func(c workspace.Change) error {
		if remaining[c.Path] > 0 {
			conflict(c.Path)
		}
		delete(made, c.Path)
		delete(remaining, c.Path)
		return nil
	})
	if err == nil && conflicts != nil {
		return &ConflictError{conflicts}
	}
	return err
}

// matches reports whether the item at a path equals want. Any directory matches
// any other.
func (f *files) matches(ctx context.Context, name string, it item, want *node) (bool, error) {
	if want == nil || !it.exists {
		return want == nil && (!it.exists || it.implied), nil
	}
	got := nodeOf(it)
	if it.special() || got.Kind != want.Kind || isDir(got) {
		return isDir(got) && isDir(want), nil
	}
	m := f.gate.mountOf(name)
	keepsModes := m.state || m.onDisk() && diskfs.KeepsModes
	if got.Kind == fileKind && (got.Size != want.Size || keepsModes && got.Mode != want.Mode) {
		return false, nil
	}
	if got.Hash == "" {
		r, err := f.content(ctx, name, it)
		if isAbsent(err) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		defer r.Close()
		if got.Hash, _, err = digest(r); err != nil {
			return false, pathError("read", name, err)
		}
	}
	return got.Hash == want.Hash, nil
}
