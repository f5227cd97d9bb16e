//go:build unix

package plan

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/paddock/paddock/internal/executor"
)

// Devices are the host's devices that commands may use.
var Devices = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"}

// deviceLinks holds the links in /dev. The one for tty leads nowhere, so that
// writing to it fails and makes no file.
var deviceLinks = [][2]string{{"fd", "fd"}, {"stdin", "fd/0"}, {"stdout", "fd/1"}, {"stderr", "fd/2"}, {"tty", "none"}}

// reserved holds the paths that a sandbox needs for itself.
var reserved = []string{"/proc", "/dev/shm", Private}

// Reserved reports whether a path lies where a sandbox cannot show the workspace.
func Reserved(p string) bool { return within(p, reserved) }

// A planner builds a layout.
type planner struct {
	executor.Layout
	spec executor.Spec
	host *Host
	// claimed holds the points and the directories that lead to them.
	claimed map[string]bool
}

// WithMounts returns a layout whose root is the mirror of the workspace's root,
// with the other mirrors and the host's directories bound into it.
func WithMounts(h *Host, spec executor.Spec) executor.Layout {
	p := &planner{spec: spec, host: h, claimed: map[string]bool{}}
	p.Private, p.Workdir, p.Aliases = spec.Private, spec.Workdir, map[string]string{}
	for _, t := range spec.Trees {
		p.Binds = append(p.Binds, executor.Bind{Target: t.Path, Source: t.Dir, Writable: t.Writable})
		if t.Path != "/" {
			p.addPoint(entry{target: t.Path, dir: true})
		}
	}
	p.addPrivate()
	p.addHostPaths()
	for _, e := range h.entries {
		p.place(e)
	}
	for _, b := range spec.Extra {
		if e, ok := describe(b.Target, b.Source); ok {
			p.place(e)
		}
	}
	p.addAccount()
	p.Files = append(p.Files, h.files...)
	for _, dir := range []string{"/tmp", spec.Workdir} {
		if _, taken := p.obstacle(dir); !taken && !h.Shows(dir) {
			p.Points = append(p.Points, executor.Point{Path: dir, Mode: fs.ModeDir, Optional: true})
		}
	}
	p.repeatUnderAliases()
	return p.finish()
}

// finish puts the layout in order, and returns it.
func (p *planner) finish() executor.Layout {
	slices.SortStableFunc(p.Binds, func(a, b executor.Bind) int { return cmp.Compare(len(a.Target), len(b.Target)) })
	slices.Sort(p.Covered)
	p.Covered = slices.Compact(p.Covered)
	return p.Layout
}

// addPrivate adds the session's own directories, /proc and /dev.
func (p *planner) addPrivate() {
	for _, dir := range reserved {
		p.cover(entry{target: dir, dir: true})
	}
	p.bindPrivate()
	for _, device := range Devices {
		p.cover(entry{target: device})
	}
	for _, link := range deviceLinks {
		p.cover(entry{target: "/dev/" + link[0], link: "/proc/self/" + link[1]})
	}
}

func (p *planner) bindPrivate() {
	in := func(name string) string { return path.Join(p.spec.Private, name) }
	p.Binds = append(p.Binds,
		executor.Bind{Target: Private, Source: p.spec.Private},
		executor.Bind{Target: Home, Source: in(executor.HomeDir), Writable: true},
		executor.Bind{Target: Temp, Source: in(executor.TempDir), Writable: true},
		executor.Bind{Target: Cache, Source: cmp.Or(p.spec.Cache, in(executor.CacheDir)), Writable: true},
		executor.Bind{Target: "/dev/shm", Source: in(executor.SharedMemoryDir), Writable: true},
	)
}

// addHostPaths also shows each disk's mirror at the disk's own host path, and
// starts commands there. Virtual environments and generated files name that
// path, so they then work both inside and outside the sandbox.
func (p *planner) addHostPaths() {
	trees := slices.Clone(p.spec.Trees[1:])
	slices.SortStableFunc(trees, func(a, b executor.Tree) int { return cmp.Compare(len(a.HostDir), len(b.HostDir)) })
	for _, t := range trees {
		if t.HostDir == "" || !p.isFree(t.HostDir) {
			continue
		}
		p.Aliases[t.HostDir] = t.Path
		p.Binds = append(p.Binds, executor.Bind{Target: t.HostDir, Source: t.Dir, Writable: t.Writable})
		p.cover(entry{target: t.HostDir, dir: true})
		if treeOf(p.spec, p.spec.Workdir).Path == t.Path {
			p.Workdir = executor.Rebase(p.spec.Workdir, t.Path, t.HostDir)
		}
	}
}

