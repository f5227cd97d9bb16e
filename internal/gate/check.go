package gate

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/paddock/paddock/internal/diskfs"
	"github.com/paddock/paddock/workspace"
)

// check returns a [*ConflictError] if the files differ from the before side of
// the set.
func (a *applier) check(ctx context.Context, judge func(string, item) error) error {
	var (
		conflicts []string
		listed    spellings
		made      = map[string]bool{} // entered directories that will exist
		remaining = map[string]int{}  // entries left in entered directories that must end up empty
		lastDir   string              // the last directory found to exist
		writable  string              // the last directory found to be writable
	)
	reader := a.newReader()
	defer reader.close()
	conflict := func(name string) {
		if len(conflicts) < maxConflicts {
			conflicts = append(conflicts, name)
		}
	}
	err := a.traverse(ctx, func(c workspace.Change) error {
		it, err := reader.stat(ctx, c.Path)
		if it.exists && a.findsPartner(ctx, &listed, c.Path) {
			it = item{}
		}
		if err == nil && judge != nil {
			err = judge(c.Path, it)
		}
		if err != nil {
			return err
		}
		ok, err := reader.isBefore(ctx, c, it)
		if err != nil {
			return err
		}
		// It is not a conflict if someone else has created the same folder.
		ok = ok || c.Before == nil && isDir(c.After) && it.isDir()
		dir := parent(c.Path)
		if ok && !it.exists && !made[dir] && dir != lastDir && !a.repoOwnsFolder(dir) {
			var above item
			above, err = reader.stat(ctx, dir)
			if ok = above.isDir() && !above.implied; ok {
				lastDir = dir
			}
		}
		if !ok {
			conflict(c.Path)
		}
		_, emptied := remaining[dir]
		if ok && err == nil && dir != writable && !staysInPlace(c) && (it.exists || !made[dir]) {
			writable, err = dir, pathError("write", c.Path, a.checkWritable(ctx, dir, a.undoing || emptied || made[dir]))
		}
		if emptied && it.exists && c.After == nil {
			remaining[dir]--
		}
		if isDir(c.After) {
			made[c.Path] = true
		} else if ok && err == nil && isDir(c.Before) {
			remaining[c.Path], err = a.countEntries(ctx, c.Path)
		}
		return errors.Join(err, ctx.Err())
	}, func(c workspace.Change) error {
		if remaining[c.Path] > 0 {
			conflict(c.Path)
		}
		delete(made, c.Path)
		delete(remaining, c.Path)
		return nil
	})
	if err == nil && conflicts != nil {
		return &ConflictError{conflicts}
	}
	return err
}

// matches reports whether the item at a path equals want. Any directory matches
// any other.
func (f *files) matches(ctx context.Context, name string, it item, want *node) (bool, error) {
	if want == nil || !it.exists {
		return want == nil && (!it.exists || it.implied), nil
	}
	got := nodeOf(it)
	if it.special() || got.Kind != want.Kind || isDir(got) {
		return isDir(got) && isDir(want), nil
	}
	m := f.gate.mountOf(name)
	keepsModes := m.state || m.onDisk() && diskfs.KeepsModes
	if got.Kind == fileKind && (got.Size != want.Size || keepsModes && got.Mode != want.Mode) {
		return false, nil
	}
	if got.Hash == "" {
		r, err := f.content(ctx, name, it)
		if isAbsent(err) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		defer r.Close()
		if got.Hash, _, err = digest(r); err != nil {
			return false, pathError("read", name, err)
		}
	}
	return got.Hash == want.Hash, nil
}

// A setReader examines a set's paths one after another. No folder's mode stops it.
type setReader struct {
	*applier
	trees map[*volume]*diskfs.Tree
}

func (a *applier) newReader() setReader { return setReader{a, map[*volume]*diskfs.Tree{}} }

func (r setReader) treeOf(vol *volume) *diskfs.Tree {
	if r.trees[vol] == nil {
		r.trees[vol] = vol.disk.Forced()
		r.trees[vol].KeepOpen(true)
	}
	return r.trees[vol]
}

func (r setReader) close() {
	for _, tree := range r.trees {
		tree.KeepOpen(false)
	}
}

