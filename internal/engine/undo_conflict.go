package engine

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/workspace"
)

// A reversalConflict is a conflict in words for a person. The gate's are for the model.
type reversalConflict struct {
	*gate.ConflictError
	byTurns []string // paths that later turns changed
	turns   []string // those turns, latest first
	edited  []string // paths that someone else changed
	added   []string // what someone else put in folders that would be removed
	git     bool
}

func (e *reversalConflict) Unwrap() error { return e.ConflictError }

func (e *reversalConflict) Error() string {
	some := func(paths []string) string { return listPaths(paths[:min(len(paths), 5)], len(paths)) }
	var causes []string
	if len(e.turns) > 0 {
		causes = append(causes, "a later turn changed "+some(e.byTurns)+" too: first undo "+strings.Join(e.turns, ", then "))
	}
	if len(e.edited) > 0 {
		causes = append(causes, some(e.edited)+" changed since, and your version would be lost: "+
			"copy it elsewhere, put the file back as Paddock left it, and try again")
	}
	if len(e.added) > 0 {
		causes = append(causes, "a folder that would be removed now holds "+some(e.added)+": move that elsewhere, and try again")
	}
	if e.git {
		causes = append(causes, "you have committed or staged since, or changed the repository in another way: take that back with git and try again, or make the change by hand")
	}
	return "conflict: " + strings.Join(causes, "; and ")
}

// explainConflict finds the causes of a plain conflict in an undo or a redo. An error
// that wraps one has advice of its own.
func (r *Run) explainConflict(write thread.Write, err error) error {
	conflict, ok := errors.AsType[*gate.ConflictError](err)
	if !ok || err.Error() != conflict.Error() {
		return err
	}
	var paths []string
	added := r.addedToFolders(write.Set, conflict.Paths)
	for _, name := range conflict.Paths {
		if paths = append(paths, added[name]...); len(added[name]) == 0 {
			paths = append(paths, name)
		}
	}
	e := &reversalConflict{ConflictError: conflict}
	byTurns := map[string]bool{}
	for _, later := range slices.Backward(readState(r.log, func(state *thread.State) []thread.Write { return state.Writes })) {
		if later.Turn == write.Turn {
			break
		} else if !later.Undoable() {
			continue
		}
		for _, name := range r.changedAmong(later.Set, paths) {
			byTurns[name] = true
			if turn := fmt.Sprint("turn ", later.Prompt); !slices.Contains(e.turns, turn) {
				e.turns = append(e.turns, turn)
			}
		}
	}
	for _, name := range paths {
		switch {
		case byTurns[name]:
			e.byTurns = append(e.byTurns, name)
		case isInGitFolder(name):
			e.git = true
		case slices.Contains(conflict.Paths, name):
			e.edited = append(e.edited, name)
		default:
			e.added = append(e.added, name)
		}
	}
	return e
}

func isInGitFolder(name string) bool { return strings.Contains(name, "/.git/") }

// addedToFolders returns, for each of the paths that is a folder that the set removes,
// the entries that the set does not know of. It names only those that the rules show.
func (r *Run) addedToFolders(set workspace.ChangeSet, paths []string) map[string][]string {
	added := map[string][]string{}
	known := map[string]bool{}
	var folders []string
	for c, err := range gate.Changes(r.ctx, r.log, set) {
		if err != nil {
			return nil // the folders themselves are named instead
		}
		if c.Before != nil && c.Before.Kind == workspace.Dir && (c.After == nil || c.After.Kind != workspace.Dir) && slices.Contains(paths, c.Path) {
			folders = append(folders, c.Path)
		}
		if slices.Contains(paths, path.Dir(c.Path)) {
			known[c.Path] = true
		}
	}
	for _, folder := range folders {
		entries, _ := r.files.View(gate.DenyInterrupts).ReadDir(r.ctx, folder) // without them, the folder is named
		for _, entry := range entries {
			if name := path.Join(folder, entry.Name); !known[name] {
				added[folder] = append(added[folder], name)
			}
		}
	}
	return added
}

// changedAmong returns those of the paths that a set changes, as far as it can be read.
func (r *Run) changedAmong(set workspace.ChangeSet, paths []string) (changed []string) {
	wanted := map[string]bool{}
	for _, name := range paths {
		if wanted[name] = true; isInGitFolder(name) && len(set.Git) > 0 {
			changed = append(changed, name)
		}
	}
	for c, err := range gate.Changes(r.ctx, r.log, set) {
		if err != nil {
			break
		} else if wanted[c.Path] {
			changed = append(changed, c.Path)
		}
	}
	return changed
}
