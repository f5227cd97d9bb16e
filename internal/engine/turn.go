package engine

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/paddock/paddock/internal/thread"
)

// takeTurn runs the open calls of the model's last message: those that only
// read, and subagents, side by side, and all others in call order.
func (w *worker) takeTurn(ctx context.Context) error {
	var calls []*activeCall
	var untouched, unreviewed bool
	w.log.Read(func(state *thread.State) {
		c := state.Conversation(w.task)
		resultTokens := w.budget(c.Window).Result(len(c.Turn.Calls))
		for _, call := range c.Turn.Open() {
			active := w.newCall(call, c.Turn.Progress(call.ID))
			active.resultTokens = resultTokens
			calls = append(calls, active)
		}
		unreviewed = !c.Turn.Reviewed && len(c.Undecided()) > 0
		untouched = len(calls) == len(c.Turn.Calls) && !slices.ContainsFunc(calls, func(c *activeCall) bool { return c.asked != nil || c.started })
	})
	// A lone call finds out what it needs as it runs.
	if unreviewed || untouched && (len(calls) > 1 || w.watched) && w.askFirst(ctx, calls) {
		return errPaused
	}

	for len(calls) > 0 {
		if w.run.stopping.Err() != nil {
			return context.Cause(w.run.stopping)
		}
		n := 1
		for calls[0].isParallel() && n < len(calls) && calls[n].isParallel() {
			n++
		}
		if err := performAll(ctx, calls[:n]); err != nil {
			return err
		}
		calls = calls[n:]
	}
	return nil
}

// askFirst puts to a person all that the calls are known to need, before any
// of them runs, and reports whether there was anything.
func (w *worker) askFirst(ctx context.Context, calls []*activeCall) bool {
	var asks []*thread.Entry
	for _, c := range calls {
		if ask := c.foresee(ctx); ask != nil {
			asks = append(asks, w.own(&thread.Entry{Kind: thread.KindAsk, Ask: ask}))
		}
	}
	w.log.Append(asks...)
	return len(asks) > 0
}

// performAll runs calls side by side. One that pauses does not stop the others.
func performAll(ctx context.Context, calls []*activeCall) error {
	if len(calls) == 1 {
		return calls[0].perform(ctx)
	}
	errs := make([]error, len(calls))
	var group sync.WaitGroup
	for i, c := range calls {
		group.Go(func() { errs[i] = c.perform(ctx) })
	}
	group.Wait()

	var paused error
	for _, err := range errs {
		if errors.Is(err, errPaused) {
			paused = err
		} else if err != nil {
			return err
		}
	}
	return paused
}
