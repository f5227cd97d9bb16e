package engine

import (
	"cmp"
	"context"

	"github.com/paddock/paddock/internal/note"
	"github.com/paddock/paddock/llm"
)

// proceed does what comes next in a conversation that has no open calls. It reports
// whether the turn has ended. modelCtx also ends when the run is suspended.
func (w *worker) proceed(ctx, modelCtx context.Context) (ended bool, err error) {
	if c := w.conversation(); c.Typed || c.Prompt == nil {
		return true, nil
	}
	if err := w.runAfterHooks(ctx); err != nil { // a pause or a crash may have come before them
		return false, err
	}
	if w.task == "" {
		if err := w.tendTasks(ctx); err != nil {
			return false, err
		}
	}
	c := w.conversation()
	if c.Done() && w.task == "" {
		if waited, err := w.awaitTasks(ctx); waited {
			return false, err
		}
	}
	switch {
	case c.Done() && !w.needsOutput():
		return w.mayEnd(ctx)
	case w.stopped(ctx) != nil:
		return false, w.stopped(ctx)
	case w.inBackground && w.run.anyoneWaits():
		return false, errPaused
	case c.Done():
		return false, w.requestOutput(modelCtx)
	}
	return false, w.step(modelCtx)
}

// mayEnd asks the hooks and then the grader whether the main agent's answer stands.
func (w *worker) mayEnd(ctx context.Context) (bool, error) {
	if w.task != "" {
		return true, nil
	}
	if ok, err := w.runTurnEndHooks(ctx); !ok {
		return false, err
	}
	return w.checkRubric(ctx)
}

// sendBack appends a note that the model has to answer, even if it had ended its turn.
func (w *worker) sendBack(ctx context.Context, by, text string) error {
	entry, err := w.fitInput(ctx, &llm.Message{ID: note.Prefix + newID(), Role: llm.User, Parts: textParts(text)})
	if err == nil {
		entry.Resumes, w.outputFailures = by, 0
		w.log.Append(entry)
	}
	return err
}

// stopped returns why the worker may start no new work, or nil. A background task's
// context can end before the run's.
func (w *worker) stopped(ctx context.Context) error {
	return cmp.Or(w.run.stopped(), context.Cause(ctx))
}
