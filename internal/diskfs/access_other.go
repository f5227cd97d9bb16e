//go:build unix && !linux

package diskfs

import (
	"io/fs"

	"golang.org/x/sys/unix"
)

func (d *Dir) chmod(name string, perm fs.FileMode) error {
	var raw unix.Stat_t
	if err := unix.Fstatat(d.fd, name, &raw, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	return unix.Fchmodat(d.fd, name, uint32(raw.Mode)&specialBits|uint32(perm), unix.AT_SYMLINK_NOFOLLOW)
}

// InUse reports whether a program holds a lock on the file. This system has no cheap
// way to find one that only has it open.
func (f *File) InUse() bool { return f.isLocked() }

// Program returns "", because this system does not say who has a file open.
func Program(ID) string { return "" }
