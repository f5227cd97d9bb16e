package gate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/diskfs"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/policy"
)

// The reserved folders. Each is a state mount that its thread may always read,
// and that only [Workspace.WriteInternal] writes.
const (
	ResultsDir = "/large_tool_results"
	HistoryDir = "/conversation_history"
)

// Limits on what is written. There are none on what is read.
const (
	// MaxFileSize is the size of the largest file that may be written, replaced
	// or deleted. Both sides of a change are stored, so that it can be undone.
	MaxFileSize = 1 << 30
	// MaxChanges is the number of paths that one call may change.
	MaxChanges = 500_000
)

// Config describes an agent's files.
type Config struct {
	Mounts []backend.Mount // "/" is a state mount unless named
	Rules  []policy.Rule
	Layers []Layer
	// Memory and Skills paths stay readable under a catch-all deny rule. No write
	// may add a credential to a memory file or to any AGENTS.md.
	Memory, Skills []string
	// Protected host paths cannot be written, and Hidden ones cannot be read
	// either, whatever the rules say. They need not exist.
	Protected, Hidden []string
	// Lock takes a lock that is shared between processes. It is used for files that
	// are not on a local disk. If Lock is nil, such files are locked only within
	// this Gate.
	Lock func(ctx context.Context, name string) (unlock func(), err error)
	// CheckLocks returns an error once a lock taken by Lock has expired. It is nil
	// if locks never expire.
	CheckLocks func() error
}

// A Gate holds an agent's mounts and rules. It is safe for concurrent use.
type Gate struct {
	mounts []*mount // longest path first
	// mountParents maps each directory above a mount point to those of its entries
	// that are mount points or contain one.
	mountParents map[string][]string
	rules        *rules.Set
	layers       []*rules.Set
	memory       []string
	lock         func(context.Context, string) (func(), error)
	checkLocks   func() error
	index        aliasIndex
	secrets      map[*rules.Set]*secretSet // by a workspace's last rules; nil if masking is off
	sandbox      atomic.Pointer[sandbox]   // nil unless commands run in one
}

// New validates cfg and returns a Gate for it.
func New(cfg Config) (*Gate, error) {
	g := &Gate{lock: cfg.Lock, checkLocks: cfg.CheckLocks, mountParents: map[string][]string{}}
	if g.lock == nil {
		g.lock = new(localLocks).lock
	}
	if err := g.addMounts(cfg.Mounts); err != nil {
		return nil, err
	}
	g.findMountAliases()
	if err := errors.Join(g.addGuards(cfg.Hidden, true), g.addGuards(cfg.Protected, false)); err != nil {
		return nil, err
	}
	if err := g.addLayers(cfg.Layers); err != nil {
		return nil, err
	}
	var readable []string
	for i, typed := range slices.Concat(cfg.Memory, cfg.Skills) {
		name, err := rules.Clean(typed)
		if err != nil {
			return nil, fmt.Errorf("memory and skills: %w", err)
		}
		if i < len(cfg.Memory) {
			g.memory = append(g.memory, name)
		}
		readable = slices.AppendSeq(append(readable, name), g.mountAliasNames(name))
	}
	var err error
	if g.rules, err = rules.Compile(cfg.Rules, rules.Options{Readable: readable}); err != nil {
		return nil, err
	}
	return g, nil
}

// MountInfo describes a mount.
type MountInfo struct {
	Path      string
	Kind      string // state, disk, store, s3, or what the backend calls itself
	Namespace string // set for a store mount
	ReadOnly  bool
	HostDir   string // set for a disk mount: absolute, with links resolved
}

// FolderIdentity identifies a disk mount's folder, wherever it is moved. It is empty
// for other mounts, and if the folder is gone.
func (m MountInfo) FolderIdentity() string { return diskfs.Folder(m.HostDir).Identity() }

// Mounts returns the mounts sorted by path, without the reserved folders.
func (g *Gate) Mounts() []MountInfo {
	var infos []MountInfo
	for _, m := range g.mounts {
		if !m.reserved {
			infos = append(infos, m.MountInfo)
		}
	}
	slices.SortFunc(infos, func(a, b MountInfo) int { return comparePaths(a.Path, b.Path) })
	return infos
}

// InState reports whether a clean path is on a state mount.
func (g *Gate) InState(path string) bool { return g.mountOf(path).state }

func (g *Gate) mountOf(name string) *mount {
	for _, m := range g.mounts {
		if within(name, m.Path) {
			return m
		}
	}
	return g.mounts[len(g.mounts)-1]
}

// within reports whether a clean path is dir or lies below it.
func within(name, dir string) bool {
	return strings.HasPrefix(name, dir) && (len(name) == len(dir) || dir == "/" || name[len(dir)] == '/')
}

// below reports whether a clean path lies strictly below dir.
func below(name, dir string) bool { return name != dir && within(name, dir) }

// parent is path.Dir for a clean path.
func parent(name string) string { return name[:max(1, strings.LastIndexByte(name, '/'))] }

// join is path.Join for a clean directory and a clean relative path, which may be empty.
func join(dir, rest string) string {
	switch {
	case rest == "" || rest == ".":
		return dir
	case dir == "/":
		return dir + rest
	}
	return dir + "/" + rest
}

// after returns the part of name below dir. The name must be within dir.
func after(name, dir string) string { return strings.TrimPrefix(name[len(dir):], "/") }

// comparePaths orders paths so that a directory's contents directly follow the
// directory.
func comparePaths(a, b string) int {
	for i := range min(len(a), len(b)) {
		switch {
		case a[i] == b[i]:
		case a[i] == '/':
			return -1
		case b[i] == '/':
			return 1
		default:
			return int(a[i]) - int(b[i])
		}
	}
	return len(a) - len(b)
}
