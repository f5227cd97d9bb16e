package wire

import (
	"encoding/json"
	"time"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/llm"
)

// A State is a thread at one checkpoint.
type State struct {
	Values       json.RawMessage      `json:"values"`
	Next         []string             `json:"next"`
	Tasks        []Task               `json:"tasks"`
	Interrupts   []*paddock.Interrupt `json:"interrupts"`
	Metadata     Object               `json:"metadata"`
	Created      *time.Time           `json:"created_at"`
	Checkpoint   *Checkpoint          `json:"checkpoint"`
	Parent       *Checkpoint          `json:"parent_checkpoint"`
	CheckpointID *string              `json:"checkpoint_id"`
	ParentID     *string              `json:"parent_checkpoint_id"`
}

// A Checkpoint names a state.
type Checkpoint struct {
	Thread    string `json:"thread_id"`
	ID        string `json:"checkpoint_id"`
	Namespace string `json:"checkpoint_ns"`
	Map       any    `json:"checkpoint_map"`
}

// NewCheckpoint returns nil for the empty thread.
func NewCheckpoint(thread, task string, position int64) *Checkpoint {
	if position <= 0 {
		return nil
	}
	return &Checkpoint{Thread: thread, ID: CheckpointID(position), Namespace: Namespace(task)}
}

// A Task is a step that is still to be taken.
type Task struct {
	ID         string               `json:"id"`
	Name       string               `json:"name"`
	Path       []string             `json:"path"`
	Error      *string              `json:"error"`
	Interrupts []*paddock.Interrupt `json:"interrupts"`
	Checkpoint any                  `json:"checkpoint"`
	State      any                  `json:"state"`
	Result     any                  `json:"result"`
}

// NewState describes a thread's main conversation, or a subagent's, without its values.
func NewState(thread *paddock.Thread, task string) State {
	state := State{Values: json.RawMessage("{}"), Next: []string{}, Tasks: []Task{}, Interrupts: []*paddock.Interrupt{}, Metadata: Object{}}
	if thread.Checkpoint > 0 {
		state.Created = new(thread.Time.UTC())
		state.Checkpoint, state.Parent = NewCheckpoint(thread.ID, task, thread.Checkpoint), NewCheckpoint(thread.ID, task, thread.Parent)
		state.CheckpointID = &state.Checkpoint.ID
		if state.Parent != nil {
			state.ParentID = &state.Parent.ID
		}
		state.Metadata = Object{
			"source": "loop", "step": thread.Checkpoint, "parents": Object{},
			"thread_id": thread.ID, "run_id": OrNull(thread.Run), "graph_id": OrNull(thread.Agent),
		}
	}

	next := Task{ID: DerivedID(thread.ID + CheckpointID(thread.Checkpoint)), Name: NodeModel, Error: OrNull(thread.Error), Interrupts: state.Interrupts}
	switch last := len(thread.Messages) - 1; {
	case thread.Interrupt != nil && (task == "" || task == thread.Interrupt.Task):
		state.Interrupts = []*paddock.Interrupt{thread.Interrupt}
		next.ID, next.Name, next.Interrupts = DerivedID(thread.Interrupt.ID), NodeReview, state.Interrupts
	case task != "" || !thread.Unfinished:
		return state
	case last >= 0 && thread.Messages[last].Role == llm.Assistant && len(thread.Messages[last].Calls) > 0:
		next.Name = NodeTools
	}
	next.Path = []string{"__pregel_pull", next.Name}
	state.Next, state.Tasks = []string{next.Name}, []Task{next}
	return state
}
