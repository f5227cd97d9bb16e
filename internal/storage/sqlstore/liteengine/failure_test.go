package liteengine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/sqlstore"
	st "github.com/paddock/paddock/internal/storage/storagetest"
)

// runAsGroup runs writes as one group and returns their errors.
func runAsGroup(db *sqlstore.DB, writes ...func() error) []error {
	w := db.Engine.(*engine).writer
	queued := func(n int) {
		for {
			w.mu.Lock()
			ready := len(w.queue) == n
			w.mu.Unlock()
			if ready {
				return
			}
			time.Sleep(time.Millisecond)
		}
	}
	var wg sync.WaitGroup
	errs := make([]error, len(writes))
	_ = w.do(&job{fn: func(sqlstore.Querier) error {
		for i, write := range writes {
			wg.Go(func() { errs[i] = write() })
			queued(i + 2)
		}
		return nil
	}})
	wg.Wait()
	return errs
}

func TestFailedJobDoesNotFailItsGroup(t *testing.T) {
	db := openAt(t, newPath(t))
	a, b := st.Begin(t, db, "a"), st.Begin(t, db, "b")
	failingWrite := func(end func() error) func() error {
		return func() error {
			return db.Write(t.Context(), func(tx sqlstore.Querier) error {
				return errors.Join(errOf(tx.ExecContext(t.Context(), `DELETE FROM entries`)), end())
			})
		}
	}
	errs := runAsGroup(db,
		func() error { return a.Append(t, "one") },
		failingWrite(func() error { return os.ErrInvalid }),
		failingWrite(func() error { panic("a bug") }),
		func() error { return b.Append(t, "one") })
	st.OK(t, errors.Join(errs[0], errs[3]))
	st.Is(t, errs[1], os.ErrInvalid)
	st.Says(t, errs[2], "a bug")
	if entries := st.Collect(t, db.Entries(t.Context(), "a", 0)); len(entries) != 1 {
		t.Errorf("%d entries, want 1", len(entries))
	}
}

func TestFull(t *testing.T) {
	path := newPath(t)
	db := openAt(t, path)
	a, b, c := st.Begin(t, db, "a"), st.Begin(t, db, "b"), st.Begin(t, db, "c")
	var pages int
	st.OK(t, db.SQL().QueryRow(`PRAGMA page_count`).Scan(&pages))
	exec(t, db, fmt.Sprint(`PRAGMA max_page_count = `, pages+10))

	large := strings.Repeat("x", 100_000)
	errs := runAsGroup(db,
		func() error { return a.Append(t, "small") },
		func() error { return b.Append(t, "small", large) },
		func() error { return c.Append(t, "small") })
	st.OK(t, errors.Join(errs[0], errs[2]))
	st.Is(t, errs[1], storage.ErrFull)
	st.Says(t, errs[1], path, "free some space")

	exec(t, db, `PRAGMA max_page_count = 100000`)
	st.OK(t, b.Append(t, "small", large))
	for id, want := range map[string]int{"a": 1, "b": 2, "c": 1} {
		if links := st.Collect(t, db.Links(t.Context(), id, 0)); len(links) != want {
			t.Errorf("thread %s has %d records, want %d", id, len(links), want)
		}
	}
}

func TestLocked(t *testing.T) {
	path := newPath(t)
	other := openAt(t, path)
	db, err := Open(t.Context(), path, 50*time.Millisecond)
	st.OK(t, err)
	defer db.Close()
	w := st.Begin(t, db, "a")
	st.OK(t, w.Append(t, "one"))

	tx, err := other.SQL().Begin()
	st.OK(t, err)
	err = w.Append(t, "two")
	st.Is(t, err, storage.ErrUnavailable)
	st.Says(t, err, path, "locked", "resume or end it")
	st.OK(t, errOf(db.Thread(t.Context(), "a")))
	st.OK(t, openAt(t, path).Close())
	st.Is(t, db.Release(t.Context(), w.Lease), storage.ErrUnavailable)

	// The failed release is retried, and succeeds once the database is unlocked.
	st.OK(t, tx.Rollback())
	for deadline := time.Now().Add(time.Minute); errors.Is(errOf(other.Acquire(t.Context(), "a")), storage.ErrBusy); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the thread stays busy")
		}
	}
}

