package diskfs

import (
	"errors"
	"io"
	"io/fs"
	"path"
	"syscall"
)

// Create makes a file, a directory or a link under a name that is free. It is meant
// to take the place of replaces, an entry of the same directory that need not exist,
// and may get attributes from it. If Create fails, the caller removes what is left.
func (w *Writer) Create(name, replaces string, meta Metadata, content io.Reader) error {
	return w.change("create", name, func(dir *Dir, base string) error {
		switch {
		case meta.Mode.IsDir():
			return writeDir(dir, base, meta, false)
		case meta.Mode.Type() == fs.ModeSymlink:
			return writeLink(dir, base, path.Base(replaces), meta, content)
		}
		return w.writeFile(dir, base, path.Base(replaces), meta, content)
	})
}

// Move renames an entry. It never replaces one, but fails with [fs.ErrExist].
func (w *Writer) Move(from, to string) error {
	return w.change("move", to, func(toDir *Dir, toBase string) error {
		move := func(dir *Dir, base string) error {
			err := dir.moveExclusive(base, toDir, toBase)
			if errors.Is(err, errors.ErrUnsupported) {
				return dir.moveByLink(base, toDir, toBase)
			}
			return err
		}
		if path.Dir(from) == path.Dir(to) {
			return move(toDir, path.Base(from))
		}
		return w.change("move", from, move)
	})
}

// Exchange swaps two entries of one directory atomically. It fails with
// [errors.ErrUnsupported] where the system cannot do that.
func (w *Writer) Exchange(a, b string) error {
	return w.change("exchange", a, func(dir *Dir, base string) error { return dir.exchange(base, path.Base(b)) })
}

// Chmod sets the permissions of a file or a directory, whatever they are now.
func (w *Writer) Chmod(name string, perm fs.FileMode) error {
	return w.change("chmod", name, func(dir *Dir, base string) error { return dir.chmod(base, perm) })
}

// RemoveAll removes an entry with all that is in it, if it exists.
func (w *Writer) RemoveAll(name string) error {
	err := w.Remove(name)
	if IsNotEmpty(err) {
		var names []string
		names, err = w.tree.Names(name)
		for _, base := range names {
			if err := w.RemoveAll(name + "/" + base); err != nil {
				return err
			}
		}
		if err == nil {
			err = w.Remove(name)
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// IsNotEmpty reports whether an error of [Writer.Remove] means that the directory has entries.
func IsNotEmpty(err error) bool {
	return errors.Is(err, syscall.ENOTEMPTY) || errors.Is(err, fs.ErrExist)
}

// Names returns the names in a directory, unsorted.
func (t *Tree) Names(name string) (names []string, err error) {
	err = t.in("list", name, func(dir *Dir) error {
		own, err := dir.Sub(".")
		if err != nil {
			return err
		}
		defer own.Close()
		names, err = own.asFile().Readdirnames(-1)
		return Cause(err)
	})
	return names, err
}
