//go:build unix

package diskfs

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"
)

// moveByLink is moveExclusive for a file system that lacks it. A link never replaces
// a name. What cannot be linked is renamed after a check, which a directory that has
// entries survives even if it appears between the two.
func (d *Dir) moveByLink(from string, dir *Dir, to string) error {
	switch err := unix.Linkat(d.fd, from, dir.fd, to, 0); {
	case errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrNotExist):
		return err
	case err == nil:
		// The link only claims the name. Unlinking from could remove a file that was
		// saved under it a moment ago, whereas a rename takes that file along.
		if err := unix.Renameat(d.fd, from, dir.fd, to); err != nil {
			return errors.Join(err, dir.remove(to, false))
		}
		// A rename does nothing if both names are links to one file.
		old, oldErr := d.Stat(from)
		if moved, err := dir.Stat(to); err != nil || oldErr != nil || old.ID != moved.ID {
			return err
		}
		return d.remove(from, false)
	}
	if _, err := dir.Stat(to); err == nil {
		return unix.EEXIST
	}
	return unix.Renameat(d.fd, from, dir.fd, to)
}

// unsupportedIfInvalid translates the error of a file system that does not know a rename's flags.
func unsupportedIfInvalid(err error) error {
	if errors.Is(err, unix.EINVAL) {
		return errors.ErrUnsupported
	}
	return err
}

func (d *Dir) checkWritable() error { return unix.Faccessat(d.fd, ".", unix.W_OK|unix.X_OK, 0) }

// isLocked reports whether another process holds a record lock on the file, as databases do.
func (f *File) isLocked() bool {
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	return unix.FcntlFlock(f.Fd(), unix.F_GETLK, &lock) == nil && lock.Type != unix.F_UNLCK
}

// specialBits are the setuid, setgid and sticky bits, which chmod keeps.
const specialBits = 0o7000
