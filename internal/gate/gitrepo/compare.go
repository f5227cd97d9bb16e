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
