package gitrepo

import (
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
