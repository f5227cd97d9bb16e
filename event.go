package paddock

import (
	"encoding/json"

	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/workspace"
)

// EventType says what an [Event] reports, and so which of its fields are set.
// Later releases may add types.
type EventType string

// The types of event.
const (
	EventDelta      EventType = "delta"      // MessageID, Delta: a piece of a reply
	EventMessage    EventType = "message"    // Message; for a tool's result also Verdict
	EventOutput     EventType = "output"     // CallID, Text: a piece of a command's output
	EventChanges    EventType = "changes"    // CallID, Changes, Files: writes that have been applied
	EventTodos      EventType = "todos"      // Todos: the new plan
	EventLoaded     EventType = "loaded"     // Loaded: memory or skills differ from the last run's
	EventCompaction EventType = "compaction" // Message: the summary that the model sees from now on
	EventInterrupt  EventType = "interrupt"  // Interrupt: the run is about to end, paused
	EventWarning    EventType = "warning"    // Text
	EventCustom     EventType = "custom"     // CallID, Value: from tool.Emit
	EventJob        EventType = "job"        // Job: a background job has started or ended
	EventMode       EventType = "mode"       // Mode: a person changed the thread's mode
)

// An Event is one thing that happened in a run. All readers of the run's events
// share the values that an Event points to, so they must not modify them.
type Event struct {
	Type EventType `json:"type"`
	// Subagent and Task are set on a subagent's events. Task is the id of the call
	// that started the subagent.
	Subagent string `json:"subagent,omitempty"`
	Task     string `json:"task,omitempty"`
	// Checkpoint is the event's position in the thread, or zero for an event that
	// is not stored. An event with a checkpoint is sent only after it has been
	// stored.
	Checkpoint int64 `json:"checkpoint,omitempty"`

	MessageID string               `json:"message_id,omitempty"`
	Delta     *llm.Delta           `json:"delta,omitempty"`
	Message   *llm.Message         `json:"message,omitempty"`
	Verdict   *policy.Verdict      `json:"verdict,omitempty"`
	CallID    string               `json:"call_id,omitempty"`
	Text      string               `json:"text,omitempty"`
	Changes   *workspace.ChangeSet `json:"changes,omitempty"`
	// Files holds those of the changes that [Thread.Files] tracks.
	Files     []workspace.Change `json:"-"`
	Todos     []Todo             `json:"todos,omitempty"`
	Loaded    *Loaded            `json:"loaded,omitempty"`
	Interrupt *Interrupt         `json:"interrupt,omitempty"`
	Value     json.RawMessage    `json:"value,omitempty"`
	Job       *Job               `json:"job,omitempty"`
	Mode      Mode               `json:"mode,omitempty"`
}
