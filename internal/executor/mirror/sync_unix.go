//go:build unix

package mirror

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"slices"

	"golang.org/x/sys/unix"
)

// Synced says what a sync did that its caller must act on.
type Synced struct {
	// Rebuilt reports that a synthetic entry had to be made again, so whatever
	// was mounted on it is no longer there.
	Rebuilt bool
	// Reset holds the scratch folders that were emptied of commands' files,
	// because something in them changed in the source.
	Reset []string
}

// Sync makes the mirror match src. It keeps scratch files and, in a shared tree,
// any write that [Tree.Changes] has not reported yet. If progress is not nil, it
// is called now and then during a long copy. The result is valid even after an error.
func (t *Tree) Sync(ctx context.Context, src Source, progress func(Progress)) (Synced, error) {
	// What a failed walk left behind, or a program on the host did to the mirror,
	// must not be taken for the next command's work.
	if !t.shared {
		if err := t.Discard(false); err != nil {
			return Synced{}, err
		}
	}
	dirs, all := src.Changed()
	if all {
		t.root.markAll(needsSync)
	}
	for _, p := range dirs {
		// A directory that the rules deny is shown only while it holds something readable.
		for n, _ := t.nearest(p); n != nil; n = n.parent {
			n.mark(needsSync)
		}
	}

	s := &syncer{Tree: t, ctx: ctx, src: src, outdated: map[string]bool{}}
	err := s.run(progress)
	if err == nil && s.resetScratch() {
		err = s.run(progress)
	}
	if err != nil {
		t.root.markAll(needsSync | needsWalk)
		return s.result, err
	}
	if t.unwatched {
		t.awaitTick()
	}
	return s.result, t.saveIfDue()
}

// A syncer is one call of Sync. It first walks the tree, removing files and
// making directories, and then copies, so that it knows beforehand how much
// room the copies need.
type syncer struct {
	*Tree
	ctx      context.Context
	src      Source
	batches  []*batch
	outdated map[string]bool // scratch folders in which the source has changed
	result   Synced
}

func (s *syncer) run(progress func(Progress)) error {
	s.batches = nil
	if err := s.directory(s.root, s.path, false); err != nil {
		return err
	}
	return s.copyBatches(progress)
}

// resetScratch drops what commands left in the outdated scratch folders. A mix
// of their build output and the host's would be neither.
func (s *syncer) resetScratch() (found bool) {
	for top := range s.outdated {
		var dropping bool
		if n, exact := s.nearest(top); exact && n != s.root {
			n.each(top, func(n *node, _ string) {
				if n.State == scratch {
					n.State, dropping = dropped, true
					n.parent.mark(needsSync)
				}
			})
		}
		if dropping {
			s.result.Reset, found = append(s.result.Reset, top), true
		}
	}
	return found
}

// directory syncs a directory and those below it, as far as they are marked.
// fresh says that this sync has just made the directory.
func (s *syncer) directory(n *node, p string, fresh bool) error {
	here, below := n.take(needsSync)
	if !here && !below && !fresh {
		return nil
	}
	if err := context.Cause(s.ctx); err != nil {
		return err
	}
	var made map[string]bool
	if here || fresh {
		var err error
		if made, err = s.entries(n, p, fresh); err != nil {
			return err
		}
	}
	for name, c := range n.Children {
		if c.isDir() {
			if err := s.directory(c, join(p, name), made[name]); err != nil {
				return err
			}
		}
	}
	return nil
}

// entries syncs one directory's entries, and returns the directories that it made.
func (s *syncer) entries(n *node, p string, fresh bool) (made map[string]bool, err error) {
	listed, err := s.src.List(s.ctx, p)
	if err != nil {
		return nil, err
	}
	if err := s.checkSpellings(p, listed); err != nil {
		return nil, err
	}
	if err := s.syncDefaultMode(p); err != nil {
		return nil, &fs.PathError{Op: "mirror", Path: p, Err: err}
	}
	wanted := make(map[string]*Entry, len(listed))
	b := &batch{node: n, path: p, fresh: fresh}
	for i, e := range listed {
		switch {
		case len(p)+1+len(e.Name) > maxPathLength:
		case fresh && !e.Mode.IsDir() && !e.Synthetic:
			// The copier adds the node, so that a first sync does not hold both for every file.
			b.files = append(b.files, e)
		default:
			wanted[e.Name] = &listed[i]
			n.child(e.Name)
		}
	}

	d := dir(-1) // opened only if something is to be done, which is rare
	defer func() { d.close() }()
	for _, name := range unwantedFirst(n, wanted) {
		c, e, at := n.Children[name], wanted[name], join(p, name)
		if applied, err := s.wasApplied(c, at, e); err != nil {
			return nil, &fs.PathError{Op: "mirror", Path: at, Err: err}
		} else if applied {
			s.adopt(c, name, e)
			continue
		}
		if changed := c.Source != originalOf(e); !changed && (c.State == synced || c.State == scratch) && (c.Source.Exists || c.Local.exists()) {
			continue
		} else if changed && !fresh && (e == nil || c.isNew(e)) {
			if top := s.scratch(at); top != "" {
				s.outdated[top] = true
			}
		}
		if !n.Local.Mode.IsDir() && n != s.root {
			if s.scratch(p) == "" {
				n.mark(needsSync) // the directory itself is postponed
				return nil, nil
			}
			// Commands removed this scratch directory, and it stays removed unless it is reset.
			c.Source, c.State = originalOf(e), scratch
			continue
		}
		if d < 0 {
			if d, err = s.open(p); isMoved(err) {
				n.mark(needsSync) // by a running command, so the next walk reports it
				return nil, nil
			} else if err != nil {
				return nil, &fs.PathError{Op: "mirror", Path: p, Err: err}
			}
		}
		switch step, err := s.entry(d, name, c, e, fresh); {
		case err != nil:
			return nil, &fs.PathError{Op: "mirror", Path: at, Err: err}
		case step == copyFile:
			b.files = append(b.files, *e)
		case step == fillDir:
			if made == nil {
				made = map[string]bool{}
			}
			made[name] = true
		case step == postponed:
			n.mark(needsSync | needsWalk)
		case e == nil:
			delete(n.Children, name)
		}
	}
	if fresh || len(b.files) > 0 {
		b.files = slices.Clone(b.files) // without spare capacity, since a first sync holds every batch at once
		s.batches = append(s.batches, b)
	}
	return made, nil
}

