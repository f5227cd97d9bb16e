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

// An Index lists one tree. It is not safe for concurrent use.
type Index struct {
	// Root is nil until the first Refresh.
	Root *Dir
	// Version grows whenever the listing changes.
	Version uint64
	// Clock counts the calls of Refresh.
	Clock uint64

	dir      string
	skip     []string
	identity os.FileInfo
	notify   int // negative if the tree cannot be watched
	watched  map[int32]*Dir
	stale    map[*Dir]bool
	written  map[string]bool // the paths that events named since the last Refresh
	linked   uint64          // when a file with several names last changed
	latest   uint64          // when anything last changed
	buffer   []byte
}

// A Dir is a directory in an index.
type Dir struct {
	// Path is the directory's path in the tree, whose root is "/".
	Path    string
	Entries []Entry
	// Unreadable says that the directory could not be listed.
	Unreadable bool

	changed uint64 // when an entry, or a file in the directory, last may have
	watch   int32
}

// An Entry is a name in a directory.
type Entry struct {
	Name  string
	Inode uint64
	// Dir is set for a directory, unless the index skips it.
	Dir *Dir

	kind uint8
}

// New returns an index of dir that does not look into the host directories in skip.
func New(dir string, skip []string) *Index {
	x := &Index{
		dir: dir, skip: skip, notify: -1, buffer: make([]byte, 64<<10),
		watched: map[int32]*Dir{}, stale: map[*Dir]bool{}, written: map[string]bool{},
	}
	if fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK); err == nil {
		x.notify = fd
		runtime.AddCleanup(x, func(fd int) { unix.Close(fd) }, fd)
	}
	return x
}

// ChangedSince returns the directories in which a name or a file may have
// changed since the index's Clock had the given value. If a file with several
// names has changed, it reports instead that any directory may have.
func (x *Index) ChangedSince(clock uint64) (dirs []string, all bool) {
	if clock == 0 || x.linked > clock {
		return nil, true
	}
	if x.latest <= clock {
		return nil, false
	}
	var visit func(*Dir)
	visit = func(d *Dir) {
		if d.changed > clock {
			dirs = append(dirs, d.Path)
		}
		for _, e := range d.Entries {
			if e.Dir != nil {
				visit(e.Dir)
			}
		}
	}
	visit(x.Root)
	return dirs, false
}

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
	x.Clock++
	x.poll()
	pending := make([]*Dir, 0, len(x.stale))
	for d := range x.stale {
		pending = append(pending, d)
	}
	for _, d := range pending {
		if x.stale[d] { // false if listing its parent has removed it
			x.list(d)
		}
	}
	for name := range x.written {
		var info unix.Stat_t
		if x.linked < x.Clock && unix.Lstat(path.Join(x.dir, name), &info) == nil && info.Mode&unix.S_IFMT == unix.S_IFREG && info.Nlink > 1 {
			x.linked = x.Clock
		}
	}
	x.written = map[string]bool{}
	return nil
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

// list reads a directory again, and the new directories below it.
func (x *Index) list(d *Dir) {
	x.stale[d], d.changed, x.latest = true, x.Clock, x.Clock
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
		if at, found := slices.BinarySearchFunc(d.Entries, *e, byName); found && same(d.Entries[at], *e) {
			e.Dir, d.Entries[at].Dir = d.Entries[at].Dir, nil
		} else if e.kind != unix.DT_DIR {
			if x.Clock > 1 { // no event names a file that was made before its directory was watched
				x.written[path.Join(d.Path, e.Name)] = true
			}
		} else if p := path.Join(d.Path, e.Name); !slices.Contains(x.skip, path.Join(x.dir, p)) {
			e.Dir = &Dir{Path: p}
			fresh = append(fresh, e.Dir)
		}
	}
	for _, old := range d.Entries {
		x.forget(old.Dir)
	}
	d.Entries, d.Unreadable = entries, err != nil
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
