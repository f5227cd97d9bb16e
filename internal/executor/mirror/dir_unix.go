//go:build unix

package mirror

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// ownerAccess is what the mirror needs on each of its directories.
const ownerAccess = 0o700

// A stamp identifies the state of a file in the mirror. The zero stamp means
// that there is no file. Commands can set every field but Changed and Born.
type stamp struct {
	Mode              fs.FileMode
	Inode             uint64
	Size              int64
	Modified, Changed int64
	Born              int64 // zero if the file system does not record it
}

func (s stamp) exists() bool { return s != stamp{} }

// stampOf leaves out a directory's size and times, which change with its entries.
func stampOf(raw *unix.Stat_t) stamp {
	s := stamp{Mode: fs.FileMode(raw.Mode) & fs.ModePerm, Inode: raw.Ino}
	switch raw.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		s.Mode |= fs.ModeDir
		return s
	case unix.S_IFLNK:
		s.Mode |= fs.ModeSymlink
	case unix.S_IFREG:
	default:
		s.Mode |= fs.ModeIrregular
	}
	s.Size, s.Modified, s.Changed = raw.Size, raw.Mtim.Nano(), raw.Ctim.Nano()
	return s
}

// A dir is the descriptor of an open directory. Its methods take one element of a path.
type dir int

func openDir(name string) (dir, error) {
	fd, err := unix.Open(name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return dir(fd), nil
}

func (d dir) close() { _ = unix.Close(int(d)) }

// sub opens a directory in d, unlocking it first if a command has locked it.
func (d dir) sub(name string) (dir, error) {
	const flags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
	fd, err := unix.Openat(int(d), name, flags, 0)
	if errors.Is(err, unix.EACCES) && d.chmod(name, ownerAccess) == nil {
		fd, err = unix.Openat(int(d), name, flags, 0)
	}
	return dir(fd), err
}

// below opens the directory at a relative path of one or more elements.
func (d dir) below(rel string) (dir, error) {
	at := d
	for name := range strings.SplitSeq(rel, "/") {
		next, err := at.sub(name)
		if at != d {
			at.close()
		}
		if err != nil {
			return -1, err
		}
		at = next
	}
	return at, nil
}

// stat returns the zero stamp for a missing file. linked reports a file with several names.
func (d dir) stat(name string) (s stamp, linked bool, err error) {
	var raw unix.Stat_t
	born, err := d.lstat(name, &raw)
	if errors.Is(err, unix.ENOENT) {
		return stamp{}, false, nil
	} else if err != nil {
		return stamp{}, false, err
	}
	s = stampOf(&raw)
	s.Born = born
	return s, s.Mode.IsRegular() && raw.Nlink > 1, nil
}

func (d dir) names() (names []string, err error) {
	var buffer [8 << 10]byte
	for {
		n, err := unix.ReadDirent(int(d), buffer[:])
		if err != nil || n <= 0 {
			return names, err
		}
		_, _, names = unix.ParseDirent(buffer[:n], -1, names)
	}
}

// open opens a regular file, whatever its permissions.
func (d dir) open(name string, perm fs.FileMode) (*os.File, error) {
	const flags = unix.O_RDONLY | unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC
	fd, err := unix.Openat(int(d), name, flags, 0)
	if errors.Is(err, unix.EACCES) && d.chmod(name, perm|0o400) == nil {
		fd, err = unix.Openat(int(d), name, flags, 0)
		_ = d.chmod(name, perm)
	}
	if err != nil {
		return nil, err
	}
	var raw unix.Stat_t
	if err := unix.Fstat(fd, &raw); err != nil || !stampOf(&raw).Mode.IsRegular() {
		unix.Close(fd)
		return nil, fs.ErrNotExist
	}
	return os.NewFile(uintptr(fd), name), nil
}

func (d dir) readlink(name string) (string, error) {
	var target [unix.PathMax]byte
	n, err := unix.Readlinkat(int(d), name, target[:])
	return string(target[:max(n, 0)]), err
}

// mkdir makes a directory that its owner can fill, whatever perm and the umask say.
func (d dir) mkdir(name string, perm fs.FileMode) (s stamp, err error) {
	if err := unix.Mkdirat(int(d), name, uint32(perm|ownerAccess)); err != nil {
		return s, err
	}
	if s, _, err = d.stat(name); err != nil || s.Mode.Perm() == perm|ownerAccess {
		return s, err
	}
	s.Mode = fs.ModeDir | perm | ownerAccess
	return s, d.chmod(name, perm|ownerAccess)
}

func (d dir) setModified(name string, modified time.Time) error {
	if modified.IsZero() {
		return nil
	}
	at := unix.NsecToTimespec(modified.UnixNano())
	return unix.UtimesNanoAt(int(d), name, []unix.Timespec{at, at}, unix.AT_SYMLINK_NOFOLLOW)
}

// remove removes a file or an empty directory, if it is there.
func (d dir) remove(name string, isDir bool) error {
	flags := 0
	if isDir {
		flags = unix.AT_REMOVEDIR
	}
	if err := unix.Unlinkat(int(d), name, flags); !errors.Is(err, unix.ENOENT) {
		return err
	}
	return nil
}

func (d dir) removeAll(name string) error {
	s, _, err := d.stat(name)
	if err == nil && s.Mode.IsDir() {
		err = d.empty(name)
	}
	if err != nil {
		return err
	}
	return d.remove(name, s.Mode.IsDir())
}

// empty removes all that a directory in d holds.
func (d dir) empty(name string) error {
	inner, err := d.sub(name)
	if err != nil {
		return err
	}
	defer inner.close()
	if err := unix.Fchmod(int(inner), ownerAccess); err != nil {
		return err
	}
	names, err := inner.names()
	for _, name := range names {
		err = errors.Join(err, inner.removeAll(name))
	}
	return err
}

// RemoveAll is [os.RemoveAll] for a tree that commands wrote, whatever permissions they left.
func RemoveAll(name string) error { return inParent(name, dir.removeAll) }

// Empty is [RemoveAll] for all that a directory holds.
func Empty(name string) error { return inParent(name, dir.empty) }

func inParent(name string, fn func(dir, string) error) error {
	parent, err := openDir(filepath.Dir(name))
	if err != nil {
		return err
	}
	defer parent.close()
	if err := fn(parent, filepath.Base(name)); err != nil {
		return &fs.PathError{Op: "remove", Path: name, Err: err}
	}
	return nil
}

// Space returns the bytes that are used and free on the file system of a path.
//
//nolint:unconvert // the fields' types differ between systems
func Space(name string) (used, free int64, err error) {
	var info unix.Statfs_t
	err = unix.Statfs(name, &info)
	return int64(info.Blocks-info.Bfree) * int64(info.Bsize), int64(info.Bavail) * int64(info.Bsize), err
}

// isMoved reports an error that a running command causes by moving or replacing a path.
func isMoved(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}
