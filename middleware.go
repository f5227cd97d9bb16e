package paddock

import (
	"context"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/llm"
)

// Middleware wraps the calls of an agent and its subagents. Either field may be nil.
type Middleware struct {
	// Model wraps each model call. It must not modify the request, but may pass a
	// modified copy to next.
	Model func(next ModelFunc) ModelFunc
	// Tool wraps each tool call. It runs after any approval that the call is known
	// to need, and before the call's writes are checked against the rules. If it
	// changes the arguments, the new ones are judged and audited, and an earlier
	// approval does not cover them. It must pass on a context derived from its own.
	Tool func(next ToolFunc) ToolFunc
}

// A ModelFunc makes a model call, as [llm.Model.Generate] does.
type ModelFunc func(ctx context.Context, req *llm.Request, emit func(llm.Delta)) (*llm.Message, error)

// A ToolFunc makes a tool call.
type ToolFunc func(ctx context.Context, call llm.ToolCall) ([]llm.Part, error)

// A Caller says on whose behalf a model, a tool or middleware is running.
type Caller struct {
	Agent    string
	Subagent string // empty for the main agent
	Model    string
	Thread   string
	Run      string
	User     string // the thread's owner
}

// CallerFrom returns the Caller in a context that Paddock passed to a model, a
// tool or middleware. For any other context it returns the zero Caller.
func CallerFrom(ctx context.Context) Caller {
	return Caller(engine.CallerFrom(ctx))
}
