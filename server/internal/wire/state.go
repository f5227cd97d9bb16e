package wire

import (
	"encoding/json"
	"slices"
	"strings"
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

// NewCheckpoint returns the checkpoint at a position in a thread's log, or nil for an empty thread.
func NewCheckpoint(thread, task string, position int64) *Checkpoint {
	if position <= 0 {
		return nil
	}
	return &Checkpoint{Thread: thread, ID: CheckpointID(position), Namespace: Namespace(task)}
}

// A Task is a pending step.
type Task struct {
	ID         string               `json:"id"`
	Name       string               `json:"name"`
	Path       []any                `json:"path"`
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
		if thread.Mode != paddock.ModeDefault {
			state.Metadata["mode"] = thread.Mode
		}
	}

	in := thread.Interrupt
	step := func(id, name string) []Task {
		return []Task{{ID: DerivedID(id), Name: name, Path: []any{"__pregel_pull", name}}}
	}
	switch calls := openCalls(thread); {
	case in != nil && in.Task == task:
		state.Tasks = step(in.ID, NodeReview)
	case task != "" || in == nil && !thread.Unfinished:
		return state
	case len(calls) > 0:
		state.Tasks = calls
	default:
		state.Tasks = step(thread.ID+CheckpointID(thread.Checkpoint), NodeModel)
	}
	for i, next := range state.Tasks {
		state.Next, state.Tasks[i].Interrupts = append(state.Next, next.Name), state.Interrupts
	}
	last := &state.Tasks[len(state.Tasks)-1]
	if last.Error = OrNull(thread.Error); in != nil {
		state.Interrupts = []*paddock.Interrupt{Interrupt(in)}
		last.Interrupts = state.Interrupts
	}
	return state
}

// AddResults fills in the results of the main conversation's tasks from the messages that
// the next checkpoint adds. Clients use the results to match subagents with their calls.
func (s *State) AddResults(added []*llm.Message) {
	for _, m := range added {
		for i, task := range s.Tasks {
			if m.Role == llm.Assistant && task.Name == NodeModel || m.Role == llm.Tool && task.ID == taskID(m.CallID) {
				s.Tasks[i].Result = Object{"messages": []any{Message(m, nil)}}
			}
		}
	}
}

func taskID(call string) string { return strings.TrimPrefix(Namespace(call), NodeTools+":") }

// openCalls returns a task for each call of the latest reply that has no result.
// Clients find a subagent's namespace by its task's id and path, and look for an
// interrupt on the last task, so the interrupted call comes last.
func openCalls(thread *paddock.Thread) (tasks []Task) {
	answered := map[string]bool{}
	for _, message := range slices.Backward(thread.Messages) {
		if answered[message.CallID] = true; message.Role != llm.Assistant {
			continue
		}
		var asking []Task
		for _, call := range message.Calls {
			task := Task{ID: taskID(call.ID), Name: NodeTools, Path: []any{"__pregel_push", len(tasks) + len(asking)}}
			if thread.Interrupt != nil && thread.Interrupt.Task == call.ID {
				asking = append(asking, task)
			} else if !answered[call.ID] {
				tasks = append(tasks, task)
			}
		}
		return append(tasks, asking...)
	}
	return nil
}
