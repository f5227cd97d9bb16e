// Package call carries what a running tool call may tell the run, and what the
// run may ask of a tool before calling it.
package call

import (
	"context"
	"encoding/json"

	"github.com/paddock/paddock/policy"
)

// A Call is the run's side of one tool call. Its methods are safe for
// concurrent use until the tool returns.
type Call interface {
	// ID returns the call's id, which is unique in its thread.
	ID() string
	// AcceptsImages reports whether the calling model can see image parts.
	AcceptsImages() bool
	// Emit sends observers a value of the tool's own.
	Emit(value json.RawMessage)
	// Output shows observers a piece of a command's output.
	Output(text string)
	// Exited puts a command's exit code in the call's audit line.
	Exited(code int)
	// Connecting audits a connection that a command asked for. After an error
	// the connection must not be made.
	Connecting(ctx context.Context, address string, verdict policy.Verdict) error
}

// A ArgPolicy is a tool that can judge some calls by their arguments alone.
// Where it decides, its verdict stands in for interrupt_on.
type ArgPolicy interface {
	JudgeArgs(args json.RawMessage) (verdict policy.Verdict, decided bool)
}

// A QuotingError shows the model a piece of a file or of its own arguments,
// which the audit log leaves out.
type QuotingError struct{ Reason, Quote string }

func (e *QuotingError) Error() string { return e.Reason + e.Quote }

type key struct{}

// With returns a context that carries c.
func With(ctx context.Context, c Call) context.Context { return context.WithValue(ctx, key{}, c) }

// From returns the context's call, or nil outside a run.
func From(ctx context.Context) Call {
	c, _ := ctx.Value(key{}).(Call)
	return c
}
