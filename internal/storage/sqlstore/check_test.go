package sqlstore_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/handle"
	"github.com/paddock/paddock/internal/storage/sqlstore"
	"github.com/paddock/paddock/internal/storage/sqlstore/liteengine"
	"github.com/paddock/paddock/internal/storage/sqlstore/pgtest"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/store/postgres"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fill stores two threads and a shared file, and checks that they pass as sound.
func fill(t *testing.T, db *sqlstore.DB, largeBlob int) {
	ctx := t.Context()
	for _, id := range []string{"a", "b"} {
		must(t, db.CreateThread(ctx, storage.Thread{ID: id}))
		lease, err := db.Acquire(ctx, id)
		must(t, err)
		var batch storage.Batch
		var link storage.Link
		for i := range 20 {
			data := fmt.Appendf(nil, `{"text":"%s"}`, strings.Repeat(id, 500*i))
			link = link.Next(data)
			batch.Entries, batch.Audit = append(batch.Entries, storage.Entry{Seq: link.Seq, Data: data}), append(batch.Audit, link)
			batch.Blobs = append(batch.Blobs, storage.Blob{Hash: storage.Hash(data[:100*i/20]), Data: data[:100*i/20]})
		}
		must(t, db.Commit(ctx, lease, &batch))
		must(t, db.Release(ctx, lease))
	}
	large := bytes.Repeat([]byte("x"), largeBlob)
	must(t, db.PutFile(ctx, "space", storage.File{Path: "/large", Size: int64(len(large)), Hash: storage.Hash(large)}, bytes.NewReader(large)))
	if unfinished, err := db.Check(ctx); err != nil || unfinished != nil {
		t.Fatalf("a sound database gave %v, %v", unfinished, err)
	}
}

func openSQLite(t *testing.T, path string) (*sqlstore.DB, error) {
	db, err := liteengine.Open(t.Context(), path, liteengine.DefaultBusyTimeout)
	if err == nil {
		t.Cleanup(func() { _ = db.Close() })
	}
	return db, err
}

func TestCheckFindsDamagedRows(t *testing.T) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) {
		db, err := openSQLite(t, filepath.Join(t.TempDir(), "db"))
		must(t, err)
		testDamagedRows(t, db)
	})
	t.Run("postgres", func(t *testing.T) {
		testenv.SkipIfShort(t, "needs PostgreSQL")
		opened, err := postgres.Open(t.Context(), pgtest.URL(t))
		must(t, err)
		defer opened.Close()
		testDamagedRows(t, sqlstore.From(handle.DB(opened)))
	})
}

func testDamagedRows(t *testing.T, db *sqlstore.DB) {
	fill(t, db, 2*storage.MaxBatchBlob+1)
	expired, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	if unfinished, err := db.Check(expired); err != nil || len(unfinished) < 5 {
		t.Errorf("without time, the check left %v unfinished, with the error %v", unfinished, err)
	}

	// Each statement does damage that the check meets before that of the statements above it.
	for _, c := range []struct{ statement, want string }{
		{`DELETE FROM chunks WHERE start > 1500000`, "does not match its hash"},
		{`UPDATE contents SET data = 'other' WHERE size = 5`, storage.Hash([]byte(`{"tex`))},
		{`UPDATE entries SET data = '{}' WHERE seq = 20`, `entry 20 of thread "a"`},
		{`DELETE FROM entries WHERE seq = 1`, `entry 1 of thread "a"`},
		{`UPDATE seals SET body = '{}' WHERE seq = 2`, "seal 2"},
		{`UPDATE links SET body = '{}' WHERE thread_id = 'b' AND seq = 3`, `audit record 3 of thread "b"`},
		{`DELETE FROM contents WHERE size > 1000000`, `"/large" is missing`},
		{`DELETE FROM contents WHERE size = 10`, "a file of thread"},
		{`UPDATE threads SET metadata = '{' WHERE id = 'b'`, `the metadata of thread "b"`},
	} {
		must(t, db.Write(t.Context(), func(tx sqlstore.Querier) error {
			_, err := tx.ExecContext(t.Context(), c.statement)
			return err
		}))
		if _, err := db.Check(t.Context()); !errors.Is(err, storage.ErrDamaged) || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), "backup") {
			t.Errorf("after %s: got %v, want %s", c.statement, err, c.want)
		}
	}
}

func TestCheckFindsEveryZeroedPage(t *testing.T) {
	testenv.SkipIfShort(t, "checks a database once for each of its pages")
	t.Parallel()
	dir := t.TempDir()
	db, err := openSQLite(t, filepath.Join(dir, "sound"))
	must(t, err)
	fill(t, db, 40_000)
	must(t, db.Compact(t.Context())) // a free page holds nothing to damage
	must(t, db.Close())
	sound, err := os.ReadFile(filepath.Join(dir, "sound"))
	must(t, err)

	const pageSize = 4096
	for start := 0; start < len(sound); start += pageSize {
		damaged, path := bytes.Clone(sound), filepath.Join(dir, fmt.Sprint(start))
		clear(damaged[start : start+pageSize])
		must(t, os.WriteFile(path, damaged, 0o600))
		db, err := openSQLite(t, path)
		if err == nil {
			_, err = db.Check(t.Context())
			_ = db.Close()
		}
		if !errors.Is(err, storage.ErrDamaged) {
			t.Errorf("with page %d of %d zeroed: %v", start/pageSize+1, len(sound)/pageSize, err)
		}
		must(t, os.Remove(path))
	}
}
