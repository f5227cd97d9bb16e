package audit

import (
	"cmp"
	"container/heap"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/handle"
	"github.com/paddock/paddock/store"
)

// A Query selects records. Zero fields select all.
type Query struct {
	Thread, Tool, Decision string
	// After skips each thread's records up to and including this Seq.
	After int64
	// Intents includes every intent record. By default, an intent is omitted if a
	// later record reports on the same call, so it appears only while the call runs
	// or after a crash.
	Intents bool
}

// Read yields the records that match query. Each thread's records are in order,
// and threads are merged by time. Read does not verify the records. If a record
// cannot be decoded, Read yields an error and the caller may continue the loop.
func Read(ctx context.Context, s *store.Store, query Query) iter.Seq2[Record, error] {
	db := handle.DB(s)
	return func(yield func(Record, error) bool) {
		var queue cursors
		defer func() {
			for _, c := range queue {
				c.close()
			}
		}()
		for thread, err := range threads(ctx, db, query.Thread) {
			c := &cursor{thread: thread}
			if err == nil {
				err = c.prescan(ctx, db, query)
			}
			if err != nil {
				yield(Record{}, err)
				return
			}
			if c.last > 0 {
				queue = append(queue, c)
			}
		}

		heap.Init(&queue)
		for len(queue) > 0 {
			c := queue[0]
			if c.next == nil {
				c.next, c.stop = iter.Pull2(c.records(ctx, db, query))
			} else if !yield(c.record, c.err) {
				return
			}
			if c.advance() {
				heap.Fix(&queue, 0)
			} else {
				heap.Pop(&queue)
			}
		}
	}
}

// threads yields only, or every thread that has a chain if only is empty.
func threads(ctx context.Context, db storage.Audit, only string) iter.Seq2[string, error] {
	if only == "" {
		return db.Chains(ctx)
	}
	return func(yield func(string, error) bool) { yield(only, nil) }
}

// A cursor is a position in one thread's chain. It is opened only when the merge
// reaches its first record, so memory use depends on how many threads overlap in
// time.
type cursor struct {
	thread     string
	last       int64          // Seq of the last record that matches the query
	unanswered map[int64]bool // intents with no later record of their call

	at     time.Time
	record Record
	err    error
	next   func() (Record, error, bool)
	stop   func()
}

func (q Query) matches(tool, decision string) bool {
	return (q.Tool == "" || q.Tool == tool) && (q.Decision == "" || q.Decision == decision)
}

// prescan reads the chain once to find its first and last matching records and
// its unanswered intents, which cannot be known while streaming it.
func (c *cursor) prescan(ctx context.Context, db storage.Audit, query Query) error {
	type call struct{ subagent, id string }
	intents := map[call][]int64{}
	for link, err := range db.Links(ctx, c.thread, query.After) {
		if err != nil {
			return err
		}
		record, err := decode(c.thread, link)
		switch key := (call{record.Subagent, cmp.Or(record.CallID, record.Tool)}); record.Event {
		case Intent:
			intents[key] = append(intents[key], link.Seq)
		case Call, Pause, Manual:
			delete(intents, key)
		}
		if err != nil || query.matches(record.Tool, record.Decision) {
			if c.last == 0 {
				c.at = record.Time
			}
			c.last = link.Seq
		}
	}
	for _, seqs := range intents {
		if c.unanswered == nil {
			c.unanswered = map[int64]bool{}
		}
		for _, seq := range seqs {
			c.unanswered[seq] = true
		}
	}
	return nil
}

func (c *cursor) records(ctx context.Context, db storage.Audit, query Query) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for link, err := range db.Links(ctx, c.thread, query.After) {
			if err != nil {
				yield(Record{}, err)
				return
			}
			record, err := decode(c.thread, link)
			wanted := query.matches(record.Tool, record.Decision) && (record.Event != Intent || query.Intents || c.unanswered[link.Seq])
			if (err != nil || wanted) && !yield(record, err) || link.Seq >= c.last {
				return
			}
		}
	}
}

func decode(thread string, link storage.Link) (Record, error) {
	var record Record
	if err := json.Unmarshal(link.Body, &record); err != nil {
		return Record{}, fmt.Errorf("audit record %d of thread %q is damaged; verify the log: %w", link.Seq, thread, err)
	}
	record.Thread, record.Seq, record.Hash = thread, link.Seq, link.Hash
	return record, nil
}

func (c *cursor) advance() (ok bool) {
	if c.record, c.err, ok = c.next(); ok && c.err == nil {
		c.at = c.record.Time
	}
	return ok
}

func (c *cursor) close() {
	if c.stop != nil {
		c.stop()
	}
}

// cursors is a heap, earliest first.
type cursors []*cursor

func (h cursors) Len() int      { return len(h) }
func (h cursors) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *cursors) Push(c any)   { *h = append(*h, c.(*cursor)) }

func (h cursors) Less(i, j int) bool {
	return cmp.Or(h[i].at.Compare(h[j].at), strings.Compare(h[i].thread, h[j].thread)) < 0
}

func (h *cursors) Pop() any {
	last := len(*h) - 1
	c := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return c
}
