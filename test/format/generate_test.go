package format

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/internal/storage/archive"
	"github.com/paddock/paddock/internal/storage/sqlstore"
	"github.com/paddock/paddock/internal/storage/sqlstore/pgtest"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/store"
	"github.com/paddock/paddock/store/postgres"
	"github.com/paddock/paddock/store/sqlite"
)

var version = flag.Int("version", 0, "save the output of TestGenerate as this version of the format")

// TestGenerate runs even without -version, so that the generator works when it is next needed.
func TestGenerate(t *testing.T) {
	testenv.SkipIfShort(t, "starts PostgreSQL")
	t.Parallel()
	dir := t.TempDir()
	save := func(name string, data []byte) {
		var zipped bytes.Buffer
		w := must(gzip.NewWriterLevel(&zipped, gzip.BestCompression))(t)
		_, err := w.Write(data)
		check(t, errors.Join(err, w.Close(), os.WriteFile(filepath.Join(dir, name+".gz"), zipped.Bytes(), 0o644)))
	}
	record := func(name string, s *store.Store) {
		populate(t, s)
		var log bytes.Buffer
		check(t, audit.Export(t.Context(), s, &log))
		save(name+"-audit.jsonl", log.Bytes())
		reads := readAll(t, s)
		reads["events"] = storedEvents(t, s, "served")
		save(name+"-reads.json", must(json.MarshalIndent(reads, "", " "))(t))
	}

	path := filepath.Join(t.TempDir(), "paddock.db")
	s := must(sqlite.Open(t.Context(), path))(t)
	record("sqlite", s)
	var threads bytes.Buffer
	check(t, errors.Join(archive.Export(t.Context(), dbOf(s), &threads, threadIDs), s.Close()))
	save("threads.zip", threads.Bytes())
	save("sqlite.db", must(os.ReadFile(path))(t))

	url := pgtest.StartCluster(t).URL
	s = must(postgres.Open(t.Context(), url))(t)
	record("postgres", s)
	check(t, s.Close())
	dump := exec.Command(filepath.Join(os.Getenv("PADDOCK_TEST_PG_BIN"), "pg_dump"), "--inserts", "--no-owner", "--no-privileges", url)
	save("postgres.sql", must(dump.Output())(t))

	if *version > 0 { // CopyFS fails rather than replace a file
		check(t, os.CopyFS(fmt.Sprint("testdata/", *version), os.DirFS(dir)))
	}
}

// storedEvents returns a thread's events as the server's queue encoded them. The
// queue's own test checks that every later build reads them back unchanged.
func storedEvents(t *testing.T, s *store.Store, thread string) (events []object) {
	batches := must(sqlstore.All(t.Context(), dbOf(s), sqlstore.Column[[]byte], `SELECT data FROM server_events WHERE thread = $1 ORDER BY last_id`, thread))(t)
	for _, batch := range batches {
		for _, item := range decode(t, batch).([]any) {
			// Batches may overlap.
			if event := item.(object); len(events) == 0 || event["id"].(float64) > events[len(events)-1]["id"].(float64) {
				events = append(events, event)
			}
		}
	}
	if len(events) == 0 || events[len(events)-1]["end"] == nil {
		t.Fatalf("the stored events do not reach the end of the run: %v", events)
	}
	return events
}

var threadIDs = []string{"tour", "held", "served", "cut-off", "guided"}

func populate(t *testing.T, s *store.Store) {
	ctx, agent := t.Context(), newAgent(t, s, func() {})
	start := func(thread, prompt string, from int64, want paddock.RunStatus) paddock.Result {
		return finish(t, want)(agent.Start(ctx, paddock.Request{Thread: thread, User: "ada", Prompt: prompt, From: from}))
	}
	must(agent.Update(ctx, paddock.Update{Thread: "tour", User: "ada", Files: map[string][]byte{"/shared/AGENTS.md": []byte("Be brief.\n")}}))(t)
	paused := start("tour", "Take the tour.", 0, paddock.Interrupted)
	toured := finish(t, paddock.Finished)(agent.Resume(ctx, paddock.Answer{
		Thread: "tour", Interrupt: paused.Interrupt.ID, User: "grace", Decisions: []paddock.Decision{{Type: paddock.Approve, Remember: true}},
	}))
	check(t, agent.Revoke(ctx, "tour", must(agent.Thread(ctx, "tour"))(t).Grants[0].ID, "grace"))
	start("tour", "Scribble on a branch.", toured.Checkpoint, paddock.Finished)
	must(agent.Undo(ctx, "tour", "ada"))(t)
	check(t, agent.Compact(ctx, "tour"))

	populateGuided(t, s)
	populateOutbox(t, s)
	start("voted", "Deploy it.", 0, paddock.Interrupted)
	vote(t, agent, "grace", paddock.Interrupted)
	start("deleted", "Draft, and leave only an audit chain.", 0, paddock.Finished)
	must(agent.Update(ctx, paddock.Update{Thread: "deleted", User: "ada", Files: map[string][]byte{"/shared/AGENTS.md": []byte("Only the history keeps this.\n")}}))(t)
	must(agent.RestoreMemory(ctx, "/shared/AGENTS.md", "grace", 1))(t)
	check(t, agent.DeleteThread(ctx, "deleted"))
	must(dbOf(s).Sweep(ctx))(t)
	populateServer(t, s)
}

// populateServer fills the server's tables. It shuts the server down during a tool call,
// which leaves that run suspended.
func populateServer(t *testing.T, s *store.Store) {
	inTool, proceed := make(chan bool), make(chan bool)
	web := newServer(t, newAgent(t, s, func() {
		close(inTool)
		<-proceed
	}))
	run := func(prompt string) string {
		return `{"assistant_id": "agent", "if_not_exists": "create", "input": {"messages": [{"type": "human", "content": "` + prompt + `"}]}}`
	}
	populateUsers(t, s)
	request(t, web, "POST /threads/served/runs/wait", run("Draft it."))
	request(t, web, "POST /assistants", `{"graph_id": "agent", "name": "Archivist"}`)
	request(t, web, "PUT /store/items", `{"namespace": ["prefs"], "key": "colour", "value": {"name": "teal"}}`)
	request(t, web, "POST /threads/served/runs/crons", `{"schedule": "30 9 * * 1-5", "enabled": false, `+run("Good morning.")[1:])
	request(t, web, "POST /threads/cut-off/runs", run("Export it."))
	<-inTool
	go func() {
		defer close(proceed)
		for ready := true; ready; {
			r, w := httptest.NewRequest(http.MethodGet, "http://localhost/ready", nil), httptest.NewRecorder()
			r.RemoteAddr = "127.0.0.1:1"
			web.ServeHTTP(w, r)
			ready = w.Code == http.StatusOK
		}
		time.Sleep(time.Second) // for the shutdown to reach the run
	}()
	check(t, web.Shutdown(context.Background()))
}
