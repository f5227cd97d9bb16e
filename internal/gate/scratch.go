package gate

import (
	"context"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/diskfs"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/policy"
)

// A Mirror is the copy of the disk mounts in which a thread's commands run.
type Mirror struct {
	// Dir returns the host directory that mirrors a mount.
	Dir func(mount string) string
	// Synced is a time after which no change to the real files has reached the mirror.
	Synced time.Time
}

// A sandbox is what the gate knows about where commands run.
type sandbox struct {
	// scratch denies what the scratch patterns match. It is nil if no scratch files are kept.
	scratch    *rules.Set
	matches    func(name string) bool
	find       func(key, thread string) (Mirror, bool)
	fromMirror func(path, mount string) (string, bool)
}

// SetSandbox tells the gate that commands run in a sandbox, which turns on
// [Workspace.Unalias] and [View.ShowScratch]. The function find returns the mirror
// of a thread with a [View.CacheKey], and may be nil if mirrors are not kept.
// The function fromMirror returns the workspace path for a host path in a mirror
// of a mount, and is nil unless commands see such paths.
func (g *Gate) SetSandbox(scratch []string, find func(key, thread string) (Mirror, bool), fromMirror func(path, mount string) (string, bool)) (err error) {
	s := &sandbox{find: find, fromMirror: fromMirror}
	if len(scratch) > 0 && find != nil {
		if s.matches, err = rules.Match(scratch); err != nil {
			return err
		}
		if s.scratch, err = rules.Compile([]policy.Rule{{Ops: policy.Read, Paths: scratch, Mode: policy.Deny}}, rules.Options{}); err != nil {
			return err
		}
	}
	g.sandbox.Store(s)
	return nil
}

// isScratch reports whether a clean path lies in scratch space.
func (s *sandbox) isScratch(name string) bool {
	for ; name != "/"; name = parent(name) {
		if s.matches(name) {
			return true
		}
	}
	return false
}

// A scratchLayer shows a mirror's scratch files in front of the real ones.
//
// Commands control the mirror and may be running, so it is read like any disk:
// through open directories, following no link. The gate resolves its links as
// workspace paths. What cannot be examined there counts as absent.
type scratchLayer struct {
	*sandbox
	files  *files
	synced time.Time
	trees  map[*mount]*diskfs.Tree
}

// ShowScratch makes the view's reads include what the thread's commands have
// left in scratch space, until hide is called. Those files get the verdicts of
// their paths, like any others. The caller must stage nothing meanwhile.
func (v *View) ShowScratch() (hide func()) {
	s := v.w.gate.sandbox.Load()
	if s == nil || s.scratch == nil {
		return func() {}
	}
	mirror, ok := s.find(v.CacheKey(), v.Thread())
	if !ok {
		return func() {}
	}
	layer := &scratchLayer{sandbox: s, files: v.w.files, synced: mirror.Synced, trees: map[*mount]*diskfs.Tree{}}
	for _, m := range v.w.gate.mounts {
		if !m.onDisk() {
			continue
		}
		if tree, err := diskfs.Open(diskfs.Folder(mirror.Dir(m.Path))); err == nil {
			layer.trees[m] = tree
		}
	}
	v.scratch.Store(layer)
	return func() {
		v.scratch.Store(nil)
		for _, tree := range layer.trees {
			_ = tree.Close()
		}
	}
}

// IsScratch reports whether the view shows a scratch file, folder or link at a
// path, and may read it without approval. It records nothing in the view.
func (v *View) IsScratch(ctx context.Context, path string, followLast bool) bool {
	if v.scratch.Load() == nil {
		return false
	}
	name, err := rules.Clean(path)
	if err != nil {
		return false
	}
	p, err := v.resolve(ctx, policy.Read, name, followLast)
	return err == nil && p.verdict.Mode == policy.Allow && p.mirror != nil
}

// lstat returns the scratch item at a path if there is one, and otherwise actual.
func (l *scratchLayer) lstat(ctx context.Context, name string, actual item) item {
	m := l.files.gate.mountOf(name)
	tree := l.trees[m]
	if tree == nil || name == m.Path || actual.implied || !l.isScratch(name) {
		return actual
	}
	stat, err := tree.Stat(m.rel(name))
	it := item{Stat: stat, exists: true, mirror: tree}
	if err != nil || it.special() || actual.exists && !replaces(stat, actual.Stat) || !actual.exists && l.isOutdated(ctx, parent(name)) {
		return actual
	}
	it.Links = 1 // its other names are in the mirror too, where everything is readable
	return it
}

// replaces reports whether a command wrote mirrored in place of actual, which has not changed since.
func replaces(mirrored, actual diskfs.Stat) bool {
	if mirrored.Mode.Type() == actual.Mode.Type() && (actual.Mode.IsDir() || mirrored.Size == actual.Size && mirrored.Modified.Equal(actual.Modified)) {
		return false
	}
	return mirrored.Changed.After(actual.Changed)
}

// isOutdated reports whether the real scratch folder at or above dir has gained
// or lost entries since the mirror was synced. The mirror may then hold copies of
// deleted files, and the next command resets the folder anyway.
func (l *scratchLayer) isOutdated(ctx context.Context, dir string) bool {
	for ; l.isScratch(dir); dir = parent(dir) {
		if it, err := l.files.lstat(ctx, dir); err != nil || it.exists {
			return err != nil || it.Changed.After(l.synced)
		}
	}
	return false
}

// addTo adds a directory's scratch entries to its real listing.
func (l *scratchLayer) addTo(ctx context.Context, list *listing, name string) {
	m := l.files.gate.mountOf(name)
	tree, inside := l.trees[m], l.isScratch(name)
	if tree == nil || !inside && !l.scratch.Below(policy.Read, name).Has(policy.Deny) {
		return
	}
	mirrored, err := listDisk(tree.Dir(m.rel(name)))
	if err != nil {
		return
	}
	defer mirrored.close()
	mirrored.entries = slices.DeleteFunc(mirrored.entries, func(e dirent) bool {
		return item{Stat: diskfs.Stat{Mode: e.kind}}.special() || !inside && !l.matches(join(name, e.name))
	})
	if len(mirrored.entries) == 0 {
		return
	}
	index := make(map[string]int, len(list.entries))
	for i, entry := range list.entries {
		index[entry.name] = i
	}
	outdated := l.isOutdated(ctx, name)
	for _, entry := range mirrored.entries {
		entry.overlay = true
		i, both := index[entry.name]
		if !both {
			if !outdated {
				list.entries = append(list.entries, entry)
			}
			continue
		}
		theirs, err := mirrored.dir.Stat(entry.name)
		if actual, actualErr := list.dir.Stat(entry.name); err == nil && actualErr == nil && replaces(theirs, actual) {
			list.entries[i] = entry
		}
	}
}
