package stream

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/server/internal/queue"
	"github.com/paddock/paddock/server/internal/wire"
)

// One event can produce several frames. A frame's id holds the event's id in the high bits
// and the frame's index in the low frameBits. The index counts frames that the client did
// not ask for too, so ids are the same for every client.
const frameBits = 8

// EventID returns the id of the event that produced a frame.
func EventID(frame int64) int64 { return frame >> frameBits }

// FrameID returns the id of an event's first frame.
func FrameID(event int64) int64 { return event << frameBits }

// A Source says whose events a stream carries.
type Source struct {
	Thread string
	Agents map[string]*paddock.Agent
	// After is the id of the last frame that the client has, or -1.
	After int64
}

// A dialect encodes a [Stream]'s updates in one of the protocol's formats. The task
// argument is empty for the main agent.
type dialect interface {
	needsState() bool
	begin()
	subagent(task, name string, finished bool)
	delta(task string, reply *reply, delta *llm.Delta)
	// streamed is the reply built from the message's deltas, or nil if there were none.
	message(task string, m *llm.Message, encoded json.RawMessage, streamed *reply)
	update(task, node string, changed payload)
	state(task string, interrupt json.RawMessage)
	custom(task, callID, name string, data any)
	end(end *queue.End)
}

// A Stream follows a thread's state for one client.
type Stream struct {
	Source
	out     *Writer
	dialect dialect
	err     error

	// These fields describe the event that is being sent.
	ctx    context.Context
	event  *queue.Event
	frames int64

	attempt
}

type attempt struct {
	*queue.Begin
	reader               *wire.Reader
	values               *wire.Values
	checkpoint, previous int64
	entries              int64 // the length of the log, as far as the events tell
	stale                bool  // the client lacks the latest state
	agentStreams         map[string]*agentStream
}

// An agentStream holds the unfinished output of the main agent or of one subagent.
type agentStream struct {
	subagent string
	reply    *reply
	// paths and todos have changed in a call whose result has not come yet.
	paths []string
	todos bool
}

// A reply is a model's answer so far.
type reply struct {
	id              string
	pieces          int
	text, reasoning []byte
	calls           []*llm.CallDelta
	args            [][]byte
	blocks          []string // the keys of the content blocks that the commands dialect has opened
}

const (
	// maxBacklog is how far a stream may fall behind, in events, before it skips intermediate states.
	maxBacklog = 256
	// largeState is the size from which a state is sent once for each step, not after each change.
	largeState = 128 << 10
	// longThread is the number of log entries and files from which a reader takes about as much memory.
	longThread = 2000
)

// Send writes the frames of some events. An error ends the stream.
func (s *Stream) Send(ctx context.Context, events []*queue.Event) error {
	s.ctx = ctx
	for i, event := range events {
		s.event, s.frames = event, 0
		switch {
		case event.Begin != nil:
			if err := s.open(event.Begin); err != nil {
				return err
			}
		case event.End != nil:
			s.finish(event.End)
		case event.Agent != nil && s.Begin != nil:
			s.follow(event.Agent, events[i+1:])
		}
		if s.err != nil {
			return s.err
		}
	}
	return s.out.Flush()
}

func (s *Stream) write(name string, id int64, data payload) {
	if s.err == nil {
		s.err = s.out.event(name, id, data)
	}
}

// Close releases what the stream has opened.
func (s *Stream) Close() {
	if s.reader != nil {
		s.reader.Close()
	}
	s.attempt = attempt{}
}

func (s *Stream) open(begin *queue.Begin) (err error) {
	s.Close()
	reader := &wire.Reader{Agent: s.Agents[begin.Agent], Thread: s.Thread}
	if reader.Agent == nil {
		return wire.Invalid("the run belongs to the agent %q, which this server does not have", begin.Agent)
	}
	var base *paddock.Thread
	if begin.Base > 0 && s.dialect.needsState() {
		if base, err = reader.Agent.ThreadAt(s.ctx, s.Thread, begin.Base); err != nil {
			return err
		}
	}
	s.attempt = attempt{
		Begin: begin, reader: reader, values: wire.NewValues(reader, base),
		checkpoint: begin.Base, entries: begin.Base, stale: true, agentStreams: map[string]*agentStream{"": {}},
	}
	if base != nil {
		s.previous = base.Parent
	}
	if begin.Input {
		s.values.Output = nil
	}
	s.dialect.begin()
	if !begin.Input { // otherwise a state without the new message would flash on the screen
		s.state("", false)
	}
	return nil
}