func TestDamaged(t *testing.T) {
	path := newPath(t)
	db := openAt(t, path)
	w := st.Begin(t, db, "a")
	st.OK(t, w.Append(t, "first", "the original"))
	large, hash := st.Content(2 << 20)
	st.OK(t, db.PutBlob(t.Context(), "a", hash, bytes.NewReader(large)))
	var page int
	st.OK(t, db.SQL().QueryRow(`SELECT rootpage FROM sqlite_schema WHERE name = 'entries'`).Scan(&page))
	st.OK(t, db.Close())
	whole, err := os.ReadFile(path)
	st.OK(t, err)

	replace := func(old []byte) []byte { return bytes.ReplaceAll(whole, old, bytes.Repeat([]byte("x"), len(old))) }
	for name, data := range map[string][]byte{
		"header":        replace([]byte("SQLite format 3")),
		"truncated":     whole[:len(whole)/2],
		"page":          replace(whole[(page-1)*4096:][:4096]),
		"entry":         replace([]byte(`"the original"`)),
		"small content": replace([]byte("first")),
		"large content": replace(large[1<<20+9000:][:16]),
	} {
		t.Run(name, func(t *testing.T) {
			path := newPath(t)
			st.OK(t, os.WriteFile(path, data, 0o600))
			db, err := Open(t.Context(), path, DefaultBusyTimeout)
			if err == nil {
				defer db.Close()
				if strings.HasSuffix(name, "content") {
					err = errors.Join(errOf(st.ReadBlob(t, db, hash)), errOf(st.ReadBlob(t, db, storage.Hash([]byte("first")))))
				} else {
					for _, err = range db.Entries(t.Context(), "a", 0) { //nolint:revive // an error comes last
					}
				}
			}
			st.Is(t, err, storage.ErrDamaged)
			st.Says(t, err, "backup")
		})
	}
}

func TestProcessesStartTogether(t *testing.T) {
	path := newPath(t)
	var peers []*st.Peer
	for range 4 {
		peers = append(peers, st.StartPeer(t, path))
	}
	db := openAt(t, path)
	for i, peer := range peers {
		peer.Do(fmt.Sprint("begin ", i), "append one", "end")
	}
	if seals := st.Collect(t, db.Seals(t.Context(), 0)); len(seals) != len(peers) {
		t.Errorf("%d seals, want %d", len(seals), len(peers))
	}
}

func TestKilledHolder(t *testing.T) {
	path := newPath(t)
	db, peer := openAt(t, path), st.StartPeer(t, path)
	peer.Do("begin a", "append one", "lock root")
	err := errOf(db.Acquire(t.Context(), "a"))
	st.Is(t, err, storage.ErrBusy)
	st.Says(t, err, fmt.Sprint("process ", peer.Pid))
	short, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	st.Is(t, errOf(db.Lock(short, "root")), context.DeadlineExceeded)

	peer.Kill()
	if head := st.Begin(t, db, "a").Lease.Thread.Head; head != 1 {
		t.Errorf("the head is %d, want 1", head)
	}
	if seals := st.Collect(t, db.Seals(t.Context(), 0)); len(seals) != 1 {
		t.Errorf("%d seals, want one for what the dead holder left", len(seals))
	}
	unlock, err := db.Lock(t.Context(), "root")
	st.OK(t, err)
	unlock()
	st.OK(t, db.Close())
	if left, err := os.ReadDir(path + "-locks"); err != nil || len(left) > 0 {
		t.Errorf("lock files are left: %v, %v", left, err)
	}
}

func TestHolderPresumedDeadIsFenced(t *testing.T) {
	path := newPath(t)
	db := openAt(t, path)
	w := st.Begin(t, db, "a")
	exec(t, db, `UPDATE threads SET holder = 'process-1-GONE'`) // as if its lock file were lost

	other := openAt(t, path)
	successor := st.Begin(t, other, "a")
	st.Is(t, w.Append(t, "stale"), storage.ErrLeaseLost)
	w.End(t)
	st.Is(t, errOf(db.Acquire(t.Context(), "a")), storage.ErrBusy)
	st.OK(t, successor.Append(t, "fresh"))
}

func TestLockAcrossHandles(t *testing.T) {
	path := newPath(t)
	st.Exclusion(t, openAt(t, path), openAt(t, path), openAt(t, path))
}
