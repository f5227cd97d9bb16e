package stream

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/server/internal/queue"
	"github.com/paddock/paddock/server/internal/wire"
)

// A Filter says which events of the commands dialect a client wants.
type Filter struct {
	Channels []string `json:"channels"`
	// Namespaces lists namespace prefixes. Depth limits how many levels below a prefix an event may be.
	Namespaces [][]string `json:"namespaces"`
	Depth      *int       `json:"depth"`
}

// Check returns an error if the filter has no channels or an unknown one.
func (f Filter) Check() error {
	known := []string{"values", "updates", "messages", "tools", "lifecycle", "input", "checkpoints", "tasks", "custom"}
	if len(f.Channels) == 0 {
		return wire.Invalid(`"channels" must list some of %s`, strings.Join(known, ", "))
	}
	for _, channel := range f.Channels {
		if !slices.Contains(known, channel) && !strings.HasPrefix(channel, "custom:") {
			return wire.Invalid("there is no channel %.40q: use %s", channel, strings.Join(known, ", "))
		}
	}
	return nil
}

func (f Filter) covers(namespace []string) bool {
	prefixes := f.Namespaces
	if len(prefixes) == 0 {
		prefixes = [][]string{nil}
	}
	return slices.ContainsFunc(prefixes, func(prefix []string) bool {
		below := len(namespace) - len(prefix)
		// A segment without an id, such as "tools", matches every segment of that name.
		return below >= 0 && (f.Depth == nil || below <= *f.Depth) && slices.EqualFunc(prefix, namespace[:len(prefix)], func(want, segment string) bool {
			return want == segment || strings.HasPrefix(segment, want+":")
		})
	})
}

// Commands returns a stream in the dialect of /stream/events.
func Commands(out *Writer, source Source, filter Filter) *Stream {
	s := &Stream{Source: source, out: out}
	s.dialect = &commands{s, filter}
	return s
}

type commands struct {
	*Stream
	filter Filter
}

func (c *commands) wants(channel string) bool { return slices.Contains(c.filter.Channels, channel) }

func (c *commands) send(method, task, node string, data payload) {
	channel, _, _ := strings.Cut(method, ".")
	c.sendIf(c.wants(channel), method, task, node, data)
}

func (c *commands) sendIf(wanted bool, method, task, node string, data payload) {
	seq, unseen := c.next()
	namespace := []string{}
	if task != "" {
		namespace = []string{wire.Namespace(task)}
	}
	if !wanted || !unseen || !c.filter.covers(namespace) {
		return
	}
	// Clients read the run's id out of an event id of this form.
	id := fmt.Sprintf("synth:%s:%d.%d", c.event.Run, c.event.ID, c.frames)
	envelope := func() wire.Object { return wire.Object{"type": "event", "event_id": id, "seq": seq, "method": method} }
	params := func() wire.Object {
		params := wire.Object{"namespace": namespace, "timestamp": c.event.Time}
		if node != "" {
			params["node"] = node
		}
		return params
	}
	c.write(method, seq, within(envelope, "params", within(params, "data", data)))
}

func (c *commands) needsState() bool { return c.wants("values") || c.wants("updates") }

func (c *commands) begin() {
	c.send("lifecycle", "", "", encoded(wire.Object{"event": "running", "graph_name": c.Agent}))
	if c.Answers != "" {
		c.send("input.answered", "", "", encoded(wire.Object{"interrupt_ids": []string{c.Answers}}))
	}
}

func (c *commands) subagent(task, name string, finished bool) {
	data := wire.Object{"event": "started", "graph_name": name, "cause": wire.Object{"type": "toolCall", "tool_call_id": task}}
	if finished {
		data = wire.Object{"event": "completed", "graph_name": name}
	}
	c.send("lifecycle", task, "", encoded(data))
}

func (c *commands) messageEvent(task, event string, fields wire.Object) {
	fields["event"] = event
	c.send("messages", task, wire.NodeModel, encoded(fields))
}

// block returns the index of a reply's content block, which it starts if it is new.
func (c *commands) block(task string, r *reply, key string, empty wire.Object) int {
	index := slices.Index(r.blocks, key)
	if index < 0 {
		index, r.blocks = len(r.blocks), append(r.blocks, key)
		c.messageEvent(task, "content-block-start", wire.Object{"index": index, "content": empty})
	}
	return index
}

func (c *commands) textBlock(task string, r *reply, kind string) int {
	return c.block(task, r, kind, wire.Object{"type": kind, kind: ""})
}

func (c *commands) callBlock(task string, r *reply, index int, id, name string) int {
	return c.block(task, r, strconv.Itoa(index), wire.Object{"type": "tool_call_chunk", "id": id, "name": name, "args": ""})
}

