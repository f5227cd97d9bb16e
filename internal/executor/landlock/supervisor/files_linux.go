package supervisor

import (
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A form describes a call that changes a file's attributes.
type form struct {
	naming naming
	// change applies the call's values, which begin at the given argument, to a pinned file.
	change func(c *call, first, file int) error
	flags  int // the argument that holds the AT flags, or 0
}

// A naming is how a call's first arguments name a file.
type naming int

const (
	byPath      naming = iota
	byLink             // a path whose last link is not followed
	byFile             // a descriptor
	byDir              // a folder's descriptor and a path
	byDirOrFile        // the same, or a descriptor and a null pointer
)

func attributeCalls() map[uint32]form {
	calls := olderAttributeCalls()
	calls[unix.SYS_FCHMOD] = form{byFile, setMode, 0}
	calls[unix.SYS_FCHMODAT] = form{byDir, setMode, 0}
	calls[unix.SYS_FCHMODAT2] = form{byDir, setMode, 3}
	calls[unix.SYS_FCHOWN] = form{byFile, setOwner, 0}
	calls[unix.SYS_FCHOWNAT] = form{byDir, setOwner, 4}
	calls[unix.SYS_UTIMENSAT] = form{byDirOrFile, setTimes(nanoseconds), 3}
	calls[unix.SYS_TRUNCATE] = form{byPath, setSize, 0}
	return calls
}

// changeAttribute makes a call for the caller, if its file lies where commands may
// write. Landlock lets no file be moved or linked across that border.
func (s *supervisor) changeAttribute(c *call, f form) error {
	file, first, err := f.pin(c)
	if err != nil {
		return err
	}
	defer unix.Close(file)
	place, err := os.Readlink(ownPath(file))
	switch {
	case err != nil:
		return err
	case within(place, s.Writable) || isAnonymous(place):
		return f.change(c, first, file)
	case place == os.DevNull && c.number == unix.SYS_UTIMENSAT:
		return nil // scripts touch it in place of a log
	}
	return unix.EPERM
}

// pin opens the call's file, and returns the argument that follows its name.
func (f form) pin(c *call) (file, next int, err error) {
	dir, flags, at := unix.AT_FDCWD, 0, 0
	if f.flags != 0 {
		flags = c.int(f.flags)
	}
	switch {
	case flags&^(unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH) != 0:
		return -1, 0, unix.EINVAL
	case f.naming == byFile:
		file, err = c.pinFile(c.int(0))
		return file, 1, err
	case f.naming == byDirOrFile && c.args[1] == 0:
		file, err = c.pinFile(c.int(0))
		return file, 2, err
	case f.naming == byLink:
		flags = unix.AT_SYMLINK_NOFOLLOW
	case f.naming != byPath:
		dir, at = c.int(0), 1
	}
	name, err := c.path(at)
	if err == nil {
		file, err = c.pinPath(dir, name, flags)
	}
	return file, at + 1, err
}

// pinFile opens what one of the caller's descriptors refers to.
func (c *call) pinFile(fd int) (int, error) {
	file, err := c.open("fd/"+strconv.Itoa(fd), unix.O_PATH)
	if errors.Is(err, unix.ENOENT) {
		return -1, unix.EBADF
	}
	return file, err
}

// pinPath opens a path as the caller would see it.
func (c *call) pinPath(dir int, name string, flags int) (start int, err error) {
	follow := flags&unix.AT_SYMLINK_NOFOLLOW == 0
	// C libraries name a descriptor by its link in /proc, where "self" is the caller.
	if fd, rest, ok := cutDescriptor(name); ok && (follow || rest != "") {
		dir, name, flags = fd, rest, unix.AT_EMPTY_PATH
	}
	switch {
	case name == "" && flags&unix.AT_EMPTY_PATH == 0:
		return -1, unix.ENOENT
	case dir == unix.AT_FDCWD || strings.HasPrefix(name, "/"):
		start, err = c.open("cwd", unix.O_PATH)
	default:
		start, err = c.pinFile(dir)
	}
	if err != nil || name == "" {
		return start, err
	}
	defer unix.Close(start)
	// The other links in /proc would lead to the supervisor's files, or to those of
	// processes that the caller may not look at.
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_MAGICLINKS}
	if !follow {
		how.Flags |= unix.O_NOFOLLOW
	}
	return unix.Openat2(start, name, &how)
}

// cutDescriptor splits a path that begins with one of the caller's descriptors.
func cutDescriptor(name string) (fd int, rest string, ok bool) {
	for _, prefix := range []string{"/proc/self/fd/", "/proc/thread-self/fd/", "/dev/fd/"} {
		if after, found := strings.CutPrefix(name, prefix); found {
			number, rest, _ := strings.Cut(after, "/")
			fd, err := strconv.ParseUint(number, 10, 31)
			return int(fd), strings.TrimLeft(rest, "/"), err == nil
		}
	}
	return 0, "", false
}

// ownPath names the very file that one of the supervisor's descriptors refers to.
func ownPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

func within(name string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return name == dir || strings.HasPrefix(name, dir+"/") })
}

// isAnonymous reports a file that only those who hold it can reach.
func isAnonymous(place string) bool {
	return strings.HasPrefix(place, "pipe:") || strings.HasPrefix(place, "socket:") ||
		strings.HasPrefix(place, "/memfd:") && strings.HasSuffix(place, " (deleted)")
}

func setMode(c *call, first, file int) error {
	var info unix.Stat_t
	if unix.Fstat(file, &info) == nil && info.Mode&unix.S_IFMT == unix.S_IFLNK {
		return unix.EOPNOTSUPP
	}
	return unix.Chmod(ownPath(file), uint32(c.args[first]))
}

func setOwner(c *call, first, file int) error {
	return unix.Fchownat(file, "", c.int(first), c.int(first+1), unix.AT_EMPTY_PATH)
}

func setSize(c *call, first, file int) error {
	return unix.Truncate(ownPath(file), int64(c.args[first]))
}

// The precisions in which calls take times, in nanoseconds.
const (
	nanoseconds  = 1
	microseconds = 1e3
	seconds      = 1e9
)

func setTimes(precision int64) func(c *call, first, file int) error {
	return func(c *call, first, file int) error {
		if c.args[first] == 0 {
			return unix.UtimesNanoAt(file, "", nil, unix.AT_EMPTY_PATH)
		}
		size := 16 // of one time: its seconds, and then its fraction
		if precision == seconds {
			size = 8
		}
		data, err := c.bytes(first, 2*size)
		if err != nil {
			return err
		}
		times := make([]unix.Timespec, 2)
		for i := range times {
			var fields [16]byte
			copy(fields[:], data[i*size:][:size])
			fraction := binary.NativeEndian.Uint64(fields[8:])
			if precision == microseconds && fraction >= 1e6 {
				return unix.EINVAL
			}
			binary.NativeEndian.PutUint64(fields[8:], fraction*uint64(precision))
			if _, err := binary.Decode(fields[:], binary.NativeEndian, &times[i]); err != nil {
				return err
			}
		}
		return unix.UtimesNanoAt(file, "", times, unix.AT_EMPTY_PATH)
	}
}
