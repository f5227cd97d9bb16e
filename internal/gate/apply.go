package gate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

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
	// Applied records the outcome. Its set lacks the intended changes to any files and
	// refs that were left as they are. The files are the first thousand changes outside
	// state mounts, and every change on state mounts. Changes on state mounts become
	// durable only through Applied.
	Applied(ctx context.Context, set workspace.ChangeSet, files []workspace.Change) error
}

// A Teller is a [Journal] that can tell a person something about a set that has
// been written: what it left in place, and where a second version of a file was kept.
// Tell is called before Applied.
type Teller interface{ Tell(text string) }

// Undoing returns a workspace for applying an undo or a redo. No mode of the user's
// own files and folders stops it, and a mode that they have set since stays. Files
// whose content it replaces get new times.
func (w *Workspace) Undoing() *Workspace {
	undoing := *w
	undoing.undoing = true
	return &undoing
}

// Apply judges a set again and applies all of it or none.
//
// If the set is denied, or needs approval and approved is false, Apply returns a
// [*DeniedError]. If the files have changed since they were staged, it returns a
// [*ConflictError], or an [*InUseError] if a program has one open for writing. After
// any error but [ErrUnsettled] the files are as before, except for the user's own
// edits. Once the checks have passed, cancelling ctx has no effect.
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
	undoing      bool      // see [Workspace.Undoing]
	times        *newTimes // nil unless the set is an undo or a redo

	respellings respellings

	disks    []*diskWriter
	linked   bool               // the set changes a symbolic link
	started  bool               // files may have changed
	done     []workspace.Change // the changes that the journal is told of
	others   int                // how many changes outside state mounts have been made
	left     map[string]bool    // the paths whose changes were not made
	recovery Recovery
}

func (w *Workspace) newApplier(set workspace.ChangeSet) *applier {
	a := &applier{files: w.files, set: set, undoing: w.undoing}
	if w.undoing {
		a.times = new(newTimes)
	}
	return a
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
		if c.After != nil && hasTemporaryName(c.Path) {
			return pathError("write", c.Path, errTemporaryName)
		}
		last = c.Path
		a.linked = a.linked || c.Before != nil && c.Before.Kind == symlinkKind || c.After != nil && c.After.Kind == symlinkKind
		a.addMount(c.Path)
		a.respellings.add(a.gate.mountOf(c.Path), c)
		a.noteChange(c)
		a.times.add(c)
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
		if committed, err := a.commit(ctx, j); committed {
			return err
		}
		if err := j.Intend(ctx, a.set); err != nil {
			return err
		}
	}
	if err = a.write(ctx); err == nil {
		a.tell(j)
		if err = a.record(ctx, j); err != nil && !intended {
			err = a.rollBack(ctx, err)
		}
	}
	if kept := (Recovery{Kept: a.recovery.Kept}).String(); err != nil && kept != "" {
		return fmt.Errorf("%w. %s", err, kept)
	}
	return err
}

func (a *applier) tell(j Journal) {
	told := Recovery{Modes: a.recovery.Modes, Kept: a.recovery.Kept}.String()
	if left := a.recovery.Left; len(left) > 0 {
		told = strings.TrimSpace("A change was applied, except to these files, which changed meanwhile or could not be removed: " + somePaths(left, 20) + ". " + told)
	}
	if teller, ok := j.(Teller); ok && told != "" {
		teller.Tell(told)
	}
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
