package liteengine

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/sqlstore"
	st "github.com/paddock/paddock/internal/storage/storagetest"
	"github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) {
	st.ServePeer(func(ctx context.Context, path string) (storage.DB, error) { return Open(ctx, path, DefaultBusyTimeout) })
	m.Run()
}

func newPath(t testing.TB) string { return filepath.Join(t.TempDir(), "paddock.db") }

func openAt(t testing.TB, path string) *sqlstore.DB {
	t.Helper()
	db, err := Open(t.Context(), path, DefaultBusyTimeout)
	st.OK(t, err)
	t.Cleanup(func() { st.OK(t, db.Close()) })
	return db
}

func open(t testing.TB) storage.DB { return openAt(t, newPath(t)) }

func exec(t testing.TB, db *sqlstore.DB, statement string) {
	t.Helper()
	st.OK(t, db.Write(t.Context(), func(tx sqlstore.Querier) error {
		_, err := tx.ExecContext(t.Context(), statement)
		return err
	}))
}

func size(t testing.TB, path string) int {
	t.Helper()
	info, err := os.Stat(path)
	st.OK(t, err)
	return int(info.Size())
}

func errOf[T any](_ T, err error) error { return err }

func TestConformance(t *testing.T) { st.Run(t, open) }
func BenchmarkCommit(b *testing.B) { st.Benchmark(b, open) }
func BenchmarkSearch(b *testing.B) { st.BenchmarkSearch(b, open(b)) }

func BenchmarkOpen(b *testing.B) {
	existing := newPath(b)
	st.OK(b, openAt(b, existing).Close())
	for name, path := range map[string]func() string{"new": func() string { return newPath(b) }, "existing": func() string { return existing }} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				st.OK(b, openAt(b, path()).Close())
			}
		})
	}
}

func TestFilesArePrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no mode bits")
	}
	dir := filepath.Join(t.TempDir(), "odd ?#%41 é")
	db := openAt(t, filepath.Join(dir, "a?mode=memory.db"))
	st.OK(t, st.Begin(t, db, "a").Append(t, "one"))

	seen := 0
	st.OK(t, filepath.Walk(dir, func(path string, info os.FileInfo, err error) error {
		st.OK(t, err)
		if seen++; info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		if hidden := strings.Join(db.HostPaths(), "\n"); !strings.Contains(hidden, path) && filepath.Dir(path) != db.HostPaths()[4] {
			t.Errorf("%s is not among the host paths", path)
		}
		return nil
	}))
	if seen != 6 {
		t.Errorf("found %d files and folders, want two folders, the database, its two files and a lock", seen)
	}
}

func TestDataSurvivesReopen(t *testing.T) {
	path := newPath(t)
	db := openAt(t, path)
	w := st.Begin(t, db, "a")
	st.OK(t, w.Append(t, "one"))
	st.OK(t, db.Close())
	st.Is(t, w.Append(t, "two"), storage.ErrClosed)
	st.Is(t, errOf(db.Thread(t.Context(), "a")), storage.ErrClosed)

	if head := st.Begin(t, openAt(t, path), "a").Lease.Thread.Head; head != 1 {
		t.Errorf("the head is %d, want 1", head)
	}
}

func TestBackupOpens(t *testing.T) {
	db, backup := openAt(t, newPath(t)), newPath(t)
	st.OK(t, st.Begin(t, db, "a").Append(t, "one"))
	st.OK(t, errOf(db.SQL().Exec(`VACUUM INTO ?`, backup)))

	restored := openAt(t, backup)
	st.OK(t, st.Begin(t, restored, "a").Append(t, "two"))
	if size(t, backup+"-wal") == 0 {
		t.Error("the restored database keeps no write-ahead log")
	}
}

func TestOpenErrors(t *testing.T) {
	openErr := func(path string) error { return errOf(Open(t.Context(), path, DefaultBusyTimeout)) }
	st.Says(t, openErr(t.TempDir()), "not a file")
	st.Says(t, openErr(""), "name the database's file")

	path := newPath(t)
	db := openAt(t, path)
	exec(t, db, `INSERT INTO paddock_schema (version_id, is_applied) VALUES (999, 1)`)
	st.Says(t, openErr(path), "schema version 999", "upgrade")
	exec(t, db, `DROP TABLE paddock_schema`)
	st.Says(t, openErr(path), "another program's")
}

