package tool

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/paddock/paddock/internal/tools/args"
	"github.com/paddock/paddock/internal/tools/call"
	"github.com/paddock/paddock/llm"
)

// An Option adjusts a tool made by [Func].
type Option struct{ apply func(*Spec) }

// ReadOnly promises that the function has no side effects; see [Spec].
func ReadOnly() Option { return Option{func(s *Spec) { s.ReadOnly = true }} }

// Func returns a tool that calls fn.
//
// In is a struct, or a map with string keys, and gives the tool its schema. A
// field's json tag names the argument, omitempty or omitzero makes it optional,
// and its jsonschema tag describes it. Arguments that do not fit never reach
// fn: the model is told which is wrong and what was expected.
//
// A string result goes to the model as text, an [llm.Part] or a slice of them
// as it is, and anything else as JSON.
//
// If In or Out cannot be written as JSON, paddock.New reports it.
func Func[In, Out any](name, description string, fn func(context.Context, In) (Out, error), opts ...Option) Tool {
	f := &function[In, Out]{spec: Spec{Name: name, Description: description}, fn: fn}
	for _, opt := range opts {
		if opt.apply != nil {
			opt.apply(&f.spec)
		}
	}
	return f
}

type function[In, Out any] struct {
	spec Spec
	fn   func(context.Context, In) (Out, error)

	once    sync.Once
	decoder *args.Decoder[In]
	err     error
}

// Err returns an error if the tool cannot be used. paddock.New calls it.
func (f *function[In, Out]) Err() error {
	f.once.Do(func() {
		if f.err = f.infer(); f.err != nil {
			f.err = fmt.Errorf("tool %q: %w", f.spec.Name, f.err)
		}
	})
	return f.err
}

func (f *function[In, Out]) infer() (err error) {
	if f.fn == nil {
		return errors.New("its function is nil")
	}
	if err := encodable[Out](); err != nil {
		return err
	}
	if f.decoder, err = args.For[In](args.Options{}); err == nil {
		f.spec.Schema = f.decoder.Schema
	}
	return err
}

// encodable returns an error if Out contains a type that JSON cannot encode, such
// as a channel or a function. It checks by encoding the zero value.
func encodable[Out any]() (err error) {
	defer func() { _ = recover() }() // a MarshalJSON method may panic on a zero value
	var zero Out
	_, failure := json.Marshal(zero)
	if unsupported, ok := errors.AsType[*json.UnsupportedTypeError](failure); ok {
		return fmt.Errorf("the result type %T holds a %v, which JSON cannot", zero, unsupported.Type)
	}
	return nil
}

func (f *function[In, Out]) Spec() Spec {
	_ = f.Err() // an error leaves the schema empty
	return f.spec
}

func (f *function[In, Out]) Call(ctx context.Context, raw json.RawMessage) ([]llm.Part, error) {
	if err := f.Err(); err != nil {
		return nil, err
	}
	in, err := f.decoder.Decode(raw)
	if err != nil {
		return nil, err
	}
	out, err := f.fn(ctx, in)
	if parts, ok := any(out).([]llm.Part); ok {
		return parts, err
	}
	if err != nil {
		return nil, err
	}
	switch out := any(out).(type) {
	case string:
		return []llm.Part{llm.Text(out)}, nil
	case llm.Part:
		return []llm.Part{out}, nil
	}
	text, err := encode(out)
	if err != nil {
		return nil, fmt.Errorf("the tool ran, but its result cannot be written as JSON: %w", err)
	}
	return []llm.Part{llm.Text(string(text))}, nil
}

// encode leaves <, > and & as they are, since a model reads the result.
func encode(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(text.Bytes(), []byte("\n")), err
}

// Emit sends value, as JSON, to the observers of the run that is calling the tool.
// The model does not see it. A value that cannot be encoded is sent as {"error":
// message}. Outside a run, Emit does nothing.
func Emit(ctx context.Context, value any) {
	running := call.From(ctx)
	if running == nil {
		return
	}
	text, err := encode(value)
	if err != nil {
		text, _ = encode(map[string]string{"error": err.Error()})
	}
	running.Emit(text)
}
