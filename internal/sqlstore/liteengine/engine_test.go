package liteengine

import (
	"path/filepath"
	"testing"

	"github.com/paddock/paddock/internal/sqlstore"
	"github.com/paddock/paddock/internal/storage"
	st "github.com/paddock/paddock/internal/storage/storagetest"
)

func newPath(t testing.TB) string { return filepath.Join(t.TempDir(), "paddock.db") }

func openAt(t testing.TB, path string) *sqlstore.DB {
	t.Helper()
	db, err := Open(t.Context(), path, DefaultPatience)
	st.OK(t, err)
	t.Cleanup(func() { st.OK(t, db.Close()) })
	return db
}

func open(t testing.TB) storage.DB { return openAt(t, newPath(t)) }

func TestConformance(t *testing.T) { st.Run(t, open) }
func BenchmarkCommit(b *testing.B) { st.Benchmark(b, open) }
