package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/server/internal/queue"
	"github.com/paddock/paddock/server/internal/stream"
	"github.com/paddock/paddock/server/internal/wire"
)

const maxDelay = 366 * 24 * time.Hour

// A runRequest is a client's request for a run. Its config and context can only
// name a checkpoint and a mode, so nothing in it loosens a rule that does not allow that.
type runRequest struct {
	checkpointRef
	Assistant string      `json:"assistant_id"`
	Input     wire.Span   `json:"input"`
	Command   wire.Span   `json:"command"`
	Metadata  wire.Object `json:"metadata"`
	// Mentions is not in the protocol. Without it, @path is only text, as a program that
	// passes on other people's words expects.
	Mentions bool `json:"paddock_mentions"`

	Modes        stringList `json:"stream_mode"`
	Subgraphs    bool       `json:"stream_subgraphs"`
	OnDisconnect string     `json:"on_disconnect"`

	Strategy     queue.Strategy `json:"multitask_strategy"`
	IfNotExists  string         `json:"if_not_exists"`
	AfterSeconds float64        `json:"after_seconds"`
	OnCompletion string         `json:"on_completion"`

	Webhook         string     `json:"webhook"`
	InterruptBefore stringList `json:"interrupt_before"`
	InterruptAfter  stringList `json:"interrupt_after"`

	// The remaining fields are derived from those above.
	raw       json.RawMessage
	modes     stream.Modes
	mode      paddock.Mode
	input     wire.Input
	interrupt string // the id that the client named, if any
	decisions []paddock.Decision
}

// A stringList is a list of strings, or one.
type stringList []string

func (l *stringList) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*l = stringList{""}
		return json.Unmarshal(data, &(*l)[0])
	}
	return json.Unmarshal(data, (*[]string)(l))
}

func parseRunRequest(data []byte) (_ *runRequest, err error) {
	req := &runRequest{raw: data}
	if err := decode(data, req); err != nil {
		return nil, err
	}
	command, err := wire.ParseCommand(req.Command)
	switch {
	case err != nil:
		return nil, err
	case req.Assistant == "":
		return nil, wire.Invalid(`a run needs an "assistant_id": the agent's name, or an id from /assistants/search`)
	case req.Webhook != "":
		return nil, unsupported(`"webhook"`, "join the run instead")
	case len(req.InterruptBefore)+len(req.InterruptAfter) > 0:
		return nil, unsupported(`"interrupt_before" and "interrupt_after"`, "name the tools under interrupt_on in the configuration")
	case !wire.Absent(command.Goto) && string(command.Goto) != "[]":
		return nil, unsupported(`"goto"`, `answer with {"resume": {"decisions": [{"type": "reject"}]}}, or send a new message`)
	case !wire.Absent(req.Input) && (!wire.Absent(command.Resume) || !wire.Absent(command.Update)):
		return nil, wire.Invalid(`a run takes "input" or a "command", not both`)
	case req.AfterSeconds < 0 || req.AfterSeconds > maxDelay.Seconds():
		return nil, wire.Invalid(`"after_seconds" must be from 0 to %.0f`, maxDelay.Seconds())
	}
	if err := cmp.Or(
		oneOf("multitask_strategy", req.Strategy, queue.Enqueue, queue.Reject, queue.Interrupt, queue.Rollback),
		oneOf("on_disconnect", req.OnDisconnect, "continue", "cancel"),
		oneOf("if_not_exists", req.IfNotExists, "reject", "create"),
		oneOf("on_completion", req.OnCompletion, "delete", "keep"),
	); err != nil {
		return nil, err
	}
	if req.modes, err = stream.ParseModes(req.Modes); err != nil {
		return nil, err
	}
	if req.mode, err = requestedMode(data); err != nil {
		return nil, err
	}
	if !wire.Absent(command.Resume) {
		if req.interrupt, req.decisions, err = wire.ParseResume(command.Resume); err != nil {
			return nil, err
		}
	}
	values := []byte(req.Input)
	if wire.Absent(values) {
		values = command.Update
	}
	if req.input, err = wire.ParseInput(values); err == nil && req.input.OnlyUnknownKeys && !req.resumes() {
		return nil, wire.Invalid(`the input has no "messages", "files" or "todos", so the run would drop it: send %s`, wire.InputShape)
	}
	return req, err
}

