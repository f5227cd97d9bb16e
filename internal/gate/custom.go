package gate

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/diskfs"
	"github.com/paddock/paddock/policy"
)

// A customFS is an open backend that is neither state nor a disk, and may be a
// program's own code.
//
// It turns a panic into an error, because the gate calls backends from many
// goroutines and in the middle of an apply. It also passes the guards on to any
// disk backend that this one wraps, since the gate cannot see that folder.
type customFS struct {
	inner backend.FS
	files *files
	mount *mount
	// wrapsDisk is set once a disk backend has consulted a guard.
	wrapsDisk atomic.Bool
}

func (f *files) openCustom(ctx context.Context, m *mount) (_ backend.FS, err error) {
	c := &customFS{files: f, mount: m}
	defer c.catch(&err)
	c.inner, err = m.backend.Open(c.guarded(ctx, "."), f.session)
	return c, err
}

// Panicked returns an error if a backend has panicked since the workspace was
// opened. That backend's state is unknown, so the run should end.
func (w *Workspace) Panicked() error {
	if err := w.panicked.Load(); err != nil {
		return *err
	}
	return nil
}

func (c *customFS) catch(err *error) {
	if cause := recover(); cause != nil {
		failure := fmt.Errorf("the backend of mount %s panicked: %v", c.mount.Path, cause)
		c.files.panicked.CompareAndSwap(nil, &failure)
		*err = failure
	}
}

func (c *customFS) guarded(ctx context.Context, name string) context.Context {
	g := c.files.gate
	if len(g.index.guarded) == 0 {
		return ctx
	}
	return diskfs.WithGuard(ctx, func(host string, write bool) error {
		c.wrapsDisk.Store(true)
		op := policy.Read
		if write {
			op = policy.Write
		}
		if rule := g.guardOnHost(op, host, false); rule != "" {
			return &DeniedError{denial(op, join(c.mount.Path, name), rule)}
		}
		return nil
	})
}

// guardOnHost returns the label of a guard that denies op on a host path, or "".
// If replaces is true, a guard below the path counts too.
func (g *Gate) guardOnHost(op policy.Op, host string, replaces bool) string {
	system := mount{ignoresCase: runtime.GOOS != "linux"}
	host = toSlashPath(host)
	for _, guarded := range g.index.guarded {
		if op == policy.Read && !guarded.hidden {
			continue
		}
		name := toSlashPath(string(guarded.Folder))
		if system.contains(name, host) || replaces && system.contains(host, name) {
			return guardRule(guarded.hidden)
		}
		for _, link := range guarded.links {
			if op == policy.Write && system.key(toSlashPath(link)) == system.key(host) {
				return ruleProtected
			}
		}
	}
	return ""
}

// guardOnWrapped returns the label of a guard that denies writing a path of a
// custom mount, or "". It finds the host paths that a wrapped disk uses for the
// path by watching a Stat. The disk would refuse the write anyway, but by then a
// person might have been asked to approve it.
func (f *files) guardOnWrapped(ctx context.Context, name string, replaces bool) string {
	m := f.gate.mountOf(name)
	if m.state || m.onDisk() || len(f.gate.index.guarded) == 0 {
		return ""
	}
	vol, err := f.volumeOf(ctx, name)
	if err != nil {
		return "" // the write fails for the same reason
	}
	c, ok := vol.FS.(*customFS)
	if !ok || !c.wrapsDisk.Load() {
		return ""
	}
	return c.probeGuard(ctx, m.rel(name), replaces)
}

func (c *customFS) probeGuard(ctx context.Context, name string, replaces bool) (rule string) {
	var mu sync.Mutex
	defer c.catch(new(error))
	_, _ = c.inner.Stat(diskfs.WithGuard(ctx, func(host string, _ bool) error {
		mu.Lock()
		defer mu.Unlock()
		rule = c.files.gate.guardOnHost(policy.Write, host, replaces)
		return nil
	}), name)
	return rule
}

func (c *customFS) Stat(ctx context.Context, name string) (_ backend.Info, err error) {
	defer c.catch(&err)
	return c.inner.Stat(c.guarded(ctx, name), name)
}

func (c *customFS) ReadDir(ctx context.Context, name string) (_ []backend.Info, err error) {
	defer c.catch(&err)
	return c.inner.ReadDir(c.guarded(ctx, name), name)
}

func (c *customFS) Open(ctx context.Context, name string) (_ io.ReadCloser, err error) {
	defer c.catch(&err)
	r, err := c.inner.Open(c.guarded(ctx, name), name)
	if err != nil {
		return nil, err
	}
	return customFile{r, c}, nil
}

func (c *customFS) Write(ctx context.Context, name string, mode fs.FileMode, content io.Reader) (err error) {
	defer c.catch(&err)
	return c.inner.Write(c.guarded(ctx, name), name, mode, content)
}

func (c *customFS) Remove(ctx context.Context, name string) (err error) {
	defer c.catch(&err)
	return c.inner.Remove(c.guarded(ctx, name), name)
}

func (c *customFS) Close() (err error) {
	defer c.catch(&err)
	return c.inner.Close()
}

type customFile struct {
	inner io.ReadCloser
	from  *customFS
}

func (f customFile) Read(p []byte) (_ int, err error) {
	defer f.from.catch(&err)
	return f.inner.Read(p)
}

func (f customFile) Close() (err error) {
	defer f.from.catch(&err)
	return f.inner.Close()
}
