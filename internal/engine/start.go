package engine

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/internal/thread/window"
	"github.com/paddock/paddock/llm"
)

const maxTitleBytes = 100

// A Request starts a run. Its fields are documented on paddock.Request.
type Request struct {
	Thread   string
	User     string
	Prompt   string
	Messages []*llm.Message
	From     int64
	RunID    string
}

// An Answer resumes a paused thread. Its fields are documented on paddock.Answer.
type Answer struct {
	Thread    string
	Interrupt string
	Decisions []Decision
	User      string
	RunID     string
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
			return nil, Errorf(ErrInvalid, "thread %q has nothing to continue: give it a prompt", req.Thread)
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

// hear appends messages from outside to the main conversation.
func (w *worker) hear(ctx context.Context, messages []*llm.Message) error {
	titled := w.log.Row().Title != ""
	for _, m := range messages {
		entry, err := w.admit(ctx, m)
		if err != nil {
			return err
		}
		w.log.Append(entry)
		if !titled && m.Role == llm.User && !thread.IsNote(m) {
			w.log.SetSummary("", window.Head(strings.Join(strings.Fields(window.Head(m.Text(), 4*maxTitleBytes)), " "), maxTitleBytes))
			titled = true
		}
	}
	return nil
}
