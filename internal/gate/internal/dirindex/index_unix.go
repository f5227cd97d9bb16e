//go:build unix

package dirindex

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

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
	unseen   uint64          // when a file may last have changed with no event in its directory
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

	kind fs.FileMode
}

// New returns an index of dir that does not look into the host directories in skip.
func New(dir string, skip []string) *Index {
	x := &Index{
		dir: dir, skip: skip, notify: -1, buffer: make([]byte, 64<<10),
		watched: map[int32]*Dir{}, stale: map[*Dir]bool{}, written: map[string]bool{},
	}
	x.startWatching()
	return x
}

// ChangedSince returns the directories in which a name or a file may have
// changed since the index's Clock had the given value. If a file with several
// names has changed, or a directory is not watched and so may hold such a file,
// it reports instead that any directory may have.
func (x *Index) ChangedSince(clock uint64) (dirs []string, all bool) {
	if clock == 0 || x.unseen > clock {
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
		if x.unseen < x.Clock && unix.Lstat(path.Join(x.dir, name), &info) == nil && info.Mode&unix.S_IFMT == unix.S_IFREG && info.Nlink > 1 {
			x.unseen = x.Clock
		}
	}
	x.written = map[string]bool{}
	return nil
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
		} else if !e.kind.IsDir() {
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
	d.Entries, d.Unreadable = slices.Clone(entries), err != nil // without spare capacity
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

// read watches a directory before listing it, so that no change is missed.
func (x *Index) read(d *Dir) (entries []Entry, err error) {
	name := path.Join(x.dir, d.Path)
	fd, err := unix.Open(name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	dir := os.NewFile(uintptr(fd), name)
	defer dir.Close()
	x.watch(d, name, fd)
	if d.watch == 0 {
		x.unseen = x.Clock
	}
	entries, err = readEntries(dir, x.buffer)
	slices.SortFunc(entries, byName)
	return entries, err
}

// statEntries lists a directory in the way that works on every system.
func statEntries(dir *os.File) ([]Entry, error) {
	infos, err := dir.Readdir(0)
	if err != nil {
		return nil, err
	}
	entries := make([]Entry, len(infos))
	for i, info := range infos {
		entries[i] = Entry{Name: info.Name(), Inode: info.Sys().(*syscall.Stat_t).Ino, kind: info.Mode().Type()}
	}
	return entries, nil
}

func byName(a, b Entry) int { return strings.Compare(a.Name, b.Name) }
