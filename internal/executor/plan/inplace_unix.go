//go:build unix

package plan

import (
	"cmp"
	"path"

	"github.com/paddock/paddock/internal/executor"
)

// InPlace returns a layout in which commands find everything at its host path.
// Each bind's target is its source, and the executor denies every other path.
func InPlace(h *Host, spec executor.Spec) executor.Layout {
	layout := executor.Layout{InPlace: true, Private: spec.Private, Aliases: map[string]string{}, Files: h.files}
	cache := cmp.Or(spec.Cache, path.Join(spec.Private, executor.CacheDir))
	layout.Places = map[string]string{Private: spec.Private, Cache: cache}
	allow := func(p string, writable bool) {
		layout.Binds = append(layout.Binds, executor.Bind{Target: p, Source: p, Writable: writable})
	}
	for _, t := range spec.Trees {
		allow(t.Dir, t.Writable)
		layout.Aliases[t.Dir] = t.Path
		layout.Places[t.Path] = t.Dir
	}
	start := treeOf(spec, spec.Workdir)
	layout.Workdir = executor.Rebase(spec.Workdir, start.Path, start.Dir)

	allow(spec.Private, false)
	allow(path.Join(spec.Private, executor.HomeDir), true)
	allow(path.Join(spec.Private, executor.TempDir), true)
	allow(cache, true)
	for _, e := range h.entries {
		if e.link == "" {
			allow(e.source, false)
		}
	}
	for _, b := range spec.Extra {
		allow(b.Source, false)
	}
	return layout
}
