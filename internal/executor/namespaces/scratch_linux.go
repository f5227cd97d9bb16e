package namespaces

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A Scratch carries what commands write at some of a layer's paths from one
// jail to the next, as an overlay's lower directory. Elsewhere it holds only
// the directories that lead to those paths.
type Scratch struct {
	layer  *Layer
	dir    string
	covers func(string) bool
}

// AddScratch lays over the tree what earlier commands left in the host
// directory dir. covers must hold for all that is below a path that it holds
// for. Call it after [Layer.Hide] and before [Jail.Furnish].
func (l *Layer) AddScratch(dir string, covers func(string) bool) (*Scratch, error) {
	s := &Scratch{layer: l, dir: dir, covers: covers}
	return s, s.locked(func() error {
		if empty, err := s.prune(l.Path); empty || err != nil {
			return err
		}
		if !Within(dir, l.Lower) {
			l.scratch = s.kept(l.Path)
			return nil
		}
		// One layer of an overlay may not lie in another.
		l.scratch = path.Join(l.jail.inside, l.name, "scratch")
		return copyTree(s.kept(l.Path), l.staged("scratch", l.Path))
	})
}

// Save adds what the command did at the covered paths. Call it after
// [Layer.Changes], which enforces the limits and opens the directories.
func (s *Scratch) Save() error {
	return s.locked(func() error { return s.save(s.layer.Path, false) })
}

func (s *Scratch) kept(p string) string { return Rebase(p, s.layer.Path, s.dir+"/tree") }

// locked keeps other commands, of any process, from changing the directory under fn.
func (s *Scratch) locked(fn func() error) error {
	if err := os.MkdirAll(s.kept(s.layer.Path), 0o700); err != nil {
		return err
	}
	held, err := lock(s.dir, unix.LOCK_EX)
	if err != nil {
		return err
	}
	defer held.Close()
	return fn()
}

// prune removes from a kept directory what must not be shown any more.
func (s *Scratch) prune(dir string) (empty bool, err error) {
	list, err := os.ReadDir(s.kept(dir))
	if err != nil {
		return false, err
	}
	empty = true
	for _, item := range list {
		p := path.Join(dir, item.Name())
		stale, err := s.stale(p, item)
		if stale && err == nil {
			err = os.RemoveAll(s.kept(p))
		}
		if err != nil {
			return false, err
		}
		empty = empty && stale
	}
	return empty, nil
}

// stale reports whether a kept entry would stand in for something that is not
// covered, or for something newer. It prunes a directory that stays.
func (s *Scratch) stale(p string, item fs.DirEntry) (bool, error) {
	under := s.layer.own(p)
	if !s.covers(p) {
		if !item.IsDir() || under == nil || !under.IsDir() {
			return true, nil
		}
		if empty, err := s.prune(p); empty || err != nil {
			return true, err
		}
		return false, errors.Join(os.Chmod(s.kept(p), s.layer.shownMode(p)), s.layer.mirrorDirs("hide", p))
	}
	if under != nil && (!under.IsDir() || !item.IsDir()) {
		info, err := item.Info()
		if err != nil || s.changedSince(p, ChangeTime(info)) {
			return true, err
		}
	}
	if item.IsDir() {
		_, err := s.prune(p)
		return false, err
	}
	return under == nil && isWhiteout(item.Type()), nil
}

// changedSince reports whether anything that commands can see at or below p has changed.
func (s *Scratch) changedSince(p string, t time.Time) bool {
	info := s.layer.own(p)
	if info == nil || !ChangeTime(info).Before(t) {
		return info != nil
	}
	for _, name := range s.layer.names(p) {
		if s.changedSince(path.Join(p, name), t) {
			return true
		}
	}
	return false
}

// save merges a directory of the upper part into the kept one. fresh says that
// the command no longer saw what lay under it.
func (s *Scratch) save(dir string, fresh bool) error {
	upper := s.layer.staged("upper", dir)
	list, err := os.ReadDir(upper)
	if err != nil {
		return err
	}
	old, _ := os.Lstat(s.kept(dir))
	fresh = fresh || hasAttribute(upper, opaqueAttribute) || old != nil && !old.IsDir()
	if fresh {
		if err := os.RemoveAll(s.kept(dir)); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(s.kept(dir), 0o755); err != nil {
		return err
	}
	if fresh {
		for _, name := range s.layer.names(dir) {
			if err := s.remove(path.Join(dir, name)); err != nil {
				return err
			}
		}
	}
	for _, item := range list {
		switch p := path.Join(dir, item.Name()); {
		case item.IsDir():
			err = s.save(p, fresh)
		case s.covers(p) && item.Type()&^fs.ModeSymlink == 0:
			err = s.put(p)
		default:
			err = s.remove(p)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// put keeps a file or link, whole or not at all: a build would trust half of one.
func (s *Scratch) put(p string) error {
	partial := s.dir + "/partial"
	if err := errors.Join(os.RemoveAll(partial), copyTree(s.layer.staged("upper", p), partial)); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(s.kept(p)), os.Rename(partial, s.kept(p)))
}

// remove forgets what is kept at p and, if that is covered, hides the tree's file there.
func (s *Scratch) remove(p string) error {
	if err := os.RemoveAll(s.kept(p)); err != nil || !s.covers(p) || s.layer.own(p) == nil {
		return err
	}
	// A container's own overlay refuses whiteouts. The tree's file then shows again.
	if err := whiteout(s.kept(p)); !errors.Is(err, unix.EPERM) {
		return err
	}
	return nil
}

// copyTree copies permissions and times too, which builds go by, and no attributes.
func copyTree(from, to string) error {
	info, err := os.Lstat(from)
	switch {
	case err != nil:
		return err
	case isWhiteout(info.Mode()):
		return whiteout(to)
	case info.Mode().IsRegular():
		return copyFile(from, to, info)
	case !info.IsDir():
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		return os.Symlink(target, to)
	}
	list, err := os.ReadDir(from)
	if err := errors.Join(err, os.Mkdir(to, 0o700), os.Chmod(to, info.Mode().Perm())); err != nil {
		return err
	}
	for _, item := range list {
		if err := copyTree(path.Join(from, item.Name()), path.Join(to, item.Name())); err != nil {
			return err
		}
	}
	return nil
}

func copyFile(from, to string, info fs.FileInfo) error {
	source, err := Change{Mode: info.Mode(), source: from}.Open()
	if err != nil {
		return err
	}
	defer source.Close()
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, source)
	return errors.Join(err, file.Chmod(info.Mode().Perm()|0o400), file.Close(), os.Chtimes(to, time.Time{}, info.ModTime()))
}

// ChangeTime returns when a file last changed in any way. Programs cannot set it.
func ChangeTime(info fs.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix())
}
