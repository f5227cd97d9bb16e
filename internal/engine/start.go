package engine

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/note"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/internal/thread/window"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
)

const maxTitleBytes = 100

// A Request starts a run. Its fields are documented on paddock.Request.
type Request struct {
	Thread   string
	User     string
	Sender   string
	Prompt   string
	Mentions bool
	Messages []*llm.Message
	From     int64
	RunID    string
	Mode     gate.Mode
}

// An Answer resumes a paused thread. Its fields are documented on paddock.Answer.
type Answer struct {
	Thread    string
	Interrupt string
	Decisions []Decision
	User      string
	Groups    policy.Groups
	RunID     string
	Mode      gate.Mode
}

// Start stores the request's input and starts a run in a new goroutine.
func (a *Agent) Start(ctx context.Context, req Request) (*Run, error) {
	return a.start(ctx, req, func(*Run) {})
}

// start is Start with a function that appends more entries, in the same commit as the input.
func (a *Agent) start(ctx context.Context, req Request, then func(*Run)) (*Run, error) {
	if err := CheckMode(req.Mode); err != nil {
		return nil, err
	}
	if req.Thread == "" {
		req.Thread = newID()
	}
	input := req.Messages
	if strings.TrimSpace(req.Prompt) != "" {
		input = append(input[:len(input):len(input)], &llm.Message{Role: llm.User, Parts: textParts(req.Prompt)})
	}
	if len(input) == 0 {
		if row, err := a.db.Thread(ctx, req.Thread); errors.Is(err, ErrNotFound) || err == nil && row.Head == 0 {
			return nil, Errorf(ErrInvalid, "thread %q has nothing to continue: give it a prompt", req.Thread)
		}
	}
	if err := a.ensureThread(ctx, req.Thread, req.User); err != nil {
		return nil, err
	}
	return a.launch(ctx, req.Thread, req.RunID, a.openerFor(req, input), func(r *Run) error {
		err := r.acceptInput(ctx, cmp.Or(req.Sender, req.User, storage.Account()), req.From, req.Mode, input, req.Mentions)
		if err == nil {
			then(r)
		}
		return err
	})
}

// Resume stores the answer to a thread's interrupt and starts a run in a new
// goroutine.
func (a *Agent) Resume(ctx context.Context, answer Answer) (*Run, error) {
	return a.launch(ctx, answer.Thread, answer.RunID, a.histories.Open, func(r *Run) error { return r.acceptAnswer(ctx, answer) })
}

// launch leases a thread, commits the entries that accept appends, and starts
// the run. If runID is already the thread's latest run, launch does not call
// accept.
func (a *Agent) launch(ctx context.Context, id, runID string, openLog opener, accept func(*Run) error) (*Run, error) {
	s, err := a.open(ctx, id, openLog)
	if err != nil {
		return nil, err
	}
	r := newRun(ctx, s, cmp.Or(runID, newID()))
	if readState(s.log, func(state *thread.State) bool { return state.Run.ID != r.id }) {
		if err = accept(r); err == nil {
			err = s.commit(ctx)
		}
	}
	if err != nil {
		r.cancel(err)
		return nil, errors.Join(err, s.close(ctx))
	}
	r.ending = readState(s.log, func(state *thread.State) bool { return state.End != nil })
	r.sendWarnings()
	a.runs.Store(id, r)
	go r.execute()
	return r, nil
}

func (r *Run) begin() { r.log.Append(r.beginEntry()) }

func (r *Run) beginEntry() *thread.Entry {
	a := r.agent
	return &thread.Entry{Kind: thread.KindRun, Run: &thread.Run{ID: r.id, Agent: a.info.Name, RecordsReads: a.gate.SharesFiles(), Unconfined: a.unconfined}}
}

func (r *Run) acceptInput(ctx context.Context, sender string, from int64, mode gate.Mode, input []*llm.Message, mentions bool) error {
	if err := r.branch(ctx, from, sender); err != nil {
		return err
	}
	messages, err := newMessages(r.log, input)
	if err != nil {
		return err
	}
	if len(messages) == 0 {
		if err := r.checkSameAgent(); err != nil {
			return err
		}
		r.begin()
		r.setMode(mode, sender)
		r.rejectExpired()
		return nil
	}
	r.setMode(mode, sender) // it binds the prompt's mentions and scripts too
	w := r.newWorker(r.agent.main, "")
	expanded, err := w.expand(ctx, messages[len(messages)-1], mentions)
	if err != nil {
		return r.refusePrompt(ctx, err)
	}
	r.withdrawCalls()
	r.begin()
	return w.appendInput(ctx, sender, messages, expanded)
}

// withdrawCalls gives every open call a result, the subagents' first.
func (r *Run) withdrawCalls() { r.withdrawCallsOf(func(*thread.Conversation) bool { return true }) }

func (r *Run) withdrawCallsOf(selects func(*thread.Conversation) bool) {
	var calls []*activeCall
	r.log.Read(func(state *thread.State) {
		for _, conversation := range state.Conversations() {
			if !selects(conversation) {
				continue
			}
			for _, call := range conversation.Turn.Open() {
				w := r.newWorker(&role{subagent: conversation.Subagent, models: r.agent.main.models}, conversation.Task)
				calls = append(calls, w.newCall(call, conversation.Turn.Progress(call.ID)))
			}
		}
	})
	for _, c := range calls {
		c.withdraw()
	}
}

// appendInput appends input messages to the main conversation. The first prompt
// also becomes the thread's title. If expanded is not nil, it is one of theirs.
func (w *worker) appendInput(ctx context.Context, sender string, messages []*llm.Message, expanded *expansion) error {
	if err := w.deliverSent(ctx); err != nil { // they were written first
		return err
	}
	titled := w.log.Row().Title != ""
	for _, m := range messages {
		entry, err := w.fitPrompt(ctx, m, expanded)
		if err != nil {
			return err
		}
		entry.Requester = sender
		w.log.Append(entry)
		if !titled && m.Role == llm.User && !note.Is(m) {
			w.log.SetSummary("", window.Head(strings.Join(strings.Fields(window.Head(m.Text(), 4*maxTitleBytes)), " "), maxTitleBytes))
			titled = true
		}
	}
	return nil
}
