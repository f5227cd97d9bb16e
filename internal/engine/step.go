package engine

import (
	"cmp"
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

	var failures []error
	learned, overflows, overflowed := c.Window, 0, false
	for {
		budget := w.budget(learned)
		if budget.Available() < minTokenBudget {
			return fmt.Errorf("the model's window of about %d tokens is too small, as the system prompt and tools alone take about %d: "+
				"give the model a larger window, or shorten memory, skills and tools", budget.Window, budget.Fixed)
		}
		if overflowed || budget.NeedsCompaction(c.Tokens(budget.Fixed)) {
			if err := w.compact(ctx, budget.Cut(c.View), learned); err != nil {
				return err
			}
			if err := w.checkSpending(); err != nil {
				return err
			}
			c, budget = w.conversation(), w.budget(learned) // the summary may have needed a fallback model
		}
		c = w.tellMode(ctx, c)
		err := w.requestReply(ctx, c.View, budget)
		if err == nil {
			return nil
		}
		if overflowed = errors.Is(err, llm.ErrContextOverflow) && overflows < maxOverflows; overflowed {
			overflows++
			learned = thread.Window{Model: w.model.Name, Stated: w.model.ContextWindow, Tokens: min(budget.Window, c.Tokens(budget.Fixed)) * 9 / 10}
			w.warn("The model's window is smaller than expected, so the conversation was compacted. Set the model's context_window to avoid the refused request.")
		} else if err := w.fallBack(ctx, err, &failures); err != nil {
			return err
		}
	}
}

func (w *worker) checkLimits(c thread.Conversation) error {
	limits := w.run.agent.limits
	switch overspent := w.checkSpending(); {
	case c.Steps >= w.steps:
		return Errorf(ErrLimit, "stopped at the limit of %d steps: send a prompt to go on, or %s", w.steps, cmp.Or(w.stepsAdvice, "raise limits.steps"))
	case overspent != nil:
		return overspent
	case c.Repeats >= limits.Repeats:
		return Errorf(ErrLimit, "stopped because the model made the same call %d times and it failed or was rejected each time: send a prompt that says what to do instead", c.Repeats)
	case w.outputFailures >= maxOutputFailures:
		return Errorf(ErrLimit, "the model gave no answer that fits the output schema in %d tries; in the last, %v", w.outputFailures, w.lastOutputErr)
	}
	return w.checkProgress(c)
}

// checkSpending applies the limits that the agent shares with its subagents.
func (w *worker) checkSpending() error {
	limits := w.run.agent.limits
	var tokens int
	var cost llm.Cost
	w.log.Read(func(state *thread.State) { tokens, cost = state.SpentTokens, state.TurnCost })
	switch {
	case limits.Tokens > 0 && tokens >= limits.Tokens:
		return Errorf(ErrLimit, "stopped after %d tokens, at the limit of %d: send a prompt to go on, or raise limits.tokens", tokens, limits.Tokens)
	case limits.Cost > 0 && cost.Dollars >= limits.Cost:
		return Errorf(ErrLimit, "stopped after %v, at the limit of %v: send a prompt to go on, or raise limits.cost", cost, llm.Cost{Dollars: limits.Cost})
	case limits.Cost > 0 && cost.Unpriced > 0:
		return Errorf(ErrLimit, "stopped because the cost of a reply is unknown, as when a provider reports no token counts, so limits.cost cannot be kept: "+
			"send a prompt to go on, or use limits.tokens instead")
	}
	return nil
}

// requestReply makes one model call and appends the reply.
func (w *worker) requestReply(ctx context.Context, view []*llm.Message, budget window.Budget) error {
	if err := w.log.Flush(ctx); err != nil {
		return err
	}
	id := newID()
	var streamed struct {
		strings.Builder
		begun bool // some piece has been sent, and not withdrawn
	}
	reply, err := w.callModel(ctx, budget, &llm.Request{System: w.datedSystem(), Messages: slices.Clip(view), Tools: w.specs}, func(delta llm.Delta) {
		if delta.Warning != "" {
			w.warn(delta.Warning)
			return
		}
		if delta.Restart {
			streamed.Reset()
		}
		streamed.begun = !delta.Restart
		streamed.WriteString(delta.Text)
		w.emit(Event{Type: eventDelta, MessageID: id, Delta: &delta})
	})
	if err != nil {
		// Keep the text that was streamed before a cancel, since a person may have read
		// it. After a suspend or an outage the call is made again instead.
		if stopped := w.run.stopped(); streamed.Len() > 0 && stopped != nil && !errors.Is(stopped, errSuspended) && !isOutage(stopped) {
			partial := &llm.Message{ID: id, Role: llm.Assistant, Parts: textParts(streamed.String()), Stop: llm.StopCancelled}
			w.model.attribute(partial)
			w.log.Append(w.tag(&thread.Entry{Kind: thread.KindMessage, Message: partial}))
		} else if streamed.begun && errors.Is(err, llm.ErrUnavailable) {
			w.emit(Event{Type: eventDelta, MessageID: id, Delta: &llm.Delta{Restart: true}})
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