func (req *runRequest) resumes() bool  { return req.decisions != nil }
func (req *runRequest) hasInput() bool { return len(req.input.Messages) > 0 || req.input.Edits() }

var errNoInput = wire.Invalid(`the thread is empty, so a run needs input, such as %s`, wire.InputShape)

func (req *runRequest) checkForNewThread() error {
	switch {
	case req.resumes():
		return wire.Invalid("an answer needs the thread that is paused: send it to /threads/THREAD_ID/runs")
	case !req.hasInput():
		return errNoInput
	}
	return nil
}

// submit validates a request against its thread and queues the run. If thread is empty, it
// creates a thread.
func (s *Server) submit(ctx context.Context, user User, thread string, req *runRequest) (*queue.Run, error) {
	assistant, err := s.assistant(ctx, user, req.Assistant)
	if err != nil {
		return nil, err
	}
	run := &queue.Run{
		ID: uuid.NewString(), Actor: user.actor(), Agent: assistant.Graph, Assistant: assistant.ID,
		Strategy: cmp.Or(req.Strategy, queue.Enqueue), Temporary: thread == "" && req.OnCompletion != "keep", Request: req.raw,
	}
	if req.AfterSeconds > 0 {
		run.Due = storage.Now().Add(time.Duration(req.AfterSeconds*1e6) * time.Microsecond)
	}
	row, created, err := s.threadToRun(ctx, user, thread, req, run)
	if err != nil {
		return nil, err
	}
	if err = s.attachToThread(ctx, user, row, req, run); err == nil {
		err = s.queue.Submit(ctx, run)
	}
	switch {
	case errors.Is(err, queue.ErrAnswered) && run.Vote != nil:
		return nil, wire.Invalid("you have given this answer to interrupt %s already: fetch the thread's state to see what it waits for now", run.Interrupt)
	case errors.Is(err, queue.ErrAnswered):
		return nil, wire.Invalid("interrupt %s has been answered already: fetch the thread's state to see what it waits for now", run.Interrupt)
	case errors.Is(err, queue.ErrBusy):
		return nil, errorOf(http.StatusConflict, `thread %q is busy, and the run's "multitask_strategy" is "reject"`, row.ID)
	case err != nil && created && thread == "":
		return nil, errors.Join(err, storage.TakeBack(ctx, s.db, row.ID))
	case err != nil:
		return nil, err
	}
	// Clients list threads by these keys. The run is already accepted, so a failure here is only logged.
	if labels := labelsOf(run); row.Owner == user.Name && !hasFields(row.Metadata, labels) {
		if err := s.db.PatchThread(context.WithoutCancel(ctx), row.ID, labels); err != nil {
			s.cfg.Logger.Warn("labelling a thread with its assistant failed", "thread", row.ID, "error", err)
		}
	}
	return run, nil
}

func labelsOf(run *queue.Run) wire.Object {
	return wire.Object{"graph_id": run.Agent, "assistant_id": run.Assistant}
}

// threadToRun finds or creates the thread of a run.
func (s *Server) threadToRun(ctx context.Context, user User, id string, req *runRequest, run *queue.Run) (row storage.Thread, created bool, err error) {
	want := toChange
	if req.resumes() && !req.hasInput() && req.AfterSeconds == 0 && req.mode == "" {
		want = toView
	}
	if id != "" {
		row, err = s.threadFor(ctx, user, id, want)
		if !errors.Is(err, paddock.ErrNotFound) || req.IfNotExists != "create" || req.resumes() {
			return row, false, err
		}
	}
	if err := req.checkForNewThread(); err != nil {
		return row, false, err
	}
	if row, err = s.newThread(ctx, user.Name, id, labelsOf(run)); errors.Is(err, storage.ErrExists) {
		row, err = s.threadFor(ctx, user, id, want)
		return row, false, err
	}
	return row, err == nil, err
}

