package sqlite_test

import (
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/handle"
	st "github.com/paddock/paddock/internal/storage/storagetest"
	"github.com/paddock/paddock/store/sqlite"
)

// The fixtures are a database of the first schema and its export. Never regenerate them.
func TestUpgradeFromFirstSchemaKeepsAllData(t *testing.T) {
	ctx, path := t.Context(), filepath.Join(t.TempDir(), "paddock.db")
	fixture := func(name string) io.Reader {
		file, err := os.Open(filepath.Join("testdata", name))
		st.OK(t, err)
		t.Cleanup(func() { _ = file.Close() })
		return file
	}
	unzipped, err := gzip.NewReader(fixture("schema-1.db.gz"))
	st.OK(t, err)
	data, err := io.ReadAll(unzipped)
	st.OK(t, err)
	st.OK(t, os.WriteFile(path, data, 0o600))
	s, err := sqlite.Open(ctx, path)
	st.OK(t, err)
	defer s.Close()
	db := handle.DB(s)

	const id = "a\x00"
	threads, err := db.Threads(ctx, storage.ThreadQuery{Title: "éclair", Metadata: map[string]any{"k": 1}})
	if err != nil || len(threads) != 1 || threads[0].ID != id {
		t.Errorf("the threads are %+v: %v", threads, err)
	}
	if entries := st.Collect(t, db.Entries(ctx, id, 0)); len(entries) != 2 || string(entries[1].Data) != `{"text":"two"}` {
		t.Errorf("the entries are %+v", entries)
	}
	if freed, err := db.Sweep(ctx); freed != 0 || err != nil {
		t.Errorf("a sweep freed %d bytes: %v", freed, err)
	}
	file, err := db.File(ctx, "team", "d/notes")
	st.OK(t, err)
	if content, err := st.ReadBlob(t, db, file.Hash); string(content) != "notes" {
		t.Errorf("the file holds %q: %v", content, err)
	}

	w := st.Begin(t, db, id)
	st.OK(t, w.Append(t, "three"))
	w.End(t)
	report, err := audit.VerifyAgainst(ctx, s, fixture("export-1.jsonl"))
	if want := "intact: 3 records in 1 thread, 2 seals"; err != nil || report.String() != want {
		t.Errorf("got %q, %v; want %q", report, err, want)
	}
}
