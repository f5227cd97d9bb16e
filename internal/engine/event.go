package engine

import (
	"encoding/json"

	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/llm"
)

// The types of event, which match package paddock's.
const (
	eventDelta      = "delta"
	eventMessage    = "message"
	eventOutput     = "output"
	eventChanges    = "changes"
	eventTodos      = "todos"
	eventLoaded     = "loaded"
	eventCompaction = "compaction"
	eventInterrupt  = "interrupt"
	eventWarning    = "warning"
	eventCustom     = "custom"
	eventJob        = "job"
	eventMode       = "mode"
)

// An Event is one thing that happened in a run.
type Event struct {
	Type           string
	Subagent, Task string
	CallID         string
	Checkpoint     int64
	// Entry is the log entry that was stored. If it is nil, the fields below
	// describe the event.
	Entry *thread.Entry

	MessageID string
	Delta     *llm.Delta
	Text      string
	Value     json.RawMessage
	Interrupt *Interrupt
	Job       *Job
}

// entryEvents maps the kinds of entry that observers see to their event types.
var entryEvents = map[thread.Kind]string{
	thread.KindMessage: eventMessage,
	thread.KindApplied: eventChanges,
	thread.KindOffload: eventChanges,
	thread.KindTodos:   eventTodos,
	thread.KindLoaded:  eventLoaded,
	thread.KindCompact: eventCompaction,
	thread.KindMode:    eventMode,
}

// emitEntry sends the event for an entry that has been stored, if it has one.
func (r *Run) emitEntry(entry *thread.Entry) {
	// Of a hook, observers see only the files that it changes.
	if eventType, ok := entryEvents[entry.Kind]; ok && (!thread.IsHook(entry.Task) || entry.Kind == thread.KindApplied) {
		r.events.Add(Event{Type: eventType, Subagent: entry.Subagent, Task: thread.Owner(entry.Task), CallID: entry.Call, Checkpoint: entry.Seq, Entry: entry})
	}
}

// emit sends an event that is not stored.
func (w *worker) emit(event Event) {
	event.Task, event.Subagent = thread.Owner(w.task), w.subagent
	w.run.events.Add(event)
}

// warn sends a warning, unless the run has already sent the same text.
func (w *worker) warn(text string) {
	if _, sent := w.run.warned.LoadOrStore(text, true); !sent {
		w.emit(Event{Type: eventWarning, Text: w.files.Masker().String(text)})
	}
}
