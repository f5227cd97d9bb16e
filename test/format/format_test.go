package format

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/archive"
	"github.com/paddock/paddock/internal/storage/sqlstore"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/store"
	"github.com/paddock/paddock/store/sqlite"
)

func TestEveryVersionOpensWithNothingLost(t *testing.T) {
	t.Parallel()
	EachDatabase(t, func(t *testing.T, f Fixture, engine string, s *store.Store) {
		if freed := must(dbOf(s).Sweep(t.Context()))(t); freed > 0 {
			t.Errorf("a sweep took %d bytes", freed)
		}
		want := f.Reads(t, engine)
		delete(want, "events") // server/internal/queue reads and compares these
		Compare(t, want, readAll(t, s))
		resume(t, s)
		serve(t, s)
		checkOutbox(t, f, s)
		if f != "1" { // which had no approvers
			vote(t, newAgent(t, s, nil), "lin", paddock.Finished)
		}
		restoreMemory(t, s)
		if report := must(audit.VerifyAgainst(t.Context(), s, bytes.NewReader(f.file(t, engine+"-audit.jsonl"))))(t); !report.OK() {
			t.Error(report)
		}
	})
	for _, f := range fixtures(t) {
		t.Run(string(f)+"/export", func(t *testing.T) {
			t.Parallel()
			s, data := closeOnCleanup(t, must(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "paddock.db")))(t)), f.file(t, "threads.zip")
			must(archive.Import(t.Context(), dbOf(s), bytes.NewReader(data), int64(len(data))))(t)
			threads := f.Reads(t, "sqlite")["threads"].(object)
			for _, thread := range threads {
				delete(thread.(object)["state"].(object), "updated_at") // an import is a change
			}
			Compare(t, threads, readThreads(t, s))
			// An export has no store mounts, and the held write expects its folder.
			must(newAgent(t, s, nil).Update(t.Context(), paddock.Update{Thread: "new", Files: map[string][]byte{"/shared/reports/other": {}}}))(t)
			resume(t, s)
		})
	}
}

func TestTheLatestVersionHasEveryKindOfEntryAndMigration(t *testing.T) {
	t.Parallel()
	all := fixtures(t)
	latest := Fixture(fmt.Sprint(len(all)))
	stored := map[string]bool{}
	db := dbOf(latest.openSQLite(t))
	for _, id := range threadIDs {
		for entry, err := range db.Entries(t.Context(), id, 0) {
			check(t, err)
			stored[decode(t, entry.Data).(object)["kind"].(string)] = true
		}
	}
	kinds := regexp.MustCompile(`Kind = "(\w+)"`).FindAllSubmatch(must(os.ReadFile("../../internal/thread/entry.go"))(t), -1)
	for _, kind := range kinds {
		if !stored[string(kind[1])] {
			t.Errorf("no fixture has an entry of the kind %s: see this package's comment", kind[1])
		}
	}
	migrations := must(os.ReadDir("../../internal/storage/sqlstore/migrations/postgres"))(t)
	applied := bytes.Count(latest.file(t, "postgres.sql"), []byte("INSERT INTO public."+sqlstore.VersionTable)) - 1 // goose begins with 0
	if len(kinds) < len(stored) || applied != len(migrations) {
		t.Errorf("the fixture has %d kinds of %d, and %d migrations of %d: see this package's comment", len(stored), len(kinds), applied, len(migrations))
	}
}

// readAll returns what a store holds, as this build understands it.
func readAll(t *testing.T, s *store.Store) object {
	files := must(newAgent(t, s, nil).Workspace(t.Context(), "", ""))(t)
	defer files.Close()
	shared := object{}
	for _, path := range []string{"/shared/AGENTS.md", "/shared/data.bin", "/shared/reports/first.md"} {
		shared[path] = digest(t, must(files.Open(t.Context(), path))(t))
	}
	return object{"threads": readThreads(t, s), "shared": shared, "deleted": readAudit(t, s, "deleted")}
}

func readThreads(t *testing.T, s *store.Store) object {
	agent, threads := newAgent(t, s, nil), object{}
	for _, id := range threadIDs {
		state, err := agent.Thread(t.Context(), id)
		if errors.Is(err, paddock.ErrNotFound) {
			continue // an earlier version has fewer threads, and Compare reports any that are lost
		}
		check(t, err)
		var entries []thread.Entry
		for stored, err := range dbOf(s).Entries(t.Context(), id, 0) {
			var entry thread.Entry
			check(t, errors.Join(err, json.Unmarshal(stored.Data, &entry)))
			entries = append(entries, entry)
		}
		state.ContextTokens = 0 // an estimate, which may improve
		contents := object{}
		for path, file := range state.Files {
			contents[path] = digest(t, must(dbOf(s).OpenBlob(t.Context(), file.Hash))(t))
		}
		history := must(agent.History(t.Context(), id, 0, 1000))(t)
		var checkpoints [][2]int64
		for _, past := range history {
			checkpoints = append(checkpoints, [2]int64{past.Checkpoint, past.Parent})
		}
		threads[id] = object{"entries": entries, "state": state, "contents": contents, "checkpoints": checkpoints, "audit": readAudit(t, s, id)}
	}
	return threads
}

