package engine

import "context"

// A Caller says on whose behalf a model, a tool or middleware is running.
type Caller struct{ Agent, Subagent, Model, Thread, Run, User string }

type callerKey struct{}

// CallerFrom returns the context's caller, which is zero outside a run.
func CallerFrom(ctx context.Context) Caller {
	caller, _ := ctx.Value(callerKey{}).(Caller)
	return caller
}

func (w *worker) withCaller(ctx context.Context) context.Context {
	row := w.log.Row()
	return context.WithValue(ctx, callerKey{}, Caller{
		Agent: w.run.agent.info.Name, Subagent: w.subagent, Model: w.model.Name, Thread: row.ID, Run: w.run.id, User: row.Owner,
	})
}
