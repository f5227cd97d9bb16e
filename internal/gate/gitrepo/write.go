package gitrepo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"

	"github.com/paddock/paddock/internal/diskfs"
)

// groupedSync is the number of files above which one sync of the file system is faster than one for each.
const groupedSync = 32

// Import adds the objects that the update needs. It replaces none that the repository has.
func (t *Transaction) Import(ctx context.Context) error {
	if err := errors.Join(t.MakeDir("objects"), t.MakeDir("refs")); err != nil {
		return err
	}
	store := OpenStore(t.update.Format, t.root, nil)
	defer store.Close()
	for _, bundle := range t.update.Forward {
		for _, id := range bundle.Requires {
			if !store.owns(id) {
				return fmt.Errorf("object %s is needed, and git has pruned it since: fetch it again and retry", id)
			}
		}
		w := t.tree.Writer("git", bundle.Count > groupedSync)
		err := bundle.each(ctx, t.blobs, func(id ID, loose io.Reader) error {
			if !t.update.Format.valid(id) || store.owns(id) && !t.isCutShort(id) {
				return nil
			}
			return t.put(w, loosePath(id), 0o444, loose)
		})
		if err := errors.Join(err, w.Sync()); err != nil {
			return err
		}
	}
	return nil
}

// isCutShort reports whether a power cut before a grouped sync kept an object's name and lost its bytes.
func (t *Transaction) isCutShort(id ID) bool {
	info, err := t.root.Lstat(loosePath(id))
	return err == nil && info.Size() == 0
}

func (t *Transaction) put(w *diskfs.Writer, name string, mode fs.FileMode, content io.Reader) error {
	err := t.MakeDir(path.Dir(name))
	if info, statErr := t.root.Lstat(name); statErr == nil && info.IsDir() {
		err = t.root.Remove(name) // git leaves the empty folder of deleted refs
	} else if statErr == nil {
		mode = info.Mode().Perm()
	}
	if err == nil {
		err = w.RemoveTemp(name)
	}
	if err == nil {
		err = w.Write(name, mode, content)
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", name, err)
	}
	return nil
}

func (t *Transaction) remove(w *diskfs.Writer, name string) error {
	if info, err := t.root.Lstat(name); err != nil || info.IsDir() {
		return nil
	}
	if err := w.Remove(name); err != nil {
		return fmt.Errorf("removing %s: %w", name, err)
	}
	t.Prune(path.Dir(name))
	return nil
}

// Write makes the changes. Check must have found no conflict.
func (t *Transaction) Write(ctx context.Context) (err error) {
	w, result := t.tree.Writer("git", false), t.result()
	defer func() { err = errors.Join(err, w.Sync()) }()
	if err := t.deleteRefs(w); err != nil {
		return err
	}
	for _, e := range t.update.Files {
		if err := t.writeFile(ctx, w, e); err != nil {
			return err
		}
	}
	if err := t.writeLogs(w, result); err != nil {
		return err
	}
	// HEAD sorts first and is written last, so that it never names a branch that is yet to be made.
	for _, e := range slices.Backward(t.update.Refs) {
		if value := result.Value(e.Name); value != "" && value != t.current.Value(e.Name) {
			if err := t.put(w, e.Name, 0o644, bytes.NewReader(result[e.Name])); err != nil {
				return err
			}
		}
	}
	return nil
}

// Revert puts back what a Write that failed had written.
func (t *Transaction) Revert(ctx context.Context) error {
	t.update = t.update.Invert()
	if err := errors.Join(t.Lock(), t.readRefs()); err != nil {
		return err
	}
	return t.Write(ctx)
}

func (t *Transaction) deleteRefs(w *diskfs.Writer) error {
	deleted := map[string]bool{}
	for _, e := range t.update.Refs {
		if e.To == "" && e.From != "" && t.expects(e) {
			deleted[e.Name] = true
		}
	}
	if len(deleted) == 0 {
		return nil
	}
	// The packed value goes first, or it would show through.
	packed, err := t.read(packedRefs)
	if kept := withoutPacked(packed, deleted); err == nil && len(kept) != len(packed) {
		err = t.put(w, packedRefs, 0o644, bytes.NewReader(kept))
	}
	if err != nil {
		return err
	}
	for name := range deleted {
		files := []string{name, logOf(name)}
		if worktree, own := CutWorktree(name); own == "HEAD" {
			for _, hint := range hints {
				files = append(files, worktree+hint)
			}
		}
		for _, file := range files {
			if err := t.remove(w, file); err != nil {
				return err
			}
		}
		t.unlock(name) // its folder may be in the way of a new ref
	}
	return nil
}

func (t *Transaction) writeFile(ctx context.Context, w *diskfs.Writer, e FileEdit) error {
	if e.To.Blob == "" {
		return t.remove(w, e.Name)
	}
	content, err := t.blobs.Open(ctx, e.To.Blob)
	if err != nil {
		return err
	}
	defer content.Close()
	return t.put(w, e.Name, 0o644, content)
}

// writeLogs edits the logs as they are now, so it does not matter what git has expired.
func (t *Transaction) writeLogs(w *diskfs.Writer, result Snapshot) error {
	f, edits := t.update.Format, map[string]LogEdit{}
	for _, e := range t.update.Refs {
		if t.update.Undo && t.expects(e) && result.Resolve(e.Name) != t.current.Resolve(e.Name) {
			edits[e.Name] = LogEdit{}
		}
	}
	for _, e := range t.update.Logs {
		edits[e.Ref] = e
	}
	store := OpenStore(f, t.root, nil)
	defer store.Close()
	missing := func(id ID) bool { return id != f.zero() && !store.owns(id) }
	for ref, e := range edits {
		old, err := t.read(logOf(ref))
		if err != nil {
			return err
		}
		entries, tip := f.parseLog(old), result.Resolve(ref)
		switch last := len(entries) - 1; {
		case tip == "":
			continue
		case ref == Stash:
			entries = without(entries, e.Removed)
			entries = append(entries, without(e.Added, entries)...)
			f.orderStash(entries, tip)
		case t.update.Undo && old != nil && (last < 0 || entries[last].New != tip):
			entries = append(entries, undoEntry(cmp.Or(t.current.Resolve(ref), f.zero()), tip))
		case t.resuming && len(entries) >= len(e.Added) && slices.EqualFunc(entries[len(entries)-len(e.Added):], e.Added, LogEntry.same):
			continue
		default:
			entries = append(entries, slices.DeleteFunc(slices.Clone(e.Added), func(e LogEntry) bool { return missing(e.Old) || missing(e.New) })...)
		}
		if data := encodeLog(entries); !bytes.Equal(data, old) {
			if err := t.put(w, logOf(ref), 0o644, bytes.NewReader(data)); err != nil {
				return err
			}
		}
	}
	return nil
}
