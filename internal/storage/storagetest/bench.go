package storagetest

import (
	"encoding/binary"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/paddock/paddock/internal/storage"
)

var (
	filler, fillerHash = Content(1300)
	steps              atomic.Uint64
)

// Step returns the batch of a typical step, and how many bytes it holds: three
// entries, an audit record and, every other time, a new blob.
func (w *Writer) Step() (*storage.Batch, int) {
	batch := &storage.Batch{
		Entries: []storage.Entry{{Seq: w.head + 1, Data: filler[:300]}, {Seq: w.head + 2, Data: filler}, {Seq: w.head + 3, Data: filler[:500]}},
		Audit:   []storage.Link{{Seq: w.link.Seq + 1, Body: filler[:450], Hash: fillerHash}},
	}
	size := 300 + 1300 + 500 + 450
	if n := steps.Add(1); n%2 == 0 {
		data := binary.BigEndian.AppendUint64(slices.Clip(filler[:1016]), n)
		batch.Blobs = []storage.Blob{{Hash: storage.Hash(data), Data: data}}
		size += len(data)
	}
	return batch, size
}

// Benchmark measures a step's commit: on a short thread, on a long one, and on many at once.
func Benchmark(b *testing.B, open func(testing.TB) storage.DB) {
	step := func(b *testing.B, w *Writer) {
		batch, _ := w.Step()
		if err := w.Commit(b, batch); err != nil {
			b.Error(err)
		}
	}
	for _, history := range []int{100, 10_000} {
		b.Run(fmt.Sprint("history=", history), func(b *testing.B) {
			w := Begin(b, open(b), "a")
			for range history {
				step(b, w)
			}
			defer reportCPU(b)()
			for b.Loop() {
				step(b, w)
			}
		})
	}
	b.Run("threads=1000", func(b *testing.B) {
		db := open(b)
		var writers []*Writer
		for _, id := range numbers(1000) {
			writers = append(writers, Begin(b, db, id))
		}
		var started atomic.Int64
		var wg sync.WaitGroup
		defer reportCPU(b)()
		b.ResetTimer()
		for _, w := range writers {
			wg.Go(func() {
				for started.Add(1) <= int64(b.N) {
					step(b, w)
				}
			})
		}
		wg.Wait()
		b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "commits/s")
	})
}

// BenchmarkSearch measures pages of a search among 100,000 threads.
func BenchmarkSearch(b *testing.B, db storage.DB) {
	var created atomic.Int64
	var wg sync.WaitGroup
	for range 64 {
		wg.Go(func() {
			for n := created.Add(1); n <= 100_000; n = created.Add(1) {
				equal(b, "creating", db.CreateThread(b.Context(), storage.Thread{
					ID: fmt.Sprint(n), Agent: "agent", Owner: fmt.Sprint("user ", n%500), Title: fmt.Sprint("Please fix issue ", n),
					Metadata: map[string]any{"common": true, "rare": n % 10_000},
				}), nil)
			}
		})
	}
	wg.Wait()
	OK(b, errOf(db.Sweep(b.Context())))
	for name, query := range map[string]storage.ThreadQuery{
		"newest":          {},
		"owner":           {Agent: "agent", Owner: new("user 7")},
		"status":          {Status: "idle"},
		"common metadata": {Metadata: map[string]any{"common": true}},
		"rare metadata":   {Agent: "agent", Metadata: map[string]any{"common": true, "rare": 7}},
		"rare title":      {Title: "issue 12345"},
	} {
		query.Limit = 20
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if found, err := db.Threads(b.Context(), query); err != nil || len(found) == 0 {
					b.Fatal(len(found), err)
				}
			}
		})
	}
}
