package gitrepo

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// maxObjects bounds the objects that one update carries, and the files that one comparison reports.
const maxObjects = 200_000

var (
	errTooManyObjects = fmt.Errorf("it involves over %d commits, folders and files: run it yourself", maxObjects)
	errTooDeep        = errors.New("a commit holds a path that is too long")
)

// Between returns the commits that want leads to and have does not, newest
// first. Like git, it goes by the commits' times, so a wrong clock can add some.
func (s *Store) Between(want, have []ID) ([]*Commit, error) {
	w := &historyWalk{Store: s, old: map[ID]bool{}, seen: map[ID]bool{}}
	for _, id := range have {
		w.old[id] = true
	}
	for _, id := range want {
		if w.old[id] {
			continue
		}
		_, target, kind, err := s.peel(id)
		if err == nil && kind == typeCommit {
			err = w.push(target)
		}
		if err != nil {
			return nil, err
		}
	}
	var found []*Commit
	for slices.ContainsFunc(w.queue, func(c *Commit) bool { return !w.old[c.ID] }) {
		c := w.queue[len(w.queue)-1]
		// A repository may have many refs, so they are read only once a commit might be among their ancestors.
		if have != nil && !w.old[c.ID] && s.owns(c.ID) {
			w.pushOld(have)
			have = nil
			continue
		}
		if w.queue = w.queue[:len(w.queue)-1]; !w.old[c.ID] {
			found = append(found, c)
		}
		for _, parent := range c.Parents {
			if w.old[c.ID] {
				w.markOld(parent)
			}
			if err := w.push(parent); err != nil && !w.old[c.ID] {
				return nil, err
			}
		}
		if len(found) > maxObjects {
			return nil, errTooManyObjects
		}
	}
	return slices.DeleteFunc(found, func(c *Commit) bool { return w.old[c.ID] }), nil
}

type historyWalk struct {
	*Store
	queue     []*Commit // the next is last
	old, seen map[ID]bool
}

func (w *historyWalk) push(id ID) error {
	if w.seen[id] {
		return nil
	}
	c, err := w.Commit(id)
	if err != nil {
		return err
	}
	w.seen[id] = true
	// Among commits of the same second the old ones come first, since they may lead to the others.
	at, _ := slices.BinarySearchFunc(w.queue, c, func(queued, c *Commit) int {
		if queued.time == c.time && w.old[c.ID] {
			return -1
		}
		return cmp.Compare(queued.time, c.time)
	})
	w.queue = slices.Insert(w.queue, at, c)
	return nil
}

// pushOld queues the commits that some refs lead to. A broken ref hides nothing.
func (w *historyWalk) pushOld(tips []ID) {
	for _, id := range tips {
		if _, target, kind, err := w.peel(id); err == nil && kind == typeCommit {
			w.markOld(target)
			_ = w.push(target)
		}
	}
}

// markOld marks a commit, and those of its ancestors that were visited before it was known to be old.
func (w *historyWalk) markOld(id ID) {
	for pending := []ID{id}; len(pending) > 0; pending = pending[1:] {
		if id := pending[0]; !w.old[id] {
			if w.old[id] = true; w.seen[id] {
				pending = append(pending, w.commits[id].Parents...)
			}
		}
	}
}

// A Difference is a file that differs between two trees. A side that lacks the file is zero.
type Difference struct {
	Path          string
	Before, After TreeEntry
	Conflicted    bool // After is one side of a conflict in the index
}

// Changed returns how a commit differs from its first parent, sorted by path.
func (s *Store) Changed(c *Commit) ([]Difference, error) {
	return s.Diff(c.FirstParent(), c.ID)
}

// FirstParent returns "" for a commit without parents.
func (c *Commit) FirstParent() ID {
	if len(c.Parents) == 0 {
		return ""
	}
	return c.Parents[0]
}

