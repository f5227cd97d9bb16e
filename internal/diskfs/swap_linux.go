package diskfs

import (
	"io/fs"
	"strconv"

	"golang.org/x/sys/unix"
)

func (d *Dir) exchange(a, b string) error {
	return unsupportedIfInvalid(unix.Renameat2(d.fd, a, d.fd, b, unix.RENAME_EXCHANGE))
}

func (d *Dir) moveExclusive(from string, dir *Dir, to string) error {
	return unsupportedIfInvalid(unix.Renameat2(d.fd, from, dir.fd, to, unix.RENAME_NOREPLACE))
}

// chmod goes through /proc, because before Linux 6.6 fchmodat always follows a link.
func (d *Dir) chmod(name string, perm fs.FileMode) error {
	fd, err := openat(d.fd, name, unix.O_PATH|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	var raw unix.Stat_t
	if err := unix.Fstat(fd, &raw); err != nil {
		return err
	} else if raw.Mode&unix.S_IFMT == unix.S_IFLNK {
		return ErrSpecial
	}
	return unix.Chmod("/proc/self/fd/"+strconv.Itoa(fd), raw.Mode&specialBits|uint32(perm))
}
