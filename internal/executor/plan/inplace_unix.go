//go:build unix

package plan

import (
	"cmp"
	"io/fs"
	"path"
	"slices"

	"github.com/paddock/paddock/internal/executor"
)

// InPlace returns a layout in which commands find everything at its host path.
// Each bind's target is its source, and the executor denies every other path.
// [executor.Layout.Places] says where that leaves what [WithMounts] would show elsewhere.
func InPlace(h *Host, spec executor.Spec) executor.Layout {
	p := &planner{spec: spec, host: h, claimed: map[string]bool{}}
	p.Layout = executor.Layout{
		InPlace: true, Private: spec.Private, Files: h.files,
		Aliases: map[string]string{}, Places: map[string]string{}, Origins: map[string]string{},
	}
	for _, t := range spec.Trees {
		p.allow(t.Dir, t.Writable)
	}
	cache := cmp.Or(spec.Cache, path.Join(spec.Private, executor.CacheDir))
	p.allow(spec.Private, false)
	p.allow(path.Join(spec.Private, executor.HomeDir), true)
	p.allow(path.Join(spec.Private, executor.TempDir), true)
	p.allow(cache, true)
	for _, e := range h.entries {
		if p.Places[e.target] = e.target; e.link == "" {
			p.allow(e.source, false)
		}
	}
	session := path.Dir(spec.Private)
	p.Places[session] = session
	p.move(Private, spec.Private)
	p.move(Cache, cache)
	for replaced, target := range h.replaced {
		p.move(replaced, path.Join(p.Locate(target), "replaced-"+path.Base(replaced)))
	}
	for _, b := range spec.Extra {
		p.Binds = append(p.Binds, executor.Bind{Target: b.Source, Source: b.Source})
		if b.Target != b.Source {
			p.Places[b.Target] = b.Source
		}
	}
	p.placeTrees()
	for _, dir := range []string{"/tmp", spec.Workdir} {
		if _, taken := p.obstacle(dir); !taken {
			p.Points = append(p.Points, executor.Point{Path: dir, Mode: fs.ModeDir, Optional: true})
		}
	}
	start := treeOf(spec, spec.Workdir)
	p.Workdir = executor.Rebase(spec.Workdir, start.Path, start.Dir)
	return p.Layout
}

// allow lets commands use a host path. It stays where it is, even if it lies below a folder that has moved.
func (p *planner) allow(dir string, writable bool) {
	p.Binds = append(p.Binds, executor.Bind{Target: dir, Source: dir, Writable: writable})
	p.Places[dir] = dir
}

// move records that commands find a folder at another place.
func (p *planner) move(dir, place string) { p.Places[dir], p.Origins[place] = place, dir }

// placeTrees leads each mount's workspace path and host path to its mirror. A
// link stands for the mount in the mirror around it, so that relative paths work.
func (p *planner) placeTrees() {
	for _, t := range p.spec.Trees {
		if t.HostDir == "" {
			continue
		}
		// Where mounts share a folder, its files belong to the outer one.
		inner := slices.ContainsFunc(p.spec.Trees, func(outer executor.Tree) bool {
			return outer.HostDir != "" && outer.HostDir != t.HostDir && executor.Within(t.HostDir, outer.HostDir)
		})
		if _, taken := p.Aliases[t.HostDir]; !taken && !inner {
			p.Aliases[t.HostDir], p.Places[t.HostDir] = t.Path, t.Dir
		}
	}
	for _, t := range p.spec.Trees {
		p.Places[t.Path], p.Origins[t.Dir] = t.Dir, cmp.Or(t.HostDir, t.Path)
		if t.Path != "/" {
			p.addPoint(entry{target: t.Path, link: t.Dir})
		}
	}
}
