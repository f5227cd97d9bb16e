package gate

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/backend/backendtest"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/store"
	"github.com/paddock/paddock/workspace"
)

func TestMountsPassTheBackendSuite(t *testing.T) {
	for name, newBackend := range map[string]func(*testing.T) backend.Backend{
		"state": func(*testing.T) backend.Backend { return backend.State() },
		"disk":  func(t *testing.T) backend.Backend { return backend.Disk(t.TempDir()) },
		"store": func(*testing.T) backend.Backend { return backend.Store(store.Memory(), "team") },
	} {
		t.Run(name, func(t *testing.T) {
			backendtest.Run(t, func(t *testing.T) backend.Backend { return &throughGate{backend: newBackend(t)} })
		})
	}
}

// throughGate presents a gate's mount as a backend. A view follows links,
// creates parents and replaces folders, and a backend does not, so throughGate
// refuses those cases.
type throughGate struct {
	backend backend.Backend
	*Workspace
	writing sync.Mutex // otherwise concurrent writers would conflict
}

func (m *throughGate) Open(ctx context.Context, _ backend.Session) (backend.FS, error) {
	g, err := New(Config{Mounts: []backend.Mount{{Path: "/a/mount", Backend: m.backend}}})
	if err == nil {
		m.Workspace, err = g.Open(ctx, Session{Blobs: storage.MemoryBlobs()})
	}
	return throughGateFS{m}, err
}

type throughGateFS struct{ *throughGate }

func (m throughGateFS) look(ctx context.Context, name string) (resolvedPath, error) {
	if !fs.ValidPath(name) || strings.ContainsAny(name, "\\\x00") {
		return resolvedPath{}, fs.ErrInvalid
	}
	p, err := m.View(DenyInterrupts).resolveExact(ctx, path.Join("/a/mount", name))
	if err == nil && !p.exists {
		err = fs.ErrNotExist
	}
	return p, err
}

func (m throughGateFS) Stat(ctx context.Context, name string) (backend.Info, error) {
	p, err := m.look(ctx, name)
	if err != nil || p.isLink() {
		return p.info(name), err
	}
	return m.View(DenyInterrupts).Stat(ctx, p.path)
}

func (m throughGateFS) ReadDir(ctx context.Context, name string) ([]backend.Info, error) {
	p, err := m.look(ctx, name)
	if err != nil || p.isLink() {
		return nil, errors.Join(err, fs.ErrInvalid)
	}
	return m.View(DenyInterrupts).ReadDir(ctx, p.path)
}

func (m throughGateFS) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	p, err := m.look(ctx, name)
	if err != nil {
		return nil, err
	} else if p.isLink() {
		return m.content(ctx, p.path, p.item)
	}
	return m.View(DenyInterrupts).Open(ctx, p.path)
}

func (m throughGateFS) Write(ctx context.Context, name string, mode fs.FileMode, content io.Reader) error {
	p, err := m.look(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		_, err = m.look(ctx, path.Dir(name))
	} else if err == nil && p.isDir() != mode.IsDir() {
		err = fs.ErrExist
	}
	if err != nil {
		return err
	}
	return m.commit(ctx, func(v *View) error { return v.StageWritten(ctx, p.path, Written{Mode: mode, Content: content}) })
}

func (m throughGateFS) Remove(ctx context.Context, name string) error {
	p, err := m.look(ctx, name)
	if entries, _ := m.ReadDir(ctx, name); err != nil || len(entries) > 0 {
		return errors.Join(err, fs.ErrInvalid)
	}
	return m.commit(ctx, func(v *View) error { return v.Remove(ctx, p.path) })
}

func (m throughGateFS) commit(ctx context.Context, stage func(*View) error) error {
	m.writing.Lock()
	defer m.writing.Unlock()
	v := m.View(DenyInterrupts)
	if err := stage(v); err != nil {
		return err
	}
	staged, err := v.Finalize(ctx)
	return errors.Join(err, m.Apply(ctx, staged.Set, true, m))
}

func (throughGateFS) Intend(context.Context, workspace.ChangeSet) error { return nil }

func (throughGateFS) Applied(context.Context, workspace.ChangeSet, []workspace.Change) error {
	return nil
}
