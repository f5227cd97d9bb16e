package stream

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/server/internal/queue"
	"github.com/paddock/paddock/server/internal/wire"
)

// Modes is a set of the classic dialect's stream modes.
type Modes uint16

// The modes, in the order of their names.
const (
	values Modes = 1 << iota
	updates
	messagesTuple
	messages
	custom
	tasks
	checkpoints
	tools

	// AllModes is what a thread's stream carries: each kind of information in one mode.
	AllModes = values | updates | messagesTuple | custom
	always   = ^Modes(0)
)

var modeNames = [...]string{"values", "updates", "messages-tuple", "messages", "custom", "tasks", "checkpoints", "tools"}

// ParseModes parses mode names. The default is the values mode.
func ParseModes(names []string) (modes Modes, err error) {
	for _, name := range names {
		at := slices.Index(modeNames[:], name)
		if at < 0 {
			return 0, wire.Invalid("Paddock does not serve the stream mode %.40q: use %s", name, strings.Join(modeNames[:], ", "))
		}
		modes |= 1 << at
	}
	return max(modes, values), nil
}

// Classic returns a stream in the dialect of /runs/stream. If subagents is true, the
// stream includes subagents' events, each under its subagent's namespace.
func Classic(out *Writer, source Source, modes Modes, subagents bool) *Stream {
	s := &Stream{Source: source, out: out}
	s.dialect = &classic{s, modes, subagents}
	return s
}

type classic struct {
	*Stream
	modes     Modes
	subagents bool
}

func (c *classic) send(mode Modes, name, task string, data payload) {
	id, unseen := c.next()
	if !unseen || mode != always && c.modes&mode == 0 || task != "" && !c.subagents {
		return
	}
	if task != "" {
		name += "|" + wire.Namespace(task)
	}
	c.write(name, id, data)
}

func (c *classic) needsState() bool { return c.modes&(values|checkpoints|updates) != 0 }

func (c *classic) begin() {
	c.send(always, "metadata", "", encoded(wire.Object{"run_id": c.event.Run, "attempt": c.Attempt, "thread_id": c.Thread}))
}

func (c *classic) subagent(string, string, bool) {}

type origin struct {
	Node       string   `json:"langgraph_node"`
	Step       int64    `json:"langgraph_step"`
	Namespace  string   `json:"langgraph_checkpoint_ns"`
	Checkpoint string   `json:"checkpoint_ns"`
	Run        string   `json:"run_id"`
	Thread     string   `json:"thread_id"`
	Graph      string   `json:"graph_id"`
	Assistant  string   `json:"assistant_id"`
	Subagent   string   `json:"lc_agent_name,omitempty"`
	Call       string   `json:"lc_tool_call_id,omitempty"`
	Tags       []string `json:"tags"`
}

// origin returns the metadata that says where a message comes from. Clients treat a
// namespace that contains "tools:" as a subagent's, so the main agent's namespace never
// contains it.
func (c *classic) origin(task, node, id string) origin {
	step := wire.NodeModel + ":" + id
	outer := step
	if task != "" {
		outer = wire.Namespace(task)
		step = outer + "|" + step
	}
	return origin{node, c.checkpoint, step, outer, c.event.Run, c.Thread, c.Agent, c.Assistant, c.agentStreams[task].subagent, task, []string{}}
}

func (c *classic) tuple(task, node, id string, message func() json.RawMessage) {
	c.send(messagesTuple, "messages", task, lazily(func() any { return []any{message(), c.origin(task, node, id)} }))
}

func (c *classic) sendMetadata(task, node, id string) {
	c.send(messages, "messages/metadata", task, lazily(func() any {
		return wire.Object{id: wire.Object{"metadata": c.origin(task, node, id)}}
	}))
}

func (c *classic) startTask(task, node, id string, input any) {
	c.send(tasks, "tasks", task, lazily(func() any {
		return wire.Object{"id": wire.DerivedID(id), "name": node, "input": input, "triggers": []string{"branch:to:" + node}, "interrupts": []any{}}
	}))
}

func (c *classic) delta(task string, r *reply, delta *llm.Delta) {
	if r.pieces == 1 {
		c.startTask(task, wire.NodeModel, r.id, wire.Object{})
		c.sendMetadata(task, wire.NodeModel, r.id)
	}
	c.tuple(task, wire.NodeModel, r.id, func() json.RawMessage { return wire.Chunk(r.id, delta) })
	c.send(messages, "messages/partial", task, lazily(func() any { return []any{wire.Message(r.soFar(), nil)} }))
}

