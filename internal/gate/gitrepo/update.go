package gitrepo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/paddock/paddock/internal/storage"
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

// Compare returns the update that turns one unpacked snapshot into another, or nil
// if they mean the same. The update also adds the objects in loose, which nothing
// need refer to. What it carries is stored in blobs.
func Compare(ctx context.Context, s *Store, blobs storage.Blobs, before, after Snapshot, loose []ID) (*Update, error) {
	if after.Value("HEAD") == "" {
		return nil, errors.New("it would be left without a HEAD")
	}
	if err := s.markShallow(before, after); err != nil {
		return nil, err
	}
	u := &Update{Format: s.format}
	for _, name := range unionKeys(before, after) {
		if (before[name] == nil) == (after[name] == nil) && bytes.Equal(before[name], after[name]) {
			continue
		}
		if err := u.addEdit(s, name, before, after); err != nil {
			return nil, err
		}
	}
	loose = slices.DeleteFunc(slices.Clone(loose), func(id ID) bool { return id == s.emptyTree() || s.owns(id) })
	if !u.Moves() && len(loose) == 0 && bytes.Equal(before["FETCH_HEAD"], after["FETCH_HEAD"]) {
		return nil, nil
	}
	u.addDependencies(before, after)
	if err := u.storeFiles(ctx, blobs, before, after); err != nil {
		return nil, err
	}

	roots, err := u.roots(s, after)
	if err != nil {
		return nil, err
	}
	forward, lacking, err := s.bundle(ctx, blobs, append(roots, loose...), s.reachable(before))
	if err != nil {
		return nil, err
	}
	// If what the update leaves behind cannot be carried, it can be undone for as long as git keeps it.
	var backward Bundle
	if roots, err = u.Invert().roots(s, before); err == nil {
		backward, _, err = s.bundle(ctx, blobs, roots, s.reachable(after))
	}
	if err != nil {
		backward = Bundle{Requires: roots}
	}
	u.Forward, u.Backward, u.Objects = []Bundle{forward}, []Bundle{backward}, lacking
	return u, nil
}

// markShallow notes the commits at which history ends. That may change only for
// new commits: git prunes what lies behind a new end, and an update does not carry
// what lies behind an old one.
func (s *Store) markShallow(before, after Snapshot) error {
	ends := func(snapshot Snapshot) map[ID]bool {
		ids := map[ID]bool{}
		for line := range strings.Lines(string(snapshot[shallowFile])) {
			ids[ID(strings.ToLower(line[:min(len(line), 2*s.format.size())]))] = true // git ignores the rest of the line
		}
		return ids
	}
	old, now := ends(before), ends(after)
	maps.Copy(s.shallow, old)
	maps.Copy(s.shallow, now)
	for id := range s.shallow {
		if old[id] != now[id] && s.owns(id) {
			return errors.New("it changes the depth of its history, as `git fetch --depth` and `--unshallow` do: run it yourself")
		}
	}
	return nil
}

func (u *Update) addEdit(s *Store, name string, before, after Snapshot) error {
	switch Classify(name) {
	case Ref:
		e := RefEdit{name, before.Value(name), after.Value(name)}
		if e.From != e.To {
			u.Refs = append(u.Refs, e)
			return e.validate(s)
		}
	case Log:
		worktree, own := CutWorktree(name)
		old, now := u.Format.parseLog(before[name]), u.Format.parseLog(after[name])
		e := LogEdit{Ref: worktree + strings.TrimPrefix(own, "logs/"), Added: without(now, old)}
		if e.Ref == Stash {
			e.Removed = without(old, now)
		}
		if len(e.Added)+len(e.Removed) > 0 && validRefName(e.Ref) {
			u.Logs = append(u.Logs, e)
		}
	default:
		from, errFrom := u.Format.valueOf(name, before[name])
		to, err := u.Format.valueOf(name, after[name])
		if !utf8.ValidString(name) {
			err = fmt.Errorf("the name %q is not UTF-8", name)
		}
		if from != to {
			u.Files = append(u.Files, FileEdit{name, Content{Value: from}, Content{Value: to}})
		}
		return cmp.Or(errFrom, err)
	}
	return nil
}

