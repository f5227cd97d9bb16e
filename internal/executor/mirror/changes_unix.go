//go:build unix

package mirror

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/diskfs/sparse"
)

// datedFrom is how far a file's modification time must be from its last change to
// count as chosen. A program may write a file, and rename it a little later.
const datedFrom = 10 * time.Second

// Changes calls fn with what commands did to the mirror since the last call.
// Applied in that order to the files that they saw, the changes give the files
// that they left. The removal of a directory follows the removal of its entries.
//
// After an error, from fn or a [*ConflictError], fn is not called again and the
// remaining changes are dropped. The caller must then discard what it staged.
func (t *Tree) Changes(ctx context.Context, src Source, fn func(Change) (Disposition, error)) error {
	w := &walker{Tree: t, ctx: ctx, src: src, fn: fn, staged: map[*node]bool{}}
	incomplete, moved := t.watcher.poll()
	if incomplete {
		t.root.markAll(needsWalk)
	}
	if src != nil && (t.moved || moved || t.unwatched || incomplete && (t.shared || !onlyRemovals(t.dir, filesName, t.root))) {
		w.origins = t.origins()
	}
	err := w.fromRoot()
	if err == nil && w.linked {
		// The file's other names may be anywhere, and the watcher reported only this one.
		t.root.markAll(needsWalk)
		err = w.fromRoot()
	}
	if err != nil {
		t.root.markAll(needsWalk)
	}
	t.moved = w.origins != nil && len(w.later) > 0
	return errors.Join(w.err, err)
}

// Discard has the next sync undo what commands did since the last call of
// Changes, except in scratch space if keepScratch is set.
func (t *Tree) Discard(keepScratch bool) error {
	return t.Changes(context.Background(), nil, func(c Change) (Disposition, error) {
		if keepScratch && t.scratch(c.Path) != "" {
			return Scratch, nil
		}
		return Drop, nil
	})
}

// SetShared says whether the mirror may hold writes that have not been reported,
// or get them at any moment, because a command runs in the background.
func (t *Tree) SetShared(shared bool) { t.shared = shared }

// A walker is one call of Changes.
type walker struct {
	*Tree
	ctx     context.Context
	src     Source
	fn      func(Change) (Disposition, error)
	err     error    // the first from fn, or the first conflict
	linked  bool     // a changed file has several names
	origins []origin // nil if nothing was moved
	later   map[*node]bool
	staged  map[*node]bool // the nodes for which this walk has staged anything
}

func (w *walker) fromRoot() error {
	if root, _, err := w.dir.stat(filesName); err != nil {
		return err
	} else if root.Mode.Perm() != 0o755 {
		if err := w.dir.chmod(filesName, 0o755); err != nil {
			return err
		}
	}
	return w.directory(w.dir, filesName, w.root, w.path)
}

