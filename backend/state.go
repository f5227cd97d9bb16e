package backend

import (
	"context"
	"io"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/paddock/paddock/backend/internal/fsname"
	"github.com/paddock/paddock/internal/storage"
)

// State returns a backend that stores files in the thread. The files last as
// long as the thread, and no other thread sees them. Branching the thread's
// history rewinds them.
//
// When it is opened directly, outside an agent, the backend is an empty tree in
// memory.
func State() Backend { return state{} }

type state struct{}

func (state) String() string { return "state" }

func (s state) Open(context.Context, Session) (FS, error) {
	return s.Restore(storage.MemoryBlobs(), nil), nil
}

// Restore builds a tree from the files in a thread's log, adding any missing
// parent directories. The gate calls it.
func (state) Restore(blobs storage.Blobs, files iter.Seq2[string, storage.File]) FS {
	m := &memory{blobs: blobs, dirs: make(map[string]map[string]storage.File)}
	if files != nil {
		for name, file := range files {
			if file.Path = strings.TrimPrefix(name, "/"); file.Path != "" && file.Path != "." {
				m.restore(file)
			}
		}
	}
	return stateTree{&tree{records: m}}
}

// A stateTree lets the gate pass contents by hash, since the gate and the tree
// share the thread's blobs.
type stateTree struct{ *tree }

// Hash returns the hash of a file's or a link's content.
func (t stateTree) Hash(name string) (hash string, ok bool) {
	file, err := t.find(context.Background(), name)
	return file.Hash, err == nil && !file.Mode.IsDir()
}

// Adopt is like Write, for content that is already in the blobs.
func (t stateTree) Adopt(name string, file storage.File) error {
	if file.Path = name; file.Modified.IsZero() {
		file.Modified = time.Now()
	}
	return fsname.Error("write", name, t.write(context.Background(), file, nil))
}

// memory keeps records in maps, and contents in a thread's blobs.
type memory struct {
	blobs storage.Blobs

	mu   sync.RWMutex
	dirs map[string]map[string]storage.File // by the parent's path, then by the file's
}

// restore adds a file and its parent directories. Files may be restored in any
// order.
func (m *memory) restore(file storage.File) {
	if !file.Mode.IsDir() && len(m.dirs[file.Path]) > 0 {
		return
	}
	m.set(file)
	for dir := path.Dir(file.Path); dir != "." && !m.dirs[path.Dir(dir)][dir].Mode.IsDir(); dir = path.Dir(dir) {
		m.set(storage.File{Path: dir, Mode: dirMode, Modified: file.Modified})
	}
}

func (m *memory) set(file storage.File) {
	m.mu.Lock()
	defer m.mu.Unlock()
	parent := path.Dir(file.Path)
	if m.dirs[parent] == nil {
		m.dirs[parent] = make(map[string]storage.File)
	}
	m.dirs[parent][file.Path] = file
}

func (m *memory) file(_ context.Context, name string) (storage.File, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	file, ok := m.dirs[path.Dir(name)][name]
	if !ok {
		return file, storage.ErrNotFound
	}
	return file, nil
}

func (m *memory) dir(_ context.Context, name string) ([]storage.File, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.SortedFunc(maps.Values(m.dirs[name]), func(a, b storage.File) int {
		return strings.Compare(a.Path, b.Path)
	}), nil
}

func (m *memory) open(ctx context.Context, hash string) (io.ReadCloser, error) {
	return m.blobs.Open(ctx, hash)
}

func (m *memory) put(ctx context.Context, file storage.File, content io.Reader) (err error) {
	if content != nil {
		if file.Hash, file.Size, err = m.blobs.Put(ctx, content); err != nil {
			return err
		}
	}
	m.set(file)
	return nil
}

func (m *memory) delete(_ context.Context, name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.dirs[path.Dir(name)], name)
	delete(m.dirs, name)
	return nil
}
