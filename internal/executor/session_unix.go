//go:build unix

package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock/paddock/internal/executor/mirror"
)

// Config describes a session.
type Config struct {
	// Dir is the host directory that holds the session's mirrors. No other session
	// may use it meanwhile. A later one that is given it copies only what has changed.
	Dir string
	// Cache is [Spec.Cache].
	Cache   string
	Workdir string
	Limits  Limits
	// Scratch returns the topmost scratch path that holds a workspace path, or ""
	// if the path is not in scratch space. It may be nil.
	Scratch func(path string) string
	// Services serve the connections that commands make to these addresses.
	// Each is called when a sandbox starts, and must return once its listener is closed.
	Services map[netip.AddrPort]func(net.Listener)
	Loopback Loopback
}

// A Workspace is the files that a session mirrors, at one moment.
type Workspace struct {
	// Mounts are sorted by path, and the first is at "/".
	Mounts []Mount
	// Extra is [Spec.Extra].
	Extra []Bind
	// Files, if not nil, returns files to add to the layout's own, or to replace them.
	Files func(Layout) []File
	// Progress, if not nil, is called now and then while a sync copies for long.
	Progress func(mirror.Progress)
}

// A Mount is one part of a [Workspace].
type Mount struct {
	Path     string
	HostDir  string // empty unless the mount is on disk
	Writable bool
	Source   mirror.Source
}

// A Session runs commands in mirrors of a workspace. Its caller alternates: it
// calls Sync, may start a command, and then calls Changes or Discard.
//
// A session is not safe for concurrent use, except for Busy and a command's [Wait].
type Session struct {
	executor Executor
	cfg      Config
	trees    map[string]*tree // by workspace path

	layout   Layout
	leaks    Leaks
	sandbox  Sandbox // nil until a command starts
	services sync.WaitGroup
	// jobs counts the background commands that are running, and uncollected
	// reports that one has run since changes were last taken.
	jobs        atomic.Int32
	uncollected bool
	synced      atomic.Int64 // when the last sync ended, which is where the write limit counts from
}

type tree struct {
	*mirror.Tree
	home   string
	onDisk bool
	points *pointSource // as of the last sync
	// inUse holds the sizes of the files whose paths were restored while a job ran.
	// The job may have them open, so a sync must recognise them and not replace them.
	inUse map[string]int64
}

// Open opens a session. It starts no process and copies nothing.
func Open(e Executor, cfg Config) (*Session, error) {
	if cfg.Scratch == nil {
		cfg.Scratch = func(string) string { return "" }
	}
	s := &Session{executor: e, cfg: cfg, trees: map[string]*tree{}}
	if err := os.MkdirAll(cfg.Dir, 0o700); err != nil {
		return nil, err
	}
	return s, mirror.RemoveAll(s.private())
}

func (s *Session) private() string { return filepath.Join(s.cfg.Dir, "private") }

// Busy reports whether a background command is running.
func (s *Session) Busy() bool { return s.jobs.Load() > 0 }

// Layout returns the layout that the last sync left in force.
func (s *Session) Layout() Layout { return s.layout }

// MirrorOf returns the host directory that mirrors a mount, or "" before its first sync.
func (s *Session) MirrorOf(mount string) string {
	if t := s.trees[mount]; t != nil {
		return t.Dir()
	}
	return ""
}

// Sync brings the mirrors up to date with w. It returns the scratch folders that
// it reset, as [mirror.Synced] describes.
func (s *Session) Sync(ctx context.Context, w Workspace) (reset []string, err error) {
	busy := s.Busy()
	defer func() { s.synced.Store(time.Now().UnixNano()) }()
	if err := s.openTrees(w.Mounts); err != nil {
		return nil, err
	}
	if !busy { // a new layout needs a new sandbox, so it waits until the jobs have ended
		if err := s.plan(ctx, w); err != nil {
			return nil, err
		}
	}
	for _, m := range w.Mounts {
		t := s.trees[m.Path]
		t.SetShared(s.uncollected)
		if !busy {
			clear(t.inUse)
		}
		m.Source = s.source(m)
		t.points = withPoints(m, w.Mounts, s.layout.Points, t.points)
		synced, err := t.Sync(ctx, t.points, w.Progress)
		if synced.Rebuilt {
			s.EndProcesses()
		}
		if err != nil {
			return nil, err
		}
		reset = append(reset, synced.Reset...)
	}
	if busy && s.sandbox != nil {
		return reset, nil
	}
	return reset, s.resetPrivate(w)
}

func (s *Session) openTrees(mounts []Mount) error {
	for _, m := range mounts {
		if s.trees[m.Path] != nil {
			continue
		}
		home := treeHome(s.cfg.Dir, m.Path)
		opened, err := mirror.Open(home, m.Path, s.cfg.Scratch)
		if err != nil {
			return err
		}
		s.trees[m.Path] = &tree{Tree: opened, home: home, onDisk: m.HostDir != "", inUse: map[string]int64{}}
	}
	return nil
}

// plan asks the executor for a layout, and ends the sandbox if that has changed.
func (s *Session) plan(ctx context.Context, w Workspace) error {
	files := &lookup{ctx: ctx, mounts: w.Mounts}
	spec := Spec{Extra: w.Extra, Private: s.private(), Cache: s.cfg.Cache, Workdir: s.cfg.Workdir, Lookup: files.find, List: files.list}
	for _, m := range w.Mounts {
		spec.Trees = append(spec.Trees, Tree{m.Path, s.trees[m.Path].Dir(), m.HostDir, m.Writable})
	}
	layout, err := s.executor.Plan(spec)
	if err = cmp.Or(files.err, err); err != nil {
		return err
	}
	if layout.Loopback = s.cfg.Loopback; !reflect.DeepEqual(layout, s.layout) {
		s.EndProcesses()
		s.layout = layout
	}
	return nil
}

