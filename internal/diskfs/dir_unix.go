//go:build unix

package diskfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// KeepsModes reports whether files on this system have Unix permissions.
const KeepsModes = true

const usuallyIgnoresCase = runtime.GOOS == "darwin"

// A Dir is an open directory. Its methods take one element of a name.
type Dir struct {
	fd   int
	path string
	file *os.File // nil until asFile is called
}

// asFile wraps the descriptor. Most directories are opened for one operation on an
// entry, which takes less time than making an os.File.
func (d *Dir) asFile() *os.File {
	if d.file == nil {
		d.file = os.NewFile(uintptr(d.fd), d.path)
	}
	return d.file
}

func retry(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func openat(dir int, name string, flags int, perm uint32) (fd int, err error) {
	err = retry(func() error {
		fd, err = unix.Openat(dir, name, flags|unix.O_CLOEXEC, perm)
		return err
	})
	return fd, err
}

func openRoot(folder string) (*Dir, error) {
	fd, err := openat(unix.AT_FDCWD, folder, unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	return &Dir{fd, folder, os.NewFile(uintptr(fd), folder)}, nil
}

// Sub opens a subdirectory of d. If name is a link or a file, Sub reports that
// it does not exist.
func (d *Dir) Sub(name string) (*Dir, error) {
	fd, err := openat(d.fd, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
		return nil, unix.ENOENT
	} else if err != nil {
		return nil, err
	}
	return &Dir{fd: fd, path: d.path + "/" + name}, nil
}

// Close releases the directory.
func (d *Dir) Close() error {
	if d.file != nil {
		return Cause(d.file.Close())
	}
	fd := d.fd
	d.fd = -1
	return unix.Close(fd)
}

// List returns the names and types of the entries, unsorted. It can be called
// only once.
func (d *Dir) List() ([]fs.DirEntry, error) {
	entries, err := d.asFile().ReadDir(-1)
	return entries, Cause(err)
}

// Stat describes an entry.
func (d *Dir) Stat(name string) (Stat, error) {
	var raw unix.Stat_t
	if err := retry(func() error { return unix.Fstatat(d.fd, name, &raw, unix.AT_SYMLINK_NOFOLLOW) }); err != nil {
		return Stat{}, err
	}
	return newStat(&raw), nil
}

//nolint:unconvert // the fields' types differ between systems
func newStat(raw *unix.Stat_t) Stat {
	mode := fs.FileMode(raw.Mode) & fs.ModePerm
	switch raw.Mode & unix.S_IFMT {
	case unix.S_IFREG:
	case unix.S_IFDIR:
		mode |= fs.ModeDir
	case unix.S_IFLNK:
		mode |= fs.ModeSymlink
	case unix.S_IFIFO:
		mode |= fs.ModeNamedPipe
	case unix.S_IFSOCK:
		mode |= fs.ModeSocket
	default:
		mode |= fs.ModeDevice
	}
	return Stat{
		Mode: mode, Size: raw.Size, Holes: max(0, raw.Size-raw.Blocks*512),
		Modified: time.Unix(raw.Mtim.Unix()), Changed: time.Unix(raw.Ctim.Unix()),
		ID: ID{uint64(raw.Dev), raw.Ino}, Links: uint64(raw.Nlink),
		uid: int(raw.Uid), gid: int(raw.Gid),
	}
}

// Readlink returns a link's target.
func (d *Dir) Readlink(name string) (string, error) {
	var target [unix.PathMax]byte
	n, err := unix.Readlinkat(d.fd, name, target[:])
	if err != nil {
		return "", err
	}
	return string(target[:n]), nil
}

// A File is a regular file, open for reading. It wraps a raw descriptor, because
// a search opens thousands of files and os.File makes extra system calls for
// each.
type File struct {
	Stat Stat // as it was when opened
	fd   int
	read int64
	done bool
}

// Open opens a regular file. It does not block if name is a pipe or a device.
func (d *Dir) Open(name string) (*File, error) {
	fd, err := openat(d.fd, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if errors.Is(err, unix.ELOOP) {
		return nil, ErrSpecial
	} else if err != nil {
		return nil, err
	}
	var raw unix.Stat_t
	err = unix.Fstat(fd, &raw)
	file := &File{Stat: newStat(&raw), fd: fd}
	if err == nil {
		err = regular(file.Stat)
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

func (f *File) Read(p []byte) (n int, err error) {
	if f.done {
		return 0, io.EOF
	}
	err = retry(func() error {
		n, err = unix.Read(f.fd, p)
		return err
	})
	if err != nil {
		return 0, err
	}
	if n == 0 && len(p) > 0 {
		return 0, io.EOF
	}
	// Treat a short read that ends at the expected size as the end of the file,
	// which saves a system call.
	f.read += int64(n)
	f.done = n < len(p) && f.read == f.Stat.Size
	return n, nil
}

// Fd returns the descriptor, which is valid until Close.
func (f *File) Fd() uintptr { return uintptr(f.fd) }

// Close releases the file.
func (f *File) Close() error {
	fd := f.fd
	if fd < 0 {
		return fs.ErrClosed
	}
	f.fd = -1
	return unix.Close(fd)
}

func (d *Dir) create(name string) (*os.File, error) {
	fd, err := openat(d.fd, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

func (d *Dir) mkdir(name string) error           { return unix.Mkdirat(d.fd, name, 0o700) }
func (d *Dir) symlink(target, name string) error { return unix.Symlinkat(target, d.fd, name) }
func (d *Dir) rename(from, to string) error      { return unix.Renameat(d.fd, from, d.fd, to) }

func (d *Dir) remove(name string, isDir bool) error {
	if isDir {
		return unix.Unlinkat(d.fd, name, unix.AT_REMOVEDIR)
	}
	return unix.Unlinkat(d.fd, name, 0)
}

func (d *Dir) sync() error {
	// Some file systems cannot sync a directory.
	if err := d.asFile().Sync(); !errors.Is(err, unix.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return Cause(err)
	}
	return nil
}

// tryLock takes an exclusive lock that lasts until d is closed or the process dies.
func (d *Dir) tryLock() (bool, error) {
	switch err := retry(func() error { return unix.Flock(d.fd, unix.LOCK_EX|unix.LOCK_NB) }); {
	case err == nil:
		return true, nil
	case errors.Is(err, unix.EWOULDBLOCK):
		return false, nil
	default: // for example, NFS cannot lock directories
		return false, errors.ErrUnsupported
	}
}

// unlock releases the lock explicitly. Close is not enough, because a child
// process shares the lock between fork and exec.
func (d *Dir) unlock() { _ = unix.Flock(d.fd, unix.LOCK_UN) }
