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
	errTorn  = errors.New("a file that the command may not read appeared while it ran")
	errBlind = errors.New("too many files changed while the command ran to be sure that none was closed to it")
)

// A Scanner finds what must be hidden from commands on a gate's disks. It
// remembers, so that after the first scan it pays only for what has changed.
// It is safe for concurrent use.
type Scanner struct {
	gate *Gate

	mu      sync.Mutex
	indexes map[*mount]*dirindex.Index
	version uint64             // the sum of the indexes' when links was taken
	table   *aliasTable        // as fresh as the indexes
	epoch   int                // grows when the symbolic links change, which any verdict may depend on
	results map[string]*shroud // at this version, by the rules' digest
}

// A shroud is the hidden paths at one moment. None lies below another.
type shroud struct {
	byMount map[string][]string
	paths   map[string]bool
}

func (s *shroud) covers(name string) bool {
	for ; name != "/"; name = parent(name) {
		if s.paths[name] {
			return true
		}
	}
	return false
}

// NewScanner returns a scanner for the gate's views.
func (g *Gate) NewScanner() *Scanner { return &Scanner{gate: g} }

// A Mask is what is hidden from one command. Until it is closed, it notices
// files that appear under the command and should have been hidden too.
type Mask struct {
	scanner *Scanner
	w       *Workspace
	shroud  *shroud
	logs    map[*mount]*dirindex.Log
	torn    error
}

// Mask returns what v cannot read without asking.
func (s *Scanner) Mask(ctx context.Context, v *View) (*Mask, error) {
	if v.w.gate != s.gate {
		return nil, errors.New("the view belongs to another gate")
	}
	veil := &Mask{scanner: s, w: v.w, shroud: &shroud{}, logs: map[*mount]*dirindex.Log{}}
	if !slices.ContainsFunc(s.gate.mounts, v.w.hidesOnDisk) {
		return veil, nil
	}
	for _, m := range s.gate.mounts {
		if m.folds && v.w.hidesOnDisk(m) {
			return nil, fmt.Errorf("the file system of %s ignores letter case, so a hidden file could be opened by another spelling. Move the folder to one that does not", m.Path)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var err error
	if veil.shroud, err = s.scan(ctx, v.w); err != nil {
		return nil, err
	}
	for m, index := range s.indexes {
		veil.logs[m] = index.Follow()
	}
	return veil, nil
}

func (w *Workspace) hidesOnDisk(m *mount) bool {
	return m.onDisk() && (slices.ContainsFunc(m.guards, func(g guard) bool { return g.hidden }) ||
		slices.ContainsFunc(w.rules, func(set *rules.Set) bool { return !m.spell(set).Below(policy.Read, m.Path).Only(policy.Allow) }))
}

// Hidden returns the paths to hide on a mount. Some may not exist yet.
func (l *Mask) Hidden(mount string) []string { return l.shroud.byMount[mount] }

// Check returns an error if the command may have been able to read what it should not.
func (l *Mask) Check(ctx context.Context) error { return l.check(ctx, true) }

// Poll is Check for use while the command runs. It looks only if the kernel
// reported a change, which a network file system does not.
func (l *Mask) Poll(ctx context.Context) error { return l.check(ctx, false) }

func (l *Mask) check(ctx context.Context, look bool) error {
	if len(l.logs) == 0 {
		return nil
	}
	l.scanner.mu.Lock()
	defer l.scanner.mu.Unlock()
	for m, log := range l.logs {
		l.scanner.indexes[m].Poll()
		look = look || log.Incomplete || len(log.Created) > 0
	}
	if look && l.torn == nil {
		l.torn = l.inspect(context.WithoutCancel(ctx))
	}
	return l.torn
}

func (l *Mask) inspect(ctx context.Context) error {
	now, err := l.scanner.scan(ctx, l.w)
	if err != nil {
		return err
	}
	if now != l.shroud {
		for name := range now.paths {
			if !l.shroud.covers(name) && !l.w.isPlaceholder(ctx, name) {
				return errTorn
			}
		}
	}
	v := l.scanner.view(l.w)
	for m, log := range l.logs {
		if log.Incomplete {
			return errBlind
		}
		for _, created := range log.Created { // which may be gone again
			name := path.Join(m.Path, created)
			if !l.shroud.covers(name) && v.judge(policy.Read, name).Mode != policy.Allow {
				return errTorn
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

// Close stops the watching.
func (l *Mask) Close() {
	l.scanner.mu.Lock()
	defer l.scanner.mu.Unlock()
	for m, log := range l.logs {
		l.scanner.indexes[m].Unfollow(log)
	}
}

// view returns a view that judges by the scanner's links, which are never stale.
func (s *Scanner) view(w *Workspace) *View {
	v := w.View(DenyInterrupts)
	v.known.Store(s.table)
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
	s.version, s.table, s.results = version, table, map[string]*shroud{}
	return nil
}

func (s *Scanner) scan(ctx context.Context, w *Workspace) (*shroud, error) {
	if err := s.refresh(); err != nil {
		return nil, err
	}
	digest := w.digest()
	if known := s.results[digest]; known != nil {
		return known, nil
	}
	sv := survey{v: s.view(w), digest: digest, epoch: s.epoch, closed: map[uint64]bool{}}
	for m, index := range s.indexes {
		if index.Root.Unreadable {
			return nil, &mountError{m.Path, errors.New("its folder cannot be listed")}
		}
		sv.dir(m, index.Root)
	}
	found := &shroud{byMount: map[string][]string{}, paths: map[string]bool{}}
	add := func(m *mount, name string) {
		if !found.covers(name) {
			found.paths[name], found.byMount[m.Path] = true, append(found.byMount[m.Path], name)
		}
	}
	for _, h := range sv.hidden {
		add(h.mount, h.name)
	}
	if err := errors.Join(sv.hardLinks(ctx, add), sv.placeholders(ctx, add)); err != nil {
		return nil, err
	}
	s.results[digest] = found
	return found, nil
}
