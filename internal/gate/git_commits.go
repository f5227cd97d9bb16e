package gate

import (
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/paddock/paddock/internal/gate/gitrepo"
	"github.com/paddock/paddock/policy"
)

const (
	// maxCommitted limits the paths that are stored with one update.
	maxCommitted = 100_000
	// maxReplayed limits the existing commits that are searched for the changes that new ones repeat.
	maxReplayed = 1000
)

// A commitSearch finds the paths that an update writes through its new commits
// alone. The rules on working files would not otherwise see those writes.
type commitSearch struct {
	*describer
	before gitrepo.Snapshot
	paths  map[string]bool
	// existing holds what the repository's own commits changed, for those that have been read.
	existing map[gitrepo.ID][]gitrepo.Difference
	// checkedOut holds the files of each worktree's HEAD, once they are needed.
	checkedOut map[string]map[string]bool
}

// findCommitted fills in r.Committed and r.Unchecked. It must follow describe.
func (d *describer) findCommitted(r *repoChange, before gitrepo.Snapshot) {
	s := &commitSearch{
		describer: d, before: before, paths: map[string]bool{},
		existing: map[gitrepo.ID][]gitrepo.Difference{}, checkedOut: map[string]map[string]bool{},
	}
	r.Unchecked = !s.addUpdate(r.Update)
	r.Committed = slices.Sorted(maps.Keys(s.paths))
}

// addUpdate reports whether it could examine all the new commits. One that no ref
// leads to counts too, since a later command could move a branch to it.
func (s *commitSearch) addUpdate(u *gitrepo.Update) bool {
	for _, id := range s.store.Brought() {
		c, err := s.store.Commit(id)
		if err != nil || !s.add(c.FirstParent(), id) {
			return false
		}
	}
	// A commit's parent need not be where its branch was, as after an amend.
	for _, e := range u.Refs {
		from, to := s.before.Resolve(e.Name), gitrepo.ID(e.To)
		if from != "" && strings.HasPrefix(e.Name, "refs/heads/") && slices.Contains(s.store.Brought(), to) && !s.add(from, to) {
			return false
		}
	}
	return true
}

// add collects the paths in which a new commit differs from base, and reports whether it got them all.
func (s *commitSearch) add(base, commit gitrepo.ID) bool {
	differences, err := s.store.Diff(base, commit)
	if err != nil {
		return false
	}
	// Most commits need no search of history, and none needs two.
	elsewhere := sync.OnceValue(func() map[gitrepo.Difference]bool { return s.changesElsewhere(base) })
	for _, diff := range differences {
		names := slices.DeleteFunc(s.names(diff.Path), func(name string) bool { return s.paths[name] })
		if len(names) == 0 || s.isInWorktree(diff) {
			continue
		}
		restricted := slices.ContainsFunc(names, func(name string) bool { return s.judge(policy.Write, name).Mode != policy.Allow })
		if restricted && elsewhere()[gitrepo.Difference{Path: diff.Path, After: diff.After}] {
			continue
		} else if len(s.paths) >= maxCommitted {
			return false
		}
		for _, name := range names {
			s.paths[name] = true
		}
	}
	return true
}

// names returns a file's path in every worktree, since any of them can check a commit out.
func (s *commitSearch) names(rel string) []string {
	names := []string{path.Join(s.top, rel)}
	for _, top := range s.tops {
		if top != "" && top != s.top {
			names = append(names, path.Join(top, rel))
		}
	}
	return names
}

// isInWorktree reports whether a working file shows a change, because it did
// already or because the view writes it.
func (s *commitSearch) isInWorktree(diff gitrepo.Difference) bool {
	for worktree, top := range s.tops {
		name := path.Join(top, diff.Path)
		if top == "" || s.isUnseen(name, diff.After) {
			continue
		}
		if diff.After.ID == "" {
			// A file that only another branch has is missing without anyone having removed it.
			if s.wasCheckedOut(worktree, diff.Path) {
				return true
			}
		} else if it, err := s.lstat(s.ctx, name); err == nil && it.mirror == nil { // scratch space is not the user's
			return true
		}
	}
	return false
}

// wasCheckedOut reports whether a worktree's HEAD had a file before the update.
func (s *commitSearch) wasCheckedOut(worktree, rel string) bool {
	if s.checkedOut[worktree] == nil {
		s.checkedOut[worktree] = map[string]bool{}
		files, _ := s.store.Diff("", s.before.Resolve(worktree+"HEAD")) // a commit that cannot be read excuses nothing
		for _, file := range files {
			s.checkedOut[worktree][file.Path] = true
		}
	}
	return s.checkedOut[worktree][rel]
}

// changesElsewhere returns the changes, without their Before, of the existing commits
// that base lacks. Those are what a merge, a rebase or a cherry-pick repeats.
func (s *commitSearch) changesElsewhere(base gitrepo.ID) map[gitrepo.Difference]bool {
	if base == "" {
		return nil
	}
	changes := map[gitrepo.Difference]bool{}
	commits, _ := s.store.Between(s.before.Tips(), []gitrepo.ID{base}) // what cannot be read excuses nothing
	for _, c := range commits {
		if _, read := s.existing[c.ID]; !read && len(s.existing) < maxReplayed {
			s.existing[c.ID], _ = s.store.Changed(c)
		}
		for _, diff := range s.existing[c.ID] {
			changes[gitrepo.Difference{Path: diff.Path, After: diff.After}] = true
		}
	}
	return changes
}
