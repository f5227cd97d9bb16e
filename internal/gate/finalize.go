package gate

import (
	"context"
	"iter"
	"slices"

	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/workspace"
)

const maxDropped = 20

// Staged is the result of [View.Finalize].
type Staged struct {
	// Set holds the changes that may be applied. It is empty if none is left or the
	// whole set was refused.
	Set workspace.ChangeSet
	// Verdict is the strictest verdict in Set. It is Deny if the whole set was
	// refused, which happens when a denied change comes with a deletion or with a
	// git operation, and when two names collide.
	Verdict policy.Verdict
	// Refusal says why the whole set was refused, in words that follow "because".
	Refusal string
	// Dropped holds the verdicts of the first denied changes. DroppedCount counts
	// all of them.
	Dropped      []policy.Verdict
	DroppedCount int
}

type dropped struct {
	verdicts []policy.Verdict
	count    int
}

func (d *dropped) add(verdict policy.Verdict) {
	if d.count++; len(d.verdicts) < maxDropped {
		d.verdicts = append(d.verdicts, verdict)
	}
}

// drop is called with v.writing held.
func (v *View) drop(verdict policy.Verdict) { v.dropped.add(verdict) }

func (v *View) stagedPaths() []string {
	paths := make([]string, 0, v.staged.count)
	for name := range v.staged.all {
		paths = append(paths, name)
	}
	slices.SortFunc(paths, comparePaths)
	return paths
}

// Finalize judges the staged changes and returns them as a change set. It does
// not modify the view.
func (v *View) Finalize(ctx context.Context) (Staged, error) {
	v.writing.Lock()
	defer v.writing.Unlock()
	var (
		staged       = Staged{Verdict: policy.Verdict{Rule: ruleNothing}}
		drops        = dropped{slices.Clone(v.dropped.verdicts), v.dropped.count}
		paths        = v.stagedPaths()
		kept         = paths[:0]
		needApproval []string
		deletes      bool
	)
	// In reverse order, if any kept change is below a directory, then the most
	// recently kept one is.
	slices.Reverse(paths)
	for _, name := range paths {
		d := v.stagedAt(name)
		change := workspace.Change{Path: name, Before: d.before, After: d.after}
		same, hasChild := sameNode(d.before, d.after), len(kept) > 0 && below(kept[len(kept)-1], name)
		if same && (!d.unreadable || hasChild) {
			continue
		}
		if hasChild && isDirOnly(change) && slices.ContainsFunc(v.repos, func(r stagedRepo) bool { return r.ownsFolder(name) }) {
			continue
		}
		if !hasChild || !isDirOnly(change) {
			verdict, err := v.judgeStaged(ctx, change, d)
			if err != nil {
				return Staged{}, err
			}
			if verdict.Mode == policy.Deny {
				drops.add(verdict)
				continue
			}
			if verdict.Mode == policy.Interrupt {
				needApproval = append(needApproval, name)
			}
			staged.Verdict = stricter(verdict, staged.Verdict)
		}
		kept = append(kept, name)
		deletes = deletes || d.after == nil
	}
	var repos []repoChange
	for _, r := range v.repos {
		verdict := stricter(r.verdict, v.judgeRepo(r.repoChange))
		if verdict.Mode == policy.Deny {
			drops.add(verdict)
		}
		staged.Verdict, repos = stricter(staged.Verdict, verdict), append(repos, r.repoChange)
	}
	collision, collides := v.findCollision(ctx, v.changesAt(kept))
	if collides {
		drops.add(collision)
	}
	staged.Dropped, staged.DroppedCount = drops.verdicts, drops.count
	switch {
	case collides:
		staged.Verdict, staged.Refusal = collision, "two files would have become one: choose another name"
		return staged, nil
	case drops.count == 0:
	case len(repos) > 0:
		staged.Verdict, staged.Refusal = drops.verdicts[0], gitRefusal(drops.verdicts[0], repos)
		return staged, nil
	case deletes: // the deletion may be half of a move whose write was denied
		staged.Verdict, staged.Refusal = drops.verdicts[0], "it also deletes files and could lose data"
		return staged, nil
	}
	slices.Reverse(kept)
	slices.Reverse(needApproval)
	first := slices.Collect(v.changesAt(needApproval[:min(len(needApproval), maxPreview)]))
	var err error
	staged.Set, err = newSet(ctx, v.w.blobs, v.changesAt(kept), first, repos)
	return staged, err
}

// changesAt yields the staged changes of some paths. It is used with v.writing held.
func (v *View) changesAt(paths []string) iter.Seq[workspace.Change] {
	return func(yield func(workspace.Change) bool) {
		for _, name := range paths {
			if p, _ := v.staged.get(name); !yield(p.change(name)) {
				return
			}
		}
	}
}

// isDirOnly reports whether a change only creates or removes a directory. Such a
// change needs no verdict of its own if the set has a change below it: a rule
// that allows a file also allows the file's parent directories.
func isDirOnly(c workspace.Change) bool {
	return c.Before == nil && isDir(c.After) || c.After == nil && isDir(c.Before)
}

func (v *View) judgeStaged(ctx context.Context, change workspace.Change, d *stagedChange) (policy.Verdict, error) {
	switch {
	case v.changesObject(change.Path, change.After):
		return denial(policy.Write, change.Path, ruleGitObject), nil
	case d.blind && len(v.repos) > 0:
		return denial(policy.Write, change.Path, ruleGitHidden), nil
	}
	if verdict, err := v.judgeMasks(ctx, change); err != nil || verdict.Mode == policy.Deny {
		return verdict, err
	}
	verdict, err := v.judgeChange(ctx, change)
	verdict = stricter(d.verdict, verdict)
	if err != nil || change.After == nil || change.After.Kind != symlinkKind {
		return verdict, err
	}
	memory, err := v.judgeMemoryLink(ctx, change.Path)
	return stricter(verdict, memory), err
}

func (v *View) judgeChange(ctx context.Context, change workspace.Change) (policy.Verdict, error) {
	byKind, err := v.judgeKind(ctx, change.Path, change.After)
	return stricter(v.judge(policy.Write, change.Path), byKind), err
}
