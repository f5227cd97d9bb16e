package diskfs

import (
	"errors"
	"io/fs"
	"path/filepath"

	"golang.org/x/sys/windows"
)

func (*Dir) exchange(_, _ string) error            { return errors.ErrUnsupported }
func (*Dir) moveByLink(string, *Dir, string) error { return errors.ErrUnsupported }
func (*Dir) checkWritable() error                  { return nil }

func (d *Dir) moveExclusive(from string, dir *Dir, to string) error {
	source, err := windows.UTF16PtrFromString(filepath.Join(d.root.Name(), from))
	if err != nil {
		return err
	}
	target, err := windows.UTF16PtrFromString(filepath.Join(dir.root.Name(), to))
	if err != nil {
		return err
	}
	return windows.MoveFileEx(source, target, 0)
}

func (d *Dir) chmod(name string, perm fs.FileMode) error { return Cause(d.root.Chmod(name, perm)) }

// InUse returns false. Windows itself refuses to rename a file that a program has
// open, unless the program allows that.
func (*File) InUse() bool { return false }

// Program returns "", because this system does not say who has a file open.
func Program(ID) string { return "" }
