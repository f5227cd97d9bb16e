//go:build unix

package diskfs

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/diskfs/xattr"
)

// dirFlags holds the flags of a directory that are kept, with the system's bit for each.
var dirFlags = map[fs.FileMode]uint32{fs.ModeSetgid: unix.S_ISGID, fs.ModeSticky: unix.S_ISVTX}

// setMetadata gives the entry called name its metadata. The entry is complete, and
// is about to take the place of the one called replaces, which need not exist. For
// a directory that stays in place, the two names are the same.
func (d *Dir) setMetadata(name, replaces string, meta Metadata) error {
	want, err := d.attributesFor(name, replaces, meta)
	if err != nil {
		return err
	}
	var uid, gid int
	sameGroup := true
	if _, err := fmt.Sscanf(want.Owner, "%d:%d", &uid, &gid); err == nil {
		// Only root can give a file away, but its owner can choose among their groups.
		if unix.Fchownat(d.fd, name, uid, gid, unix.AT_SYMLINK_NOFOLLOW) != nil {
			_ = unix.Fchownat(d.fd, name, -1, gid, unix.AT_SYMLINK_NOFOLLOW)
			stat, err := d.Stat(name)
			if err != nil {
				return err
			}
			sameGroup = stat.gid == gid
		}
	}
	if meta.Mode.Type() != fs.ModeSymlink {
		meta.Mode, want.Extended = xattr.Narrow(meta.Mode, want.Extended, sameGroup)
		err = d.withEntry(name, func(fd int) error { return setAttributes(fd, meta.Mode, want) })
	}
	if err != nil || meta.Modified.IsZero() || meta.Mode.IsDir() {
		return err
	}
	return d.setModified(name, meta.Modified)
}

// attributesFor chooses between the attributes in meta and those of the replaced entry.
func (d *Dir) attributesFor(name, replaces string, meta Metadata) (Attributes, error) {
	switch {
	case meta.Owner != "" && !meta.Keep:
		return meta.Attributes, nil
	case name == replaces && meta.Keep:
		return Attributes{}, nil
	case name == replaces:
		return meta.Attributes, nil
	}
	stat, err := d.Stat(replaces)
	if errors.Is(err, fs.ErrNotExist) || err == nil && stat.Mode.Type() != meta.Mode.Type() {
		return meta.Attributes, nil
	} else if err != nil {
		return Attributes{}, err
	}
	old, err := d.readAttributes(replaces, stat)
	if errors.Is(err, fs.ErrPermission) {
		old.Extended, err = meta.Extended, nil
	}
	if !meta.Keep && len(meta.Extended) > 0 {
		added := map[string][]byte{}
		maps.Copy(added, old.Extended)
		maps.Copy(added, meta.Extended)
		old.Extended = added
	}
	return old, err
}

func setAttributes(fd int, mode fs.FileMode, want Attributes) error {
	perm, exact := uint32(mode.Perm()), want.Owner != ""
	if mode.IsDir() {
		flags, err := flagsOf(fd)
		if err != nil {
			return err
		}
		if exact {
			flags = 0
		}
		for flag, bit := range dirFlags {
			if (flags|want.Flags)&flag != 0 {
				perm |= bit
			}
		}
	}
	if exact {
		present, err := xattr.List(fd)
		if err != nil {
			return err
		}
		for _, name := range present {
			if _, wanted := want.Extended[name]; !wanted {
				_ = unix.Fremovexattr(fd, name) // the system may insist on its own, such as a security label
			}
		}
	}
	// In reverse order the ACLs come after "user.", whose attributes need the write
	// permission that an ACL may take away.
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(want.Extended))) {
		if !xattr.IsCarried(name) {
			continue
		}
		if err := unix.Fsetxattr(fd, name, want.Extended[name], 0); err != nil && !isRefused(err) {
			return fmt.Errorf("setting the attribute %q: %w", name, err)
		}
	}
	if err := retry(func() error { return unix.Fchmod(fd, perm) }); !isRefused(err) {
		return err
	}
	return nil
}

// flagsOf returns those of dirFlags that a directory has.
func flagsOf(fd int) (flags fs.FileMode, err error) {
	var raw unix.Stat_t
	err = retry(func() error { return unix.Fstat(fd, &raw) })
	for flag, bit := range dirFlags {
		if uint32(raw.Mode)&bit != 0 { //nolint:unconvert // the field's type differs between systems
			flags |= flag
		}
	}
	return flags, err
}

// isRefused reports whether an error means that this user or this file system
// cannot have some metadata, as FAT cannot have permissions.
func isRefused(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, errors.ErrUnsupported)
}

func (d *Dir) attributes(name string) (Attributes, error) {
	stat, err := d.Stat(name)
	if err != nil {
		return Attributes{}, err
	}
	attributes, err := d.readAttributes(name, stat)
	if errors.Is(err, fs.ErrPermission) {
		err = nil
	}
	return attributes, err
}

// readAttributes returns the owner even if it fails.
func (d *Dir) readAttributes(name string, stat Stat) (Attributes, error) {
	a := Attributes{Owner: fmt.Sprintf("%d:%d", stat.uid, stat.gid)}
	if !stat.Mode.IsRegular() && !stat.Mode.IsDir() {
		return a, nil
	}
	err := d.withEntry(name, func(fd int) (err error) {
		if stat.Mode.IsDir() {
			if a.Flags, err = flagsOf(fd); err != nil {
				return err
			}
		}
		a.Extended, err = xattr.Read(fd)
		return err
	})
	return a, err
}

// withEntry calls fn with a file or a directory, open for reading.
func (d *Dir) withEntry(name string, fn func(fd int) error) error {
	fd, err := openat(d.fd, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return fn(fd)
}

func (d *Dir) defaultMode() (perm fs.FileMode, ok bool) { return xattr.DefaultMode(d.fd) }

func (d *Dir) setModified(name string, modified time.Time) error {
	times := make([]unix.Timespec, 2)
	var err error
	if times[1], err = unix.TimeToTimespec(modified); err != nil {
		return err
	}
	times[0] = unix.NsecToTimespec(time.Now().UnixNano())
	if err = unix.UtimesNanoAt(d.fd, name, times, unix.AT_SYMLINK_NOFOLLOW); isRefused(err) {
		return nil
	}
	return err
}

// startUmask is read before main starts, because reading the umask changes it for a moment.
var startUmask = func() fs.FileMode {
	mask := unix.Umask(0o077)
	unix.Umask(mask)
	return fs.FileMode(mask)
}()

// Umask returns the process's umask.
func Umask() fs.FileMode {
	status, _ := os.ReadFile("/proc/self/status")
	_, line, _ := strings.Cut(string(status), "\nUmask:")
	var mask fs.FileMode
	if _, err := fmt.Sscanf(line, "%o", &mask); err != nil {
		return startUmask
	}
	return mask
}
