package auditfeed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/handle"
	"github.com/paddock/paddock/internal/storage/memstore"
	"github.com/paddock/paddock/internal/storage/sqlstore/pgtest"
	st "github.com/paddock/paddock/internal/storage/storagetest"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/store/postgres"
	"github.com/paddock/paddock/store/sqlite"
)

// A feed is a running follower. It delivers records as THREAD:SEQ.
type feed struct {
	delivered chan string
	stop      func() error
}

func startFeed(t *testing.T, db storage.DB, cursor string) feed {
	ctx, cancel := context.WithCancel(t.Context())
	delivered, done := make(chan string, 1000), make(chan error, 1)
	go func() {
		defer close(delivered)
		done <- Follower{
			DB: db, Cursor: cursor, Flush: func() error { return nil }, Warn: func(text string) { t.Error(text) },
			Write: func(r audit.Record) error {
				delivered <- fmt.Sprint(r.Thread, ":", r.Seq)
				return nil
			},
		}.Run(ctx)
	}()
	return feed{delivered, func() error {
		cancel()
		return <-done
	}}
}

func (f feed) want(t *testing.T, want ...string) {
	t.Helper()
	for _, record := range want {
		if got := <-f.delivered; got != record {
			t.Fatalf("got %q, want %s of %v", got, record, want)
		}
	}
}

// begin leases a thread, and stores a record.
func begin(t *testing.T, db storage.DB, id string) *thread.Log {
	t.Helper()
	if err := db.CreateThread(t.Context(), storage.Thread{ID: id}); !errors.Is(err, storage.ErrExists) {
		st.OK(t, err)
	}
	log, err := thread.NewCache(db).Open(t.Context(), id)
	st.OK(t, err)
	log.Audit(&audit.Record{Event: audit.Call, Tool: "ls"})
	st.OK(t, log.Flush(t.Context()))
	return log
}

func TestFollowerContinuesFromItsCursor(t *testing.T) {
	for _, kind := range []string{"sqlite", "postgres"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			ctx, open, address := t.Context(), sqlite.Open, filepath.Join(t.TempDir(), "db")
			if kind == "postgres" {
				open, address = postgres.Open, pgtest.URL(t)
			}
			s, err := open(ctx, address)
			st.OK(t, err)
			defer s.Close()
			db, cursor := handle.DB(s), filepath.Join(t.TempDir(), "cursor")
			run := func(id string) { st.OK(t, begin(t, db, id).Close(ctx)) }

			run("b")
			run("a")
			run("b")
			f := startFeed(t, db, cursor)
			f.want(t, "b:1", "a:1", "b:2")
			st.OK(t, db.DeleteThread(ctx, "a"))
			f.want(t, "a:2")
			run("b")
			f.want(t, "b:3")
			st.OK(t, f.stop())

			run("a")
			f = startFeed(t, db, cursor)
			// The last record of the first feed may have come before its seal.
			if first := <-f.delivered; first != "a:3" {
				if first != "b:3" {
					t.Fatalf("the second feed began with %q", first)
				}
				f.want(t, "a:3")
			}
			st.OK(t, f.stop())
			if report, err := audit.Verify(ctx, s, ""); err != nil || !report.OK() || report.Unsealed > 0 {
				t.Errorf("%v, %v", report, err)
			}
		})
	}
}

func TestFollowerSeesAWorkingRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := memstore.New()
		f := startFeed(t, db, "")
		synctest.Wait()
		log := begin(t, db, "a")
		for seq := 1; seq <= 3; seq++ {
			time.Sleep(thread.SealInterval + 2*pollInterval)
			if len(f.delivered) != 1 {
				t.Fatalf("record %d was not delivered in time", seq)
			}
			f.want(t, fmt.Sprint("a:", seq))
			log.Audit(&audit.Record{Event: audit.Call})
			st.OK(t, log.Flush(t.Context()))
		}
		st.OK(t, errors.Join(log.Close(t.Context()), f.stop()))
	})
}

func TestFollowerFindsWhatAKilledRunLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := memstore.New()
		leave := func(id string) {
			w := st.Begin(t, db, id)
			batch := &storage.Batch{Status: storage.StatusBusy, Audit: []storage.Link{storage.Link{}.Next([]byte("{}"))}}
			st.OK(t, db.Commit(t.Context(), w.Lease, batch))
		}
		leave("before")
		f := startFeed(t, db, "")
		f.want(t, "before:1")
		synctest.Wait()
		leave("after")
		f.want(t, "after:1")
		st.OK(t, f.stop())
	})
}

func TestCursorWaitsForTheFlush(t *testing.T) {
	db, cursor, broken := memstore.New(), filepath.Join(t.TempDir(), "cursor"), errors.New("broken pipe")
	st.OK(t, begin(t, db, "a").Close(t.Context()))
	st.Is(t, Follower{DB: db, Cursor: cursor, Write: func(audit.Record) error { return nil }, Flush: func() error { return broken }}.Run(t.Context()), broken)
	f := startFeed(t, db, cursor)
	f.want(t, "a:1")
	st.OK(t, f.stop())
}

func TestUnusableCursorIsLeftAlone(t *testing.T) {
	db, cursor := memstore.New(), filepath.Join(t.TempDir(), "cursor")
	st.OK(t, begin(t, db, "a").Close(t.Context()))
	for _, content := range []string{"notes", `{"name":"other"}`, `{"seal":1,"hash":"of another log"}`, `{"seal":9}`, `{"seal":-1}`} {
		st.OK(t, os.WriteFile(cursor, []byte(content), 0o600))
		st.Is(t, Follower{DB: db, Cursor: cursor}.Run(t.Context()), ErrCursor)
		if kept, _ := os.ReadFile(cursor); !slices.Equal(kept, []byte(content)) {
			t.Errorf("%s became %s", content, kept)
		}
	}
}