func (e RefEdit) validate(s *Store) (err error) {
	target, isSymbolic := strings.CutPrefix(e.To, symbolic)
	switch {
	case !validRefName(e.Name):
		return fmt.Errorf("%q is not a valid name for a ref", e.Name)
	case isSymbolic && (!strings.HasPrefix(target, "refs/") || !validRefName(target)):
		return fmt.Errorf("%s points at %.80q, which is not a valid name for a ref", e.Name, target)
	case isSymbolic || e.To == "":
	case isHead(e.Name) || strings.HasPrefix(e.Name, "refs/heads/"):
		_, err = s.Commit(ID(e.To))
	default:
		_, _, _, err = s.peel(ID(e.To))
	}
	if err != nil {
		return fmt.Errorf("%s is broken: %w", e.Name, err)
	}
	return nil
}

// valueOf returns [Content.Value] for a file's data, which is nil if there is no file.
func (f Format) valueOf(name string, data []byte) (string, error) {
	if data == nil {
		return "", nil
	} else if Classify(name) != IndexFile {
		return storage.Hash(data), nil
	}
	index, err := ParseIndex(data, f)
	if err != nil {
		return "", err
	}
	return index.value(), nil
}

// addDependencies ties a worktree's HEAD, its branch and its index together. An
// index that was made for one commit would undo the changes of any other.
func (u *Update) addDependencies(before, after Snapshot) {
	edited, listed := map[string]bool{}, map[string]bool{}
	for _, e := range u.Refs {
		edited[e.Name], listed[e.Name] = true, true
	}
	for _, e := range u.Files {
		if worktree, _ := CutWorktree(e.Name); Classify(e.Name) != Hint {
			edited[worktree+"HEAD"] = true
		}
	}
	for _, worktree := range append(before.Worktrees(), after.Worktrees()...) {
		tied := []string{worktree + "HEAD"}
		for _, s := range []Snapshot{before, after} {
			if branch, ok := strings.CutPrefix(s.Value(worktree+"HEAD"), symbolic); ok && validRefName(branch) {
				tied = append(tied, branch)
			}
		}
		if !slices.ContainsFunc(tied, func(name string) bool { return edited[name] }) {
			continue
		}
		for _, name := range tied {
			if !listed[name] {
				u.Refs, listed[name] = append(u.Refs, RefEdit{name, before.Value(name), before.Value(name)}), true
			}
		}
	}
	slices.SortFunc(u.Refs, func(a, b RefEdit) int { return strings.Compare(a.Name, b.Name) })
}

func (u *Update) storeFiles(ctx context.Context, blobs storage.Blobs, before, after Snapshot) error {
	store := func(name string, data []byte, c *Content) (err error) {
		if c.Value == "" {
			return nil
		}
		if Classify(name) == IndexFile {
			index, err := ParseIndex(data, u.Format)
			if err != nil {
				return err
			}
			// Git commits the cached trees without looking at the entries, which are what was shown.
			index.trees = nil
			data = index.Encode()
		}
		c.Blob, _, err = blobs.Put(ctx, bytes.NewReader(data))
		return err
	}
	for i := range u.Files {
		e := &u.Files[i]
		if err := errors.Join(store(e.Name, before[e.Name], &e.From), store(e.Name, after[e.Name], &e.To)); err != nil {
			return err
		}
	}
	return nil
}

// reachable returns the objects that a snapshot's refs and stash keep git from pruning.
func (s *Store) reachable(snapshot Snapshot) []ID {
	return append(snapshot.Tips(), idsOf(s.format.parseLog(snapshot[logOf(Stash)]))...)
}

// roots returns the objects that the update refers to. The snapshot is its result.
func (u *Update) roots(s *Store, result Snapshot) (roots []ID, err error) {
	for _, e := range u.Refs {
		if id := result.Resolve(e.Name); id != "" && e.From != e.To {
			roots = append(roots, id)
		}
	}
	for _, e := range u.Logs {
		for _, id := range idsOf(e.Added) {
			if e.Ref == Stash || !s.owns(id) && s.has(id) {
				roots = append(roots, id)
			}
		}
	}
	for _, e := range u.Files {
		if Classify(e.Name) != IndexFile {
			// Files such as MERGE_HEAD and an automatic stash begin their lines with objects.
			for line := range strings.Lines(string(result[e.Name])) {
				if words := strings.Fields(line); len(words) > 0 && s.has(ID(words[0])) {
					roots = append(roots, ID(words[0]))
				}
			}
		}
	}
	for _, worktree := range u.Worktrees() {
		staged, err := s.Staged(result, worktree)
		if err != nil {
			return roots, err
		}
		for _, d := range staged {
			if d.After.ID != "" && d.After.Mode != ModeSubmodule && (!s.partial || s.has(d.After.ID)) {
				roots = append(roots, d.After.ID)
			}
		}
	}
	return roots, nil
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
