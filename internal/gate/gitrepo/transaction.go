package gitrepo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/paddock/paddock/internal/diskfs"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/internal/storage"
)

// groupedSync is the number of files above which one sync of the file system is faster than one for each.
const groupedSync = 32

// A Transaction applies one update to a repository. Its caller calls Lock, Check,
// Import and Write in that order, and must keep other transactions out meanwhile.
// Each step may be repeated after a crash.
type Transaction struct {
	update   *Update
	blobs    storage.Blobs
	root     *os.Root
	tree     *diskfs.Tree
	locked   map[string]bool
	resuming bool
	// current holds the refs and the update's files, as Check found them.
	current Snapshot
}

// Begin opens the git folder at a host path. Resuming says that a crash may have left the update partly applied.
func Begin(dir string, u *Update, blobs storage.Blobs, resuming bool) (*Transaction, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, diskfs.Cause(err)
	}
	tree, err := diskfs.Open(diskfs.Folder(dir))
	if err != nil {
		return nil, errors.Join(err, root.Close())
	}
	return &Transaction{update: u, blobs: blobs, root: root, tree: tree, locked: map[string]bool{}, resuming: resuming}, nil
}

// Close releases the locks and the folder.
func (t *Transaction) Close() {
	for name := range t.locked {
		t.unlock(name)
	}
	t.tree.Close()
	t.root.Close()
}

// MakeDir creates a folder in the git folder, with its parents.
func (t *Transaction) MakeDir(dir string) error { return t.root.MkdirAll(dir, 0o777) }

// Lock takes the locks that git would take for the same changes.
func (t *Transaction) Lock() error {
	var names []string
	for _, worktree := range t.update.Worktrees() {
		names = append(names, worktree+"index")
	}
	for _, e := range t.update.Refs {
		if names = append(names, e.Name); e.To == "" && e.From != "" {
			names = append(names, packedRefs)
		}
	}
	for _, e := range t.update.Logs {
		names = append(names, e.Ref)
	}
	for _, name := range names {
		if err := t.lock(name); err != nil {
			return err
		}
	}
	return nil
}

// Check returns the refs and files whose values are on neither side of the update.
func (t *Transaction) Check() (conflicts []string, err error) {
	if err := t.readRefs(); err != nil {
		return nil, err
	}
	listed, moved := map[string]bool{}, map[string]bool{}
	for _, e := range t.update.Refs {
		listed[e.Name], moved[e.Name] = true, e.From != e.To
		// A fetch moves these at any time, and its value is the better one.
		if !t.expects(e) && !strings.HasPrefix(e.Name, "refs/remotes/") {
			conflicts = append(conflicts, e.Name)
		}
	}
	result := t.result()
	if err := t.checkSpellings(result); err != nil {
		return nil, err
	}
	for name := range result {
		// Someone has checked out a branch that moves, or made one whose name is a folder of another's.
		branch, _ := strings.CutPrefix(result.Value(name), symbolic)
		clash := isHead(name) && !listed[name] && moved[branch]
		for dir := path.Dir(name); dir != "." && !clash; dir = path.Dir(dir) {
			clash = result[dir] != nil && (moved[dir] || moved[name])
		}
		if clash {
			conflicts = append(conflicts, name)
		}
	}
	for _, e := range t.update.Files {
		if Classify(e.Name) == Hint {
			continue
		}
		data, err := t.read(e.Name)
		if err != nil {
			return nil, err
		}
		if value, err := t.update.Format.valueOf(e.Name, data); err != nil || value != e.From.Value && value != e.To.Value {
			conflicts = append(conflicts, e.Name)
		}
	}
	slices.Sort(conflicts)
	return conflicts, nil
}

// InPlace returns the part of the update that the repository has. It must follow Check.
func (t *Transaction) InPlace() (*Update, error) {
	part := *t.update
	part.Refs, part.Files = nil, nil
	for _, e := range t.update.Refs {
		if value := t.current.Value(e.Name); value == e.To {
			part.Refs = append(part.Refs, e)
		} else if isHead(e.Name) { // it says which index to lock
			part.Refs = append(part.Refs, RefEdit{e.Name, value, value})
		}
	}
	for _, e := range t.update.Files {
		data, err := t.read(e.Name)
		if err != nil {
			return nil, err
		}
		if value, err := part.Format.valueOf(e.Name, data); err == nil && value == e.To.Value {
			part.Files = append(part.Files, e)
		}
	}
	part.Logs = slices.DeleteFunc(slices.Clone(part.Logs), func(log LogEdit) bool {
		return !slices.ContainsFunc(part.Refs, func(e RefEdit) bool { return e.Name == log.Ref && e.From != e.To })
	})
	return &part, nil
}

// checkSpellings fails if the disk would take a new ref, or its folder, for another.
func (t *Transaction) checkSpellings(result Snapshot) error {
	if t.resuming || !t.tree.IgnoresCase(diskfs.Folder(t.root.Name())) {
		return nil
	}
	spellings := map[string]string{}
	for _, isNew := range []bool{false, true} {
		for ref := range result {
			if _, existed := t.current[ref]; existed == isNew {
				continue
			}
			for name := ref; name != "."; name = path.Dir(name) {
				if other, ok := spellings[rules.Fold(name)]; ok && other != name && isNew {
					return fmt.Errorf("the disk takes %+q and %+q for one name: choose another name for the branch or tag", name, other)
				}
				spellings[rules.Fold(name)] = name
			}
		}
	}
	return nil
}

func (t *Transaction) expects(e RefEdit) bool {
	value := t.current.Value(e.Name)
	return value == e.From || value == e.To
}

// result returns the refs as they will be after the update.
func (t *Transaction) result() Snapshot {
	result := maps.Clone(t.current)
	for _, e := range t.update.Refs {
		if !t.expects(e) {
			continue
		}
		if result[e.Name] = []byte(e.To + "\n"); e.To == "" {
			delete(result, e.Name)
		}
	}
	return result
}

// read returns a file's content, or nil if there is no such file.
func (t *Transaction) read(name string) ([]byte, error) {
	file, err := t.tree.Open(name)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.EISDIR) || errors.Is(err, diskfs.ErrSpecial) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading %s: %w", name, err)
	}
	defer file.Close()
	return io.ReadAll(file)
}

// readRefs reads the packed refs last, since git packs a ref before it removes its file.
func (t *Transaction) readRefs() error {
	t.current = Snapshot{}
	err := fs.WalkDir(t.root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		switch kind := Classify(name); {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case entry.IsDir() && name != "." && kind != Ref && kind != Ignored:
			return fs.SkipDir
		case entry.Type().IsRegular() && validRefName(name):
			t.current[name], err = t.read(name)
		}
		return err
	})
	if err != nil {
		return err
	}
	maps.DeleteFunc(t.current, func(_ string, data []byte) bool { return data == nil })
	t.current[packedRefs], err = t.read(packedRefs)
	t.current.Unpack()
	return err
}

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