func readAudit(t *testing.T, s *store.Store, id string) (records []audit.Record) {
	for record, err := range audit.Read(t.Context(), s, audit.Query{Thread: id, Intents: true}) {
		check(t, err)
		records = append(records, record)
	}
	return records
}

func digest(t *testing.T, content io.ReadCloser) string {
	defer content.Close()
	return storage.Hash(must(io.ReadAll(content))(t))
}

// resume approves the held write, which must be applied without running its tool again, and then
// takes another turn.
func resume(t *testing.T, s *store.Store) {
	ctx, agent := t.Context(), newAgent(t, s, func() { t.Error("a tool ran again") })
	pending := must(agent.Thread(ctx, "held"))(t).Interrupt
	finish(t, paddock.Finished)(agent.Resume(ctx, paddock.Answer{Thread: "held", Interrupt: pending.ID, Decisions: []paddock.Decision{{Type: paddock.Approve}}}))
	files := must(agent.Workspace(ctx, "held", ""))(t)
	defer files.Close()
	if digest(t, must(files.Open(ctx, "/shared/reports/held.bin"))(t)) != storage.Hash([]byte("exported bytes \x00\xff")) {
		t.Error("the held write was applied with different content")
	}
	finish(t, paddock.Finished)(agent.Start(ctx, paddock.Request{Thread: "tour", Prompt: "Scribble again."}))
	if report := must(audit.Verify(ctx, s, ""))(t); !report.OK() {
		t.Error(report)
	}
}

// vote approves the write that needs two approvers.
func vote(t *testing.T, agent *paddock.Agent, user string, want paddock.RunStatus) {
	pending := must(agent.Thread(t.Context(), "voted"))(t).Interrupt
	finish(t, want)(agent.Resume(t.Context(), paddock.Answer{Thread: "voted", Interrupt: pending.ID, User: user, Decisions: []paddock.Decision{{Type: paddock.Approve}}}))
}

// restoreMemory restores every version of the memory file. In a database from before
// memory had a history, the file as it was found is the only version.
func restoreMemory(t *testing.T, s *store.Store) {
	const path = "/shared/AGENTS.md"
	ctx, agent := t.Context(), newAgent(t, s, nil)
	must(agent.Update(ctx, paddock.Update{Thread: "upgraded", Files: map[string][]byte{path: []byte("Newer.\n")}}))(t)
	files := must(agent.Workspace(ctx, "", ""))(t)
	defer files.Close()
	for version, err := range agent.MemoryLog(ctx, path, "", 0) {
		check(t, err)
		must(agent.RestoreMemory(ctx, path, "ada", version.Version))(t)
		if digest(t, must(files.Open(ctx, path))(t)) != version.Change.After.Hash {
			t.Errorf("version %d was restored with different content", version.Version)
		}
	}
	if digest(t, must(files.Open(ctx, path))(t)) != storage.Hash([]byte("Be brief.\n")) {
		t.Error("the first version is not the first that was saved")
	}
}

// serve checks that a server finds its rows and resumes the run that a shutdown suspended.
func serve(t *testing.T, s *store.Store) {
	web := newServer(t, newAgent(t, s, func() { t.Error("a tool ran again") }))
	suspended := request(t, web, "GET /threads/cut-off/runs", "").([]any)[0].(object)["run_id"].(string)
	for _, read := range [][2]string{
		{"GET /threads/cut-off/runs/" + suspended + "/join", "Done, naïvely."},
		{"GET /threads/cut-off/runs/" + suspended, "status:success"},
		{"GET /threads/served/runs", "Draft it."},
		{"POST /assistants/search", "name:Archivist"},
		{"POST /runs/crons/search", "schedule:30 9 * * 1-5"},
		{"GET /store/items?namespace=prefs&key=colour", "name:teal"},
	} {
		if got := fmt.Sprint(request(t, web, read[0], "")); !strings.Contains(got, read[1]) {
			t.Errorf("%s lacks %q: %s", read[0], read[1], got)
		}
	}
}