// Diff returns how the commit b differs from a, sorted by path. An empty ID has no files.
func (s *Store) Diff(a, b ID) ([]Difference, error) {
	before, errBefore := s.treeOf(a)
	after, err := s.treeOf(b)
	if err := cmp.Or(errBefore, err); err != nil {
		return nil, err
	}
	return (&treeWalk{Store: s}).compareTrees(nil, "", before, after)
}

func (s *Store) treeOf(commit ID) (ID, error) {
	if commit == "" {
		return "", nil
	}
	c, err := s.Commit(commit)
	if err != nil {
		return "", err
	}
	return c.Tree, nil
}

// A treeWalk counts the folders that it enters. A few trees that each name the next
// several times make any number of folders, which need not hold a file.
type treeWalk struct {
	*Store
	folders int
}

func (w *treeWalk) enter(dir string) error {
	if len(dir) > maxPathLength {
		return errTooDeep
	} else if w.folders++; w.folders > maxObjects {
		return errTooManyObjects
	}
	return nil
}

func (w *treeWalk) compareTrees(found []Difference, dir string, a, b ID) ([]Difference, error) {
	if a == b {
		return found, nil
	} else if len(found) > maxObjects {
		return nil, errTooManyObjects
	} else if err := w.enter(dir); err != nil {
		return nil, err
	}
	before, errBefore := w.tree(a)
	after, err := w.tree(b)
	if err := cmp.Or(errBefore, err); err != nil {
		return nil, err
	}
	for _, name := range unionKeys(before, after) {
		fileBefore, treeBefore := before[name].split()
		fileAfter, treeAfter := after[name].split()
		if fileBefore != fileAfter {
			found = append(found, Difference{Path: dir + name, Before: fileBefore, After: fileAfter})
		}
		if found, err = w.compareTrees(found, dir+name+"/", treeBefore, treeAfter); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// split returns the entry if it is a file, and otherwise its tree.
func (e TreeEntry) split() (file TreeEntry, tree ID) {
	if e.Mode == ModeTree {
		return TreeEntry{}, e.ID
	}
	return e, ""
}

// Staged returns how a worktree's index differs from its HEAD, sorted by path. A
// file in conflict appears once for each side, with the incoming one last.
func (s *Store) Staged(snapshot Snapshot, worktree string) (found []Difference, err error) {
	index, err := ParseIndex(snapshot[worktree+"index"], s.format)
	if err != nil {
		return nil, err
	}
	committed := map[string]TreeEntry{}
	if head := snapshot.Resolve(worktree + "HEAD"); head != "" {
		c, err := s.Commit(head)
		if err == nil {
			err = (&treeWalk{Store: s}).flatten(committed, "", c.Tree, index)
		}
		if err != nil {
			return nil, err
		}
	}
	removed := maps.Clone(committed)
	for _, e := range index.Entries {
		if old := committed[e.Name]; old.ID != e.ID || old.Mode != e.Mode || e.unmerged() {
			found = append(found, Difference{e.Name, old, e.TreeEntry, e.unmerged()})
		}
		delete(removed, e.Name)
	}
	for name, old := range removed {
		found = append(found, Difference{Path: name, Before: old})
	}
	slices.SortStableFunc(found, func(a, b Difference) int { return strings.Compare(a.Path, b.Path) })
	return found, nil
}

// flatten lists a tree's files by path. It does not enter the folders that a sparse index holds whole.
func (w *treeWalk) flatten(files map[string]TreeEntry, dir string, id ID, index *Index) error {
	if err := w.enter(dir); err != nil {
		return err
	} else if len(files) > len(index.Entries)+maxObjects {
		return errTooManyObjects
	}
	entries, err := w.tree(id)
	if err != nil {
		return err
	}
	for name, e := range entries {
		if name = dir + name; e.Mode == ModeTree {
			name += "/"
			if _, whole := slices.BinarySearchFunc(index.Entries, name, func(e IndexEntry, name string) int { return strings.Compare(e.Name, name) }); !whole {
				if err := w.flatten(files, name, e.ID, index); err != nil {
					return err
				}
				continue
			}
		}
		files[name] = e
	}
	return nil
}
