// Package storagetest checks that a [storage.DB] implements the interface correctly.
package storagetest

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/storage"
)

// Run runs the suite. Open returns an empty database and closes it after the test.
func Run(t *testing.T, open func(testing.TB) storage.DB) {
	for _, test := range []struct {
		name string
		run  func(*testing.T, storage.DB)
	}{
		{"Threads", testThreads},
		{"Search", testSearch},
		{"Text", testText},
		{"Log", testLog},
		{"Leases", testLeases},
		{"Snapshots", testSnapshots},
		{"ConcurrentCommits", testConcurrentCommits},
		{"Audit", testAudit},
		{"Lock", testLock},
		{"Contents", testContents},
		{"Sweep", testSweep},
		{"SweepDuringCommits", testSweepDuringCommits},
		{"Files", testFiles},
		{"Memory", testMemory},
		{"Outbox", testOutbox},
		{"ConcurrentClaims", testConcurrentClaims},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, open(t)) })
	}
}

// A Writer appends to a leased thread.
type Writer struct {
	DB    storage.DB
	Lease *storage.Lease
	head  int64
	link  storage.Link
}

// Begin leases a thread, creating it if needed.
func Begin(t testing.TB, db storage.DB, id string) *Writer {
	t.Helper()
	w, err := begin(t.Context(), db, id)
	OK(t, err)
	return w
}

func begin(ctx context.Context, db storage.DB, id string) (*Writer, error) {
	if err := db.CreateThread(ctx, storage.Thread{ID: id}); err != nil && !errors.Is(err, storage.ErrExists) {
		return nil, err
	}
	lease, err := db.Acquire(ctx, id)
	if err != nil {
		return nil, err
	}
	return &Writer{DB: db, Lease: lease, head: lease.Thread.Head, link: lease.AuditHead}, nil
}

// Batch returns the next batch: for each text an entry, an audit record and a blob.
func (w *Writer) Batch(texts ...string) *storage.Batch {
	batch, link := new(storage.Batch), w.link
	for i, text := range texts {
		data := fmt.Appendf(nil, `{"text":%q}`, text)
		link = link.Next(data)
		batch.Entries = append(batch.Entries, storage.Entry{Seq: w.head + int64(i) + 1, Data: data})
		batch.Audit = append(batch.Audit, link)
		batch.Blobs = append(batch.Blobs, storage.Blob{Hash: storage.Hash([]byte(text)), Data: []byte(text)})
	}
	return batch
}

// Commit commits a batch and, if that succeeds, moves past it.
func (w *Writer) Commit(t testing.TB, batch *storage.Batch) error {
	return w.commit(t.Context(), batch)
}

func (w *Writer) commit(ctx context.Context, batch *storage.Batch) error {
	if err := w.DB.Commit(ctx, w.Lease, batch); err != nil {
		return err
	}
	w.head += int64(len(batch.Entries))
	if n := len(batch.Audit); n > 0 {
		w.link = batch.Audit[n-1]
	}
	return nil
}

// Append commits the Batch of some texts.
func (w *Writer) Append(t testing.TB, texts ...string) error { return w.Commit(t, w.Batch(texts...)) }

// End releases the lease.
func (w *Writer) End(t testing.TB) {
	t.Helper()
	OK(t, w.DB.Release(t.Context(), w.Lease))
}

// OK ends the test on an error.
func OK(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Is ends the test unless err wraps want.
func Is(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

// Says ends the test unless err's text has all the phrases.
func Says(t testing.TB, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Fatalf("got error %v, want one that says %q", err, phrase)
		}
	}
}

// Collect gathers a sequence that must not fail.
func Collect[T any](t testing.TB, seq iter.Seq2[T, error]) []T {
	t.Helper()
	var items []T
	for item, err := range seq {
		OK(t, err)
		items = append(items, item)
	}
	return items
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func errOf[T any](_ T, err error) error { return err }

func readThread(t testing.TB, db storage.DB, id string) storage.Thread {
	t.Helper()
	thread, err := db.Thread(t.Context(), id)
	OK(t, err)
	return thread
}