func (s *Stream) follow(event *paddock.Event, backlog []*queue.Event) {
	s.entries = max(s.entries, event.Checkpoint)
	task := event.Task
	agent := s.agentStreams[task]
	if agent == nil {
		agent = &agentStream{subagent: event.Subagent}
		s.agentStreams[task] = agent
		s.dialect.subagent(task, agent.subagent, false)
	}
	switch event.Type {
	case paddock.EventDelta:
		s.delta(task, agent, event)
	case paddock.EventMessage:
		s.message(task, agent, event)
		s.state(task, len(backlog) >= maxBacklog || s.isLarge(task) && !showsStep(event, backlog))
	case paddock.EventChanges:
		paths := s.values.Change(s.event.Files, time.UnixMilli(s.event.Time))
		agent.paths = append(agent.paths, paths...)
		if task != "" {
			s.agentStreams[""].paths = append(s.agentStreams[""].paths, paths...)
		}
		s.state("", len(paths) == 0 || s.isLarge(""))
	case paddock.EventTodos:
		s.values.Conversation(task).Todos, agent.todos = event.Todos, true
		s.stale = s.stale || task == ""
	case paddock.EventLoaded:
		if task == "" {
			s.values.Loaded, s.stale = *event.Loaded, true
			s.dialect.update(task, "MemoryMiddleware.before_agent", encoded(wire.LoadedValues(*event.Loaded)))
		}
	case paddock.EventOutput:
		s.dialect.custom(task, event.CallID, customOutput, wire.Object{"tool_call_id": event.CallID, "text": event.Text})
	case paddock.EventJob:
		s.dialect.custom(task, event.CallID, customJob, event.Job)
	case paddock.EventWarning:
		s.dialect.custom(task, "", customWarning, wire.Object{"text": event.Text})
	case paddock.EventCompaction:
		s.dialect.custom(task, "", customCompaction, wire.Object{"summary": event.Message.Text()})
	case paddock.EventCustom:
		s.dialect.custom(task, event.CallID, "", event.Value)
	}
}

func (s *Stream) isLarge(task string) bool { return s.values.Size(task) >= largeState }

// showsStep reports whether a large state is sent after a message. It is sent after a prompt
// or a reply, so that clients see the calls while they run, and their results with the next
// reply. Of several in a row, as in a run's input, only the last counts.
func showsStep(event *paddock.Event, backlog []*queue.Event) bool {
	isTurn := func(e *paddock.Event) bool {
		return e != nil && e.Type == paddock.EventMessage && e.Task == event.Task && e.Message.Role != llm.Tool && !paddock.IsNote(e.Message)
	}
	return isTurn(event) && (len(backlog) == 0 || !isTurn(backlog[0].Agent))
}

// The names of Paddock's own custom events.
const (
	customOutput     = "paddock.output"
	customJob        = "paddock.job"
	customWarning    = "paddock.warning"
	customCompaction = "paddock.compaction"
	customRestart    = "paddock.restart"
)

func (s *Stream) delta(task string, agent *agentStream, event *paddock.Event) {
	delta := event.Delta
	if delta.Restart {
		agent.reply = nil
		s.dialect.custom(task, "", customRestart, wire.Object{"message_id": event.MessageID})
		return
	}
	if agent.reply == nil || agent.reply.id != event.MessageID {
		agent.reply = &reply{id: event.MessageID}
	}
	r := agent.reply
	r.pieces++
	r.text, r.reasoning = append(r.text, delta.Text...), append(r.reasoning, delta.Reasoning...)
	if call := delta.Call; call != nil {
		at := slices.IndexFunc(r.calls, func(first *llm.CallDelta) bool { return first.Index == call.Index })
		if at < 0 {
			at, r.calls, r.args = len(r.calls), append(r.calls, call), append(r.args, nil)
		}
		r.args[at] = append(r.args[at], call.Args...)
	}
	s.dialect.delta(task, r, delta)
}

// soFar returns the reply as a message.
func (r *reply) soFar() *llm.Message {
	m := &llm.Message{ID: r.id, Role: llm.Assistant, Parts: []llm.Part{llm.Text(string(r.text)), {Kind: llm.ReasoningPart, Text: string(r.reasoning)}}}
	for i, call := range r.calls {
		m.Calls = append(m.Calls, wire.CallSoFar(call, r.args[i]))
	}
	return m
}