func (c *classic) message(task string, m *llm.Message, message json.RawMessage, streamed *reply) {
	node, step := nodeOf(m), m.ID
	if m.Role == llm.Tool {
		step = m.CallID
	}
	if streamed != nil {
		c.tuple(task, node, m.ID, func() json.RawMessage { return wire.LastChunk(m) })
	} else {
		if m.Role != llm.Tool {
			c.startTask(task, node, step, wire.Object{})
		}
		c.sendMetadata(task, node, m.ID)
		c.tuple(task, node, m.ID, func() json.RawMessage { return message })
	}
	c.send(messages, "messages/complete", task, lazily(func() any { return []any{message} }))
	c.send(tasks, "tasks", task, lazily(func() any {
		return wire.Object{"id": wire.DerivedID(step), "name": node, "result": wire.Object{"messages": []any{message}}, "error": nil, "interrupts": []any{}}
	}))

	for _, call := range m.Calls {
		c.startTask(task, wire.NodeTools, call.ID, []wire.ToolCall{wire.Call(call)})
		c.send(tools, "tools", task, lazily(func() any {
			return wire.Object{"event": "on_tool_start", "toolCallId": call.ID, "name": call.Name, "input": call.Args}
		}))
	}
	if m.Role == llm.Tool {
		c.send(tools, "tools", task, lazily(func() any {
			if m.Failed {
				return wire.Object{"event": "on_tool_error", "toolCallId": m.CallID, "name": m.ToolName, "error": m.Text()}
			}
			return wire.Object{"event": "on_tool_end", "toolCallId": m.CallID, "name": m.ToolName, "output": message}
		}))
	}
}

func (c *classic) update(task, node string, changed payload) {
	c.send(updates, "updates", task, within(nil, node, changed))
}

func (c *classic) state(task string, interrupt json.RawMessage) {
	c.send(values, "values", task, c.stateOf(task, interrupt))
	if task != "" || c.event.Agent == nil || c.event.Agent.Message == nil {
		return
	}
	next := []string{wire.NodeModel}
	if m := c.event.Agent.Message; len(m.Calls) > 0 {
		next = []string{wire.NodeTools}
	} else if m.Role == llm.Assistant {
		next = []string{}
	}
	c.send(checkpoints, "checkpoints", "", within(func() wire.Object {
		at, parent := wire.NewCheckpoint(c.Thread, "", c.checkpoint), wire.NewCheckpoint(c.Thread, "", c.previous)
		return wire.Object{
			"checkpoint": at, "config": configOf(at), "parent_checkpoint": parent, "parent_config": configOf(parent),
			"metadata": wire.Object{"source": "loop", "step": c.checkpoint, "parents": wire.Object{}, "run_id": c.event.Run},
			"next":     next, "tasks": []any{},
		}
	}, "values", c.stateOf("", nil)))
}

func configOf(checkpoint *wire.Checkpoint) wire.Object {
	if checkpoint == nil {
		return nil
	}
	return wire.Object{"configurable": checkpoint}
}

func (c *classic) custom(task, _, name string, data any) {
	if name != "" {
		data = wire.Object{"name": name, "data": data}
	}
	c.send(custom, "custom", task, encoded(data))
}

func (c *classic) end(end *queue.End) {
	switch {
	case c.Begin == nil:
	case end.Interrupt != nil:
		// Some clients drop an interrupt when any later state lacks it, so it comes last.
		interrupts := []json.RawMessage{end.Interrupt}
		for _, task := range slices.Compact([]string{end.Task, ""}) {
			c.send(tasks, "tasks", task, lazily(func() any {
				return wire.Object{"id": wire.DerivedID(interruptOf(end).ID), "name": wire.NodeReview, "result": wire.Object{}, "error": nil, "interrupts": interrupts}
			}))
			c.update(task, "__interrupt__", encoded(interrupts))
			c.state(task, end.Interrupt)
		}
	case c.stale:
		c.state("", nil)
	}
	if end.Status == queue.Failed {
		c.send(always, "error", "", encoded(Failure(end)))
	}
	c.write("end", -1, encoded(wire.Object{"run_id": c.event.Run, "status": end.Status}))
}

// Failure describes a run that has failed.
func Failure(end *queue.End) wire.Object {
	return wire.Object{"error": "RunError", "message": end.Error}
}

type interrupt struct {
	ID    string
	Value json.RawMessage
}

func interruptOf(end *queue.End) (in interrupt) {
	_ = json.Unmarshal(end.Interrupt, &in) // the worker encoded it
	return in
}
