package gate

import (
	"context"
	"iter"
	"path"
	"strings"
	"sync"

	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/workspace"
)

// A disk that ignores letter case finds a file by many spellings, and lists it by
// one. Change sets hold only that one. So a set that changes a file's spelling
// removes one path and adds another, as it does for any other rename.

// spellings remembers how the folders of such disks list their entries.
type spellings struct {
	mu    sync.Mutex
	byDir map[string]map[string]string // each entry, by its name and by its folded name
}

// of returns the name by which a folder lists the entry that the disk finds at a
// path. It returns "" if the disk finds none.
func (s *spellings) of(ctx context.Context, f *files, name string) string {
	m, dir, base := f.gate.mountOf(name), parent(name), path.Base(name)
	if !m.ignoresCase || name == m.Path {
		return base
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byDir[dir][base] == base {
		return base
	}
	// Whatever fails here fails again, with its error, when the path is used.
	vol, err := f.volumeOf(ctx, name)
	if err != nil {
		return ""
	}
	if it, _ := statOnDisk(vol.disk, vol.rel(name)); !it.exists {
		return ""
	}
	if s.byDir[dir][rules.Fold(base)] == "" {
		names, _ := vol.disk.Names(vol.rel(dir))
		s.add(dir, names)
	}
	if listed := s.byDir[dir]; listed[base] != base && listed[rules.Fold(base)] != "" {
		return listed[rules.Fold(base)]
	}
	return base
}

func (s *spellings) add(dir string, names []string) {
	listed := make(map[string]string, len(names))
	for _, name := range names {
		listed[rules.Fold(name)] = name
	}
	for _, name := range names { // a disk may tell apart two names that fold alike
		listed[name] = name
	}
	if s.byDir == nil {
		s.byDir = map[string]map[string]string{}
	}
	s.byDir[dir] = listed
}

// respell returns a path as its disk spells it, as far as it exists.
func (v *View) respell(ctx context.Context, name string) string {
	if !v.w.gate.mountOf(name).ignoresCase || name == "/" {
		return name
	}
	dir := v.respell(ctx, parent(name))
	name = join(dir, path.Base(name))
	if listed := v.spellings.of(ctx, v.w.files, name); listed != "" {
		return join(dir, listed)
	}
	return name
}

// findCollision returns a denial if the changes would leave two names that their
// disk takes for one. Writing the second would replace the first.
func (v *View) findCollision(ctx context.Context, changes iter.Seq[workspace.Change]) (_ policy.Verdict, found bool) {
	added, removed := map[string]bool{}, map[string]bool{}
	for c := range changes {
		if c.After == nil && v.w.gate.mountOf(c.Path).ignoresCase {
			removed[c.Path] = true
		}
	}
	for c := range changes {
		m := v.w.gate.mountOf(c.Path)
		if c.Before != nil || !m.ignoresCase {
			continue
		}
		taken := added[m.key(c.Path)]
		if !taken && v.spellings.of(ctx, v.w.files, c.Path) != "" {
			other := v.respell(ctx, c.Path)
			taken = other != c.Path && !removed[other]
		}
		if taken {
			return denial(policy.Write, c.Path, ruleCollision), true
		}
		added[m.key(c.Path)] = true
	}
	return policy.Verdict{}, false
}

// respellings finds the entries that a set removes and adds again with another spelling.
type respellings struct {
	single map[string]string // the paths that have no partner yet, by their folder and folded name
	// isOld holds both paths of each pair, and is true for the one that is removed.
	isOld map[string]bool
}

func (r *respellings) add(m *mount, c workspace.Change) {
	if !m.ignoresCase || c.Before != nil && c.After != nil {
		return
	}
	if r.single == nil {
		r.single, r.isOld = map[string]string{}, map[string]bool{}
	}
	key := join(parent(c.Path), m.key(path.Base(c.Path)))
	if other, ok := r.single[key]; ok {
		r.isOld[c.Path], r.isOld[other] = c.After == nil, c.After != nil
	}
	r.single[key] = c.Path
}

// writers returns [diskWriter.oldSpellings] for each writer that a disk needs, in order.
func (r *respellings) writers() []bool {
	if len(r.isOld) == 0 {
		return []bool{false}
	}
	return []bool{true, false}
}

// top returns the path of a pair that is name or holds it, or "".
func (r *respellings) top(name string) string {
	for ; len(r.isOld) > 0 && name != "/"; name = parent(name) {
		if _, ok := r.isOld[name]; ok {
			return name
		}
	}
	return ""
}

// findsPartner reports whether the disk would find at a path what belongs to the
// other spelling of a pair.
func (a *applier) findsPartner(ctx context.Context, listed *spellings, name string) bool {
	top := a.respellings.top(name)
	if top == "" {
		return false
	}
	actual := listed.of(ctx, a.files, top)
	return actual != "" && !strings.HasSuffix(top, "/"+actual)
}
