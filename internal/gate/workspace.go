package gate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/diskfs"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/policy"
)

// A Session identifies the thread and the user that a workspace is opened for.
type Session struct {
	Thread, User string
	Blobs        storage.Blobs
	// Files lists, by absolute path, the files that the thread's log records as
	// written. State mounts are restored from it. It is not used after Open returns.
	Files iter.Seq2[string, storage.File]
}

// A Workspace is a gate opened for one run. It is safe for concurrent use.
type Workspace struct {
	*files
	rules   []*rules.Set // the agent's, each layer's, then each subagent's
	undoing bool
	met     *[]rules.Quorum // nil except in a quorumSearch
	// A view's workspace has a mode, and the one that it came from may have currentMode.
	mode        Mode
	currentMode func() Mode
}

// files is the state that a workspace shares with the workspaces returned by
// Narrow.
type files struct {
	gate    *Gate
	session backend.Session
	blobs   storage.Blobs
	opened  time.Time
	slots   []slot     // by mount
	state   sync.Mutex // held while a set is applied to state mounts
	// panicked is the first panic of a backend.
	panicked atomic.Pointer[error]
}

// A slot opens a mount when it is first used.
type slot struct {
	volume  atomic.Pointer[volume]
	mu      sync.Mutex
	initial []storage.File
	closed  bool
}

// A volume is an open mount.
type volume struct {
	backend.FS
	*mount
	disk    *diskfs.Tree // nil unless on disk
	records stateRecords // nil unless state
}

// stateRecords lets the gate read and write a state mount by hash, without
// copying contents that are already in the blobs.
type stateRecords interface {
	Hash(name string) (hash string, ok bool)
	Adopt(name string, file storage.File) error
}

// Open opens the gate for a run. Mounts are opened as they are used.
func (g *Gate) Open(_ context.Context, s Session) (*Workspace, error) {
	if s.Blobs == nil {
		return nil, errors.New("gate: the session has no blobs")
	}
	f := &files{
		gate: g, session: backend.Session{Thread: s.Thread, User: s.User}, blobs: s.Blobs,
		opened: time.Now(), slots: make([]slot, len(g.mounts)),
	}
	if s.Files != nil {
		for name, file := range s.Files {
			if m := g.mountOf(name); m.state && name != m.Path {
				file.Path = m.rel(name)
				f.slots[m.slot].initial = append(f.slots[m.slot].initial, file)
			}
		}
	}
	return &Workspace{files: f, rules: append([]*rules.Set{g.rules}, g.layers...)}, nil
}

// Close closes the mounts, which also closes every workspace returned by Narrow.
func (w *Workspace) Close() error {
	var errs []error
	for i := range w.slots {
		s := &w.slots[i]
		s.mu.Lock()
		s.closed = true
		if vol := s.volume.Swap(nil); vol != nil {
			errs = append(errs, vol.Close())
		}
		s.mu.Unlock()
	}
	return errors.Join(errs...)
}

// Narrow returns a workspace over the same files that adds set to w's rules. The
// stricter verdict wins.
func (w *Workspace) Narrow(set *rules.Set) *Workspace {
	if set == nil {
		return w
	}
	narrow := *w
	narrow.rules = append(slices.Clip(w.rules), set)
	return &narrow
}

// Judge returns the verdict for an operation on a path. It takes into account
// the file's other names, read-only mounts, guards and built-in defaults.
func (w *Workspace) Judge(ctx context.Context, op policy.Op, path string) (policy.Verdict, error) {
	return w.View(RecordInterrupts).Judge(ctx, op, path)
}

// MayAsk reports whether any verdict for op can be Interrupt. It is always true
// for writes, since some links and git's hooks need approval by default.
func (w *Workspace) MayAsk(op policy.Op) bool {
	return op&policy.Write != 0 || slices.ContainsFunc(w.rules, func(set *rules.Set) bool {
		return set.Below(op, "/").Has(policy.Interrupt) || set.Judge(op, "/").Mode == policy.Interrupt
	})
}

