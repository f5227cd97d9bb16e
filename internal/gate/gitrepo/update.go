package gitrepo

import (
	"maps"
	"slices"
	"strings"
)

// An Update is what one or more commands did to a repository. It is stored, so its fields must not change.
type Update struct {
	Format Format `json:"format"`
	// Refs include some that do not move. The update was made for their values, so it depends on them.
	Refs  []RefEdit  `json:"refs,omitempty"`
	Files []FileEdit `json:"files,omitempty"`
	Logs  []LogEdit  `json:"logs,omitempty"`
	// Forward holds the objects that applying needs, and Backward those that undoing needs, each in order.
	Forward  []Bundle `json:"forward,omitempty"`
	Backward []Bundle `json:"backward,omitempty"`
	// Objects counts the objects that the repository lacked.
	Objects int  `json:"objects,omitempty"`
	Undo    bool `json:"undo,omitempty"`
}

// A RefEdit changes a ref's value, as [Snapshot.Value] returns it.
type RefEdit struct {
	Name string `json:"name"`
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
}

// A FileEdit replaces an index, a file of an unfinished operation or a hint.
type FileEdit struct {
	Name string  `json:"name"`
	From Content `json:"from,omitzero"`
	To   Content `json:"to,omitzero"`
}

// Content is one version of a file. The zero value is no file.
type Content struct {
	Blob string `json:"blob,omitempty"`
	// Value is equal for two versions that mean the same to git.
	Value string `json:"value,omitempty"`
}

// A LogEdit changes a ref's log. Only the stash's log loses entries.
type LogEdit struct {
	Ref     string     `json:"ref"`
	Added   []LogEntry `json:"added,omitempty"`
	Removed []LogEntry `json:"removed,omitempty"`
}

// Moves reports whether the update changes a ref, the stash, an index or the state of an operation.
func (u *Update) Moves() bool {
	return slices.ContainsFunc(u.Refs, func(e RefEdit) bool { return e.From != e.To }) ||
		slices.ContainsFunc(u.Files, func(e FileEdit) bool { return Classify(e.Name) != Hint }) ||
		slices.ContainsFunc(u.Logs, func(e LogEdit) bool { return e.Ref == Stash })
}

// Paths returns the paths in the git folder that the update writes, with one that stands for all its objects.
func (u *Update) Paths() (paths []string) {
	for _, e := range u.Refs {
		if e.From != e.To {
			paths = append(paths, e.Name)
		}
	}
	for _, e := range u.Files {
		paths = append(paths, e.Name)
	}
	for _, e := range u.Logs {
		paths = append(paths, logOf(e.Ref))
	}
	if u.Objects > 0 {
		paths = append(paths, loosePath(u.Format.zero()))
	}
	return paths
}

// Worktrees returns the worktrees whose HEAD or index the update concerns.
func (u *Update) Worktrees() (worktrees []string) {
	for _, e := range u.Refs {
		if worktree, own := CutWorktree(e.Name); own == "HEAD" {
			worktrees = append(worktrees, worktree)
		}
	}
	return worktrees
}

// Stashes returns the entries that the update adds to the stash, and those that it removes.
func (u *Update) Stashes() (added, removed []ID) {
	for _, e := range u.Logs {
		if e.Ref == Stash {
			return idsOf(e.Added), idsOf(e.Removed)
		}
	}
	return nil, nil
}

// idsOf returns the objects that log entries moved a ref to, newest first.
func idsOf(entries []LogEntry) (ids []ID) {
	for _, e := range slices.Backward(entries) {
		ids = append(ids, e.New)
	}
	return ids
}

// Invert returns the update that undoes u. Logs other than the stash's keep their
// entries, so an undone commit can still be found. A new repository keeps its HEAD.
// The list of shallow commits stays too, since those commits do, without their parents.
func (u *Update) Invert() *Update {
	inverse := &Update{Format: u.Format, Forward: u.Backward, Backward: u.Forward, Undo: true}
	for _, e := range u.Refs {
		if e.Name == "HEAD" && e.From == "" {
			if e.From = e.To; !strings.HasPrefix(e.To, symbolic) {
				e.From = symbolic + "refs/heads/main"
			}
		}
		inverse.Refs = append(inverse.Refs, RefEdit{e.Name, e.To, e.From})
	}
	for _, e := range u.Files {
		if Classify(e.Name) != Hint && e.Name != shallowFile {
			inverse.Files = append(inverse.Files, FileEdit{e.Name, e.To, e.From})
		}
	}
	for _, e := range u.Logs {
		if e.Ref == Stash {
			inverse.Logs = append(inverse.Logs, LogEdit{Stash, e.Removed, e.Added})
		}
	}
	return inverse
}

// Creates reports whether the update is the first in a new repository.
func (u *Update) Creates() bool {
	return slices.ContainsFunc(u.Refs, func(e RefEdit) bool { return e.Name == "HEAD" && e.From == "" })
}

// Then returns the net effect of u and a later update, for showing and undoing.
// Whatever someone else changed between the two starts from that person's value.
func (u *Update) Then(next *Update) *Update {
	net := &Update{
		Format: next.Format, Objects: u.Objects + next.Objects,
		Forward: slices.Concat(u.Forward, next.Forward), Backward: slices.Concat(next.Backward, u.Backward),
	}
	refs, files := map[string]RefEdit{}, map[string]FileEdit{}
	for _, e := range slices.Concat(u.Refs, next.Refs) {
		if earlier, ok := refs[e.Name]; ok && earlier.To == e.From {
			e.From = earlier.From
		}
		refs[e.Name] = e
	}
	for _, e := range slices.Concat(u.Files, next.Files) {
		if earlier, ok := files[e.Name]; ok && earlier.To.Value == e.From.Value {
			e.From = earlier.From
		}
		files[e.Name] = e
	}
	for _, name := range slices.Sorted(maps.Keys(refs)) {
		net.Refs = append(net.Refs, refs[name])
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if e := files[name]; e.From.Value != e.To.Value {
			net.Files = append(net.Files, e)
		}
	}
	var added, removed []LogEntry
	for _, e := range slices.Concat(u.Logs, next.Logs) {
		if e.Ref == Stash {
			added, removed = append(added, e.Added...), append(removed, e.Removed...)
		}
	}
	if e := (LogEdit{Stash, without(added, removed), without(removed, added)}); len(e.Added)+len(e.Removed) > 0 {
		net.Logs = []LogEdit{e}
	}
	return net
}
