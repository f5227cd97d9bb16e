package paddock

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/internal/thread/window"
	"github.com/paddock/paddock/llm"
)

const maxTitleBytes = 100

// A Request starts a run. One with no input continues a thread that was cut
// off, or shows its interrupt again. New input withdraws any pending calls.
type Request struct {
	// Thread is any short text, and is created if new. Empty makes one up.
	Thread string
	// User owns a new thread, and finds no one else's. Empty means that there are no users.
	User   string
	Prompt string
	// Messages go before Prompt. Those whose id the thread holds are skipped.
	// Their tool calls are never run, so each needs its result among them.
	Messages []*llm.Message
	// From, if not zero, branches from that checkpoint, or for -1 from the empty
	// thread. That rewinds state mounts only, and ends all approvals and grants.
	From int64
	// RunID makes the request safe to repeat: if the thread's latest run has this
	// id, the input is not taken again, and that run is continued or reported.
	RunID string
}

// An Answer resumes a paused thread.
type Answer struct {
	Thread string
	// Interrupt is the id of what the reviewer saw. Each is answered once.
	Interrupt string
	Decisions []Decision
	// User is the reviewer, for the audit log. The caller decides who may review.
	User string
	// RunID is as in [Request].
	RunID string
}

// Start begins a run, which goes on until it ends or ctx is cancelled.
func (a *Agent) Start(ctx context.Context, req Request) (*Run, error) {
	if req.Thread == "" {
		req.Thread = newID()
	}
	input := req.Messages
	if strings.TrimSpace(req.Prompt) != "" {
		input = append(input[:len(input):len(input)], &llm.Message{Role: llm.User, Parts: textParts(req.Prompt)})
	}
	if len(input) == 0 {
		if row, err := a.db.Thread(ctx, req.Thread); errors.Is(err, ErrNotFound) || err == nil && row.Head == 0 {
			return nil, errorOf(ErrInvalid, "thread %q has nothing to continue: give it a prompt", req.Thread)
		}
	}
	if err := a.ensureThread(ctx, req.Thread, req.User); err != nil {
		return nil, err
	}
	return a.launch(ctx, req.Thread, req.RunID, func(r *Run) error { return r.takeInput(ctx, req.From, input) })
}

// Resume answers a thread's interrupt and continues it. An answer that does not
// fit is refused with [ErrInvalid], and the thread stays paused.
func (a *Agent) Resume(ctx context.Context, answer Answer) (*Run, error) {
	return a.launch(ctx, answer.Thread, answer.RunID, func(r *Run) error { return r.takeAnswer(answer) })
}

// launch leases a thread, stores what take appends, and sets the run going.
func (a *Agent) launch(ctx context.Context, id, runID string, take func(*Run) error) (*Run, error) {
	a.recovered.Do(func() { a.recoverOthers(ctx) })
	s, err := a.open(ctx, id)
	if err != nil {
		return nil, err
	}
	r := newRun(ctx, s, cmp.Or(runID, newID()))
	if peek(s.log, func(state *thread.State) bool { return state.Run.ID != r.id }) {
		if err = take(r); err == nil {
			err = s.commit(ctx)
		}
	}
	if err != nil {
		r.cancel(err)
		return nil, errors.Join(err, s.close(ctx))
	}
	go r.drive()
	return r, nil
}

func (r *Run) begin() {
	r.log.Append(&thread.Entry{Kind: thread.KindRun, Run: &thread.Run{ID: r.id, Agent: r.agent.info.Name}})
}

func (r *Run) takeInput(ctx context.Context, from int64, input []*llm.Message) error {
	if err := r.branch(ctx, from); err != nil {
		return err
	}
	messages, err := newMessages(r.log, input)
	if err != nil {
		return err
	}
	if len(messages) == 0 {
		if err := r.ownsWork(); err != nil {
			return err
		}
		r.begin()
		return nil
	}
	r.withdrawCalls()
	r.begin()
	return r.newWorker(r.agent.main, "").hear(ctx, messages)
}

// withdrawCalls gives every open call a result, the subagents' first.
func (r *Run) withdrawCalls() {
	var calls []*activeCall
	r.log.Read(func(state *thread.State) {
		for _, conversation := range append(state.Tasks[:len(state.Tasks):len(state.Tasks)], state.Main) {
			for _, call := range conversation.Turn.Open() {
				w := r.newWorker(&role{subagent: conversation.Subagent}, conversation.Task)
				calls = append(calls, w.newCall(call, conversation.Turn.Progress(call.ID)))
			}
		}
	})
	for _, c := range calls {
		c.withdraw()
	}
}

func (r *Run) takeAnswer(answer Answer) error {
	pending := peek(r.log, publicInterrupt)
	switch {
	case pending == nil:
		return errorOf(ErrInvalid, "thread %q is not waiting for approval: its interrupt has been answered or withdrawn, if it had one", answer.Thread)
	case answer.Interrupt != pending.ID:
		return errorOf(ErrInvalid, "the answer is for interrupt %q, but thread %q waits on %q: review that one", answer.Interrupt, answer.Thread, pending.ID)
	}
	if err := errors.Join(r.ownsWork(), pending.Check(answer.Decisions)); err != nil {
		return err
	}

	asks := peek(r.log, func(state *thread.State) []*thread.Ask { return state.Conversation(pending.Task).Undecided() })
	r.begin()
	for i, d := range answer.Decisions {
		ask := asks[i]
		record := r.askRecord(audit.Review, pending, ask)
		record.User, record.Decision, record.Detail = answer.User, string(d.Type), d.Message
		entries := []*thread.Entry{{
			Kind: thread.KindDecision, Task: pending.Task, Subagent: pending.Subagent, Call: ask.Call.ID,
			Decision: &thread.Decision{Type: string(d.Type), Interrupt: pending.ID, Message: d.Message, Tool: d.Tool, Args: compactJSON(d.Args)},
		}}
		if d.Type == Edit {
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

// hear appends messages from outside to the main conversation.
func (w *worker) hear(ctx context.Context, messages []*llm.Message) error {
	titled := w.log.Row().Title != ""
	for _, m := range messages {
		entry, err := w.admit(ctx, m)
		if err != nil {
			return err
		}
		w.log.Append(entry)
		if !titled && m.Role == llm.User && !IsNote(m) {
			w.log.SetSummary("", window.Head(strings.Join(strings.Fields(window.Head(m.Text(), 4*maxTitleBytes)), " "), maxTitleBytes))
			titled = true
		}
	}
	return nil
}
