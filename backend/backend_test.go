package backend_test

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/backend/backendtest"
	"github.com/paddock/paddock/store"
	"github.com/paddock/paddock/store/sqlite"
)

func sqliteStore(t *testing.T) *store.Store {
	db, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "paddock.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	return db
}

func TestConformance(t *testing.T) {
	db := sqliteStore(t)
	for name, newBackend := range map[string]func(*testing.T) backend.Backend{
		"state":        func(*testing.T) backend.Backend { return backend.State() },
		"disk":         func(t *testing.T) backend.Backend { return backend.Disk(t.TempDir()) },
		"memory store": func(*testing.T) backend.Backend { return backend.Store(store.Memory(), "team") },
		"user store":   func(*testing.T) backend.Backend { return backend.UserStore(store.Memory(), "team") },
		"SQLite store": func(t *testing.T) backend.Backend { return backend.Store(db, t.Name()) },
	} {
		t.Run(name, func(t *testing.T) { backendtest.Run(t, newBackend) })
	}
}

func TestStoredTreesAreSharedByThreadsAndNothingElse(t *testing.T) {
	for name, db := range map[string]*store.Store{"memory": store.Memory(), "SQLite": sqliteStore(t)} {
		t.Run(name, func(t *testing.T) {
			type tree struct {
				backend backend.Backend
				user    string
			}
			trees := make(map[string]tree)
			for _, namespace := range []string{"red", "redwood", "Red", "red/", "red/ann", "red%2Fann", "re_", "re%", "red\x00"} {
				trees[namespace] = tree{backend.Store(db, namespace), ""}
				for _, user := range []string{"", "ann", "Ann", "/ann", "wood", "..", "\xff"} {
					trees[namespace+" for "+user] = tree{backend.UserStore(db, namespace), user}
				}
			}
			open := func(tree tree, thread string) backend.FS {
				files, err := tree.backend.Open(t.Context(), backend.Session{Thread: thread, User: tree.user})
				if err != nil {
					t.Fatal(err)
				}
				return files
			}
			for name, tree := range trees {
				files := open(tree, "first")
				if entries, err := files.ReadDir(t.Context(), "."); err != nil || len(entries) > 0 {
					t.Fatalf("the new tree %q lists %v, %v", name, entries, err)
				}
				if err := files.Write(t.Context(), "note", 0o644, strings.NewReader(name)); err != nil {
					t.Fatal(err)
				}
			}
			for name, tree := range trees {
				r, err := open(tree, "second").Open(t.Context(), "note")
				if err != nil {
					t.Fatal(err)
				}
				if got, err := io.ReadAll(r); err != nil || string(got) != name {
					t.Errorf("the tree %q holds %q, %v", name, got, err)
				}
				r.Close()
			}
		})
	}
}

func TestStoreWithoutDatabaseOrNamespace(t *testing.T) {
	for want, b := range map[string]backend.Backend{"database": backend.Store(nil, "team"), "namespace": backend.Store(store.Memory(), "")} {
		if _, err := b.Open(t.Context(), backend.Session{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error about the %s", err, want)
		}
	}
}

func TestFailingDatabaseIsNotAnEmptyTree(t *testing.T) {
	db := sqliteStore(t)
	files, err := backend.Store(db, "team").Open(t.Context(), backend.Session{})
	if err != nil {
		t.Fatal(err)
	}
	db.Close()
	_, statErr := files.Stat(t.Context(), "note")
	_, listErr := files.ReadDir(t.Context(), ".")
	if statErr == nil || listErr == nil || errors.Is(errors.Join(statErr, listErr), fs.ErrNotExist) {
		t.Errorf("Stat gave %v and ReadDir %v", statErr, listErr)
	}
}
