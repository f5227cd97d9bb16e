package storagetest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/storage"
)

func numbers(n int) []string {
	texts := make([]string, n)
	for i := range texts {
		texts[i] = fmt.Sprint(i)
	}
	return texts
}

func testLog(t *testing.T, db storage.DB) {
	ctx := t.Context()
	w := Begin(t, db, "a")
	batch := w.Batch(numbers(300)...)
	batch.Status, batch.Title, batch.Sync = "busy", "Title", true
	OK(t, w.Commit(t, batch))
	before := storage.Now()
	OK(t, w.Commit(t, &storage.Batch{}))

	equal(t, "entries", Collect(t, db.Entries(ctx, "a", 0)), batch.Entries)
	equal(t, "later entries", Collect(t, db.Entries(ctx, "a", 298)), batch.Entries[298:])
	equal(t, "links", Collect(t, db.Links(ctx, "a", 1)), batch.Audit[1:])
	equal(t, "contents", len(Collect(t, db.ThreadBlobs(ctx, "a"))), 300)
	equal(t, "entries past the end", Collect(t, db.Entries(ctx, "a", 999)), nil)
	equal(t, "entries of no thread", Collect(t, db.Entries(ctx, "missing", 0)), nil)

	for name, corrupt := range map[string]func(*storage.Batch){
		"a gap":            func(b *storage.Batch) { b.Entries[1].Seq++ },
		"a late start":     func(b *storage.Batch) { b.Entries = b.Entries[1:] },
		"a repeat":         func(b *storage.Batch) { b.Entries = batch.Entries },
		"a late link":      func(b *storage.Batch) { b.Audit = b.Audit[1:] },
		"too much content": func(b *storage.Batch) { b.Blobs[1].Data = make([]byte, storage.MaxBatchBlob+1) },
	} {
		bad := w.Batch("refused", "too")
		bad.Status = "error"
		if corrupt(bad); !errors.Is(w.Commit(t, bad), storage.ErrInvalid) {
			t.Fatalf("a batch with %s was not refused as invalid", name)
		}
	}
	Is(t, errOf(db.OpenBlob(ctx, storage.Hash([]byte("refused")))), storage.ErrNotFound)

	for range db.Entries(ctx, "a", 0) {
		OK(t, w.Append(t, "from inside the loop"))
		break
	}
	w.End(t)
	thread := readThread(t, db, "a")
	equal(t, "the thread", []any{thread.Head, thread.Status, thread.Title}, []any{int64(301), "busy", "Title"})
	if thread.Updated.Before(before) {
		t.Errorf("updated at %v, before its last commit at %v", thread.Updated, before)
	}
}

