// Package llm defines messages and the interface to a language model.
//
// The providers live in subpackages, so that a program links only the ones
// that it imports. To add another, implement [Model].
package llm

import (
	"context"
	"encoding/json"
	"errors"
)

// A Model answers a conversation. It must be safe for concurrent use.
type Model interface {
	Info() Info

	// Generate returns the next assistant message, which the caller then owns.
	// It passes pieces of the reply to emit as they arrive, from one goroutine
	// at a time and never after it returns; a model that does not stream may
	// ignore emit. It must not change or keep req.
	Generate(ctx context.Context, req *Request, emit func(Delta)) (*Message, error)
}

// Info describes a model.
type Info struct {
	// Name has the form "provider:model".
	Name string
	// ContextWindow limits the tokens of input and output together, and
	// MaxInput and MaxOutput limit each alone. Zero means unknown.
	ContextWindow int
	MaxInput      int
	MaxOutput     int
	// Images reports whether the model accepts image parts.
	Images bool
	// Price is nil if it is unknown.
	Price *Price
}

// A Request is a conversation for a model to continue. In its messages every tool
// call is followed by its result, in call order.
type Request struct {
	System   string
	Messages []*Message
	Tools    []ToolSpec
	// MaxOutput caps the reply in tokens. Zero leaves that to the model.
	MaxOutput int
}

// A ToolSpec is what a model is told about a tool.
type ToolSpec struct {
	Name        string
	Description string
	// Schema is the JSON Schema of the arguments, of type object.
	Schema json.RawMessage
}

// A Delta is a piece of a reply in progress. One of its fields is set.
type Delta struct {
	Text      string     `json:"text,omitempty"`
	Reasoning string     `json:"reasoning,omitempty"`
	Call      *CallDelta `json:"call,omitempty"`
	// Restart withdraws the pieces so far: the stream failed and is being retried.
	Restart bool `json:"restart,omitempty"`
	// Warning is for the operator, and is not part of the reply. The same problem
	// always has the same text, so that a front end can show it only once.
	Warning string `json:"warning,omitempty"`
}

// A CallDelta is a piece of a tool call. ID and Name come with the first piece.
type CallDelta struct {
	Index int    `json:"index"` // position among the reply's calls
	ID    string `json:"id,omitempty"`
	Name  string `json:"name,omitempty"`
	Args  string `json:"args,omitempty"` // a fragment of JSON text
}

// ErrContextOverflow is wrapped by the error of a request that did not fit the
// model's window. The agent then compacts the history and asks again.
var ErrContextOverflow = errors.New("the request exceeds the model's context window")

// ErrUnavailable is matched by the error of a request that failed because of an
// outage, a rate limit or a used-up quota, after any retries. The agent then
// tries its fallback models.
var ErrUnavailable = errors.New("the model is unavailable")

// ErrRefused is wrapped by the error of a request that the provider blocked under its
// policies, and by that of a run whose model ended a reply with [StopRefusal].
var ErrRefused = errors.New("the model declined to answer")
