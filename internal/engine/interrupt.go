package engine

import (
	"cmp"
	"errors"
	"strings"

	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/policy"
)

// An Interrupt is what a paused thread waits for: the undecided calls of one conversation.
type Interrupt struct {
	ID             string
	Subagent, Task string
	Asks           []*thread.Ask
}

// PendingInterrupt returns the interrupt that a thread waits for, or nil.
func PendingInterrupt(state *thread.State) *Interrupt {
	if state.Pause == nil {
		return nil
	}
	conversation := state.Conversation(state.Pause.Task)
	return &Interrupt{ID: state.Pause.ID, Subagent: conversation.Subagent, Task: state.Pause.Task, Asks: conversation.Undecided()}
}

// raiseInterrupt pauses the thread on the first conversation, in call order,
// that has undecided calls. It does nothing if the thread already has an
// interrupt.
func (r *Run) raiseInterrupt() {
	var pending *Interrupt
	r.log.Read(func(state *thread.State) {
		if state.Pause != nil {
			return
		}
		for _, call := range state.Main.Turn.Open() {
			asker := state.Conversation(call.ID)
			if progress := state.Main.Turn.Progress(call.ID); progress.Ask != nil && progress.Decision == nil {
				asker = state.Main
			}
			if asker != nil && len(asker.Undecided()) > 0 {
				pending = &Interrupt{ID: strings.ReplaceAll(newID(), "-", ""), Subagent: asker.Subagent, Task: asker.Task, Asks: asker.Undecided()}
				return
			}
		}
	})
	if pending == nil {
		return
	}
	for _, ask := range pending.Asks {
		record := r.askRecord(audit.Pause, pending, ask)
		r.log.Audit(&record)
	}
	r.log.AppendPause(&thread.Entry{Kind: thread.KindPause, Task: pending.Task, Subagent: pending.Subagent, Interrupt: pending.ID}, r.deliveries(pending))
}

func (r *Run) askRecord(event audit.Event, in *Interrupt, ask *thread.Ask) audit.Record {
	record := audit.Record{
		Event: event, Run: r.id, User: r.user, Subagent: in.Subagent, Interrupt: in.ID, CallID: ask.Call.ID,
		Tool: ask.Call.Name, Args: ask.Call.Args, Decision: policy.Interrupt.String(), Rule: ask.Verdict.Rule, Changes: ask.Set,
	}
	if ask.Held != nil {
		record.DurationMS, record.ExitCode, record.Sandbox = ask.Held.DurationMS, ask.Held.ExitCode, ask.Held.Sandbox
	}
	return record
}

// acceptAnswer validates an answer and appends its decisions to the log.
func (r *Run) acceptAnswer(answer Answer) error {
	pending := readState(r.log, PendingInterrupt)
	switch {
	case pending == nil:
		return Errorf(ErrInvalid, "thread %q is not waiting for approval: its interrupt has been answered or withdrawn, if it had one", answer.Thread)
	case answer.Interrupt != pending.ID:
		return Errorf(ErrInvalid, "the answer is for interrupt %q, but thread %q waits on %q: review that one", answer.Interrupt, answer.Thread, pending.ID)
	}
	if err := errors.Join(r.checkSameAgent(), CheckDecisions(convert(pending.Asks, offerOf), answer.Decisions)); err != nil {
		return err
	}

	r.begin()
	for i, d := range answer.Decisions {
		ask := pending.Asks[i]
		record := r.askRecord(audit.Review, pending, ask)
		record.User, record.Decision, record.Detail = answer.User, d.Type, d.Message
		entries := []*thread.Entry{{
			Kind: thread.KindDecision, Task: pending.Task, Subagent: pending.Subagent, Call: ask.Call.ID,
			Decision: &thread.Decision{Type: d.Type, Interrupt: pending.ID, Message: d.Message, Tool: d.Tool, Args: compactJSON(d.Args)},
		}}
		if d.Type == decisionEdit {
			record.Tool, record.Args, record.Changes = cmp.Or(d.Tool, ask.Call.Name), d.Args, nil
		}
		if d.Remember {
			grant := *ask.Grant
			grant.User = answer.User
			record.Detail = "granted for the rest of the thread, as " + grant.ID + ": " + grant.Scope
			entries = append(entries, &thread.Entry{Kind: thread.KindGrant, Grant: &grant})
		}
		r.log.Audit(&record, entries...)
	}
	return nil
}