// isFree reports whether something can be shown at dir without hiding anything.
func (p *planner) isFree(dir string) bool {
	if _, taken := p.obstacle(dir); taken || p.claimed[dir] || Reserved(dir) || treeOf(p.spec, dir).Path != "/" || p.host.Shows(dir) {
		return false
	}
	return !p.underAlias(dir)
}

func (p *planner) underAlias(name string) bool {
	for alias := range p.Aliases {
		if executor.Within(name, alias) {
			return true
		}
	}
	return false
}

// repeatUnderAliases repeats the binds inside each tree under its other name.
func (p *planner) repeatUnderAliases() {
	own := slices.Clone(p.Binds)
	for _, t := range p.spec.Trees {
		for _, b := range own {
			if p.Aliases[t.HostDir] == t.Path && b.Target != t.Path && executor.Within(b.Target, t.Path) {
				b.Target = executor.Rebase(b.Target, t.Path, t.HostDir)
				p.Binds = append(p.Binds, b)
			}
		}
	}
}

// addAccount stands in for the host's lists of users and machines.
func (p *planner) addAccount() {
	for _, f := range accountFiles(os.Geteuid(), os.Getegid(), p.host.Shell(), p.host.names) {
		if !p.host.Shows("/etc/" + f.Name) {
			p.Files = append(p.Files, f)
			p.place(entry{target: "/etc/" + f.Name, link: Private + "/" + f.Name})
		}
	}
}

func accountFiles(uid, gid int, shell, names string) []executor.File {
	return []executor.File{
		{Name: "passwd", Text: fmt.Sprintf("agent:x:%d:%d::%s:%s\n", uid, gid, Home, shell)},
		{Name: "group", Text: fmt.Sprintf("agent:x:%d:\n", gid)},
		{Name: "hosts", Text: "127.0.0.1 localhost sandbox\n::1 localhost\n" + names},
	}
}

func treeOf(spec executor.Spec, name string) (found executor.Tree) {
	for _, t := range spec.Trees {
		if executor.Within(name, t.Path) && len(t.Path) > len(found.Path) {
			found = t
		}
	}
	return found
}

// obstacle returns the workspace's own entry at name, or the file or link that lies on the way there.
func (p *planner) obstacle(name string) (at string, found bool) {
	for at = name; ; at = path.Dir(at) {
		if mode, exists := p.spec.Lookup(at); exists {
			return at, at == name || !mode.IsDir()
		}
	}
}

// place shows a host entry without taking a path from the workspace. Where both
// have a directory the two are merged, and where both have a file the
// workspace's is shown.
func (p *planner) place(e entry) {
	mode, taken := p.spec.Lookup(e.target)
	switch {
	case p.underAlias(e.target):
		return
	case taken && mode.IsDir() && e.dir || p.claimed[e.target]:
		for _, child := range e.children() {
			p.place(child)
		}
		return
	case taken && (!e.dir || treeOf(p.spec, e.target).Path == e.target):
		return
	}
	if e.link == "" {
		p.Binds = append(p.Binds, executor.Bind{Target: e.target, Source: e.source})
	}
	p.cover(e)
}

// cover puts an entry's link or mount point over whatever the workspace has there.
func (p *planner) cover(e entry) {
	if at, found := p.obstacle(e.target); found {
		p.Covered = append(p.Covered, at)
	}
	if treeOf(p.spec, e.target).Path == "/" {
		p.Added = append(p.Added, e.target)
	}
	p.addPoint(e)
}

func (p *planner) addPoint(e entry) {
	top := treeOf(p.spec, path.Dir(e.target)).Path
	for at := e.target; at != top && !p.claimed[at]; at = path.Dir(at) {
		p.claimed[at] = true
	}
	point := executor.Point{Path: e.target, Link: e.link}
	if e.link != "" {
		point.Mode = fs.ModeSymlink
	} else if e.dir {
		point.Mode = fs.ModeDir
	}
	p.Points = append(p.Points, point)
}