// attachToThread validates a request against the thread's current state, and fills in the
// run's thread fields.
func (s *Server) attachToThread(ctx context.Context, user User, row storage.Thread, req *runRequest, run *queue.Run) error {
	run.Thread, run.Origin, run.Owner = row.ID, row.Origin, row.Owner
	from, err := req.position(row)
	if err != nil {
		return err
	}
	if req.resumes() {
		return s.attachToInterrupt(ctx, user, row, from, req, run)
	}
	if branches, err := s.branches(ctx, row, from, req); err != nil {
		return err
	} else if branches {
		run.From = from
	}
	if !req.hasInput() && row.Head == 0 {
		return errNoInput
	}
	if run.Strategy == queue.Reject && row.Status == string(paddock.ThreadBusy) {
		if leased, err := s.queue.Leased(ctx, row.ID); leased || err != nil { // perhaps by the command line
			return cmp.Or(err, queue.ErrBusy)
		}
	}
	return nil
}

// branches reports whether a run should branch from an earlier checkpoint. Clients send
// the latest checkpoint that they know with every prompt, and that must not discard a run
// queued before theirs, or a file that was saved since.
func (s *Server) branches(ctx context.Context, row storage.Thread, from int64, req *runRequest) (bool, error) {
	if from == 0 || from == row.Head || !req.hasInput() {
		return from != 0 && from != row.Head, nil
	}
	then, _, err := s.snapshot(ctx, row, from)
	if err != nil {
		return false, err
	}
	now, _, err := s.snapshot(ctx, row, 0)
	if err != nil {
		return false, err
	}
	return then.Run != now.Run || !slices.EqualFunc(then.Messages, now.Messages, func(a, b *llm.Message) bool { return a.ID == b.ID }), nil
}

// attachToInterrupt sets the interrupt that a run answers. It fails unless the sender can
// have seen the pending interrupt.
func (s *Server) attachToInterrupt(ctx context.Context, user User, row storage.Thread, from int64, req *runRequest, run *queue.Run) error {
	thread, _, err := s.snapshot(ctx, row, 0)
	if err != nil {
		return err
	}
	voting, err := s.isBeingVotedOn(ctx, row, thread.Interrupt)
	if err != nil {
		return err
	}
	if req.interrupt == "" && !voting { // an id proves that the client saw the interrupt, even before its run has ended
		if err := s.applyRunStatus(ctx, row, thread); err != nil {
			return err
		}
	}
	pending := thread.Interrupt
	switch {
	case pending == nil:
		return wire.Invalid("thread %q is not waiting for approval: its interrupt has been answered or withdrawn, if it had one", row.ID)
	case req.interrupt != "" && req.interrupt != pending.ID:
		return wire.Invalid(`thread %q waits on interrupt %s, not %.60q: review that one, and send {%q: {"decisions": [{"type": "approve"}]}}`,
			row.ID, pending.ID, req.interrupt, pending.ID)
	case thread.Agent != run.Agent:
		return wire.Invalid("thread %q was paused by the agent %q: resume it with that assistant", row.ID, thread.Agent)
	}
	if from != 0 && from != row.Head {
		seen, _, err := s.snapshot(ctx, row, from)
		if err != nil {
			return err
		}
		if seen.Interrupt == nil || seen.Interrupt.ID != pending.ID {
			return wire.Invalid("thread %q has moved on since that checkpoint, and waits on interrupt %s: review that one", row.ID, pending.ID)
		}
	}
	run.Interrupt = pending.ID
	run.Strategy = queue.Enqueue // a repeated or late answer must stop nothing
	if len(pending.Quorums) > 0 {
		run.Vote = voteOf(user, req.decisions)
	}
	if err := checkAnswer(user, row, pending, req.decisions); err != nil || req.interrupt != "" || from == 0 {
		return err
	}
	return checkAmbiguousApproval(pending, req.decisions)
}

// checkAmbiguousApproval refuses to approve a call while a later call of the same tool is
// left undecided. deep-agents-ui, whose answers name a checkpoint but no interrupt, shows
// a tool's last call in place of each of its calls and sends one decision. That decision
// would approve a call that nobody saw.
func checkAmbiguousApproval(pending *paddock.Interrupt, decisions []paddock.Decision) error {
	for i, decision := range decisions {
		tool := pending.Actions[i].Tool
		if decision.Type == paddock.Approve && slices.ContainsFunc(pending.Actions[len(decisions):], func(open paddock.Action) bool { return open.Tool == tool }) {
			return wire.Invalid(`several calls of %s wait, and this answer may be meant for another: send %d decisions, or {%q: {"decisions": [{"type": "approve"}]}} to approve the first`,
				tool, len(pending.Actions), pending.ID)
		}
	}
	return nil
}