// isNew reports whether a changed entry has content that no sync has met before.
func (n *node) isNew(e *Entry) bool {
	bothDirs := n.Source.Mode.IsDir() && e.Mode.IsDir()
	return !bothDirs && (n.Unread == nil || *n.Unread != originalOf(e))
}

// A step is what remains to be done for an entry.
type step int

const (
	done step = iota
	copyFile
	fillDir
	postponed // a running command has written to it
)

// entry brings one path in line with e, which is nil if the source has nothing there.
func (s *syncer) entry(d dir, name string, c *node, e *Entry, fresh bool) (step, error) {
	want := originalOf(e)
	if !fresh {
		now, _, err := d.stat(name)
		if now.exists() && s.isTaken(c, name) {
			if e == nil {
				return done, nil
			}
			return postponed, nil
		}
		// More writes to a file in conflict could only be conflicts too, and would
		// fail every walk for as long as a job appends to it.
		lost := c.conflicted && now.Mode.IsRegular() && c.Local.Mode.IsRegular()
		if err != nil || now != c.Local && s.shared && !lost {
			return postponed, err
		}
		c.Local = now // removing a hard link, for one, changes the other names unreported
	}
	s.result.Rebuilt = s.result.Rebuilt || want.Synthetic && (c.State != synced || !c.Local.exists())

	if want.Mode.IsDir() && c.Local.Mode.IsDir() {
		local := c.Local
		if local.Mode = want.Mode | ownerAccess; local != c.Local {
			if err := d.chmod(name, local.Mode.Perm()); err != nil {
				return done, err
			}
		}
		c.Source = want
		s.record(c, local, synced)
		c.mark(needsSync)
		return done, nil
	}
	// A file that replaces a file is moved over it, so that a watcher never finds it missing.
	if c.Local.exists() && (!want.Exists || want.Mode.IsDir() || c.Local.Mode.IsDir()) {
		if gone, err := s.remove(d, name, c); err != nil || !gone {
			return postponed, err
		}
	}
	c.Children = nil
	switch {
	case !want.Exists:
		return done, nil
	case !want.Mode.IsDir():
		return copyFile, nil
	}
	local, err := d.mkdir(name, want.Mode.Perm())
	if err == nil {
		c.Source = want
		s.record(c, local, synced)
	}
	return fillDir, err
}

// wasApplied reports whether the source now has the change that was staged from the mirror.
func (s *syncer) wasApplied(c *node, p string, e *Entry) (bool, error) {
	switch {
	case c.State != staged:
		return false, nil
	case e == nil:
		return !c.Local.exists(), nil
	case e.Synthetic:
		return false, nil
	case e.Mode.IsDir():
		return e.Mode|ownerAccess == c.Local.Mode, nil
	case c.Hash == nil || e.Mode.Type() != c.Local.Mode.Type() || e.Size != c.Local.Size || e.Mode.IsRegular() && e.Mode != c.Local.Mode:
		return false, nil
	}
	content, err := s.src.Open(s.ctx, p)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer content.Close()
	sum := sha256.New()
	var now checksum
	if _, err = io.CopyBuffer(io.MultiWriter(sum, &now), content, s.buffer[:]); err != nil || !bytes.Equal(sum.Sum(nil), c.Hash[:]) {
		return false, err
	}
	// A new time that was not applied is undone, unless a job may have the file open.
	if e.KeepsTime && !s.shared && c.Source == originalOf(e) && e.Modified.UnixNano() != c.Local.Modified {
		return false, nil
	}
	c.Checksum = &now
	return true, nil
}

// adopt records that a change was applied. It does not touch the mirror, where a
// job may have the file open, or may have changed the path again.
func (s *syncer) adopt(c *node, name string, e *Entry) {
	c.Source, c.State, c.Hash = originalOf(e), synced, nil
	s.unsaved++
	switch {
	case e == nil:
		delete(c.parent.Children, name)
	case e.Mode.IsDir():
		c.mark(needsSync)
	default:
		c.Children = nil
	}
}

// remove removes what the mirror is known to hold at a path. It leaves what a
// running command has written there since, and reports whether all is gone.
func (s *syncer) remove(d dir, name string, c *node) (gone bool, err error) {
	if !s.shared {
		s.record(c, stamp{}, dropped)
		return true, d.removeAll(name)
	}
	if now, _, err := d.stat(name); err != nil || now != c.Local {
		return false, err
	}
	if c.Local.Mode.IsDir() {
		inner, err := d.sub(name)
		if err != nil {
			return false, err
		}
		defer inner.close()
		for name, below := range c.Children {
			if gone, err := s.remove(inner, name, below); err != nil {
				return false, err
			} else if gone {
				delete(c.Children, name)
			}
		}
	}
	if err := d.remove(name, c.Local.Mode.IsDir()); errors.Is(err, unix.ENOTEMPTY) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	s.record(c, stamp{}, dropped)
	return true, nil
}