// stat is like lstat.
func (r setReader) stat(ctx context.Context, name string) (item, error) {
	vol, err := r.volumeOf(ctx, name)
	if err != nil || !vol.onDisk() {
		return r.lstat(ctx, name)
	}
	it, err := statOnDisk(r.treeOf(vol), vol.rel(name))
	if err != nil {
		return it, pathError("stat", name, err)
	}
	return r.orImplied(name, it), nil
}

func statOnDisk(tree *diskfs.Tree, name string) (item, error) {
	stat, err := tree.Stat(name)
	if isAbsent(err) {
		return item{}, nil
	}
	return item{Stat: stat, exists: err == nil}, err
}

// isBefore reports whether a path is as the before side of its change says. It
// fails if the change would replace a file that a program has open for writing.
func (r setReader) isBefore(ctx context.Context, c workspace.Change, it item) (bool, error) {
	if c.Before == nil || !it.exists || it.isDir() || !r.gate.mountOf(c.Path).onDisk() {
		return r.matches(ctx, c.Path, it, c.Before)
	}
	vol, err := r.volumeOf(ctx, c.Path)
	if err != nil {
		return false, err
	}
	same, err := holds(r.treeOf(vol), vol.rel(c.Path), it, c.Before)
	if isTouch(c) {
		err = ignoreInUse(err)
	}
	sameMode := r.undoing || !diskfs.KeepsModes || nodeOf(it).Mode == c.Before.Mode
	return same && sameMode, explainInUse(c.Path, it, pathError("read", c.Path, err))
}

// checkWritable returns an error if a folder on a disk cannot be changed. With force,
// the mode of this user's own folder is no obstacle.
func (a *applier) checkWritable(ctx context.Context, dir string, force bool) error {
	vol, err := a.volumeOf(ctx, dir)
	if err != nil || vol.disk == nil {
		return err
	}
	tree := vol.disk
	if force {
		tree = tree.Forced()
	}
	if err := tree.CheckWritable(vol.rel(dir)); !isAbsent(err) {
		return err
	}
	return nil
}

func (a *applier) countEntries(ctx context.Context, dir string) (int, error) {
	vol, err := a.volumeOf(ctx, dir)
	if err != nil {
		return 0, err
	}
	if vol.disk != nil {
		names, err := vol.disk.Forced().Names(vol.rel(dir))
		if isAbsent(err) {
			err = nil
		}
		return len(names), pathError("list", dir, err)
	}
	list, err := a.list(ctx, dir, nil)
	return len(list.entries), err
}

var errInUse = errors.New("the file is in use")

func ignoreInUse(err error) error {
	if errors.Is(err, errInUse) {
		return nil
	}
	return err
}

// explainInUse replaces errInUse with an error that names the file and the program.
func explainInUse(name string, it item, err error) error {
	if errors.Is(err, errInUse) {
		return &InUseError{Path: name, Program: diskfs.Program(it.ID)}
	}
	return err
}

// holds reports whether the item on a disk has the kind and the content of one of the
// nodes, where nil stands for nothing. If a program has the file open for writing,
// the error is errInUse, and the answer still holds.
func holds(tree *diskfs.Tree, name string, it item, nodes ...*node) (bool, error) {
	if !it.exists {
		return slices.Contains(nodes, nil), nil
	}
	got := nodeOf(it)
	isLike := func(n *node) bool {
		return n != nil && n.Kind == got.Kind && (n.Kind != fileKind || n.Size == got.Size)
	}
	like := !it.special() && slices.ContainsFunc(nodes, isLike)
	if it.special() || it.isDir() {
		return like, nil
	}
	content, err := tree.Content(name)
	if isAbsent(err) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer content.Close()
	// Ask first: a writer that closes the file later has then been seen.
	var inUse error
	if file, ok := content.(*diskfs.File); ok && file.InUse() {
		inUse = errInUse
	}
	if !like {
		return false, inUse
	}
	// The limit ends the read of a file that keeps growing.
	if got.Hash, _, err = digest(io.LimitReader(content, max(got.Size, 4096)+1)); err != nil {
		return false, err
	}
	return slices.ContainsFunc(nodes, func(n *node) bool { return sameContent(n, got) }), inUse
}
