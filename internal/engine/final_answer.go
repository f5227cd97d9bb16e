package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/internal/tools"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/tool"
)

// maxOutputFailures is how many invalid or missing answers end a run.
const maxOutputFailures = 3

// An outputTool receives structured output as a tool call, because every
// provider supports tool calls.
type outputTool struct {
	schema   json.RawMessage
	resolved *jsonschema.Resolved
}

func (set toolset) addOutput(raw json.RawMessage, middleware []Middleware) error {
	if set[tools.FinalAnswer] != nil {
		return fmt.Errorf("the tool name %q is needed for the output schema: rename the tool", tools.FinalAnswer)
	}
	var schema jsonschema.Schema
	if err := json.Unmarshal(raw, &schema); err != nil {
		return fmt.Errorf("the output schema is not a JSON Schema: %w", err)
	}
	if schema.Type != "object" {
		return errors.New(`the output schema must have "type": "object": wrap the value in one`)
	}
	// Check the draft now. The validator would reject it only at the end of a run.
	if draft, err := (&jsonschema.Schema{Schema: schema.Schema}).Resolve(nil); err != nil || draft.Validate(nil) != nil {
		return fmt.Errorf(`the output schema's "$schema" is %q: leave it out, or name draft-07 or 2020-12`, schema.Schema)
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		return fmt.Errorf("the output schema: %w", err)
	}
	return set.add(threadTool, middleware, outputTool{raw, resolved})
}

func (t outputTool) Spec() tool.Spec {
	return tool.Spec{Name: tools.FinalAnswer, Description: "Gives your answer and ends your turn. Call it once, when the work is done.", Schema: t.schema}
}

func (t outputTool) Call(ctx context.Context, args json.RawMessage) ([]llm.Part, error) {
	c := currentCall(ctx)
	var value any
	err := json.Unmarshal(args, &value)
	if err == nil {
		err = t.resolved.Validate(value)
	}
	if err != nil {
		c.worker.countOutputFailure(err)
		return nil, fmt.Errorf("the answer does not fit the schema, so call %s again: %w", tools.FinalAnswer, err)
	}
	if err := c.checkAnswerIsLast(); err != nil {
		c.worker.countOutputFailure(err)
		return nil, fmt.Errorf("the answer was not taken, as %w: read the results, then call %s alone", err, tools.FinalAnswer)
	}
	c.output = args
	return []llm.Part{llm.Text("Accepted.")}, nil
}

// checkAnswerIsLast returns an error if another call in the same reply has
// failed or has not run yet. The model wrote its answer without seeing that
// call's result.
func (c *activeCall) checkAnswerIsLast() error {
	return readState(c.worker.log, func(state *thread.State) error {
		turn := state.Conversation(c.worker.task).Turn
		for _, other := range turn.Calls {
			switch result := turn.Progress(other.ID).Result; {
			case other.ID == c.call.ID, other.Name == tools.FinalAnswer:
			case result == nil:
				return fmt.Errorf("it came before a call of %s", other.Name)
			case result.Failed:
				return fmt.Errorf("the call of %s beside it failed", other.Name)
			}
		}
		return nil
	})
}

func (w *worker) needsOutput() bool {
	t := w.tools[tools.FinalAnswer]
	if t == nil {
		return false
	}
	_, wanted := t.Tool.(outputTool)
	c := w.conversation()
	return wanted && c.Output == nil && !c.Typed
}

func (w *worker) countOutputFailure(cause error) {
	w.outputFailures++
	w.lastOutputErr = cause
}

// requestOutput asks again for structured output, after the model has ended its
// turn without giving any.
func (w *worker) requestOutput(ctx context.Context) error {
	w.countOutputFailure(fmt.Errorf("it did not call %s", tools.FinalAnswer))
	w.log.Append(w.note("Give your answer by calling " + tools.FinalAnswer + "."))
	return w.step(ctx)
}
