package diskfs

import (
	"io/fs"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// An Index records the symbolic links of a tree and, on request, the IDs of its
// files. The gate uses both to find a file's other names. A refresh stats every
// directory and lists those that changed. An Index is not safe for concurrent
// use.
type Index struct {
	Folder Folder
	// Select, if set, chooses the files and links that [Index.Selected] yields.
	// It is called concurrently.
	Select func(name string) bool
	top    indexedDir
}

type indexedDir struct {
	name string
	path string // with a final slash, or empty at the top
	// stamp is the directory's status when it was listed. It is zero if the listing
	// came so soon after a change that a second change might have the same
	// timestamps.
	stamp    Stat
	withIDs  bool
	dirs     []*indexedDir
	links    []link
	files    []indexedFile
	selected []string
}

type link struct{ name, target string }

type indexedFile struct {
	name string
	id   ID
}

// Settled reports whether enough time passed between changed and at that any
// change after at gives the file a different change time. File systems have
// coarse clocks.
func Settled(changed, at time.Time) bool {
	tick := 20 * time.Millisecond
	if changed.Nanosecond() == 0 {
		tick = 2 * time.Second
	}
	return at.Sub(changed) > tick
}

type scan struct {
	withIDs bool
	selects func(string) bool
	started time.Time
	slots   chan struct{}
	dirs    atomic.Int64
	changed atomic.Bool
}

// Refresh brings the index up to date. It reports whether links or files have
// changed, and how many directories there are. It skips directories that this
// user cannot list.
func (x *Index) Refresh(withIDs bool) (changed bool, dirs int) {
	root, err := openRoot(string(x.Folder))
	if err != nil {
		changed, x.top = x.top.name != "", indexedDir{}
		return changed, 0
	}
	defer root.Close()
	s := scan{withIDs: withIDs, selects: x.Select, started: time.Now(), slots: make(chan struct{}, 4*runtime.GOMAXPROCS(0))}
	x.top.name = "."
	s.visit(root, &x.top)
	return s.changed.Load(), int(s.dirs.Load())
}

func (s *scan) visit(parent *Dir, node *indexedDir) {
	s.dirs.Add(1)
	stat, _ := parent.Stat(node.name)
	current := stat == node.stamp && stat.Mode.IsDir() && node.withIDs == s.withIDs
	if current && len(node.dirs) == 0 {
		return
	}
	dir, err := parent.Sub(node.name)
	if err != nil {
		s.replace(node, indexedDir{name: node.name, path: node.path})
		return
	}
	defer dir.Close()
	if !current {
		s.list(dir, node, stat)
	}
	var wg sync.WaitGroup
	for _, child := range node.dirs {
		select {
		case s.slots <- struct{}{}:
			wg.Go(func() { s.visit(dir, child); <-s.slots })
		default:
			s.visit(dir, child)
		}
	}
	wg.Wait()
}

func (s *scan) list(dir *Dir, node *indexedDir, stat Stat) {
	entries, err := dir.List()
	fresh := indexedDir{name: node.name, path: node.path, withIDs: s.withIDs}
	if err == nil && Settled(stat.Changed, s.started) {
		fresh.stamp = stat
	}
	known := make(map[string]*indexedDir, len(node.dirs))
	for _, child := range node.dirs {
		known[child.name] = child
	}
	for _, entry := range entries {
		if s.selects != nil && !entry.IsDir() {
			if name := node.path + entry.Name(); s.selects(name) {
				fresh.selected = append(fresh.selected, name)
			}
		}
		switch name := entry.Name(); {
		case entry.IsDir():
			child := known[name]
			if child == nil {
				child = &indexedDir{name: name, path: node.path + name + "/"}
			}
			fresh.dirs = append(fresh.dirs, child)
		case entry.Type() == fs.ModeSymlink:
			if target, err := dir.Readlink(name); err == nil {
				fresh.links = append(fresh.links, link{name, target})
			}
		case s.withIDs && entry.Type().IsRegular():
			if stat, err := dir.Stat(name); err == nil {
				fresh.files = append(fresh.files, indexedFile{name, stat.ID})
			}
		}
	}
	s.replace(node, fresh)
}

func (s *scan) replace(node *indexedDir, fresh indexedDir) {
	if !slices.Equal(node.dirs, fresh.dirs) || !slices.Equal(node.links, fresh.links) || !slices.Equal(node.files, fresh.files) ||
		!slices.Equal(node.selected, fresh.selected) {
		s.changed.Store(true)
	}
	*node = fresh
}

// Links yields each symbolic link's name and target.
func (x *Index) Links(yield func(name, target string) bool) {
	x.top.each(".", func(dir string, node *indexedDir) bool {
		return !slices.ContainsFunc(node.links, func(l link) bool { return !yield(path.Join(dir, l.name), l.target) })
	})
}

// Files yields each regular file's name and identity, if Refresh was asked for them.
func (x *Index) Files(yield func(name string, id ID) bool) {
	x.top.each(".", func(dir string, node *indexedDir) bool {
		return !slices.ContainsFunc(node.files, func(f indexedFile) bool { return !yield(path.Join(dir, f.name), f.id) })
	})
}

// Selected yields the names that Select chose.
func (x *Index) Selected(yield func(name string) bool) {
	x.top.each(".", func(_ string, node *indexedDir) bool {
		return !slices.ContainsFunc(node.selected, func(name string) bool { return !yield(name) })
	})
}

func (n *indexedDir) each(dir string, fn func(string, *indexedDir) bool) bool {
	return fn(dir, n) && !slices.ContainsFunc(n.dirs, func(child *indexedDir) bool {
		return !child.each(path.Join(dir, child.name), fn)
	})
}

// Identify returns the identity of the regular file at a host path, or zero if there is none.
func Identify(host string) ID {
	dir, err := openRoot(filepath.Dir(host))
	if err != nil {
		return ID{}
	}
	defer dir.Close()
	if stat, err := dir.Stat(filepath.Base(host)); err == nil && stat.Mode.IsRegular() {
		return stat.ID
	}
	return ID{}
}
