package gate

import (
	"context"
	"maps"
	"slices"

	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/workspace"
)

const maxDropped = 20

// Staged is the judgement of all that a view staged.
type Staged struct {
	// Set is what may be applied. It is empty if nothing is left or all was refused.
	Set workspace.ChangeSet
	// Verdict is the strictest in Set. It is Deny if all was refused, because
	// something was denied in a set that also deletes.
	Verdict policy.Verdict
	// Dropped holds the first denied changes, of DroppedCount.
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

func (v *View) stagedPaths() []string { return slices.SortedFunc(maps.Keys(v.staged), comparePaths) }

// Finalize judges what is staged and returns it as a change set. The view stays as it is.
func (v *View) Finalize(ctx context.Context) (Staged, error) {
	v.writing.Lock()
	defer v.writing.Unlock()
	var (
		staged  = Staged{Verdict: policy.Verdict{Rule: ruleNothing}}
		drops   = dropped{slices.Clone(v.dropped.verdicts), v.dropped.count}
		changes = make([]workspace.Change, 0, len(v.staged))
		gated   []workspace.Change
		deletes bool
	)
	// Going backwards, the last change kept is below a directory if any is.
	for _, name := range slices.Backward(v.stagedPaths()) {
		d := v.staged[name]
		change := workspace.Change{Path: name, Before: d.before, After: d.after}
		same, serves := sameNode(d.before, d.after), len(changes) > 0 && below(changes[len(changes)-1].Path, name)
		if same && (!d.blind || serves) {
			continue
		}
		if !serves || !isScaffold(change) {
			verdict, err := v.judgeDraft(ctx, change, d)
			if err != nil {
				return Staged{}, err
			}
			if verdict.Mode == policy.Deny {
				drops.add(verdict)
				continue
			}
			if verdict.Mode == policy.Interrupt {
				gated = append(gated, change)
			}
			staged.Verdict = stricter(verdict, staged.Verdict)
		}
		changes = append(changes, change)
		deletes = deletes || d.after == nil
	}
	staged.Dropped, staged.DroppedCount = drops.verdicts, drops.count
	// Half of a move would lose the file.
	if drops.count > 0 && deletes {
		staged.Verdict = drops.verdicts[0]
		return staged, nil
	}
	slices.Reverse(changes)
	slices.Reverse(gated)
	var err error
	staged.Set, err = newSet(ctx, v.w.blobs, changes, gated)
	return staged, err
}

// isScaffold reports whether a change only creates or removes a directory. If
// its set has a change below it, it needs no verdict of its own: a pattern that
// allows a file allows making room for it.
func isScaffold(c workspace.Change) bool {
	return c.Before == nil && isDir(c.After) || c.After == nil && isDir(c.Before)
}

func (v *View) judgeDraft(ctx context.Context, change workspace.Change, d *draft) (policy.Verdict, error) {
	verdict, err := v.judgeChange(ctx, change)
	verdict = stricter(d.verdict, verdict)
	if err != nil || change.After == nil || change.After.Kind != symlinkKind {
		return verdict, err
	}
	memory, err := v.judgeMemoryLink(ctx, change.Path)
	return stricter(verdict, memory), err
}

func (v *View) judgeChange(ctx context.Context, change workspace.Change) (policy.Verdict, error) {
	shape, err := v.judgeShape(ctx, change.Path, change.After)
	return stricter(v.judge(policy.Write, change.Path), shape), err
}
