// Package call defines the interfaces between a run and the tools that it calls.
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
	// Emit sends a custom event to the run's observers.
	Emit(value json.RawMessage)
	// Output sends a piece of a command's output to the run's observers.
	Output(text string)
	// Exited puts a command's exit code in the call's audit record.
	Exited(code int)
	// Connecting audits a network connection that a command requested. If it returns
	// an error, the connection must not be made.
	Connecting(ctx context.Context, attempt Connection, verdict policy.Verdict) error
}

// A Connection is a command's attempt to use the network. Method and Path are
// set if it is one request, which the proxy has read. Path has no query.
type Connection struct {
	Address string `json:"address"`
	Method  string `json:"method,omitempty"`
	Path    string `json:"path,omitempty"`
}

// An ArgPolicy is a tool that can decide some calls from their arguments alone.
// When JudgeArgs decides a call, its verdict replaces that of interrupt_on.
type ArgPolicy interface {
	JudgeArgs(args json.RawMessage) (verdict policy.Verdict, decided bool)
}

// A QuotingError quotes part of a file or of the call's arguments. The model sees
// the quote, but the audit log records only the reason.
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