func testLeases(t *testing.T, db storage.DB) {
	ctx := t.Context()
	first := Begin(t, db, "a")
	OK(t, first.Append(t, "one"))
	Is(t, errOf(db.Acquire(ctx, "a")), storage.ErrBusy)
	Is(t, db.DeleteThread(ctx, "a"), storage.ErrBusy)
	leased := func() bool {
		leased, err := db.Leased(ctx, "a")
		OK(t, err)
		return leased
	}
	equal(t, "leased", leased(), true)
	Is(t, errOf(db.Leased(ctx, "b")), storage.ErrNotFound)

	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	OK(t, db.Release(cancelled, first.Lease))
	Is(t, first.Append(t, "late"), storage.ErrLeaseLost)
	equal(t, "leased after the release", leased(), false)

	second := Begin(t, db, "a")
	if second.Lease.Epoch <= first.Lease.Epoch || second.Lease.Thread.Head != 1 {
		t.Errorf("after %+v came %+v", first.Lease, second.Lease)
	}
	equal(t, "the audit head", second.Lease.AuditHead, storage.Link{Seq: 1, Hash: first.link.Hash})
	first.End(t)
	Is(t, errOf(db.Acquire(ctx, "a")), storage.ErrBusy)
	OK(t, second.Append(t, "two"))
	second.End(t)

	OK(t, db.DeleteThread(ctx, "a"))
	third := Begin(t, db, "a")
	Is(t, db.Commit(ctx, first.Lease, third.Batch("for a thread of the same id")), storage.ErrLeaseLost)
	equal(t, "entries of a recreated thread", Collect(t, db.Entries(ctx, "a", 0)), nil)
	third.End(t)

	var wg sync.WaitGroup
	var granted atomic.Int32
	for range 16 {
		wg.Go(func() {
			if _, err := db.Acquire(ctx, "a"); err == nil {
				granted.Add(1)
			} else if !errors.Is(err, storage.ErrBusy) {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	equal(t, "leases granted at once", granted.Load(), 1)
}

func testConcurrentCommits(t *testing.T, db storage.DB) {
	ctx := t.Context()
	const threads, steps = 140, 3 // more than a page of chains and of seals
	var wg sync.WaitGroup
	for _, id := range numbers(threads) {
		w := Begin(t, db, id)
		wg.Go(func() {
			for step := range steps {
				equal(t, "a commit", w.Append(t, fmt.Sprint(step), id), nil)
				if err := db.CreateThread(ctx, storage.Thread{ID: id}); !errors.Is(err, storage.ErrExists) {
					t.Errorf("creating a thread again: %v", err)
				}
			}
			equal(t, "a release", db.Release(ctx, w.Lease), nil)
		})
	}
	wg.Wait()
	for _, id := range numbers(threads) {
		equal(t, "the head", readThread(t, db, id).Head, 2*steps)
	}
	equal(t, "chains", len(Collect(t, db.Chains(ctx))), threads)
	equal(t, "seals", len(sealedHeads(t, db)), threads)
}

func decodeSeal(t testing.TB, link storage.Link) (seal storage.Seal) {
	t.Helper()
	OK(t, json.Unmarshal(link.Body, &seal))
	return seal
}

// sealedHeads verifies the global chain against the threads' chains, and returns
// the heads that it seals.
func sealedHeads(t testing.TB, db storage.DB) (heads []string) {
	t.Helper()
	var last storage.Link
	for _, link := range Collect(t, db.Seals(t.Context(), 0)) {
		equal(t, "a seal", link, last.Next(link.Body))
		seal := decodeSeal(t, link)
		equal(t, "a sealed hash", seal.Hash, Collect(t, db.Links(t.Context(), string(seal.Thread), seal.Seq-1))[0].Hash)
		heads, last = append(heads, fmt.Sprint(seal.Thread, "@", seal.Seq)), link
	}
	return heads
}

func testAudit(t *testing.T, db storage.DB) {
	run := func(id string, texts ...string) {
		w := Begin(t, db, id)
		OK(t, w.Append(t, texts...))
		w.End(t)
	}
	run("a", "one", "two")
	run("silent")
	run("b", "one")
	run("a")
	OK(t, db.DeleteThread(t.Context(), "a"))
	equal(t, "chains", Collect(t, db.Chains(t.Context())), []string{"a", "b"})
	run("a")
	run("a", "three")
	equal(t, "seals", sealedHeads(t, db), []string{"a@2", "b@1", "a@3", "a@4"})
	equal(t, "the third record is the deletion", Collect(t, db.Links(t.Context(), "a", 2))[0].IsDeletion(), true)
	equal(t, "seals after the third", len(Collect(t, db.Seals(t.Context(), 3))), 1)

	working := Begin(t, db, "b")
	for _, text := range []string{"two", "three"} {
		OK(t, working.Append(t, text))
		OK(t, errors.Join(db.Seal(t.Context(), working.Lease), db.Seal(t.Context(), working.Lease)))
	}
	working.End(t)
	OK(t, errors.Join(db.Seal(t.Context(), working.Lease), storage.TakeBack(t.Context(), db, "b")))
	equal(t, "seals of a working run", sealedHeads(t, db)[4:], []string{"b@2", "b@3"})
}

func testLock(t *testing.T, db storage.DB) {
	unlock, err := db.Lock(t.Context(), "a")
	OK(t, err)
	short, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	Is(t, errOf(db.Lock(short, "a")), context.DeadlineExceeded)
	unlock()
	unlock()
	Exclusion(t, db, db)
}

// Exclusion checks that a lock is mutually exclusive across handles to one database.
func Exclusion(t *testing.T, handles ...storage.DB) {
	var wg sync.WaitGroup
	var inside atomic.Int32
	for i := range 4 * len(handles) {
		wg.Go(func() {
			for range 5 {
				unlock, err := handles[i%len(handles)].Lock(t.Context(), "a")
				if err != nil {
					t.Error(err)
					return
				}
				equal(t, "holders of one lock", inside.Add(1), 1)
				time.Sleep(time.Millisecond)
				inside.Add(-1)
				unlock()
			}
		})
	}
	wg.Wait()
}
