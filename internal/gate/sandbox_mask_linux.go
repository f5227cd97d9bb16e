package gate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/gate/internal/dirindex"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/policy"
)

var (
	errLeaked     = errors.New("a file that the command may not read appeared while it ran")
	errEventsLost = errors.New("too many files changed while the command ran to be sure that it could not read a denied one")
)

// A Scanner finds the paths on a gate's disk mounts that must be hidden from
// commands. It caches its results, so later scans examine only what has changed.
// It is safe for concurrent use.
type Scanner struct {
	gate *Gate

	mu      sync.Mutex
	indexes map[*mount]*dirindex.Index
	version uint64                // the sum of the indexes' versions when table was fetched
	table   *aliasTable           // as fresh as the indexes
	epoch   int                   // incremented when symbolic links change, which can affect any verdict
	results map[string]*hiddenSet // at this version, by the rules' digest
}

// A hiddenSet is a snapshot of the hidden paths. No path in it is below another.
type hiddenSet struct {
	byMount map[string][]string
	paths   map[string]bool
}

func (s *hiddenSet) covers(name string) bool {
	for ; name != "/"; name = parent(name) {
		if s.paths[name] {
			return true
		}
	}
	return false
}

// NewScanner returns a scanner for the gate's views.
func (g *Gate) NewScanner() *Scanner { return &Scanner{gate: g} }

// A Mask is the set of paths hidden from one command. Until it is closed, it
// also detects files that appear while the command runs and should have been
// hidden.
type Mask struct {
	scanner *Scanner
	w       *Workspace
	hidden  *hiddenSet
	logs    map[*mount]*dirindex.Log
	leaked  error
}

// Mask returns a mask of the paths that v cannot read without approval.
func (s *Scanner) Mask(ctx context.Context, v *View) (*Mask, error) {
	if v.w.gate != s.gate {
		return nil, errors.New("the view belongs to another gate")
	}
	mask := &Mask{scanner: s, w: v.w, hidden: &hiddenSet{}, logs: map[*mount]*dirindex.Log{}}
	if !slices.ContainsFunc(s.gate.mounts, v.w.hidesOnDisk) {
		return mask, nil
	}
	for _, m := range s.gate.mounts {
		if m.ignoresCase && v.w.hidesOnDisk(m) {
			return nil, fmt.Errorf("the file system of %s ignores letter case, so a hidden file could be opened by another spelling. Move the folder to one that does not", m.Path)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var err error
	if mask.hidden, err = s.scan(ctx, v.w); err != nil {
		return nil, err
	}
	for m, index := range s.indexes {
		mask.logs[m] = index.Follow()
	}
	return mask, nil
}

func (w *Workspace) hidesOnDisk(m *mount) bool {
	return m.onDisk() && (slices.ContainsFunc(m.guards, func(g guard) bool { return g.hidden }) ||
		slices.ContainsFunc(w.rules, func(set *rules.Set) bool { return !m.rulesFor(set).Below(policy.Read, m.Path).Only(policy.Allow) }))
}

// Hidden returns the paths to hide on a mount. Some may not exist yet.
func (k *Mask) Hidden(mount string) []string { return k.hidden.byMount[mount] }

// Check returns an error if the command may have been able to read what it should not.
func (k *Mask) Check(ctx context.Context) error { return k.check(ctx, true) }

// Poll is a cheaper Check for use while the command runs. It rescans only if the
// kernel reported a change, so it misses changes on a network file system.
func (k *Mask) Poll(ctx context.Context) error { return k.check(ctx, false) }

func (k *Mask) check(ctx context.Context, rescan bool) error {
	if len(k.logs) == 0 {
		return nil
	}
	k.scanner.mu.Lock()
	defer k.scanner.mu.Unlock()
	for m, log := range k.logs {
		k.scanner.indexes[m].Poll()
		rescan = rescan || log.Incomplete || len(log.Created) > 0
	}
	if rescan && k.leaked == nil {
		k.leaked = k.inspect(context.WithoutCancel(ctx))
	}
	return k.leaked
}

func (k *Mask) inspect(ctx context.Context) error {
	now, err := k.scanner.scan(ctx, k.w)
	if err != nil {
		return err
	}
	if now != k.hidden {
		for name := range now.paths {
			if !k.hidden.covers(name) && !k.w.isPlaceholder(ctx, name) {
				return errLeaked
			}
		}
	}
	v := k.scanner.view(k.w)
	for m, log := range k.logs {
		if log.Incomplete {
			return errEventsLost
		}
		for _, created := range log.Created { // the file may have been removed since
			name := path.Join(m.Path, created)
			if !k.hidden.covers(name) && v.judge(policy.Read, name).Mode != policy.Allow {
				return errLeaked
			}
		}
		log.Created = nil
	}
	return nil
}

// isPlaceholder reports whether a hidden path is one that does not exist yet.
func (w *Workspace) isPlaceholder(ctx context.Context, name string) bool {
	it, err := w.lstat(ctx, name)
	return err == nil && !it.exists
}

// Close stops watching for new files.
func (k *Mask) Close() {
	k.scanner.mu.Lock()
	defer k.scanner.mu.Unlock()
	for m, log := range k.logs {
		k.scanner.indexes[m].Unfollow(log)
	}
}

// view returns a view that uses the scanner's alias table, which is always
// current.
func (s *Scanner) view(w *Workspace) *View {
	v := w.View(DenyInterrupts)
	v.cachedTable.Store(s.table)
	return v
}

func (s *Scanner) refresh() error {
	if s.indexes == nil {
		hidden, _ := s.gate.GuardedHostPaths()
		s.indexes = map[*mount]*dirindex.Index{}
		for _, m := range s.gate.mounts {
			if m.onDisk() {
				s.indexes[m] = dirindex.New(m.HostDir, hidden)
			}
		}
	}
	var version uint64
	for m, index := range s.indexes {
		if err := index.Refresh(); err != nil {
			return &mountError{m.Path, err}
		}
		version += index.Version
	}
	if version == s.version {
		return nil
	}
	listed := time.Now()
	table := s.gate.aliasTable(false, func(t *aliasTable) bool { return t.taken.After(listed) })
	if s.table == nil || !maps.EqualFunc(table.links, s.table.links, slices.Equal) {
		s.epoch++
	}
	s.version, s.table, s.results = version, table, map[string]*hiddenSet{}
	return nil
}

func (s *Scanner) scan(ctx context.Context, w *Workspace) (*hiddenSet, error) {
	if err := s.refresh(); err != nil {
		return nil, err
	}
	digest := w.digest()
	if known := s.results[digest]; known != nil {
		return known, nil
	}
	scan := diskScan{v: s.view(w), digest: digest, epoch: s.epoch, deniedInodes: map[uint64]bool{}}
	for m, index := range s.indexes {
		if index.Root.Unreadable {
			return nil, &mountError{m.Path, errors.New("its folder cannot be listed")}
		}
		scan.dir(m, index.Root)
	}
	found := &hiddenSet{byMount: map[string][]string{}, paths: map[string]bool{}}
	add := func(m *mount, name string) {
		if !found.covers(name) {
			found.paths[name], found.byMount[m.Path] = true, append(found.byMount[m.Path], name)
		}
	}
	for _, h := range scan.hidden {
		add(h.mount, h.name)
	}
	if err := errors.Join(scan.hardLinks(ctx, add), scan.placeholders(ctx, add)); err != nil {
		return nil, err
	}
	s.results[digest] = found
	return found, nil
}
