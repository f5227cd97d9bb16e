package engine_test

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/handle"
	"github.com/paddock/paddock/internal/storage/sqlstore/pgtest"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/store"
	"github.com/paddock/paddock/store/postgres"
	"github.com/paddock/paddock/tool"
	"github.com/paddock/paddock/workspace"
)

// A countingDB counts the commits and the lookups of files, and can refuse the commits that write files.
type countingDB struct {
	storage.DB
	commits, lookups atomic.Int32
	refuse           atomic.Bool
	// If set, these are called before each commit, and before each lookup of memory's history.
	onCommit   func(*storage.Batch)
	onVersions func() error
}

func (db *countingDB) Commit(ctx context.Context, lease *storage.Lease, batch *storage.Batch) error {
	if db.commits.Add(1); batch.Files != nil && db.refuse.Load() {
		return storage.ErrUnavailable
	}
	if db.onCommit != nil {
		db.onCommit(batch)
	}
	return db.DB.Commit(ctx, lease, batch)
}

func (db *countingDB) MemoryVersions(ctx context.Context, key string, before int64, limit int) ([]storage.MemoryVersion, error) {
	if db.onVersions != nil {
		if err := db.onVersions(); err != nil {
			return nil, err
		}
	}
	return db.DB.MemoryVersions(ctx, key, before, limit)
}

func (db *countingDB) File(ctx context.Context, space, path string) (storage.File, error) {
	db.lookups.Add(1)
	return db.DB.File(ctx, space, path)
}

func newStoreFixture(t *testing.T, inner *store.Store, steps ...script.Step) (*fixture, *countingDB) {
	db := &countingDB{DB: handle.DB(inner)}
	counted := (*store.Store)(storage.NewHandle(db))
	return newFixture(t, paddock.Config{
		Store: counted, Mounts: []backend.Mount{{Path: "/team", Backend: backend.Store(counted, "team")}},
		Model: script.New(append(steps, done)...),
	}), db
}

func TestAWriteToAStoreMountTakesOneCommitAndTwoLookups(t *testing.T) {
	count := func(steps ...script.Step) (commits, lookups int32) {
		f, db := newStoreFixture(t, store.Memory(), steps...)
		f.prompt("go", paddock.Finished)
		return db.commits.Load(), db.lookups.Load()
	}
	commits, lookups := count(calls(write("/team/a", "a")))
	moreCommits, moreLookups := count(calls(write("/team/a", "a")), calls(write("/team/b", "b")))
	if moreCommits-commits != 1 || moreLookups-lookups != 2 {
		t.Errorf("a step took %d commits and %d lookups", moreCommits-commits, moreLookups-lookups)
	}
}

func TestAStoreMountChangesOnlyWithTheRecordOfTheChange(t *testing.T) {
	f, db := newStoreFixture(t, store.Memory(), calls(write("/team/d/a", "a")))
	db.refuse.Store(true)
	f.prompt("go", paddock.Failed)
	f.wantFile("/team/d/a", absent)
	f.wantAudit()

	db.refuse.Store(false)
	f.prompt("", paddock.Finished)
	f.wantFile("/team/d/a", "a")
	var events []string
	for record, err := range audit.Read(t.Context(), f.cfg.Store, audit.Query{Thread: threadID, Intents: true}) {
		check(t, err)
		events = append(events, string(record.Event))
	}
	if !slices.Equal(events, []string{"intent", "call"}) {
		t.Errorf("the audit log has %q", events)
	}
}

func TestFilesAndFoldersOfAStoreMountTradePlaces(t *testing.T) {
	swap := tool.Func("swap", "Swaps a file and a folder.", func(ctx context.Context, _ struct{}) (string, error) {
		files := workspace.From(ctx)
		return "swapped", errors.Join(
			files.Remove(ctx, "/team/x"), files.WriteFile(ctx, "/team/x/deep/file", []byte("3")),
			files.Remove(ctx, "/team/y/file"), files.Remove(ctx, "/team/y"), files.WriteFile(ctx, "/team/y", nil))
	})
	for name, open := range map[string]func(*testing.T) *store.Store{
		"memory": func(*testing.T) *store.Store { return store.Memory() },
		"SQLite": func(t *testing.T) *store.Store { return openSQLite(t, filepath.Join(t.TempDir(), "db")) },
		"PostgreSQL": func(t *testing.T) *store.Store {
			db, err := postgres.Open(t.Context(), pgtest.URL(t))
			check(t, err)
			t.Cleanup(func() { db.Close() })
			return db
		},
	} {
		t.Run(name, func(t *testing.T) {
			f, _ := newStoreFixture(t, open(t), calls(write("/team/x", "1"), write("/team/y/file", "2")))
			f.prompt("write", paddock.Finished)
			f.cfg.Tools, f.cfg.Model = []tool.Tool{swap}, script.New(calls(script.Call{Name: "swap"}), done)
			f.prompt("swap", paddock.Finished)
			f.wantResults("/team/x", "/team/y/file", "swapped")
			f.wantFile("/team/x/deep/file", "3")
			f.wantFile("/team/y", "")

			_, err := f.agent().Undo(t.Context(), threadID, "")
			check(t, err)
			f.wantFile("/team/x", "1")
			f.wantFile("/team/y/file", "2")
			if _, err := handle.DB(f.cfg.Store).File(t.Context(), "team", "x/deep"); !errors.Is(err, storage.ErrNotFound) {
				t.Errorf("the folder's entry is left: %v", err)
			}
		})
	}
}

func TestAReaderDoesNotWaitForTheRunsCommit(t *testing.T) {
	f, db := newStoreFixture(t, store.Memory(), calls(write("/a", "a")), calls(write("/b", "b")))
	agent, read := f.agent(), ""
	db.onCommit = func(batch *storage.Batch) {
		if len(batch.Blobs) == 0 || string(batch.Blobs[0].Data) != "b" {
			return
		}
		if files, err := agent.Workspace(t.Context(), threadID, ""); err == nil {
			defer files.Close()
			if content, err := files.Open(t.Context(), "/a"); err == nil {
				defer content.Close()
				data, _ := io.ReadAll(content)
				read = string(data)
			}
		}
	}
	run, err := agent.Start(t.Context(), paddock.Request{Thread: threadID, Prompt: "go"})
	check(t, err)
	if f.wait(run, paddock.Finished); read != "a" {
		t.Errorf("during the commit, /a held %q", read)
	}
}

func TestAFailedLookupOfMemorysHistoryLeavesNothingToSettle(t *testing.T) {
	f, db := newStoreFixture(t, store.Memory(), calls(write("/team/AGENTS.md", "a")))
	f.cfg.Memory = []string{"/team/AGENTS.md"}
	var lookups atomic.Int32
	db.onVersions = func() error {
		if lookups.Add(1) == 2 { // the first is for the system prompt
			return errors.New("the lookup failed")
		}
		return nil
	}
	f.prompt("go", paddock.Finished)
	f.wantResults("!the lookup failed")
	f.wantFile("/team/AGENTS.md", absent)
}