// directory walks a directory and those below it, as far as they are marked.
func (w *walker) directory(parent dir, name string, n *node, p string) error {
	here, below := n.take(needsWalk)
	if !here && !below {
		return nil
	}
	d, err := parent.sub(name)
	if isMoved(err) {
		n.parent.mark(needsWalk)
		return nil
	} else if err != nil {
		return &fs.PathError{Op: "walk", Path: p, Err: err}
	}
	defer d.close()
	if here {
		if err := w.entries(d, n, p); err != nil {
			return err
		}
	}
	for name, c := range n.Children {
		if c.Local.Mode.IsDir() {
			if err := w.directory(d, name, c, join(p, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// entries compares one directory's entries with their nodes.
func (w *walker) entries(d dir, n *node, p string) error {
	w.watch(n, d)
	names, err := d.names()
	if err != nil {
		return &fs.PathError{Op: "walk", Path: p, Err: err}
	}
	respelled := w.respelled(n, names)
	for name, c := range n.Children {
		if c.Local.exists() {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	if len(respelled) > 0 { // the old spelling must go before the new one comes
		names = append(slices.Sorted(maps.Keys(respelled)), slices.DeleteFunc(names, func(name string) bool { return respelled[name] })...)
	}
	var changed []string
	for _, name := range slices.Compact(names) {
		now, linked, err := d.stat(name)
		if err != nil {
			return &fs.PathError{Op: "walk", Path: join(p, name), Err: err}
		}
		if respelled[name] {
			now, linked = stamp{}, false
		}
		if c := n.Children[name]; c == nil && !now.exists() || c != nil && c.Local == now && !c.written || w.later[c] {
			continue
		}
		if len(p)+1+len(name) > maxPathLength {
			w.fail(fmt.Errorf("the command made a path longer than %d bytes", maxPathLength))
			if err := d.removeAll(name); err != nil {
				return &fs.PathError{Op: "walk", Path: p, Err: err}
			}
			continue
		}
		w.linked = w.linked || linked
		c := n.child(name)
		if err := w.entry(d, name, c, join(p, name), now); err != nil {
			return &fs.PathError{Op: "walk", Path: join(p, name), Err: err}
		}
		if w.staged[c] {
			changed = append(changed, name)
		}
	}
	w.checkSource(n, p, changed, false)
	return nil
}

func (w *walker) fail(err error) {
	if w.err == nil {
		w.err = err
	}
}

func (w *walker) conflict(c *node, p string) {
	c.conflicted = true
	w.fail(&ConflictError{p})
}

// entry reports a path that is no longer as its node says.
func (w *walker) entry(d dir, name string, c *node, p string, now stamp) error {
	// A job may keep a file in place of a directory whose removal was not applied.
	coversDir := c.Source.Mode.IsDir() && !c.Local.Mode.IsDir()
	if c.Local.exists() && (!now.exists() || now.Mode.IsDir() != c.Local.Mode.IsDir()) {
		if !w.removed(c, p) || !now.exists() {
			return nil
		}
	}
	if !now.Mode.IsDir() {
		err := w.file(d, name, c, p, now)
		if coversDir && w.staged[c] {
			w.conflict(c, p)
		}
		return err
	}
	if now.identity() != c.Local.identity() {
		c.markAll(needsWalk)
	}
	change := Change{Path: p, Mode: now.Mode, From: w.originOf(c, now).path()}
	if now.Mode&ownerAccess != ownerAccess {
		if now.Mode |= ownerAccess; isMoved(d.chmod(name, now.Mode.Perm())) {
			return nil
		}
	}
	// A directory that was removed and made again is no change, if its mode is the same.
	if change.Mode == c.Local.Mode && change.From == "" && !c.Source.Synthetic {
		c.Local = now
		return nil
	}
	w.settle(c, now, w.report(c, change))
	return nil
}

// removed reports the removal of what a node had, and returns false if that is left for later.
func (w *walker) removed(c *node, p string) bool {
	var changed []string
	emptied := true
	for name, below := range c.Children {
		if below.Local.exists() && (w.later[below] || !w.removed(below, join(p, name))) {
			emptied = false
		}
		if w.staged[below] {
			changed = append(changed, name)
		}
	}
	disposition := Later
	if emptied {
		disposition = w.report(c, Change{Path: p, Removed: true, Mode: c.Local.Mode})
	}
	w.checkSource(c, p, changed, disposition == Staged && c.Local.Mode.IsDir())
	w.settle(c, stamp{}, disposition)
	if disposition == Staged && !w.shared {
		// The next sync drops the directory or copies it again, and needs these for neither.
		for _, below := range c.Children {
			delete(w.staged, below)
		}
		c.Children = nil
	}
	return disposition != Later
}

func (w *walker) file(d dir, name string, c *node, p string, now stamp) error {
	var sum hash.Hash
	var content io.Reader
	var file *os.File
	defer func() { file.Close() }()
	if w.shared && w.err == nil && now.Mode.IsRegular() && w.scratch(p) == "" {
		var err error
		if file, err = w.snapshot(d, name, now); err != nil {
			return err
		} else if file == nil {
			w.settle(c, now, Later)
			return nil
		}
	}
	open := func() (_ io.Reader, err error) {
		switch {
		case now.Mode.Type() == fs.ModeSymlink:
			var target string
			target, err = d.readlink(name)
			content = strings.NewReader(target)
		case file == nil:
			file, err = d.open(name, now.Mode.Perm())
			if content = file; now.Mode&0o400 == 0 {
				now, _, _ = d.stat(name) // opening it took a change of mode
			}
		default:
			content = file
		}
		if err != nil {
			return nil, &fs.PathError{Op: "read", Path: p, Err: err}
		}
		sum = sha256.New()
		content = io.TeeReader(io.LimitReader(content, now.Size), sum)
		return content, nil
	}
	was := w.originOf(c, now)
	attributes := was.attributes
	change := Change{Path: p, Mode: now.Mode, Size: now.Size, From: was.path(), Open: open}
	if !was.exists || now.Modified != was.modified {
		change.Modified = time.Unix(0, now.Modified)
		change.Dated = change.Modified.Sub(time.Unix(0, now.Changed)).Abs() > datedFrom
	}
	change.Extended = func() (values map[string][]byte) {
		if file != nil {
			var names []string
			values, names = attributesSince(int(file.Fd()), was.attributes.list())
			attributes = namesOf(names)
		}
		return values
	}
	disposition := w.report(c, change)
	if w.settle(c, now, disposition); disposition != Later {
		c.Attributes = attributes
	}
	if disposition == Staged && sum != nil {
		if _, err := io.Copy(io.Discard, content); err == nil {
			c.Hash = (*[sha256.Size]byte)(sum.Sum(nil))
		}
	}
	return nil
}

// snapshot copies a file that a running command may be writing. It returns nil
// if the file changed meanwhile.
func (w *walker) snapshot(d dir, name string, was stamp) (*os.File, error) {
	file, err := d.open(name, was.Mode.Perm())
	if isMoved(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	copied, err := os.CreateTemp(w.home+"/"+incomingName, "")
	if err != nil {
		return nil, err
	}
	copyAttributes(int(copied.Fd()), int(file.Fd()))
	err = sparse.Copy(copied, io.LimitReader(file, was.Size))
	err = errors.Join(err, os.Remove(copied.Name()))
	if now, _, _ := d.stat(name); now.Size != was.Size || now.Modified != was.Modified || now.Inode != was.Inode {
		return nil, copied.Close()
	}
	if _, seekErr := copied.Seek(0, io.SeekStart); err != nil || seekErr != nil {
		return nil, errors.Join(err, seekErr, copied.Close())
	}
	return copied, nil
}

// report passes a change to fn, unless there is nothing to tell.
func (w *walker) report(c *node, change Change) Disposition {
	w.fail(context.Cause(w.ctx))
	if w.err != nil || c.Source.Synthetic || change.Removed && !c.Source.Exists {
		return Drop
	}
	disposition, err := w.fn(change)
	if w.fail(err); err != nil {
		return Drop
	}
	return disposition
}

// settle records what is to become of a change.
func (w *walker) settle(c *node, now stamp, disposition Disposition) {
	if disposition == Later {
		if w.later == nil {
			w.later = map[*node]bool{}
		}
		w.later[c] = true
		c.parent.mark(needsWalk)
		return
	}
	if disposition == Staged {
		w.staged[c] = true
	}
	w.record(c, now, [...]state{Drop: dropped, Staged: staged, Scratch: scratch}[disposition])
	if disposition != Scratch {
		c.parent.mark(needsSync)
	}
}
