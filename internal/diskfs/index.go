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

// An Index knows the symbolic links of a tree and, on request, its files'
// identities: what it takes to find a file's other names. Bringing it up to
// date costs one stat for each directory and a listing of those that changed.
// It is not safe for concurrent use.
type Index struct {
	Folder Folder
	top    indexed
}

type indexed struct {
	name string
	// stamp is the directory's status when listed. It is zero if that was so
	// soon after a change that a second change might have left the same times.
	stamp   Stat
	withIDs bool
	dirs    []*indexed
	links   []link
	files   []identified
}

type link struct{ name, target string }

type identified struct {
	name string
	id   ID
}

// Settled reports whether a change after the time at would surely have moved a
// file's change time from changed, given the coarse clocks of file systems.
func Settled(changed, at time.Time) bool {
	tick := 20 * time.Millisecond
	if changed.Nanosecond() == 0 {
		tick = 2 * time.Second
	}
	return at.Sub(changed) > tick
}

type scan struct {
	withIDs bool
	started time.Time
	slots   chan struct{}
	dirs    atomic.Int64
	changed atomic.Bool
}

// Refresh brings the index up to date. It reports whether links or files have
// changed, and how many directories there are. It passes over directories that
// this user cannot list.
func (x *Index) Refresh(withIDs bool) (changed bool, dirs int) {
	root, err := openRoot(string(x.Folder))
	if err != nil {
		changed, x.top = x.top.name != "", indexed{}
		return changed, 0
	}
	defer root.Close()
	s := scan{withIDs: withIDs, started: time.Now(), slots: make(chan struct{}, 4*runtime.GOMAXPROCS(0))}
	x.top.name = "."
	s.visit(root, &x.top)
	return s.changed.Load(), int(s.dirs.Load())
}

func (s *scan) visit(parent *Dir, node *indexed) {
	s.dirs.Add(1)
	stat, _ := parent.Stat(node.name)
	current := stat == node.stamp && stat.Mode.IsDir() && node.withIDs == s.withIDs
	if current && len(node.dirs) == 0 {
		return
	}
	dir, err := parent.Sub(node.name)
	if err != nil {
		s.replace(node, indexed{name: node.name})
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

func (s *scan) list(dir *Dir, node *indexed, stat Stat) {
	entries, err := dir.List()
	fresh := indexed{name: node.name, withIDs: s.withIDs}
	if err == nil && Settled(stat.Changed, s.started) {
		fresh.stamp = stat
	}
	known := make(map[string]*indexed, len(node.dirs))
	for _, child := range node.dirs {
		known[child.name] = child
	}
	for _, entry := range entries {
		switch name := entry.Name(); {
		case entry.IsDir():
			child := known[name]
			if child == nil {
				child = &indexed{name: name}
			}
			fresh.dirs = append(fresh.dirs, child)
		case entry.Type() == fs.ModeSymlink:
			if target, err := dir.Readlink(name); err == nil {
				fresh.links = append(fresh.links, link{name, target})
			}
		case s.withIDs && entry.Type().IsRegular():
			if stat, err := dir.Stat(name); err == nil {
				fresh.files = append(fresh.files, identified{name, stat.ID})
			}
		}
	}
	s.replace(node, fresh)
}

func (s *scan) replace(node *indexed, fresh indexed) {
	if !slices.Equal(node.dirs, fresh.dirs) || !slices.Equal(node.links, fresh.links) || !slices.Equal(node.files, fresh.files) {
		s.changed.Store(true)
	}
	*node = fresh
}

// Links yields each symbolic link's name and target.
func (x *Index) Links(yield func(name, target string) bool) {
	x.top.each(".", func(dir string, node *indexed) bool {
		return !slices.ContainsFunc(node.links, func(l link) bool { return !yield(path.Join(dir, l.name), l.target) })
	})
}

// Files yields each regular file's name and identity, if Refresh was asked for them.
func (x *Index) Files(yield func(name string, id ID) bool) {
	x.top.each(".", func(dir string, node *indexed) bool {
		return !slices.ContainsFunc(node.files, func(f identified) bool { return !yield(path.Join(dir, f.name), f.id) })
	})
}

func (n *indexed) each(dir string, fn func(string, *indexed) bool) bool {
	return fn(dir, n) && !slices.ContainsFunc(n.dirs, func(child *indexed) bool {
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
