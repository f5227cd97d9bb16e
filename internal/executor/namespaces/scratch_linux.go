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

	"github.com/paddock/paddock/internal/executor"
)

// A Scratch preserves what commands write to some of a layer's paths, the covered
// paths, and shows it to later sandboxes as a lower directory of the overlay. It
// stores nothing else but the parent directories of those paths.
type Scratch struct {
	layer  *Layer
	dir    string
	covers func(string) bool
}

// AddScratch overlays the files that earlier commands saved in the host directory
// dir. covers reports whether a path is scratch space; if it is true for a path,
// it must be true for everything below that path. Call AddScratch after
// [Layer.Hide] and before [Sandbox.MountSystem].
func (l *Layer) AddScratch(dir string, covers func(string) bool) (*Scratch, error) {
	s := &Scratch{layer: l, dir: dir, covers: covers}
	return s, s.locked(func() error {
		if empty, err := s.prune(l.Path); empty || err != nil {
			return err
		}
		if !executor.Within(dir, l.Lower) {
			l.scratch = s.savedPath(l.Path)
			return nil
		}
		// One layer of an overlay may not lie in another.
		l.scratch = path.Join(l.sandbox.childStateDir, l.name, "scratch")
		return copyTree(s.savedPath(l.Path), l.partPath("scratch", l.Path))
	})
}

// Save stores the command's changes to the covered paths. Call it after
// [Layer.Changes], which enforces the limits and makes the directories readable.
func (s *Scratch) Save() error {
	return s.locked(func() error { return s.save(s.layer.Path, false) })
}

func (s *Scratch) savedPath(p string) string { return executor.Rebase(p, s.layer.Path, s.dir+"/tree") }

// locked calls fn while holding a file lock, so that no other command in any
// process changes the saved files.
func (s *Scratch) locked(fn func() error) error {
	if err := os.MkdirAll(s.savedPath(s.layer.Path), 0o700); err != nil {
		return err
	}
	held, err := lock(s.dir, unix.LOCK_EX)
	if err != nil {
		return err
	}
	defer held.Close()
	return fn()
}

// prune removes the stale entries from a saved directory.
func (s *Scratch) prune(dir string) (empty bool, err error) {
	list, err := os.ReadDir(s.savedPath(dir))
	if err != nil {
		return false, err
	}
	empty = true
	for _, item := range list {
		p := path.Join(dir, item.Name())
		stale, err := s.stale(p, item)
		if stale && err == nil {
			err = os.RemoveAll(s.savedPath(p))
		}
		if err != nil {
			return false, err
		}
		empty = empty && stale
	}
	return empty, nil
}

// stale reports whether a saved entry would hide a path that is not covered, or a
// real file that is newer. If the entry is a directory that stays, stale prunes
// it.
func (s *Scratch) stale(p string, item fs.DirEntry) (bool, error) {
	under := s.layer.lstat(p)
	if !s.covers(p) {
		if !item.IsDir() || under == nil || !under.IsDir() {
			return true, nil
		}
		if empty, err := s.prune(p); empty || err != nil {
			return true, err
		}
		return false, errors.Join(os.Chmod(s.savedPath(p), s.layer.shownMode(p)), s.layer.mirrorDirs("hide", p))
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
	info := s.layer.lstat(p)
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

// save merges a directory of the upper part into the saved directory. fresh is
// true if the command replaced a parent, which hid the earlier contents.
func (s *Scratch) save(dir string, fresh bool) error {
	upper := s.layer.partPath("upper", dir)
	list, err := os.ReadDir(upper)
	if err != nil {
		return err
	}
	old, _ := os.Lstat(s.savedPath(dir))
	fresh = fresh || hasAttribute(upper, opaqueAttribute) || old != nil && !old.IsDir()
	if fresh {
		if err := os.RemoveAll(s.savedPath(dir)); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(s.savedPath(dir), 0o755); err != nil {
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

// put saves a file or link atomically, because a build would trust a partial file.
func (s *Scratch) put(p string) error {
	partial := s.dir + "/partial"
	if err := errors.Join(os.RemoveAll(partial), copyTree(s.layer.partPath("upper", p), partial)); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(s.savedPath(p)), os.Rename(partial, s.savedPath(p)))
}

// remove deletes the saved entry at p. If p is covered, remove also hides the
// lower tree's file there.
func (s *Scratch) remove(p string) error {
	if err := os.RemoveAll(s.savedPath(p)); err != nil || !s.covers(p) || s.layer.lstat(p) == nil {
		return err
	}
	// A container's overlay file system refuses whiteouts. In that case the lower
	// tree's file becomes visible again.
	if err := whiteout(s.savedPath(p)); !errors.Is(err, unix.EPERM) {
		return err
	}
	return nil
}

// copyTree copies a tree with its permissions and file modification times, which
// builds depend on. It does not copy extended attributes.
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

// ChangeTime returns a file's ctime. Unlike the modification time, it cannot be
// set by programs.
func ChangeTime(info fs.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix())
}
