package gate

import (
	"context"
	"slices"
	"strings"

	"github.com/paddock/paddock/workspace"
)

// A Recovery says what [Workspace.Recover] did that a person must know. Each
// list holds at most a hundred paths.
type Recovery struct {
	// Written lists the paths that were as before the set, and have now been
	// changed. A person may have put them back by hand: that looks the same.
	Written []string
	// Left lists the paths that stay as they are, because they match neither side of
	// their change or cannot be replaced.
	Left []string
	// Modes lists the paths that keep a mode that someone else has set, in place of
	// the one that their change sets.
	Modes []string
	// Kept lists the new names of versions that would otherwise have been lost.
	Kept []string
}

// String returns the recovery in whole sentences, or "" if there is nothing to tell.
func (r Recovery) String() string {
	var sentences []string
	for _, part := range []struct {
		text  string
		paths []string
		shown int
	}{
		{"Check these files, which were left as they are because they changed again or could not be replaced", r.Left, 20},
		{"These keep the permissions that someone has set since", r.Modes, 20},
		{"Some files had two versions, so the second was kept as", r.Kept, 20},
		{"The change has now been applied to these, which were still as before it or had been put back", r.Written, 3},
	} {
		if len(part.paths) > 0 {
			sentences = append(sentences, part.text+": "+somePaths(part.paths, part.shown)+".")
		}
	}
	return strings.Join(sentences, " ")
}

// notePath adds a path to a list that is meant for a person, unless the list is full.
func notePath(list *[]string, name string) {
	if len(*list) < maxConflicts && !slices.Contains(*list, name) {
		*list = append(*list, name)
	}
}

// Recover settles a set whose intent was recorded and that may be partly
// applied. It finishes the set, around whatever has been edited since.
//
// If the set cannot be finished, as on a disk that is too small for it, the error
// wraps [ErrUnsettled], and Recover must be called again. The exception is a set
// none of which is in place: the files then stay as they were before it, the error
// wraps [ErrNotApplied], and the caller abandons the intent.
func (w *Workspace) Recover(ctx context.Context, set workspace.ChangeSet, j Journal) (Recovery, error) {
	a := w.newApplier(set)
	if err := a.validate(ctx, func(workspace.Change) error { return nil }); err != nil {
		return Recovery{}, unsettled(err)
	}
	unlock, err := w.lock(ctx, a.mounts)
	if err != nil {
		return Recovery{}, unsettled(err)
	}
	defer unlock()
	ctx = context.WithoutCancel(ctx)
	a.undoing = true
	err = a.resume(ctx)
	a.recovery.Written = slices.DeleteFunc(a.recovery.Written, func(name string) bool { return a.left[name] })
	if err != nil {
		return a.recovery, err
	}
	return a.recovery, a.record(ctx, j)
}
