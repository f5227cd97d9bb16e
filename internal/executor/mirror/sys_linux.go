package mirror

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"strconv"

	"golang.org/x/sys/unix"
)

func descriptorPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// chmod pins the file first, because Linux's chmod follows links, and a running
// command could swap in a link to a file of the host's.
func (d dir) chmod(name string, perm fs.FileMode) error {
	fd, err := unix.Openat(int(d), name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	var raw unix.Stat_t
	if err := unix.Fstat(fd, &raw); err != nil || raw.Mode&unix.S_IFMT == unix.S_IFLNK {
		return unix.ELOOP
	}
	return unix.Chmod(descriptorPath(fd), uint32(perm))
}

// lstat fills in the fields of raw that a stamp needs, and returns when the file was created.
func (d dir) lstat(name string, raw *unix.Stat_t) (born int64, err error) {
	var x unix.Statx_t
	err = unix.Statx(int(d), name, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BASIC_STATS|unix.STATX_BTIME, &x)
	if errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EPERM) { // old containers forbid statx
		return 0, unix.Fstatat(int(d), name, raw, unix.AT_SYMLINK_NOFOLLOW)
	}
	nanoseconds := func(t unix.StatxTimestamp) int64 { return t.Sec*1e9 + int64(t.Nsec) }
	raw.Mode, raw.Ino, raw.Size = uint32(x.Mode), x.Ino, int64(x.Size)
	raw.Mtim, raw.Ctim = unix.NsecToTimespec(nanoseconds(x.Mtime)), unix.NsecToTimespec(nanoseconds(x.Ctime))
	if x.Nlink > 1 {
		raw.Nlink = 2 // the field's type depends on the processor, and only "several" matters
	}
	if x.Mask&unix.STATX_BTIME != 0 {
		born = nanoseconds(x.Btime)
	}
	return born, err
}

// clone makes to share from's blocks, on a file system that can, and reports whether it did.
func clone(to, from int) bool { return unix.IoctlFileClone(to, from) == nil }

// A watcher uses inotify to tell which directories of a mirror need to be walked.
type watcher struct {
	fd   int // negative if inotify is not available
	dirs map[int32]*node
}

func newWatcher() *watcher {
	fd, _ := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	return &watcher{fd: fd, dirs: map[int32]*node{}}
}

func (w *watcher) close() {
	// Closing waits for the kernel to free the watches, which takes milliseconds.
	go unix.Close(w.fd)
}

// add watches the directory of n, which is open as d. It reports whether it could.
func (w *watcher) add(n *node, d dir) bool {
	const events = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_CLOSE_WRITE | unix.IN_EXCL_UNLINK
	id, err := unix.InotifyAddWatch(w.fd, descriptorPath(int(d)), events)
	if err != nil {
		return false
	}
	w.dirs[int32(id)] = n
	return true
}

// poll marks what has changed as needing a walk. It reports whether something
// else may have changed too, and whether anything was seen that may be a move.
func (w *watcher) poll() (incomplete, moved bool) {
	var buffer [16 << 10]byte
	var created, removed bool
	for {
		size, err := unix.Read(w.fd, buffer[:])
		if err != nil || size <= 0 {
			// A write through a hard link is reported under that name only, so a
			// link that came and went may have changed a file anywhere.
			linked := created && removed
			return incomplete || linked || !errors.Is(err, unix.EAGAIN), moved || linked
		}
		for data := buffer[:size]; len(data) >= unix.SizeofInotifyEvent; {
			id, mask := int32(binary.NativeEndian.Uint32(data)), binary.NativeEndian.Uint32(data[4:])
			end := unix.SizeofInotifyEvent + int(binary.NativeEndian.Uint32(data[12:]))
			name := bytes.TrimRight(data[unix.SizeofInotifyEvent:end], "\x00")
			data = data[end:]

			incomplete = incomplete || mask&unix.IN_Q_OVERFLOW != 0
			moved = moved || mask&unix.IN_MOVED_FROM != 0
			created = created || mask&unix.IN_CREATE != 0 && mask&unix.IN_ISDIR == 0
			removed = removed || created && mask&(unix.IN_DELETE|unix.IN_MOVED_TO) != 0
			n := w.dirs[id]
			if n == nil {
				continue
			}
			n.mark(needsWalk)
			if mask&unix.IN_IGNORED != 0 {
				delete(w.dirs, id)
			}
			// A write through mmap may change none of the file's times.
			if child := n.Children[string(name)]; child != nil && mask&(unix.IN_MODIFY|unix.IN_CLOSE_WRITE) != 0 {
				child.written = true
			}
		}
	}
}