func TestFileSizeTracksContent(t *testing.T) {
	path := newPath(t)
	db := openAt(t, path)
	st.OK(t, errOf(db.Sweep(t.Context())))
	empty := size(t, path)

	w, content := st.Begin(t, db, "0199e2c4-7a31-7c55-9d0e-5b1f3a6c8e42"), 0
	for range 500 {
		batch, n := w.Step()
		st.OK(t, w.Commit(t, batch))
		content += n
	}
	w.End(t)
	st.OK(t, errOf(db.Sweep(t.Context())))
	ratio := float64(size(t, path)-empty) / float64(content)
	if t.Logf("stored bytes are %.2f times the content", ratio); ratio > 1.6 {
		t.Error("want a ratio of at most 1.6")
	}

	large, hash := st.Content(8 << 20)
	st.OK(t, db.PutBlob(t.Context(), w.Lease.Thread.ID, hash, bytes.NewReader(large)))
	st.OK(t, db.DeleteThread(t.Context(), w.Lease.Thread.ID))
	st.OK(t, errOf(db.Sweep(t.Context())))
	// The audit chain stays.
	if left := size(t, path) + size(t, path+"-wal") - empty; left > content/3 {
		t.Errorf("%d bytes are left after a sweep", left)
	}
}

// readerFunc is an empty reader that calls a function when it is read.
type readerFunc func()

func (f readerFunc) Read([]byte) (int, error) { f(); return 0, io.EOF }

func TestLargeContentLetsOthersWrite(t *testing.T) {
	db := openAt(t, newPath(t))
	w := st.Begin(t, db, "a")
	data, hash := st.Content(3 << 20)
	put := func(midway func()) error {
		return db.PutBlob(t.Context(), "a", hash, io.MultiReader(bytes.NewReader(data[:2<<20]), readerFunc(midway), bytes.NewReader(data[2<<20:])))
	}

	st.Says(t, put(func() {
		exec(t, db, `UPDATE contents SET touched = 1`) // long ago
		if freed, err := db.Sweep(t.Context()); freed != 2<<20 || err != nil {
			t.Errorf("a sweep freed %d bytes of an abandoned content: %v", freed, err)
		}
	}), "stalled")
	st.OK(t, put(func() {
		st.OK(t, w.Append(t, "meanwhile"))
		st.OK(t, errOf(db.Sweep(t.Context())))
	}))
	st.OK(t, errOf(st.ReadBlob(t, db, hash)))
}

func TestSyncOnlyWhenAsked(t *testing.T) {
	db := openAt(t, newPath(t))
	w := st.Begin(t, db, "a")
	for _, sync := range []bool{false, true, false} {
		st.OK(t, w.Commit(t, &storage.Batch{Sync: sync}))
		var level int
		st.OK(t, db.Engine.(*engine).writer.conn.QueryRowContext(t.Context(), `PRAGMA synchronous`).Scan(&level))
		if want := map[bool]int{false: 1, true: 2}[sync]; level != want {
			t.Errorf("with Sync %v, synchronous is %d, want %d", sync, level, want)
		}
	}
}

func TestSearchByCommonMetadata(t *testing.T) {
	testenv.SkipIfShort(t, "creates 2,100 threads")
	db := openAt(t, newPath(t))
	for i := range 2100 { // past the point where the search changes its plan
		st.OK(t, db.CreateThread(t.Context(), storage.Thread{ID: fmt.Sprint(i), Metadata: map[string]any{"common": i%100 != 0}}))
	}
	found, err := db.Threads(t.Context(), storage.ThreadQuery{Metadata: map[string]any{"common": true}})
	if err != nil || len(found) != 2079 {
		t.Errorf("found %d threads, want 2079: %v", len(found), err)
	}
}
