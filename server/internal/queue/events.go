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

// An event's id holds its attempt's turn on the thread in the high bits, and its sequence
// number within the attempt in the low seqBits. Ids therefore increase along a thread, and
// none is reused even if a crash loses events that a client has seen.
const seqBits = 23

// An Event is a step of a run as its followers see it. Exactly one of Begin, Agent and End
// is set. Followers share an Event and must not modify it.
type Event struct {
	ID   int64  `json:"id"`
	Run  string `json:"-"`
	Time int64  `json:"time"` // Unix milliseconds

	Begin *Begin         `json:"begin,omitempty"`
	Agent *paddock.Event `json:"agent,omitempty"`
	// Files is a copy of Agent.Files, which is not encoded as JSON.
	Files []workspace.Change `json:"files,omitempty"`
	End   *End               `json:"end,omitempty"`
}

// Begin starts an attempt. The events after it are changes to the thread's state at Base.
type Begin struct {
	Attempt   int    `json:"attempt"`
	Agent     string `json:"agent"`
	Assistant string `json:"assistant"`
	Base      int64  `json:"base,omitempty"`
	// Input reports that the next events are the run's input messages.
	Input bool `json:"input,omitempty"`
	// Answers is the id of the interrupt that the run answers.
	Answers string `json:"answers,omitempty"`
}

// End is the last event of a run.
type End struct {
	Status Status `json:"status"`
	Error  string `json:"error,omitempty"`
	// RolledBack reports that the thread was rewound to before the run. The queue then deletes the run.
	RolledBack bool            `json:"rolled_back,omitempty"`
	Checkpoint int64           `json:"checkpoint,omitempty"`
	Output     json.RawMessage `json:"output,omitempty"`
	// Interrupt is the interrupt that the thread paused on. If a subagent raised it, Task is
	// the id of that subagent's task call.
	Interrupt json.RawMessage `json:"interrupt,omitempty"`
	Task      string          `json:"task,omitempty"`
}

// Publish sends an event to the run's followers. It never waits for them or for the database.
func (job *Job) Publish(event Event) {
	if event := job.feed.assignID(event); event != nil {
		job.feed.add(event)
		job.queue.dirty.raise()
		job.queue.notify(job.Thread)
	}
}

// keptEvents is how many stored events stay in memory for slow followers.
const keptEvents = 512

// A feed holds the latest events of an attempt.
type feed struct {
	thread, run string
	attempt     int
	first       int64
	next        int64 // used only by the job's goroutine

	mu      sync.Mutex
	events  []*Event // consecutive, from the id start
	start   int64
	stored  int64 // the id of the last event in the database
	stopped bool
}

func newFeed(run *Run, turn int64) *feed {
	first := turn << seqBits
	return &feed{thread: run.Thread, run: run.ID, attempt: run.Attempt, first: first, next: first, start: first, stored: first - 1}
}

// assignID gives an event its id. It returns nil if the event must be dropped because ids
// are running out. Events that do not change the thread's state are dropped first.
func (f *feed) assignID(event Event) *Event {
	used := f.next - f.first
	if event.Agent != nil && (used >= 1<<seqBits-1 || used >= 1<<(seqBits-1) && event.Agent.Checkpoint == 0) {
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

// after returns the events in memory that follow id, and the id of the oldest event in memory.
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

// store writes a batch of events, unless another attempt has taken over the run. Batches
// may overlap, since followers skip the events that they have seen.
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
		if encoder.Encode(event) != nil { // a model or a tool supplied invalid raw JSON
			_ = encoder.Encode(Event{ID: event.ID, Time: event.Time})
		}
	}
	data.WriteByte(']')
	return strings.ToValidUTF8(data.String(), "\uFFFD")
}

// flushEvents stores new events in the background. It waits longer after a slow flush, so
// that a loaded instance writes fewer and larger batches.
func (q *Queue) flushEvents(ctx context.Context) {
	const minDelay, maxDelay = 40 * time.Millisecond, 2 * time.Second
	for delay := minDelay; ; {
		select {
		case <-ctx.Done():
			return
		case <-q.dirty:
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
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
		delay = min(max(4*time.Since(began), minDelay), maxDelay)
		if failed { // the polling loops log the cause
			delay = max(delay, q.Poll)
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
		q.wakeOthers(topicThread+b.feed.thread, time.Time{})
	}
	return nil
}