// resetPrivate gives the next command an empty home and temporary folder.
func (s *Session) resetPrivate(w Workspace) error {
	for _, name := range []string{HomeDir, TempDir, SharedMemoryDir, CacheDir} {
		dir := filepath.Join(s.private(), name)
		if err := errors.Join(os.MkdirAll(dir, 0o700), mirror.Empty(dir)); err != nil {
			return err
		}
	}
	files := s.layout.Files
	if w.Files != nil {
		files = slices.Concat(files, w.Files(s.layout))
	}
	for _, f := range files {
		if !f.Verbatim {
			f.Text, f.Link = s.layout.Relocate(f.Text), s.layout.Relocate(f.Link)
		}
		if err := f.write(s.private()); err != nil {
			return err
		}
	}
	return nil
}

func (f File) write(dir string) error {
	name := filepath.Join(dir, f.Name)
	if text, err := os.ReadFile(name); err == nil && string(text) == f.Text {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	if f.Link != "" {
		_ = os.Remove(name)
		return os.Symlink(f.Link, name)
	}
	return os.WriteFile(name, []byte(f.Text), 0o644)
}

// Start starts a command in the mirrors, as the last sync left them.
func (s *Session) Start(ctx context.Context, c Command) (Wait, error) {
	if err := s.ensureSandbox(ctx); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotStarted, err)
	}
	c.Dir, c.Env = cmp.Or(c.Dir, s.layout.Workdir), slices.Clone(c.Env)
	for i, variable := range c.Env {
		c.Env[i] = s.layout.Relocate(variable)
	}
	ctx, stop := context.WithCancelCause(ctx)
	meter := newMeter(s.cfg.Limits, &s.synced, s.cfg.Dir, s.cfg.Cache)
	wait, err := s.sandbox.Start(ctx, c)
	if err != nil {
		stop(nil)
		return nil, fmt.Errorf("%w: %w", ErrNotStarted, err)
	}
	if c.Background {
		s.jobs.Add(1)
		s.uncollected = true
	}
	var metering sync.WaitGroup
	metering.Go(func() { stop(meter.watch(ctx)) })
	return func() (int, error) {
		code, err := wait()
		stop(nil)
		metering.Wait()
		if c.Background {
			s.jobs.Add(-1)
		}
		return code, cmp.Or(err, meter.check())
	}, nil
}

func (s *Session) ensureSandbox(ctx context.Context) (err error) {
	if p, ok := s.sandbox.(Perishable); ok && !s.Busy() && p.Stale() {
		s.EndProcesses()
	}
	if s.sandbox != nil {
		select {
		case <-s.sandbox.Done():
			s.EndProcesses()
		default:
			return nil
		}
	}
	sandbox, err := s.executor.Open(ctx, s.layout, s.cfg.Limits)
	if err != nil {
		return err
	}
	s.sandbox = sandbox
	for address, serve := range s.cfg.Services {
		listener, err := sandbox.Listen(address)
		if err != nil {
			s.EndProcesses()
			return fmt.Errorf("listening on %s: %w", address, err)
		}
		s.services.Go(func() { serve(listener) })
		s.services.Go(func() {
			<-sandbox.Done()
			listener.Close()
		})
	}
	return nil
}

// EndProcesses ends every process in the session. The next command gets a new sandbox.
func (s *Session) EndProcesses() {
	if s.sandbox != nil {
		s.sandbox.Close()
		s.services.Wait()
		s.sandbox = nil
	}
}

// Changes calls fn with what commands did to each mount since the last call, as
// [mirror.Tree.Changes] describes. After an error the caller must discard
// whatever it staged. w must have the mounts of the last sync.
func (s *Session) Changes(ctx context.Context, w Workspace, fn func(Mount, mirror.Change) (mirror.Disposition, error)) (err error) {
	busy := s.Busy() // read first: a job that ends during the walk may have written behind it
	s.leaks = Leaks{}
	for _, m := range w.Mounts {
		t := s.trees[m.Path]
		t.SetShared(busy)
		if err != nil {
			_ = t.Discard(busy) // a failure here is retried by the next walk
			continue
		}
		report, shown := func(c mirror.Change) (mirror.Disposition, error) { return fn(m, c) }, m
		shown.Source = s.source(m)
		err = t.Changes(ctx, withPoints(shown, w.Mounts, s.layout.Points, nil), s.restoring(ctx, m, busy, report))
	}
	s.uncollected = busy
	return err
}

// Discard has the next sync undo what commands did since changes were last
// taken. While a job runs, scratch space stays as it is, since the job may need it.
func (s *Session) Discard() (err error) {
	busy := s.Busy()
	for _, t := range s.trees {
		t.SetShared(false) // no file is read, so none needs a snapshot
		err = errors.Join(err, t.Discard(busy))
	}
	s.uncollected = busy
	return err
}

// Close ends every process in the session. It keeps the mirrors of disks for a
// later session, and removes the rest, which belong to one thread.
func (s *Session) Close() (err error) {
	s.EndProcesses()
	for _, t := range s.trees {
		if err = errors.Join(err, t.Close()); !t.onDisk {
			err = errors.Join(err, mirror.RemoveAll(t.home))
		}
	}
	clear(s.trees)
	return errors.Join(err, mirror.RemoveAll(s.private()))
}
