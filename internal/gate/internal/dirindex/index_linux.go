package dirindex

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// maxCreated bounds the names that a [Log] holds between two reads.
const maxCreated = 1 << 18

// An Index lists one tree. It is not safe for concurrent use.
type Index struct {
	// Root is nil until the first Refresh.
	Root *Dir
	// Version grows whenever the listing changes.
	Version uint64

	dir      string
	skip     []string
	identity os.FileInfo
	notify   int // negative if the tree cannot be watched
	watched  map[int32]*Dir
	stale    map[*Dir]bool
	logs     map[*Log]bool
	buffer   []byte
}

// A Dir is a directory in an index.
type Dir struct {
	// Path is the directory's path in the tree, whose root is "/".
	Path    string
	Entries []Entry
	// Unreadable says that the directory could not be listed.
	Unreadable bool
	// Memo caches values that callers compute from Entries. It is cleared when
	// Entries changes.
	Memo map[string]any

	watch int32
}

// An Entry is a name in a directory.
type Entry struct {
	Name  string
	Inode uint64
	// Dir is set for a directory, unless the index skips it.
	Dir *Dir

	kind uint8
}

// IsLink reports whether the entry is a symbolic link.
func (e Entry) IsLink() bool { return e.kind == unix.DT_LNK }

// A Log collects the paths that appear in a tree, however briefly.
type Log struct {
	Created []string
	// Incomplete is true if some paths were missed.
	Incomplete bool
}

// New returns an index of dir that does not look into the host directories in skip.
func New(dir string, skip []string) *Index {
	x := &Index{
		dir: dir, skip: skip, notify: -1, buffer: make([]byte, 64<<10),
		watched: map[int32]*Dir{}, stale: map[*Dir]bool{}, logs: map[*Log]bool{},
	}
	if fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK); err == nil {
		x.notify = fd
		runtime.AddCleanup(x, func(fd int) { unix.Close(fd) }, fd)
	}
	return x
}

// Follow starts a log, which Poll and Refresh add to until Unfollow.
func (x *Index) Follow() *Log {
	log := &Log{}
	x.logs[log] = true
	return log
}

// Unfollow ends a log.
func (x *Index) Unfollow(log *Log) { delete(x.logs, log) }

// Refresh brings the listing up to date.
func (x *Index) Refresh() error {
	identity, err := os.Stat(x.dir)
	if err != nil {
		return errors.Unwrap(err)
	}
	if x.Root == nil || !os.SameFile(identity, x.identity) {
		x.forget(x.Root)
		x.Root, x.identity = &Dir{Path: "/"}, identity
		x.stale[x.Root] = true
		x.Version++
	}
	x.Poll()
	pending := make([]*Dir, 0, len(x.stale))
	for d := range x.stale {
		pending = append(pending, d)
	}
	for _, d := range pending {
		if x.stale[d] { // false if listing its parent has removed it
			x.list(d)
		}
	}
	return nil
}

// Poll reads the events that are waiting, and reports whether there were any.
func (x *Index) Poll() (changed bool) {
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
			data, changed = data[end:], true
		}
	}
	return changed
}

func (x *Index) event(watch int32, mask uint32, name []byte) {
	if mask&unix.IN_Q_OVERFLOW != 0 {
		for _, d := range x.watched {
			x.stale[d] = true
		}
		for log := range x.logs {
			log.Incomplete = true
		}
	}
	d := x.watched[watch]
	if d == nil {
		return
	}
	x.stale[d] = true
	if mask&(unix.IN_CREATE|unix.IN_MOVED_TO) == 0 {
		return
	}
	for log := range x.logs {
		if len(log.Created) < maxCreated {
			log.Created = append(log.Created, path.Join(d.Path, string(name)))
		} else {
			log.Incomplete = true
		}
	}
}

// list reads a directory again, and the new directories below it.
func (x *Index) list(d *Dir) {
	x.stale[d] = true
	entries, err := x.read(d)
	if err == nil && d.watch != 0 {
		delete(x.stale, d)
	}
	same := func(a, b Entry) bool { return a.Name == b.Name && a.Inode == b.Inode && a.kind == b.kind }
	if d.Unreadable == (err != nil) && slices.EqualFunc(d.Entries, entries, same) {
		return
	}
	var fresh []*Dir
	for i := range entries {
		e := &entries[i]
		if e.kind != unix.DT_DIR {
			continue
		}
		if at, found := slices.BinarySearchFunc(d.Entries, *e, byName); found && same(d.Entries[at], *e) {
			e.Dir, d.Entries[at].Dir = d.Entries[at].Dir, nil
		} else if p := path.Join(d.Path, e.Name); !slices.Contains(x.skip, path.Join(x.dir, p)) {
			e.Dir = &Dir{Path: p}
			fresh = append(fresh, e.Dir)
		}
	}
	for _, old := range d.Entries {
		x.forget(old.Dir)
	}
	d.Entries, d.Unreadable, d.Memo = entries, err != nil, nil
	x.Version++
	for _, child := range fresh {
		x.list(child)
	}
}

func (x *Index) forget(d *Dir) {
	if d == nil {
		return
	}
	delete(x.stale, d)
	x.unwatch(d)
	for _, e := range d.Entries {
		x.forget(e.Dir)
	}
}

func (x *Index) unwatch(d *Dir) {
	// A directory that has moved keeps its watch, which its new Dir may have by now.
	if x.watched[d.watch] == d {
		delete(x.watched, d.watch)
		_, _ = unix.InotifyRmWatch(x.notify, uint32(d.watch))
	}
	d.watch = 0
}

// read watches a directory before listing it, so that no change is missed.
func (x *Index) read(d *Dir) (entries []Entry, err error) {
	name := path.Join(x.dir, d.Path)
	fd, err := unix.Open(name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	x.watch(d, name, fd)
	for {
		n, err := unix.Getdents(fd, x.buffer)
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return nil, err
		} else if n == 0 {
			slices.SortFunc(entries, byName)
			return entries, nil
		}
		// Each record is an inode, an offset, its own length, a type and a name.
		for data := x.buffer[:n]; len(data) > 0; data = data[binary.NativeEndian.Uint16(data[16:]):] {
			e := Entry{Name: unix.ByteSliceToString(data[19:]), Inode: binary.NativeEndian.Uint64(data), kind: data[18]}
			if e.kind == unix.DT_UNKNOWN {
				e.kind = kindOf(path.Join(name, e.Name))
			}
			if e.Name != "." && e.Name != ".." {
				entries = append(entries, e)
			}
		}
	}
}

func (x *Index) watch(d *Dir, name string, fd int) {
	const events = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_DELETE_SELF | unix.IN_ONLYDIR | unix.IN_DONT_FOLLOW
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

func kindOf(name string) uint8 {
	switch info, err := os.Lstat(name); {
	case err != nil || info.IsDir():
		return unix.DT_DIR // if it is not a directory, listing it marks it unreadable
	case info.Mode().Type() == fs.ModeSymlink:
		return unix.DT_LNK
	}
	return unix.DT_REG
}

func byName(a, b Entry) int { return strings.Compare(a.Name, b.Name) }