func (s *Stream) message(task string, agent *agentStream, event *paddock.Event) {
	m := event.Message
	message := wire.Message(m, event.Verdict)
	if s.dialect.needsState() {
		s.values.Conversation(task).Add(message)
	}
	if task == "" {
		s.previous, s.checkpoint = s.checkpoint, event.Checkpoint
	}
	if m.Role == llm.User && !paddock.IsNote(m) {
		return // input, which only the state shows
	}
	// A background task outlasts the call that starts it, so its stream ends with the run's.
	if child := s.agentStreams[m.CallID]; m.Role == llm.Tool && m.CallID != "" && child != nil && m.ToolName != "start_async_task" {
		s.dialect.subagent(m.CallID, child.subagent, true)
		delete(s.agentStreams, m.CallID)
	}
	var streamed *reply
	if agent.reply != nil && agent.reply.id == m.ID {
		streamed, agent.reply = agent.reply, nil
	}
	s.dialect.message(task, m, message, streamed)
	s.update(task, nodeOf(m), agent, []json.RawMessage{message})
}

func (s *Stream) update(task, node string, agent *agentStream, messages []json.RawMessage) {
	s.dialect.update(task, node, func() (_ []string, err error) {
		var changed struct {
			Messages []json.RawMessage          `json:"messages,omitempty"`
			Files    map[string]json.RawMessage `json:"files,omitempty"`
			Todos    []paddock.Todo             `json:"todos,omitzero"`
		}
		changed.Messages = messages
		if agent.todos {
			changed.Todos = wire.List(s.values.Conversation(task).Todos)
		}
		changed.Files, err = s.values.Files(s.ctx, agent.paths)
		s.releaseReader()
		return []string{string(wire.JSON(changed))}, err
	})
	agent.paths, agent.todos = nil, false
}

func nodeOf(m *llm.Message) string {
	if m.Role == llm.Assistant {
		return wire.NodeModel
	}
	return wire.NodeTools
}

// state sends a conversation's state. If later is true, it only records that the state is out of date.
func (s *Stream) state(task string, later bool) {
	if task == "" {
		s.stale = later
	}
	if !later {
		s.dialect.state(task, nil)
	}
}

func (s *Stream) finish(end *queue.End) {
	if s.Begin != nil {
		if main := s.agentStreams[""]; len(main.paths) > 0 {
			s.update("", wire.NodeTools, main, nil)
		}
		if end.Checkpoint > s.checkpoint {
			s.previous, s.checkpoint = s.checkpoint, end.Checkpoint
		}
		if end.Output != nil {
			s.values.Output, s.stale = end.Output, true
		}
	}
	s.dialect.end(end)
	s.Close()
}

// next returns the id of the event's next frame, and whether the client lacks it.
func (s *Stream) next() (id int64, unseen bool) {
	if s.event.ID < 0 {
		return -1, true
	}
	const last = 1<<frameBits - 1
	id = FrameID(s.event.ID) + min(s.frames, last)
	s.frames++
	return id, id > s.After
}

func (s *Stream) stateOf(task string, interrupt json.RawMessage) payload {
	return func() ([]string, error) {
		defer s.releaseReader()
		return s.values.Pieces(s.ctx, task, interrupt)
	}
}

// releaseReader closes the reader of a long thread before a write that may stall, because
// an open reader lists the thread's changes and files.
func (s *Stream) releaseReader() {
	if s.entries+int64(s.values.FileCount()) >= longThread {
		s.reader.Close()
	}
}

func encoded(value any) payload { return lazily(func() any { return value }) }

// lazily is like [encoded], but computes the value only if the frame is sent.
func lazily(value func() any) payload {
	return func() ([]string, error) { return []string{string(wire.JSON(value()))}, nil }
}

// within returns a JSON object that has the given fields, followed by the field name with
// the given value.
func within(fields func() wire.Object, name string, value payload) payload {
	return func() ([]string, error) {
		head := []byte("{")
		if fields != nil {
			head = wire.JSON(fields())
			head[len(head)-1] = ','
		}
		pieces, err := value()
		return slices.Concat([]string{string(head), string(wire.JSON(name)), ":"}, pieces, []string{"}"}), err
	}
}
