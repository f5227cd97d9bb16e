package gate

import (
	"slices"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/diskfs"
	"github.com/paddock/paddock/policy"
)

const (
	// maxAliases limits the search for names that pass through several links.
	// Folders that link to each other produce infinitely many names.
	maxAliases = 64
	// With up to smallTree folders, every call refreshes the index from the disk.
	// With more, every run does, and calls spend at most 1/refreshRatio of the time
	// refreshing it.
	smallTree    = 256
	refreshRatio = 20
)

// An aliasIndex finds the other names that links give to files on disk. An index
// is needed because finding the links that point to a file takes a search of the
// whole tree.
type aliasIndex struct {
	guarded []*guardedHost

	mu     sync.Mutex
	mounts map[*mount]*diskfs.Index
	latest *aliasTable
}

type guardedHost struct {
	diskfs.Index
	hidden bool
	links  []string  // the symbolic links on the way to it
	file   diskfs.ID // zero unless the path is a file
}

// An aliasTable is an immutable snapshot of the index.
type aliasTable struct {
	taken, expires time.Time
	links          map[string][]string // link paths, by the mount key of their target
	// denied lists the files to search for secrets, and listing grows when that changes.
	denied  []string
	listing int
	// names and guarded are nil until the gate meets a file with several hard links.
	names   map[diskfs.ID][]string
	guarded map[diskfs.ID]bool // true if hidden
}

func (x *aliasIndex) hides() bool {
	return slices.ContainsFunc(x.guarded, func(h *guardedHost) bool { return h.hidden })
}

// expire makes the next call refresh the index.
func (x *aliasIndex) expire() {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.latest != nil {
		expired := *x.latest
		expired.expires = time.Time{}
		x.latest = &expired
	}
}

// aliasTable returns the latest table if it is acceptable, and otherwise a fresh
// one. If withIDs is true, the table includes hard links.
func (g *Gate) aliasTable(withIDs bool, acceptable func(*aliasTable) bool) *aliasTable {
	x := &g.index
	x.mu.Lock()
	defer x.mu.Unlock()
	var table aliasTable
	if x.latest != nil {
		if (x.latest.names != nil || !withIDs) && acceptable(x.latest) {
			return x.latest
		}
		table = *x.latest
	} else {
		x.mounts = map[*mount]*diskfs.Index{}
		for _, m := range g.mounts {
			if m.onDisk() {
				x.mounts[m] = &diskfs.Index{Folder: diskfs.Folder(m.HostDir), Select: g.selectDenied(m)}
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
		if denied := g.collectDenied(); !slices.Equal(denied, table.denied) {
			table.denied, table.listing = denied, table.listing+1
		}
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
		table.expires = time.Now().Add(min(refreshRatio*time.Since(table.taken), 5*time.Second))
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
			// Skip a link to one of its own ancestors, which would pass its verdict to every
			// file in that ancestor.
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

// table returns the view's alias table, fetching it on first use.
func (v *View) table() *aliasTable {
	if table := v.cachedTable.Load(); table != nil {
		return table
	}
	asked := time.Now()
	table := v.w.gate.aliasTable(false, func(t *aliasTable) bool {
		return t.taken.After(v.w.opened) && t.expires.After(asked)
	})
	v.cachedTable.Store(table)
	return table
}

// tableWithIDs returns a table that lists all of a file's hard links. Creating a
// hard link updates the file's change time, which shows when a table is too old.
func (v *View) tableWithIDs(it item) *aliasTable {
	table := v.table()
	isCurrent := func(t *aliasTable) bool {
		return t.names != nil && (diskfs.Settled(it.Changed, t.taken) || it.Changed.After(time.Now()))
	}
	if !isCurrent(table) {
		table = v.w.gate.aliasTable(true, isCurrent)
		v.cachedTable.Store(table)
	}
	return table
}

type alias struct {
	path   string
	linked bool // through a symbolic link
}

// aliases returns the other names that mounts and symbolic links give to a path.
// It omits links when they cannot affect a verdict for op.
func (v *View) aliases(op policy.Op, name string) []alias {
	g := v.w.gate
	m := g.mountOf(name)
	var links map[string][]string
	if m.onDisk() && (op == policy.Write || v.readsRestricted()) {
		links = v.table().links
	}
	if len(links) == 0 && len(m.aliases) == 0 {
		return nil
	}
	var found []alias
	add := func(a alias) {
		if a.path != name && !slices.Contains(found, a) {
			found = append(found, a)
		}
	}
	expand := func(from alias) {
		for other := range g.mountAliasNames(from.path) {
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
