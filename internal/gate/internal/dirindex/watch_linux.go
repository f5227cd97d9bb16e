package dirindex

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"
)

func (x *Index) startWatching() {
	if fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK); err == nil {
		x.notify = fd
		runtime.AddCleanup(x, func(fd int) { unix.Close(fd) }, fd)
	}
}

// poll reads the events that are waiting.
func (x *Index) poll() {
	defer runtime.KeepAlive(x)
	for x.notify >= 0 {
		n, err := unix.Read(x.notify, x.buffer)
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil || n <= 0 {
			break
		}
		for data := x.buffer[:n]; len(data) >= unix.SizeofInotifyEvent; {
			watch, mask := int32(binary.NativeEndian.Uint32(data)), binary.NativeEndian.Uint32(data[4:])
			end := unix.SizeofInotifyEvent + int(binary.NativeEndian.Uint32(data[12:]))
			x.event(watch, mask, bytes.TrimRight(data[unix.SizeofInotifyEvent:end], "\x00"))
			data = data[end:]
		}
	}
}

func (x *Index) event(watch int32, mask uint32, name []byte) {
	if mask&unix.IN_Q_OVERFLOW != 0 {
		for _, d := range x.watched {
			x.stale[d] = true
		}
	}
	d := x.watched[watch]
	if d == nil {
		return
	}
	x.stale[d] = true
	x.written[path.Join(d.Path, string(name))] = true
}

func (x *Index) unwatch(d *Dir) {
	// A directory that has moved keeps its watch, which its new Dir may have by now.
	if x.watched[d.watch] == d {
		delete(x.watched, d.watch)
		_, _ = unix.InotifyRmWatch(x.notify, uint32(d.watch))
	}
	d.watch = 0
}

func (x *Index) watch(d *Dir, name string, fd int) {
	const events = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_DELETE_SELF |
		unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_CLOSE_WRITE | unix.IN_ONLYDIR | unix.IN_DONT_FOLLOW
	watch, err := unix.InotifyAddWatch(x.notify, name, events)
	if int32(watch) != d.watch {
		x.unwatch(d)
	}
	if err == nil && isLocal(fd) {
		if moved := x.watched[int32(watch)]; moved != nil && moved != d {
			moved.watch, x.stale[moved] = 0, true
		}
		d.watch, x.watched[int32(watch)] = int32(watch), d
	}
}

// isLocal reports whether every change to a file system passes through this kernel.
func isLocal(fd int) bool {
	const zfs = 0x2fc12fc1
	var info unix.Statfs_t
	return unix.Fstatfs(fd, &info) == nil && slices.Contains([]uint32{
		unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC,
		unix.BCACHEFS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfs,
	}, uint32(info.Type))
}

// readEntries takes each inode and type from the listing, which saves a system call for each file.
func readEntries(dir *os.File, buffer []byte) (entries []Entry, err error) {
	for {
		n, err := unix.Getdents(int(dir.Fd()), buffer)
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return nil, err
		} else if n == 0 {
			return entries, nil
		}
		// Each record is an inode, an offset, its own length, a type and a name.
		for data := buffer[:n]; len(data) > 0; data = data[binary.NativeEndian.Uint16(data[16:]):] {
			e := Entry{Name: unix.ByteSliceToString(data[19:]), Inode: binary.NativeEndian.Uint64(data)}
			switch data[18] {
			case unix.DT_UNKNOWN: // this file system lists no types
				if _, err := dir.Seek(0, io.SeekStart); err != nil {
					return nil, err
				}
				return statEntries(dir)
			case unix.DT_DIR:
				e.kind = fs.ModeDir
			case unix.DT_LNK:
				e.kind = fs.ModeSymlink
			}
			if e.Name != "." && e.Name != ".." {
				entries = append(entries, e)
			}
		}
	}
}
