// Package tool turns Go functions into tools that a model can call.
package tool

import (
	"context"
	"encoding/json"

	"github.com/paddock/paddock/llm"
)

// A Tool is something that a model can call. It must be safe for concurrent use.
//
// To work on the agent's files under the agent's rules, a tool calls
// workspace.From on its context. The rules do not apply to a tool's own I/O.
type Tool interface {
	Spec() Spec

	// Call runs the tool on a JSON object. An error or a panic does not end the
	// run: its text goes to the model as a failed result, after any parts.
	Call(ctx context.Context, args json.RawMessage) ([]llm.Part, error)
}

// A Spec describes a tool.
type Spec struct {
	Name        string
	Description string
	// Schema is the JSON Schema of the arguments, of type object.
	Schema json.RawMessage
	// ReadOnly promises that calls have no side effects. They may then run in
	// parallel, and run again after a crash.
	ReadOnly bool
}
