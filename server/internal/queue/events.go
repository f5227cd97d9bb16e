package queue

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/storage/sqlstore"
	"github.com/paddock/paddock/workspace"
)

// An event's id is its attempt's turn on the thread, then its place in the
// attempt. So ids rise along a thread, and none is used twice even if a crash
// loses events that a client has seen.
const placeBits = 23

// An Event is a step of a run as its followers see it. One of Begin, Agent and
// End is set. Followers share it and must not change it.
type Event struct {
	ID   int64  `json:"id"`
	Run  string `json:"-"`
	Time int64  `json:"time"` // Unix milliseconds

	Begin *Begin         `json:"begin,omitempty"`
	Agent *paddock.Event `json:"agent,omitempty"`
	// Files stands in for the agent event's own, which JSON leaves out.
	Files []workspace.Change `json:"files,omitempty"`
	End   *End               `json:"end,omitempty"`
}

// Begin opens an attempt. The events after it are changes to the thread's state at Base.
type Begin struct {
	Attempt   int    `json:"attempt"`
	Agent     string `json:"agent"`
	Assistant string `json:"assistant"`
	Base      int64  `json:"base,omitempty"`
	// Input reports that new messages follow at once.
	Input bool `json:"input,omitempty"`
	// Answers is the id of the interrupt that the run answers.
	Answers string `json:"answers,omitempty"`
}

// End closes a run.
type End struct {
	Status Status `json:"status"`
	Error  string `json:"error,omitempty"`
	// RolledBack says that the thread has forgotten the run, and so must the queue.
	RolledBack bool            `json:"rolled_back,omitempty"`
	Checkpoint int64           `json:"checkpoint,omitempty"`
	Output     json.RawMessage `json:"output,omitempty"`
	// Interrupt is what the thread waits for, and Task the subagent's call that asks.
	Interrupt json.RawMessage `json:"interrupt,omitempty"`
	Task      string          `json:"task,omitempty"`
}

// Publish sends an event to the run's followers. It never waits for them or for the database.
func (job *Job) Publish(event Event) {
	if event := job.feed.number(event); event != nil {
		job.feed.add(event)
		job.queue.dirty.raise()
		job.queue.notify(job.Thread)
	}
}

// keptEvents is how many stored events stay in memory for followers that lag.
const keptEvents = 512

// A feed holds the latest events of an attempt.
type feed struct {
	thread, run string
	attempt     int
	first       int64
	next        int64 // belongs to the job's goroutine

	mu      sync.Mutex
	events  []*Event // consecutive, from the id start
	start   int64
	stored  int64 // the id of the last event in the database
	stopped bool
}

func newFeed(run *Run, turn int64) *feed {
	first := turn << placeBits
	return &feed{thread: run.Thread, run: run.ID, attempt: run.Attempt, first: first, next: first, start: first, stored: first - 1}
}

// number gives an event its id. As ids run short it returns nil, first for the
// events that leave no trace in the state.
func (f *feed) number(event Event) *Event {
	used := f.next - f.first
	if event.Agent != nil && (used >= 1<<placeBits-1 || used >= 1<<(placeBits-1) && event.Agent.Checkpoint == 0) {
		return nil
	}
	event.ID, event.Run, event.Time = f.next, f.run, time.Now().UnixMilli()
	f.next++
	return &event
}

func (f *feed) add(event *Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.events = append(f.events, event)
}

func (f *feed) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.stopped = true
}

// after returns the events in memory that follow an id, and the id of the first that could be there.
func (f *feed) after(id int64) (events []*Event, start int64, stopped bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.events[min(max(id+1-f.start, 0), int64(len(f.events))):], f.start, f.stopped
}

func (f *feed) unstored() []*Event {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.events[f.stored+1-f.start:]
}

func (f *feed) markStored(id int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.stored = id
	if spare := id + 1 - f.start - keptEvents; spare > keptEvents {
		f.events, f.start = slices.Clone(f.events[spare:]), f.start+spare
	}
}

// store writes a batch, unless another attempt has the run. Batches may
// overlap, since followers skip what they have seen.
func (f *feed) store(ctx context.Context, tx sqlstore.Querier, events []*Event, data string) error {
	if len(events) == 0 {
		return nil
	}
	_, err := tx.ExecContext(ctx, `
		INSERT INTO server_events (thread, last_id, run, created, data)
		SELECT thread, $3, id, $4, $5 FROM server_runs WHERE id = $1 AND epoch = $2 AND status = 'running' AND worker <> ''
		ON CONFLICT DO NOTHING`, f.run, f.attempt, events[len(events)-1].ID, now(), data)
	return err
}

func encodeEvents(events []*Event) string {
	var data strings.Builder
	data.WriteByte('[')
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	for i, event := range events {
		if i > 0 {
			data.WriteByte(',')
		}
		if encoder.Encode(event) != nil { // raw JSON from a model or a tool that is not JSON
			_ = encoder.Encode(Event{ID: event.ID, Time: event.Time})
		}
	}
	data.WriteByte(']')
	return strings.ToValidUTF8(data.String(), "\uFFFD")
}

// flushEvents stores new events behind the runs' backs. It rests in proportion
// to its work, so that a loaded instance writes fewer and larger batches.
func (q *Queue) flushEvents(ctx context.Context) {
	const leastRest, mostRest = 40 * time.Millisecond, 2 * time.Second
	for rest := leastRest; ; {
		select {
		case <-ctx.Done():
			return
		case <-q.dirty:
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(rest):
		}
		q.mu.Lock()
		feeds := make([]*feed, 0, len(q.feeds))
		for _, f := range q.feeds {
			feeds = append(feeds, f)
		}
		q.mu.Unlock()

		began := time.Now()
		var failed bool
		for some := range slices.Chunk(feeds, 256) {
			failed = q.flush(ctx, some) != nil || failed
		}
		rest = min(max(4*time.Since(began), leastRest), mostRest)
		if failed { // the loops that poll report why
			rest = max(rest, q.Poll)
			q.dirty.raise()
		}
	}
}

func (q *Queue) flush(ctx context.Context, feeds []*feed) error {
	type batch struct {
		feed   *feed
		events []*Event
		data   string
	}
	var batches []batch
	for _, f := range feeds {
		if events := f.unstored(); len(events) > 0 {
			batches = append(batches, batch{f, events, encodeEvents(events)})
		}
	}
	if len(batches) == 0 {
		return nil
	}
	err := q.DB.Write(ctx, func(tx sqlstore.Querier) error {
		for _, b := range batches {
			if err := b.feed.store(ctx, tx, b.events, b.data); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, b := range batches {
		b.feed.markStored(b.events[len(b.events)-1].ID)
		q.tell(topicThread+b.feed.thread, time.Time{})
	}
	return nil
}
