package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/internal/thread/window"
	"github.com/paddock/paddock/llm"
)

const (
	// maxOverflows is how often one step is retried after the provider rejects its
	// request as too large.
	maxOverflows = 6
	// minTokenBudget is the fewest free tokens with which a conversation can
	// continue.
	minTokenBudget = 256
)

// step asks the model for its next message.
func (w *worker) step(ctx context.Context) error {
	c := w.conversation()
	if err := w.checkLimits(c); err != nil {
		return err
	}
	w.refreshTools(ctx)
	if last := c.View[len(c.View)-1]; last.Role == llm.Assistant {
		note := "Your last reply was cut off. Go on with the work."
		if last.Stop == llm.StopRefusal {
			note = "The last reply was a refusal. Do the work if you can, or else say why not."
		}
		w.log.Append(w.note(note))
		c = w.conversation()
	}

	learned := c.Window
	for overflows := 0; ; overflows++ {
		budget := w.budget(learned)
		if budget.Available() < minTokenBudget {
			return fmt.Errorf("the model's window of about %d tokens is too small, as the system prompt and tools alone take about %d: "+
				"give the model a larger window, or shorten memory, skills and tools", budget.Window, budget.Fixed)
		}
		if overflows > 0 || budget.NeedsCompaction(c.Tokens(budget.Fixed)) {
			if err := w.compact(ctx, budget.Cut(c.View), learned); err != nil {
				return err
			}
			c = w.conversation()
		}
		err := w.requestReply(ctx, c.View, budget)
		if !errors.Is(err, llm.ErrContextOverflow) || overflows == maxOverflows {
			return err
		}
		learned = thread.Window{Model: w.model.Name, Stated: w.model.ContextWindow, Tokens: min(budget.Window, c.Tokens(budget.Fixed)) * 9 / 10}
		w.warn("The model's window is smaller than expected, so the conversation was compacted. Set the model's context_window to avoid the refused request.")
	}
}

func (w *worker) checkLimits(c thread.Conversation) error {
	limits := w.run.agent.limits
	switch spent := readState(w.log, func(state *thread.State) int { return state.Spent }); {
	case c.Steps >= w.steps:
		return Errorf(ErrLimit, "stopped at the limit of %d steps: send a prompt to go on, or raise limits.steps", w.steps)
	case limits.Tokens > 0 && spent >= limits.Tokens:
		return Errorf(ErrLimit, "stopped after %d tokens, at the limit of %d: send a prompt to go on, or raise limits.tokens", spent, limits.Tokens)
	case c.Repeats >= limits.Repeats:
		return Errorf(ErrLimit, "stopped because the model made the same call %d times and it failed or was rejected each time: send a prompt that says what to do instead", c.Repeats)
	case w.outputFailures >= maxOutputFailures:
		return Errorf(ErrLimit, "the model gave no answer that fits the output schema in %d tries; in the last, %v", w.outputFailures, w.lastOutputErr)
	}
	return nil
}

// requestReply makes one model call and appends the reply.
func (w *worker) requestReply(ctx context.Context, view []*llm.Message, budget window.Budget) error {
	if err := w.log.Flush(ctx); err != nil {
		return err
	}
	id := newID()
	var streamed strings.Builder
	reply, err := w.callModel(ctx, budget, &llm.Request{System: w.system, Messages: slices.Clip(view), Tools: w.specs}, func(delta llm.Delta) {
		if delta.Warning != "" {
			w.warn(delta.Warning)
			return
		}
		if delta.Restart {
			streamed.Reset()
		}
		streamed.WriteString(delta.Text)
		w.emit(Event{Type: eventDelta, MessageID: id, Delta: &delta})
	})
	if err != nil {
		// Keep the text that was streamed before a cancel, since a person may have read
		// it. After a suspend or an outage the call is made again instead.
		if stopped := w.run.stopped(); streamed.Len() > 0 && stopped != nil && !errors.Is(stopped, errSuspended) && !isOutage(stopped) {
			partial := &llm.Message{ID: id, Role: llm.Assistant, Parts: textParts(streamed.String()), Stop: llm.StopCancelled}
			w.log.Append(w.tag(&thread.Entry{Kind: thread.KindMessage, Message: partial}))
		}
		return err
	}

	w.run.normalizeReply(reply, id)
	if reply.Stop == llm.StopRefusal {
		reply.Calls = nil // the run ends here, so they would never get results
	}
	w.log.Append(w.tag(&thread.Entry{Kind: thread.KindMessage, Message: reply}))
	switch {
	case reply.Stop == llm.StopLength:
		w.warn("The model's reply was truncated at its output limit.")
	case reply.Stop == llm.StopRefusal:
		return w.refusalError()
	case len(reply.Calls) == 0 && strings.TrimSpace(reply.Text()) == "":
		w.warn("The model ended its turn with an empty reply.")
	}
	return nil
}

func (w *worker) refusalError() error {
	return fmt.Errorf("%s: %w; reword the request, or use another model", w.model.Name, llm.ErrRefused)
}

// callModel sends a request through the middleware, and limits the reply to its
// share of the context window.
func (w *worker) callModel(ctx context.Context, budget window.Budget, req *llm.Request, emit func(llm.Delta)) (reply *llm.Message, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the model or its middleware panicked: %v", p)
		}
	}()
	if w.model.MaxOutput > budget.Output {
		req.MaxOutput = budget.Output
	}
	reply, err = w.generate(ctx, req, emit)
	if reply == nil && err == nil {
		err = fmt.Errorf("the model %s returned neither a message nor an error", w.model.Name)
	}
	return reply, err
}
