package gate

import (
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
	// maxReported is how many changes outside state mounts a journal is told of.
	maxReported = 1000
)

// A Journal records a set as it is applied. Both methods are called under the set's locks.
type Journal interface {
	// Intend makes the intent durable, after the checks and before any write.
	// It is not called for a set that touches only state mounts. After an
	// error nothing is written.
	Intend(context.Context, workspace.ChangeSet) error
	// Applied records the outcome. Files holds every change on state mounts,
	// which only this makes durable, and the first thousand others.
	Applied(ctx context.Context, set workspace.ChangeSet, files []workspace.Change) error
}

// Apply judges a set again and applies all of it or none.
//
// A set that is denied, or that needs an approval that it lacks, gives a
// [*DeniedError], and one whose files have changed a [*ConflictError]. Once the
// first write is due, cancelling ctx stops nothing. If only Applied fails, a
// set that was intended stays applied, for [Workspace.Recover] to record.
func (w *Workspace) Apply(ctx context.Context, set workspace.ChangeSet, approved bool, j Journal) error {
	if set.Len() == 0 {
		return nil
	}
	a, v := w.newApplier(set), w.View(DenyInterrupts)
	refuse := func(verdict policy.Verdict) error {
		if verdict.Mode == policy.Deny || verdict.Mode == policy.Interrupt && !approved {
			return &DeniedError{verdict}
		}
		return nil
	}
	var scaffold policy.Verdict // of the last change, if the next may excuse it
	err := a.survey(ctx, func(c workspace.Change) error {
		if scaffold.Mode != policy.Allow && !below(c.Path, scaffold.Path) {
			if err := refuse(scaffold); err != nil {
				return err
			}
		}
		verdict, err := v.judgeChange(ctx, c)
		if scaffold = (policy.Verdict{}); err != nil {
			return err
		}
		if isScaffold(c) && c.Path != w.gate.mountOf(c.Path).Path {
			scaffold = verdict
			return nil
		}
		return refuse(verdict)
	})
	if err == nil {
		err = refuse(scaffold)
	}
	if err != nil {
		return err
	}
	return a.apply(ctx, j, func(name string, it item) error {
		return refuse(v.judgeHardLinks(policy.Verdict{Op: policy.Write, Path: name}, it))
	})
}

// Recover finishes a set that was intended and may have been applied in part.
// It leaves alone, and returns, the paths that match neither side of their change.
func (w *Workspace) Recover(ctx context.Context, set workspace.ChangeSet, j Journal) (neither []string, err error) {
	a := w.newApplier(set)
	if err := a.survey(ctx, func(workspace.Change) error { return nil }); err != nil {
		return nil, err
	}
	unlock, err := w.lock(ctx, a.mounts)
	if err != nil {
		return nil, err
	}
	defer unlock()
	ctx = context.WithoutCancel(ctx)
	r := a.newRoller(resume)
	if err := r.roll(ctx); err != nil {
		return r.neither, err
	}
	return r.neither, j.Applied(ctx, set, r.done)
}

// An applier applies one set. It streams the set anew for each pass, so its
// memory does not grow with the set.
type applier struct {
	*files
	set    workspace.ChangeSet
	mounts []*mount
	// contested is a path that a writer outside our locks changed after the check. It stays theirs.
	contested string
}

func (w *Workspace) newApplier(set workspace.ChangeSet) *applier {
	return &applier{files: w.files, set: set}
}

func (a *applier) touch(name string) {
	if m := a.gate.mountOf(name); !slices.Contains(a.mounts, m) {
		a.mounts = append(a.mounts, m)
	}
}

// survey checks that the set is well formed, finds its mounts, and calls fn with each change.
func (a *applier) survey(ctx context.Context, fn func(workspace.Change) error) error {
	last := ""
	for c, err := range Changes(ctx, a.blobs, a.set) {
		if err != nil {
			return err
		}
		if clean, err := rules.CleanExact(c.Path); err != nil || clean != c.Path || comparePaths(last, c.Path) >= 0 {
			return fmt.Errorf("change set %.12s is damaged at %q", a.set.ID, c.Path)
		}
		last = c.Path
		a.touch(c.Path)
		if err := fn(c); err != nil {
			return err
		}
	}
	return nil
}

// apply runs the protocol. Vet, if not nil, sees each file before any is changed.
func (a *applier) apply(ctx context.Context, j Journal, vet func(string, item) error) error {
	unlock, err := a.lock(ctx, a.mounts)
	if err != nil {
		return err
	}
	defer unlock()
	if err := a.check(ctx, vet); err != nil {
		return err
	}
	intended := slices.ContainsFunc(a.mounts, func(m *mount) bool { return !m.state })
	ctx = context.WithoutCancel(ctx)
	if intended {
		if err := j.Intend(ctx, a.set); err != nil {
			return err
		}
	}
	r := a.newRoller(forward)
	if err = r.roll(ctx); err == nil {
		if err = j.Applied(ctx, a.set, r.done); err == nil || intended {
			return err
		}
	}
	if undoErr := a.newRoller(back).roll(ctx); undoErr != nil {
		return errors.Join(err, fmt.Errorf("some changes could not be taken back: %w", undoErr))
	}
	return err
}

// traverse calls enter with each change, and leave with each change of a
// directory once all below it has been entered.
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

// check compares the files with what the set expects of them.
func (a *applier) check(ctx context.Context, vet func(string, item) error) error {
	var (
		conflicts []string
		made      = map[string]bool{} // open directories that will exist
		remaining = map[string]int{}  // open directories that must end empty, and what they hold
		lastDir   string              // one known to exist
	)
	conflict := func(name string) {
		if len(conflicts) < maxConflicts {
			conflicts = append(conflicts, name)
		}
	}
	err := a.traverse(ctx, func(c workspace.Change) error {
		it, err := a.lstat(ctx, c.Path)
		if err == nil && vet != nil {
			err = vet(c.Path, it)
		}
		if err != nil {
			return err
		}
		ok, err := a.matches(ctx, c.Path, it, c.Before)
		// That someone else has made the same folder harms nothing.
		ok = ok || c.Before == nil && isDir(c.After) && it.isDir()
		dir := parent(c.Path)
		if ok && !it.exists && !made[dir] && dir != lastDir {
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

// matches reports whether what stands at a path is the node. Any directory matches any other.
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
