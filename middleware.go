package paddock

import (
	"context"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/llm"
)

// Middleware wraps the calls of an agent and its subagents. Either field may be nil.
type Middleware struct {
	// Model wraps each model call. To change a request, pass on a copy.
	Model func(next ModelFunc) ModelFunc
	// Tool wraps each tool call. It runs inside the gate: after any approval
	// that the call is known to need, and before its writes are judged.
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

// CallerFrom returns the context's caller, which is zero outside a run.
func CallerFrom(ctx context.Context) Caller {
	return Caller(engine.CallerFrom(ctx))
}