// volumeOf returns the open mount that holds a path.
func (f *files) volumeOf(ctx context.Context, name string) (*volume, error) {
	m := f.gate.mountOf(name)
	s := &f.slots[m.slot]
	if vol := s.volume.Load(); vol != nil {
		return vol, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if vol := s.volume.Load(); vol != nil {
		return vol, nil
	} else if s.closed {
		return nil, fmt.Errorf("the run has ended: %w", fs.ErrClosed)
	}
	vol := &volume{mount: m}
	if m.state {
		vol.FS = backend.State().(stateBackend).Restore(f.blobs, func(yield func(string, storage.File) bool) {
			for _, file := range s.initial {
				if !yield(file.Path, file) {
					return
				}
			}
		})
		vol.records, _ = vol.FS.(stateRecords)
		s.initial = nil
	} else {
		var err error
		if m.onDisk() {
			vol.FS, err = m.backend.Open(ctx, f.session)
		} else {
			vol.FS, err = f.openCustom(ctx, m)
		}
		if err != nil {
			return nil, &mountError{m.Path, err}
		}
		if onDisk, ok := vol.FS.(interface{ Tree() *diskfs.Tree }); ok {
			vol.disk = onDisk.Tree()
		}
	}
	s.volume.Store(vol)
	return vol, nil
}

// A mountError is a failure to open a mount. It never matches [fs.ErrNotExist],
// so it is not mistaken for a missing file.
type mountError struct {
	path string
	err  error
}

func (e *mountError) Error() string {
	return fmt.Sprintf("mount %s cannot be opened: %v", e.path, diskfs.Cause(e.err))
}

func (e *mountError) Is(target error) bool {
	return target != fs.ErrNotExist && errors.Is(e.err, target)
}

// An item describes what is at a path. The zero item means that nothing is.
type item struct {
	diskfs.Stat
	exists  bool
	implied bool         // a directory only because a mount lies below it
	hash    string       // of the content, if that is known to be in the blobs
	mirror  *diskfs.Tree // the mirror that holds it, if it is a scratch file
}

func (it item) isDir() bool  { return it.exists && it.Mode.IsDir() }
func (it item) isLink() bool { return it.Mode.Type() == fs.ModeSymlink }

func (it item) special() bool { return it.Mode.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 }

func (it item) info(name string) backend.Info {
	info := backend.Info{Name: path.Base(name), Mode: it.Mode, ModTime: it.Modified}
	if !it.isDir() {
		info.Size = it.Size
	}
	return info
}

// lstat describes a path. It does not follow links or check the rules.
func (f *files) lstat(ctx context.Context, name string) (item, error) {
	vol, err := f.volumeOf(ctx, name)
	if err != nil {
		return item{}, err
	}
	var it item
	if rel := vol.rel(name); vol.disk != nil {
		it.Stat, err = vol.disk.Stat(rel)
	} else {
		var info backend.Info
		info, err = vol.Stat(ctx, rel)
		it.Mode, it.Size, it.Modified = info.Mode, info.Size, info.ModTime
		if err == nil && vol.records != nil && !info.Mode.IsDir() {
			it.hash, _ = vol.records.Hash(rel)
		}
	}
	if it.exists = err == nil; err != nil && !isAbsent(err) {
		return item{}, pathError("stat", name, err)
	}
	return f.orImplied(name, it), nil
}

// orImplied returns a directory in place of any other item that has a mount below it.
func (f *files) orImplied(name string, it item) item {
	if !it.isDir() && f.gate.mountParents[name] != nil {
		return item{Stat: diskfs.Stat{Mode: fs.ModeDir | dirPerm}, exists: true, implied: true}
	}
	return it
}

// content opens a file's bytes or a link's target. It does not check the rules.
func (f *files) content(ctx context.Context, name string, it item) (io.ReadCloser, error) {
	if it.mirror != nil {
		r, err := it.mirror.Content(f.gate.mountOf(name).rel(name))
		return r, pathError("open", name, err)
	}
	if it.hash != "" {
		r, err := f.blobs.Open(ctx, it.hash)
		return r, pathError("open", name, err)
	}
	vol, err := f.volumeOf(ctx, name)
	if err != nil {
		return nil, err
	}
	r, err := vol.Open(ctx, vol.rel(name))
	return r, pathError("open", name, err)
}

// readAll returns at most limit bytes of a file or of a link's target.
func (f *files) readAll(ctx context.Context, name string, it item, limit int64) (string, error) {
	r, err := f.content(ctx, name, it)
	if err != nil {
		return "", err
	}
	defer r.Close()
	data, err := io.ReadAll(io.LimitReader(r, limit))
	return string(data), pathError("read", name, err)
}
