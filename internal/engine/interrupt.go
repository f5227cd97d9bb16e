package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/policy"
)

// An Interrupt is what a paused thread waits for: undecided calls of one conversation.
type Interrupt struct {
	ID             string
	Subagent, Task string
	Asks           []*thread.Ask
	Tally
}

// PendingInterrupt returns the interrupt that a thread waits for, or nil.
func PendingInterrupt(state *thread.State) *Interrupt {
	if state.Pause == nil {
		return nil
	}
	return newInterrupt(state.Pause.ID, state, state.Conversation(state.Pause.Task))
}

func newInterrupt(id string, state *thread.State, c *thread.Conversation) *Interrupt {
	asks := votedTogether(c)
	return &Interrupt{ID: id, Subagent: c.Subagent, Task: c.Task, Asks: asks, Tally: tallyOf(state, c, asks)}
}

// raiseInterrupt pauses the thread on the first conversation, in call order,
// that has undecided calls, or else on a hook, a background task or the grader. It
// does nothing if the thread already has an interrupt.
func (r *Run) raiseInterrupt() {
	var pending *Interrupt
	r.log.Read(func(state *thread.State) {
		if state.Pause != nil {
			return
		}
		var askers []*thread.Conversation
		for _, call := range state.Main.Turn.Open() {
			asker := state.Conversation(call.ID)
			if progress := state.Main.Turn.Progress(call.ID); progress.Ask != nil && progress.Decision == nil {
				asker = state.Main
			}
			askers = append(askers, asker)
		}
		for _, asker := range append(askers, state.Conversations()...) {
			if asker != nil && len(asker.Undecided()) > 0 {
				pending = newInterrupt(strings.ReplaceAll(newID(), "-", ""), state, asker)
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
		Tool: ask.Call.Name, Args: ask.Call.Args, Decision: policy.Interrupt.String(), Rule: ask.Verdict.Rule, Changes: ask.Set, Mode: r.auditedMode(),
	}
	if ask.Held != nil {
		record.DurationMS, record.ExitCode, record.Sandbox = ask.Held.DurationMS, ask.Held.ExitCode, ask.Held.Sandbox
	}
	return record
}

func decisionEntry(in *Interrupt, ask *thread.Ask, decision thread.Decision) *thread.Entry {
	decision.Interrupt = in.ID
	return &thread.Entry{Kind: thread.KindDecision, Task: in.Task, Subagent: in.Subagent, Call: ask.Call.ID, Decision: &decision}
}

// acceptAnswer validates an answer and appends its decisions to the log. An
// approval that leaves a quorum short is only a vote.
func (r *Run) acceptAnswer(ctx context.Context, answer Answer) error {
	pending := readState(r.log, PendingInterrupt)
	switch {
	case pending == nil:
		return Errorf(ErrInvalid, "thread %q is not waiting for approval: its interrupt has been answered or withdrawn, if it had one", answer.Thread)
	case answer.Interrupt != pending.ID:
		return Errorf(ErrInvalid, "the answer is for interrupt %q, but thread %q waits on %q: review that one", answer.Interrupt, answer.Thread, pending.ID)
	}
	if err := pending.CheckAnswer(answer.User, answer.Groups, len(pending.Asks), answer.Decisions); err != nil {
		return err
	}
	if err := errors.Join(r.checkSameAgent(), CheckMode(answer.Mode), CheckDecisions(convert(pending.Asks, offerOf), answer.Decisions)); err != nil {
		return err
	}
	if err := checkHeldInPlan(cmp.Or(answer.Mode, r.currentMode()), pending.Asks, answer.Decisions); err != nil {
		return err
	}

	masker := r.files.Masker()
	if slices.ContainsFunc(answer.Decisions, func(d Decision) bool { return masker.Contains(d.Args) }) {
		return Errorf(ErrInvalid, "the edited arguments hold a secret value, which the thread must not store: leave it out")
	}

	begin, tally := r.beginEntry(), pending.Tally
	if begin.Vote = voteOf(pending, answer); begin.Vote != nil {
		begin.Task, tally = pending.Task, tally.with(begin.Vote.User, begin.Vote.Groups)
	}
	r.log.Append(begin)
	r.setMode(answer.Mode, answer.User)
	for i, d := range answer.Decisions {
		d.Message = masker.String(d.Message)
		ask := pending.Asks[i]
		record := r.askRecord(audit.Review, pending, ask)
		record.User, record.Decision, record.Detail = answer.User, d.Type, d.Message
		if d.Type == decisionApprove && begin.Vote != nil {
			if record.Detail = strings.TrimPrefix(d.Message+"; "+tally.progress(), "; "); !tally.met() {
				record.Outcome = thread.OutcomeWaiting
				r.log.Audit(&record)
				continue
			}
		}
		entries := []*thread.Entry{decisionEntry(pending, ask, thread.Decision{Type: d.Type, Message: d.Message, Tool: d.Tool, Args: compactJSON(d.Args)})}
		if d.Type == decisionEdit || d.Type == decisionRespond {
			entries[0].Requester = answer.User
		}
		if d.Type == decisionEdit {
			record.Tool, record.Args, record.Changes = cmp.Or(d.Tool, ask.Call.Name), d.Args, nil
		}
		if d.Remember {
			record.Grant = ask.Grant.ID
			grant := *ask.Grant
			grant.User = answer.User
			record.Detail = "granted for the rest of the thread, as " + grant.ID + ": " + grant.Scope
			entries = append(entries, &thread.Entry{Kind: thread.KindGrant, Grant: &grant})
		}
		r.log.Audit(&record, entries...)
	}
	if len(pending.Quorums) == 0 {
		return nil
	}
	// If nothing was decided, the run ends in the same commit, so that the other
	// approvers never find the thread busy.
	if readState(r.log, PendingInterrupt) != nil {
		r.log.Append(&thread.Entry{Kind: thread.KindEnd, End: &thread.End{Status: runInterrupted}})
	}
	r.log.SetSummary(readState(r.log, statusOf), "")
	return r.log.Sync(ctx)
}
