package gate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/paddock/paddock/internal/diskfs"
)

// An Entry is a file, directory or link that [View.Walk] found. It is valid only
// until the walk function returns.
type Entry interface {
	// Path returns the entry's path, below the root as the caller spelled it.
	Path() string
	Type() fs.FileMode
	// Open opens a regular file. It returns a [*DeniedError] if the file is a hard
	// link to a denied file; a search should skip such a file.
	Open() (io.ReadCloser, error)
	// Use records that the entry's name is part of the call's result. An entry that
	// needs approval raises the view's verdict to Interrupt only when Use or Open is
	// called.
	Use()
	// Hidden reports whether the entry is a hard link to a file that the view may
	// not read, or no longer exists. Unlike the walk itself, Hidden may need to stat
	// the file.
	Hidden() bool
}

// Walk calls fn for root and all that may be read below it. It reports links
// below root and does not follow them.
//
// Calls to fn are concurrent and unordered, except that the call for a directory
// returns before the calls for its entries begin. The function may return
// [fs.SkipDir] for a directory, and [fs.SkipAll] for any entry. Walk skips a
// folder on disk that the operating system does not let it list. Any other error
// ends the walk.
func (v *View) Walk(ctx context.Context, root string, fn func(Entry) error) error {
	p, err := v.resolveForRead(ctx, "search", root)
	if err != nil {
		return err
	}
	if v.findSecrets != nil { // other mounts may lie below root
		v.findSecrets()
	}
	// Spare workers keep the processors busy while others wake up or wait for I/O.
	w := &walker{ctx: ctx, view: v, fn: fn, root: p.path, workers: make(chan struct{}, 2*runtime.GOMAXPROCS(0))}
	w.workers <- struct{}{}
	w.visit(&entry{walker: w, resolvedPath: p})
	if err := w.failure.Load(); err != nil && !errors.Is(*err, fs.SkipAll) {
		return *err
	}
	return nil
}

type walker struct {
	ctx     context.Context
	view    *View
	fn      func(Entry) error
	root    string
	workers chan struct{} // a token for each goroutine that is not waiting for others
	failure atomic.Pointer[error]
}

func (w *walker) fail(err error) { w.failure.CompareAndSwap(nil, &err) }

func (w *walker) visit(e *entry) {
	defer func() {
		if e.listed != nil {
			e.listed.close()
		}
	}()
	if err := w.call(e); err != nil {
		if !errors.Is(err, fs.SkipDir) {
			w.fail(err)
		}
		return
	}
	if !e.Mode.IsDir() {
		return
	}
	list, err := e.list()
	if err == nil {
		w.visitAll(e.resolvedPath, list, list.entries)
	} else if m := w.view.w.gate.mountOf(e.path); !m.onDisk() || e.path == m.Path || e.path == w.root || !errors.Is(err, fs.ErrPermission) {
		w.fail(err)
	}
}

// call calls fn and turns a panic into an error, because Walk's caller cannot
// recover a panic in a worker goroutine.
func (w *walker) call(e *entry) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic at %s: %v", e.requested, cause)
		}
	}()
	return w.fn(e)
}

// visitAll visits entries of a directory, handing half of what is left to any idle worker.
func (w *walker) visitAll(dir resolvedPath, list *listing, entries []dirent) {
	var helpers *sync.WaitGroup
	for ; len(entries) > 0 && w.failure.Load() == nil; entries = entries[1:] {
		if len(entries) > 1 && w.tryAcquire() {
			if helpers == nil {
				helpers = new(sync.WaitGroup)
			}
			half := entries[len(entries)/2:]
			entries = entries[:len(entries)/2]
			helpers.Go(func() { w.visitAll(dir, list, half); <-w.workers })
		}
		p, err := w.view.judgeEntry(w.ctx, dir, entries[0])
		if err == nil {
			err = w.ctx.Err()
		}
		if err != nil {
			w.fail(err)
		} else if p.verdict.Mode <= w.view.maxReadMode() {
			e := &entry{walker: w, resolvedPath: p, overlay: entries[0].overlay}
			if !e.overlay {
				e.above = list.dir
			}
			w.visit(e)
		}
	}
	if helpers != nil {
		<-w.workers
		helpers.Wait()
		w.workers <- struct{}{}
	}
}

func (w *walker) tryAcquire() bool {
	select {
	case w.workers <- struct{}{}:
		return true
	default:
		return false
	}
}

type entry struct {
	resolvedPath
	walker  *walker
	above   *diskfs.Dir // the open directory that holds it, if any
	overlay bool
	listed  *listing
}

func (e *entry) Path() string      { return e.requested }
func (e *entry) Type() fs.FileMode { return e.Mode.Type() }
func (e *entry) Use()              { e.walker.view.noteIfInterrupt(e.verdict) }

func (e *entry) Hidden() bool {
	v := e.walker.view
	if e.above == nil || !e.Mode.IsRegular() || !v.readsRestricted() && !v.w.gate.index.hides() {
		return false
	}
	stat, err := e.above.Stat(path.Base(e.path))
	return err != nil || v.judgeHardLinks(e.verdict, item{Stat: stat, exists: true}).Mode > v.maxReadMode()
}

func (e *entry) Open() (io.ReadCloser, error) {
	w := e.walker
	if e.overlay {
		var err error
		if e.item, err = w.view.lstat(w.ctx, e.path); err != nil {
			return nil, err
		}
	}
	return w.view.open(w.ctx, &e.resolvedPath, e.above)
}

// HasChild reports whether the entry may be a directory that contains name. It does
// not check the rules, so the caller may use the answer to skip a read but must
// not reveal it.
func (e *entry) HasChild(name string) bool {
	if !e.Mode.IsDir() {
		return false
	}
	list, err := e.list()
	return err != nil || slices.ContainsFunc(list.entries, func(d dirent) bool { return d.name == name })
}

func (e *entry) list() (*listing, error) {
	if e.listed == nil {
		list, err := e.walker.view.list(e.walker.ctx, e.path, e.above)
		if err != nil {
			return nil, withPath(err, e.requested)
		}
		e.listed = &list
	}
	return e.listed, nil
}
