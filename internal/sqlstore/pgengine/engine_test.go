package pgengine

import (
	"testing"
	"time"

	"github.com/paddock/paddock/internal/sqlstore"
	"github.com/paddock/paddock/internal/sqlstore/pgtest"
	"github.com/paddock/paddock/internal/storage"
	st "github.com/paddock/paddock/internal/storage/storagetest"
)

func openAt(t testing.TB, url string, lease time.Duration) *sqlstore.DB {
	t.Helper()
	db, err := Open(t.Context(), url, lease)
	st.OK(t, err)
	t.Cleanup(func() { st.OK(t, db.Close()) })
	return db
}

func open(t testing.TB) storage.DB { return openAt(t, pgtest.URL(t), DefaultLease) }

func TestConformance(t *testing.T) { st.Run(t, open) }
func BenchmarkCommit(b *testing.B) { st.Benchmark(b, open) }
