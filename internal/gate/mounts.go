package gate

import (
	"cmp"
	"fmt"
	"iter"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/diskfs"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/internal/storage"
)

type mount struct {
	MountInfo
	backend     backend.Backend
	slot        int // index in Gate.mounts and files.slots
	state       bool
	reserved    bool // ResultsDir or HistoryDir
	ignoresCase bool // its file system ignores letter case
	// owner is the mount whose lock covers this one: the outermost mount over the
	// same files.
	owner   *mount
	aliases []mountAlias
	guards  []guard
	// hostRules are the layers' rules as they apply to this mount's host paths.
	hostRules []*rules.Set
}

// A mountAlias records that the files at and below the path here also appear on
// another mount, at the path there.
type mountAlias struct {
	here, there string
	other       *mount
}

func (m *mount) onDisk() bool { return m.HostDir != "" }

// rel returns the backend's name for a path on the mount.
func (m *mount) rel(name string) string { return cmp.Or(after(name, m.Path), ".") }

// key returns a map key that is equal for two paths if the mount treats them as
// the same name.
func (m *mount) key(name string) string {
	if m.ignoresCase {
		return rules.Fold(name)
	}
	return name
}

// cut returns the part of name below dir, comparing as the mount's file system does.
func (m *mount) cut(name, dir string) (rest string, ok bool) {
	if within(name, dir) {
		return after(name, dir), true
	}
	if !m.ignoresCase || !within(m.key(name), m.key(dir)) {
		return "", false
	}
	// Folding changes lengths, but not the number of elements.
	depth := strings.Count(dir, "/") + 1
	if elements := strings.SplitN(name, "/", depth+1); len(elements) > depth {
		return elements[depth], true
	}
	return "", true
}

func (m *mount) contains(dir, name string) bool {
	_, ok := m.cut(name, dir)
	return ok
}

// fromHost returns the mount's path for a clean host path, if it has one.
func (m *mount) fromHost(host string) (string, bool) {
	if !m.onDisk() {
		return "", false
	}
	rest, ok := m.cut(toSlashPath(host), toSlashPath(m.HostDir))
	return join(m.Path, rest), ok
}

// toSlashPath converts an absolute host path, including any drive letter, to the
// form of a workspace path.
func toSlashPath(host string) string { return path.Clean("/" + filepath.ToSlash(host)) }

func (g *Gate) addMounts(mounts []backend.Mount) error {
	for _, given := range mounts {
		m, err := newMount(given)
		if err != nil {
			return fmt.Errorf("mount %s: %w", given.Path, err)
		}
		if slices.ContainsFunc(g.mounts, func(other *mount) bool { return other.Path == m.Path }) {
			return fmt.Errorf("mount %s: the path is mounted twice", m.Path)
		}
		g.mounts = append(g.mounts, m)
		for name := m.Path; name != "/"; name = parent(name) {
			if names := g.mountParents[parent(name)]; !slices.Contains(names, path.Base(name)) {
				g.mountParents[parent(name)] = append(names, path.Base(name))
			}
		}
	}
	for _, name := range []string{ResultsDir, HistoryDir, "/"} {
		if !slices.ContainsFunc(g.mounts, func(m *mount) bool { return m.Path == name }) {
			info := MountInfo{Path: name, Kind: "state"}
			g.mounts = append(g.mounts, &mount{MountInfo: info, state: true, reserved: name != "/"})
		}
	}
	slices.SortStableFunc(g.mounts, func(a, b *mount) int { return len(b.Path) - len(a.Path) })
	for i, m := range g.mounts {
		m.slot, m.owner = i, m
	}
	return nil
}

func newMount(given backend.Mount) (*mount, error) {
	name, err := rules.Clean(given.Path)
	switch {
	case err != nil:
		return nil, err
	case !strings.HasPrefix(given.Path, "/"):
		return nil, fmt.Errorf("the path must be absolute, such as %s", name)
	case within(name, ResultsDir) || within(name, HistoryDir):
		return nil, fmt.Errorf("%s and %s are Paddock's own; choose another path", ResultsDir, HistoryDir)
	case given.Backend == nil:
		return nil, fmt.Errorf("it has no backend; give it one, such as backend.Disk(%q)", ".")
	}
	m := &mount{MountInfo: MountInfo{Path: name, Kind: "custom", ReadOnly: given.ReadOnly}, backend: given.Backend}
	switch b := given.Backend.(type) {
	case stateBackend:
		m.Kind, m.state = "state", true
	case interface{ Folder() diskfs.Folder }:
		return m, m.findFolder(b.Folder())
	case fmt.Stringer:
		m.Kind = b.String()
	}
	if b, ok := given.Backend.(interface{ Namespace() string }); ok {
		// A store's description is its kind followed by its namespace.
		m.Kind, _, _ = strings.Cut(m.Kind, " ")
		m.Namespace = b.Namespace()
	}
	return m, nil
}

