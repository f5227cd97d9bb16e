// Package diskfs accesses the files of a host folder without ever following a
// symbolic link. Each element of a name is opened relative to its parent, so a
// link that appears between a check and an open is not followed either.
package diskfs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode"
)

// ErrSpecial is returned for a pipe, socket or device, none of which is ever read.
var ErrSpecial = errors.New("not a regular file")

// A Folder is the host path of a disk backend.
type Folder string

// An ID identifies a file uniquely on the host.
type ID struct{ Device, Inode uint64 }

// Stat describes a file, a directory or a link.
type Stat struct {
	Mode     fs.FileMode
	Size     int64
	Holes    int64 // how much of Size takes no room on the disk
	Modified time.Time
	Changed  time.Time // the last change of content or metadata, where the system records it
	ID       ID
	Links    uint64 // how many hard links the file has

	uid, gid int
}

// SameGroup reports whether two files belong to one group.
func (s Stat) SameGroup(other Stat) bool { return s.gid == other.gid }

// A Tree is an open host folder. Its methods take names in the form that
// backend.FS uses, and return errors that contain no path.
type Tree struct {
	root   *Dir
	forced bool
	// These are set only in a view that [Tree.KeepOpen] was called on.
	keeps    bool
	kept     *Dir
	keptName string
}

// Open opens a folder, following links in the folder's own path.
func Open(folder Folder) (*Tree, error) {
	root, err := openRoot(string(folder))
	if err != nil {
		return nil, err
	}
	return &Tree{root: root}, nil
}

// Close releases the folder.
func (t *Tree) Close() error { return t.root.Close() }

// Dir opens a directory, which the caller closes.
func (t *Tree) Dir(name string) (*Dir, error) {
	if !valid(name) {
		return nil, fs.ErrInvalid
	}
	if dir, err := t.root.subAtOnce(name); err == nil || errors.Is(err, fs.ErrNotExist) {
		return dir, err
	}
	dir := t.root
	for element := range strings.SplitSeq(name, "/") {
		next, err := dir.Sub(element)
		t.release(dir)
		if err != nil {
			return nil, err
		}
		dir = next
	}
	return dir, nil
}

// valid is fs.ValidPath for names that need not be UTF-8.
func valid(name string) bool { return fs.ValidPath(strings.ToValidUTF8(name, "?")) }

func (t *Tree) release(dir *Dir) {
	if dir != t.root {
		_ = dir.Close()
	}
}

// inParent performs one operation on an entry of a directory.
func inParent[T any](t *Tree, name string, fn func(*Dir, string) (T, error)) (result T, err error) {
	if !valid(name) {
		return result, fs.ErrInvalid
	}
	above, base := split(name)
	err = t.in("read", above, func(dir *Dir) (err error) {
		result, err = fn(dir, base)
		return err
	})
	return result, err
}

// split is like path.Dir and path.Base for a valid name, which needs no cleaning.
func split(name string) (dir, base string) {
	if i := strings.LastIndexByte(name, '/'); i >= 0 {
		return name[:i], name[i+1:]
	}
	return ".", name
}

// Stat describes the file, directory or link at name.
func (t *Tree) Stat(name string) (Stat, error) { return inParent(t, name, (*Dir).Stat) }

// Open opens a regular file.
func (t *Tree) Open(name string) (*File, error) {
	return inParent(t, name, func(dir *Dir, base string) (*File, error) {
		stat, err := dir.Stat(base)
		if err != nil {
			return nil, err
		}
		return t.openRegular(dir, base, stat)
	})
}

// Content returns a file's bytes or a link's target.
func (t *Tree) Content(name string) (io.ReadCloser, error) {
	return inParent(t, name, func(dir *Dir, base string) (io.ReadCloser, error) {
		stat, err := dir.Stat(base)
		if err != nil {
			return nil, err
		}
		if stat.Mode.Type() == fs.ModeSymlink {
			target, err := dir.Readlink(base)
			return io.NopCloser(strings.NewReader(target)), err
		}
		file, err := t.openRegular(dir, base, stat)
		if err != nil {
			return nil, err
		}
		return file, nil
	})
}

func regular(stat Stat) error {
	switch {
	case stat.Mode.IsRegular():
		return nil
	case stat.Mode.IsDir():
		return syscall.EISDIR
	}
	return ErrSpecial
}

// IgnoresCase reports whether the folder's file system ignores letter case. It
// finds out without writing, by looking up an existing name in the opposite
// case.
func (t *Tree) IgnoresCase(folder Folder) bool {
	if dir, err := t.Dir("."); err == nil {
		entries, _ := dir.asFile().ReadDir(64)
		_ = dir.Close()
		for _, entry := range entries {
			if ignores, known := probeCase(t.root, entry.Name()); known {
				return ignores
			}
		}
	}
	above, base := filepath.Split(string(folder))
	if dir, err := openRoot(above); err == nil {
		defer dir.Close()
		if ignores, known := probeCase(dir, base); known {
			return ignores
		}
	}
	return usuallyIgnoresCase
}

func probeCase(dir *Dir, name string) (ignores, known bool) {
	other := strings.Map(func(r rune) rune {
		if r < unicode.MaxASCII {
			if upper := unicode.ToUpper(r); upper != r {
				return upper
			}
			return unicode.ToLower(r)
		}
		return r
	}, name)
	if _, err := dir.Stat(name); other == name || err != nil {
		return false, false
	}
	if _, err := dir.Stat(other); err != nil {
		return false, true
	}
	// The inodes prove nothing: many FUSE and network file systems give each spelling its own.
	own, err := dir.Sub(".")
	if err != nil {
		return false, false
	}
	defer own.Close()
	names, err := own.asFile().Readdirnames(-1)
	return !slices.Contains(names, name) || !slices.Contains(names, other), err == nil
}

// Real returns a folder's absolute path, with links resolved.
func Real(folder Folder) (Folder, error) {
	abs, err := filepath.Abs(string(folder))
	if err == nil {
		abs, err = filepath.EvalSymlinks(abs)
	}
	if err != nil {
		return "", fmt.Errorf("folder %s: %w", folder, Cause(err))
	}
	return Folder(abs), nil
}

// Cause strips the path from an error of package os.
func Cause(err error) error {
	if pathErr, ok := err.(*fs.PathError); ok { //nolint:errorlint // a wrapping error must keep its message
		return pathErr.Err
	}
	return err
}
