package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/paddock/paddock/internal/thread"
)

// runCalls runs the open calls of the model's last message in call order.
// Consecutive read-only calls and subagents run concurrently.
func (w *worker) runCalls(ctx context.Context) error {
	if err := w.stopped(ctx); err != nil {
		return err
	}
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
	// A single call needs no precheck, since it pauses by itself if it needs
	// approval.
	if unreviewed || untouched && (len(calls) > 1 || w.hasToolMiddleware) && w.askInAdvance(ctx, calls) {
		return errPaused
	}

	for len(calls) > 0 {
		if err := cmp.Or(w.runAfterHooks(ctx), w.stopped(ctx)); err != nil {
			return err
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
	if w.conversation().Typed { // no step follows that would notice a cancel
		return context.Cause(w.run.ctx)
	}
	return w.runAfterHooks(ctx)
}

// askInAdvance appends every approval request that the calls are known to need,
// before any of them runs. It reports whether there were any.
func (w *worker) askInAdvance(ctx context.Context, calls []*activeCall) bool {
	var asks []*thread.Entry
	for _, c := range calls {
		// A hook must see what the earlier calls did, and nobody is asked about a call that it refuses.
		if len(c.beforeHooks()) > 0 {
			continue
		}
		if ask := c.precheck(ctx); ask != nil {
			asks = append(asks, w.tag(&thread.Entry{Kind: thread.KindAsk, Ask: ask}))
		}
	}
	w.log.Append(asks...)
	return len(asks) > 0
}

// performAll runs calls concurrently. A call that pauses does not stop the
// others.
func performAll(ctx context.Context, calls []*activeCall) error {
	if len(calls) == 1 {
		return calls[0].perform(ctx)
	}
	errs := make([]error, len(calls))
	var group sync.WaitGroup
	for i, c := range calls {
		group.Go(func() {
			defer catchPanic(&errs[i])
			errs[i] = c.perform(ctx)
		})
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