func (m *mount) findFolder(given diskfs.Folder) error {
	folder, err := diskfs.Real(given)
	if err != nil {
		return fmt.Errorf("%w; create it, or fix the path", err)
	}
	tree, err := diskfs.Open(folder)
	if err != nil {
		return fmt.Errorf("folder %s: %w", given, err)
	}
	defer tree.Close()
	m.Kind, m.HostDir, m.ignoresCase = "disk", string(folder), tree.IgnoresCase(folder)
	m.backend = backend.Disk(m.HostDir)
	return nil
}

// findMountAliases finds the mounts that show the same files.
func (g *Gate) findMountAliases() {
	for _, inner := range g.mounts {
		for _, outer := range g.mounts {
			at, shared := outer.Path, sameBackend(inner, outer)
			if inner.onDisk() {
				at, shared = outer.fromHost(inner.HostDir)
			}
			if !shared || inner == outer {
				continue
			}
			inner.aliases = append(inner.aliases, mountAlias{inner.Path, at, outer})
			if at != outer.Path {
				outer.aliases = append(outer.aliases, mountAlias{at, inner.Path, inner})
			}
			if cmp.Or(len(outer.HostDir)-len(inner.owner.HostDir), outer.slot-inner.owner.slot) < 0 {
				inner.owner = outer
			}
		}
	}
}

func sameBackend(a, b *mount) bool {
	return !a.state && !b.state && reflect.ValueOf(a.backend).Comparable() && a.backend == b.backend
}

// mountAliasNames yields the paths at which other mounts show the same file.
func (g *Gate) mountAliasNames(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		m := g.mountOf(name)
		for _, t := range m.aliases {
			if rest, ok := m.cut(name, t.here); ok {
				if other := join(t.there, rest); g.mountOf(other) == t.other && !yield(other) {
					return
				}
			}
		}
	}
}

// A guard denies writes to a path, whatever the rules say.
type guard struct {
	path   string
	hidden bool // reads are denied too
	link   bool // the path is a link that leads to a guarded path; paths below it are not guarded
}

func (g *Gate) addGuards(hostPaths []string, hidden bool) error {
	for _, given := range hostPaths {
		if given == "" {
			continue
		}
		host, links, err := resolveHostPath(given)
		if err != nil {
			return fmt.Errorf("protecting %s: %w", given, err)
		}
		g.index.guarded = append(g.index.guarded, &guardedHost{hidden: hidden, links: links, Index: diskfs.Index{Folder: diskfs.Folder(host)}})
		for _, m := range g.mounts {
			if m.onDisk() && m.contains(toSlashPath(host), toSlashPath(m.HostDir)) {
				if hidden {
					return fmt.Errorf("mount %s: its folder lies in %s, which is beyond the agent's reach; move one of them", m.Path, given)
				}
				m.guards = append(m.guards, guard{path: m.Path})
			} else if name, ok := m.fromHost(host); ok {
				m.guards = append(m.guards, guard{path: name, hidden: hidden})
			}
			for _, link := range links {
				if name, ok := m.fromHost(link); ok {
					m.guards = append(m.guards, guard{path: name, link: true})
				}
			}
		}
	}
	return nil
}

// resolveHostPath resolves a host path that need not exist, and returns the
// links that it followed.
func resolveHostPath(given string) (host string, links []string, err error) {
	abs, err := filepath.Abs(given)
	if err != nil {
		return "", nil, err
	}
	for rest := abs; rest != ""; {
		if filepath.IsAbs(rest) {
			volume := filepath.VolumeName(rest)
			host, rest = volume+string(filepath.Separator), rest[len(volume):]
		}
		var element string
		element, rest, _ = strings.Cut(strings.TrimLeft(filepath.ToSlash(rest), "/"), "/")
		rest = strings.TrimLeft(rest, "/")
		next := filepath.Join(host, element)
		target, err := os.Readlink(next)
		if err != nil {
			host = next
			continue
		}
		if links = append(links, next); len(links) > maxHops {
			return "", nil, errTooManyLinks
		}
		rest = target + "/" + rest
	}
	return host, links, nil
}

// stateBackend is what [backend.State] returns. Its method names internal
// types, so no backend outside this module can implement it.
type stateBackend interface {
	Restore(blobs storage.Blobs, files iter.Seq2[string, storage.File]) backend.FS
}
