package gate

import (
	"slices"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/diskfs"
	"github.com/paddock/paddock/policy"
)

const (
	// maxAliases ends the search for names that pass through several links,
	// which are endless where folders link to each other.
	maxAliases = 64
	// Up to smallTree folders, every call checks the index against the disk.
	// Beyond, every run does, and calls spend at most one part in restFactor of
	// the time on it.
	smallTree  = 256
	restFactor = 20
)

// An aliasIndex finds the names that links give to files on disk. A name says
// where a link leads, but only a search says which links lead to a name.
type aliasIndex struct {
	guarded []*guardedHost

	mu     sync.Mutex
	mounts map[*mount]*diskfs.Index
	latest *aliasTable
}

type guardedHost struct {
	diskfs.Index
	hidden bool
	file   diskfs.ID // zero unless the path is a file
}

// An aliasTable is the index at one moment. It never changes.
type aliasTable struct {
	taken, expires time.Time
	links          map[string][]string // by the key of the path that they point to
	// These are nil until a file with several hard links is met.
	names   map[diskfs.ID][]string
	guarded map[diskfs.ID]bool // true if hidden
}

func (x *aliasIndex) hides() bool {
	return slices.ContainsFunc(x.guarded, func(h *guardedHost) bool { return h.hidden })
}

// expire has the next call check the index.
func (x *aliasIndex) expire() {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.latest != nil {
		expired := *x.latest
		expired.expires = time.Time{}
		x.latest = &expired
	}
}

// aliasTable returns the latest table if it will do, and a fresh one if not.
func (g *Gate) aliasTable(withIDs bool, willDo func(*aliasTable) bool) *aliasTable {
	x := &g.index
	x.mu.Lock()
	defer x.mu.Unlock()
	var table aliasTable
	if x.latest != nil {
		if (x.latest.names != nil || !withIDs) && willDo(x.latest) {
			return x.latest
		}
		table = *x.latest
	} else {
		x.mounts = map[*mount]*diskfs.Index{}
		for _, m := range g.mounts {
			if m.onDisk() {
				x.mounts[m] = &diskfs.Index{Folder: diskfs.Folder(m.HostDir)}
			}
		}
	}
	table.taken = time.Now()
	changed := x.latest == nil || withIDs && table.names == nil
	withIDs = withIDs || table.names != nil
	total := 0
	for _, index := range x.mounts {
		differs, dirs := index.Refresh(withIDs)
		changed, total = changed || differs, total+dirs
	}
	if changed {
		table.links = g.collectLinks()
	}
	if changed && withIDs {
		table.names = g.collectNames()
	}
	if withIDs {
		differs, dirs := x.refreshGuarded()
		if total += dirs; differs || table.guarded == nil {
			table.guarded = x.collectGuarded()
		}
	}
	if table.expires = table.taken; total > smallTree {
		table.expires = time.Now().Add(min(restFactor*time.Since(table.taken), 5*time.Second))
	}
	x.latest = &table
	return x.latest
}

func (g *Gate) collectLinks() map[string][]string {
	links := map[string][]string{}
	for m, index := range g.index.mounts {
		for rel, target := range index.Links {
			name := join(m.Path, rel)
			to, inside := g.destination(name, target)
			// A link to a folder above itself would give its verdict to all around it.
			if inside && !within(name, to) && g.mountOf(name) == m && m.guardOn(policy.Read, name) == "" {
				key := g.mountOf(to).key(to)
				links[key] = append(links[key], name)
			}
		}
	}
	for _, names := range links {
		slices.Sort(names)
	}
	return links
}

func (g *Gate) collectNames() map[diskfs.ID][]string {
	names := map[diskfs.ID][]string{}
	for m, index := range g.index.mounts {
		for rel, id := range index.Files {
			if name := join(m.Path, rel); g.mountOf(name) == m {
				names[id] = append(names[id], name)
			}
		}
	}
	return names
}

// refreshGuarded identifies the guarded files, which may lie outside every mount.
func (x *aliasIndex) refreshGuarded() (changed bool, total int) {
	for _, host := range x.guarded {
		file := diskfs.Identify(string(host.Folder))
		differs, dirs := host.Refresh(true)
		changed, total, host.file = changed || differs || file != host.file, total+dirs, file
	}
	return changed, total
}

func (x *aliasIndex) collectGuarded() map[diskfs.ID]bool {
	ids := map[diskfs.ID]bool{}
	for _, host := range x.guarded {
		ids[host.file] = ids[host.file] || host.hidden
		for _, id := range host.Files {
			ids[id] = ids[id] || host.hidden
		}
	}
	return ids
}

// table returns the table that the view works with, which it fetches once.
func (v *View) table() *aliasTable {
	if table := v.known.Load(); table != nil {
		return table
	}
	asked := time.Now()
	table := v.w.gate.aliasTable(false, func(t *aliasTable) bool {
		return t.taken.After(v.w.opened) && t.expires.After(asked)
	})
	v.known.Store(table)
	return table
}

// identities returns a table that knows all of a file's hard links. Making one
// changes the file's status, which shows when a table is too old.
func (v *View) identities(it item) *aliasTable {
	table := v.table()
	knows := func(t *aliasTable) bool {
		return t.names != nil && (diskfs.Settled(it.Changed, t.taken) || it.Changed.After(time.Now()))
	}
	if !knows(table) {
		table = v.w.gate.aliasTable(true, knows)
		v.known.Store(table)
	}
	return table
}

type alias struct {
	path   string
	linked bool // through a symbolic link
}

// aliases returns the names that mounts and symbolic links give to a path,
// leaving out links when no verdict for op could depend on them.
func (v *View) aliases(op policy.Op, name string) []alias {
	g := v.w.gate
	m := g.mountOf(name)
	var links map[string][]string
	if m.onDisk() && (op == policy.Write || v.readsRestricted()) {
		links = v.table().links
	}
	if len(links) == 0 && len(m.twins) == 0 {
		return nil
	}
	var found []alias
	add := func(a alias) {
		if a.path != name && !slices.Contains(found, a) {
			found = append(found, a)
		}
	}
	expand := func(from alias) {
		for other := range g.twinNames(from.path) {
			add(alias{other, from.linked})
		}
		m := g.mountOf(from.path)
		for dir := from.path; len(links) > 0; dir = parent(dir) {
			for _, link := range links[m.key(dir)] {
				add(alias{join(link, after(from.path, dir)), true})
			}
			if dir == m.Path {
				break
			}
		}
	}
	expand(alias{path: name})
	for i := 0; i < len(found) && len(found) < maxAliases; i++ {
		expand(found[i])
	}
	return found
}
