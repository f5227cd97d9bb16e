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

// An Entry is a file, directory or link that [View.Walk] found. It is valid
// until the function that was given it returns.
type Entry interface {
	// Path returns the entry's path, below the root as the caller spelled it.
	Path() string
	Type() fs.FileMode
	// Open streams a regular file. It gives a [*DeniedError] for one that turns
	// out to be a hard link to a denied file, which a search should pass over.
	Open() (io.ReadCloser, error)
	// Use says that the entry's name goes into the call's result. A gated entry
	// turns the view's verdict to Interrupt only by Use or Open.
	Use()
	// Hidden reports that the entry is a hard link to a file that the view may
	// not read, or is gone. Unlike the rest of a walk, it may cost a look at the file.
	Hidden() bool
}

// Walk calls fn for root and all that may be read below it. It reports links
// below root and does not follow them.
//
// Calls are concurrent and in no order, but that for a directory returns before
// those for its entries begin. For a directory fn may return [fs.SkipDir], and
// for anything [fs.SkipAll]. A folder on disk that this user may not list is
// passed over; any other failure ends the walk.
func (v *View) Walk(ctx context.Context, root string, fn func(Entry) error) error {
	p, err := v.find(ctx, "search", root)
	if err != nil {
		return err
	}
	// Spare workers keep the processors busy while others wake up or wait for I/O.
	w := &walker{ctx: ctx, view: v, fn: fn, root: p.path, workers: make(chan struct{}, 2*runtime.GOMAXPROCS(0))}
	w.workers <- struct{}{}
	w.visit(&entry{walker: w, place: p})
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
		w.visitAll(e.place, list, list.entries)
	} else if m := w.view.w.gate.mountOf(e.path); !m.onDisk() || e.path == m.Path || e.path == w.root || !errors.Is(err, fs.ErrPermission) {
		w.fail(err)
	}
}

// call turns a panic into an error, since no caller could recover one on a worker.
func (w *walker) call(e *entry) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic at %s: %v", e.named, cause)
		}
	}()
	return w.fn(e)
}

// visitAll visits entries of a directory, handing half of what is left to any idle worker.
func (w *walker) visitAll(dir place, list *listing, entries []dirent) {
	var helpers *sync.WaitGroup
	for ; len(entries) > 0 && w.failure.Load() == nil; entries = entries[1:] {
		if len(entries) > 1 && w.hire() {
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
		} else if p.verdict.Mode <= w.view.ceiling() {
			e := &entry{walker: w, place: p, foreign: entries[0].foreign}
			if !e.foreign {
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

func (w *walker) hire() bool {
	select {
	case w.workers <- struct{}{}:
		return true
	default:
		return false
	}
}

type entry struct {
	place
	walker  *walker
	above   *diskfs.Dir // the open directory that holds it, if any
	foreign bool
	listed  *listing
}

func (e *entry) Path() string      { return e.named }
func (e *entry) Type() fs.FileMode { return e.Mode.Type() }
func (e *entry) Use()              { e.walker.view.noteGated(e.verdict) }

func (e *entry) Hidden() bool {
	v := e.walker.view
	if e.above == nil || !e.Mode.IsRegular() || !v.readsRestricted() && !v.w.gate.index.hides() {
		return false
	}
	stat, err := e.above.Stat(path.Base(e.path))
	return err != nil || v.judgeHardLinks(e.verdict, item{Stat: stat, exists: true}).Mode > v.ceiling()
}

func (e *entry) Open() (io.ReadCloser, error) {
	w := e.walker
	if e.foreign {
		var err error
		if e.item, err = w.view.lstat(w.ctx, e.path); err != nil {
			return nil, err
		}
	}
	return w.view.open(w.ctx, &e.place, e.above)
}

// Holds is false only if the entry is surely not a directory with that name in
// it. It asks no rule, so the answer may save a read but must not be shown.
func (e *entry) Holds(name string) bool {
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
			return nil, renamed(err, e.named)
		}
		e.listed = &list
	}
	return e.listed, nil
}
