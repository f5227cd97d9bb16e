package diskfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/windows"
)

// KeepsModes reports whether files on this system have Unix permissions.
const KeepsModes = false

const usuallyIgnoresCase = true

// A Dir is an open directory. Its methods take one element of a name.
type Dir struct {
	root *os.Root
	file *os.File
}

func newDir(root *os.Root, err error) (*Dir, error) {
	if err != nil {
		return nil, Cause(err)
	}
	file, err := root.Open(".")
	if err != nil {
		_ = root.Close()
		return nil, Cause(err)
	}
	return &Dir{root, file}, nil
}

func (d *Dir) asFile() *os.File { return d.file }

func openRoot(folder string) (*Dir, error) { return newDir(os.OpenRoot(folder)) }

// lstat rejects the names that Windows treats as aliases of another name:
// streams, trailing dots and spaces, and short names.
func (d *Dir) lstat(name string) (fs.FileInfo, error) {
	if name != "." && (strings.ContainsAny(name, `:\`) || strings.TrimRight(name, ". ") != name) {
		return nil, fs.ErrInvalid
	}
	info, err := d.root.Lstat(name)
	if err == nil && strings.Contains(name, "~") {
		long, err := filepath.EvalSymlinks(filepath.Join(d.root.Name(), name))
		if err != nil || !strings.EqualFold(filepath.Base(long), name) {
			return nil, fs.ErrInvalid
		}
	}
	return info, Cause(err)
}

// same reports whether an open file is the one that want describes, and not the
// target of a link.
func same(file *os.File, want fs.FileInfo) bool {
	got, err := file.Stat()
	return err == nil && os.SameFile(got, want)
}

// Sub opens a subdirectory of d. If name is a link or a file, Sub reports that
// it does not exist.
func (d *Dir) Sub(name string) (*Dir, error) {
	info, err := d.lstat(name)
	if err != nil {
		return nil, err
	}
	if info.Mode().Type() != fs.ModeDir {
		return nil, fs.ErrNotExist
	}
	sub, err := newDir(d.root.OpenRoot(name))
	if err == nil && !same(sub.file, info) {
		_ = sub.Close()
		return nil, fs.ErrNotExist
	}
	return sub, err
}

// Close releases the directory.
func (d *Dir) Close() error { return errors.Join(Cause(d.file.Close()), d.root.Close()) }

// List returns the names and types of the entries, unsorted. It can be called
// only once.
func (d *Dir) List() ([]fs.DirEntry, error) {
	entries, err := d.file.ReadDir(-1)
	return entries, Cause(err)
}

// Stat describes an entry.
func (d *Dir) Stat(name string) (Stat, error) {
	info, err := d.lstat(name)
	if err != nil {
		return Stat{}, err
	}
	if info.Mode().IsRegular() || info.IsDir() {
		if file, err := d.root.Open(name); err == nil {
			defer file.Close()
			return newStat(info, file), nil
		}
	}
	return newStat(info, nil), nil
}

func newStat(info fs.FileInfo, file *os.File) Stat {
	stat := Stat{Mode: info.Mode(), Size: info.Size(), Modified: info.ModTime(), Changed: info.ModTime(), Links: 1}
	var raw windows.ByHandleFileInformation
	if file != nil && windows.GetFileInformationByHandle(windows.Handle(file.Fd()), &raw) == nil {
		stat.ID = ID{uint64(raw.VolumeSerialNumber), uint64(raw.FileIndexHigh)<<32 | uint64(raw.FileIndexLow)}
		stat.Links = uint64(raw.NumberOfLinks)
	}
	return stat
}

// Readlink returns a link's target.
func (d *Dir) Readlink(name string) (string, error) {
	target, err := d.root.Readlink(name)
	return filepath.ToSlash(target), Cause(err)
}

// A File is a regular file, open for reading.
type File struct {
	Stat Stat // as it was when opened
	file *os.File
}

// Open opens a regular file.
func (d *Dir) Open(name string) (*File, error) {
	info, err := d.lstat(name)
	if err == nil {
		err = regular(Stat{Mode: info.Mode()})
	}
	if err != nil {
		return nil, err
	}
	file, err := d.root.Open(name)
	if err != nil {
		return nil, Cause(err)
	}
	if !same(file, info) {
		_ = file.Close()
		return nil, ErrSpecial
	}
	return &File{newStat(info, file), file}, nil
}

func (f *File) Read(p []byte) (int, error) {
	n, err := f.file.Read(p)
	return n, Cause(err)
}

// Close releases the file.
func (f *File) Close() error { return Cause(f.file.Close()) }

func (d *Dir) create(name string) (*os.File, error) {
	file, err := d.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	return file, Cause(err)
}

func (d *Dir) mkdir(name string) error           { return Cause(d.root.Mkdir(name, 0o700)) }
func (d *Dir) symlink(target, name string) error { return d.root.Symlink(target, name) }
func (d *Dir) rename(from, to string) error      { return d.root.Rename(from, to) }
func (d *Dir) remove(name string, _ bool) error  { return Cause(d.root.Remove(name)) }
func (*Dir) sync() error                         { return nil }
func (*Dir) tryLock() (bool, error)              { return false, errors.ErrUnsupported }
func (*Dir) unlock()                             {}