func (c *commands) delta(task string, r *reply, delta *llm.Delta) {
	if r.pieces == 1 {
		c.messageEvent(task, "message-start", wire.Object{"role": "ai", "id": r.id})
	}
	var index int
	var piece wire.Object
	switch call := delta.Call; {
	case call != nil:
		index, piece = c.callBlock(task, r, call.Index, call.ID, call.Name), wire.Object{"type": "tool-call-delta", "args": call.Args}
	case delta.Reasoning != "":
		index, piece = c.textBlock(task, r, "reasoning"), wire.Object{"type": "reasoning-delta", "reasoning": delta.Reasoning}
	default:
		index, piece = c.textBlock(task, r, "text"), wire.Object{"type": "text-delta", "text": delta.Text}
	}
	c.messageEvent(task, "content-block-delta", wire.Object{"index": index, "delta": piece})
}

func (c *commands) message(task string, m *llm.Message, message json.RawMessage, r *reply) {
	step := m.ID
	switch m.Role {
	case llm.Assistant:
		c.finishReply(task, m, r)
	case llm.Tool:
		step = m.CallID
		result := wire.Object{"event": "tool-finished", "tool_call_id": m.CallID, "output": message}
		if m.Failed {
			result = wire.Object{"event": "tool-error", "tool_call_id": m.CallID, "message": m.Text()}
		}
		c.send("tools", task, wire.NodeTools, encoded(result))
	}
	c.send("tasks", task, "", lazily(func() any {
		return wire.Object{"id": wire.DerivedID(step), "name": nodeOf(m), "result": wire.Object{"messages": []any{message}}, "interrupts": []any{}}
	}))
	for _, call := range m.Calls {
		c.send("tools", task, wire.NodeTools, encoded(wire.Object{"event": "tool-started", "tool_call_id": call.ID, "tool_name": call.Name, "input": call.Args}))
	}
}

func (c *commands) finishReply(task string, m *llm.Message, r *reply) {
	if r == nil {
		r = new(reply)
		c.messageEvent(task, "message-start", wire.Object{"role": "ai", "id": m.ID})
	}
	finish := func(index int, content any) {
		c.messageEvent(task, "content-block-finish", wire.Object{"index": index, "content": content})
	}
	if reasoning := wire.Reasoning(m); reasoning != "" {
		finish(c.textBlock(task, r, "reasoning"), wire.Object{"type": "reasoning", "reasoning": reasoning})
	}
	if text := m.Text(); text != "" {
		finish(c.textBlock(task, r, "text"), wire.Object{"type": "text", "text": text})
	}
	for i, call := range m.Calls {
		finish(c.callBlock(task, r, i, call.ID, call.Name), wire.Call(call))
	}
	fields := wire.Object{}
	if usage := wire.UsageOf(m.Usage); usage != nil {
		fields["usage"] = usage
	}
	c.messageEvent(task, "message-finish", fields)
}

func (c *commands) update(task, node string, changed payload) {
	c.send("updates", task, node, within(func() wire.Object { return wire.Object{"node": node} }, "values", changed))
}

func (c *commands) state(task string, _ json.RawMessage) {
	if task == "" && c.checkpoint > 0 {
		checkpoint := wire.Object{"id": wire.CheckpointID(c.checkpoint), "step": c.checkpoint, "source": "loop"}
		if c.previous > 0 {
			checkpoint["parent_id"] = wire.CheckpointID(c.previous)
		}
		c.send("checkpoints", "", "", encoded(checkpoint))
	}
	c.send("values", task, "", c.stateOf(task, nil))
}

func (c *commands) custom(task, callID, name string, data any) {
	if name == customOutput {
		c.send("tools", task, wire.NodeTools, encoded(wire.Object{"event": "tool-output-delta", "tool_call_id": callID, "delta": c.event.Agent.Text}))
	}
	event := wire.Object{"payload": data}
	if name != "" {
		event["name"] = name
	}
	c.sendIf(c.wants("custom") || c.wants("custom:"+name), "custom", task, "", encoded(event))
}

func (c *commands) end(end *queue.End) {
	outcome := wire.Object{"event": "completed"}
	switch {
	case end.Status == queue.Failed:
		outcome = wire.Object{"event": "failed", "error": end.Error}
	case end.Status == queue.Cancelled || end.Interrupt != nil:
		outcome = wire.Object{"event": "interrupted"}
	}
	if c.Begin != nil {
		if c.stale {
			c.state("", nil)
		}
		outcome["graph_name"] = c.Agent
	}
	if end.Interrupt != nil {
		in := interruptOf(end)
		c.send("input.requested", end.Task, "", encoded(wire.Object{"interrupt_id": in.ID, "payload": in.Value}))
	}
	for _, task := range slices.Sorted(maps.Keys(c.agentStreams)) {
		if task != "" {
			c.send("lifecycle", task, "", encoded(wire.Object{"event": outcome["event"], "graph_name": c.agentStreams[task].subagent}))
		}
	}
	c.send("lifecycle", "", "", encoded(outcome))
}
