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

const (
	// maxOutputMisses is how many invalid or missing answers a run puts up with.
	maxOutputMisses = 3
)

// outputTool takes structured output as a call, which every provider can make.
type outputTool struct {
	schema   json.RawMessage
	resolved *jsonschema.Resolved
}

func (set toolset) addOutput(cfg Config) error {
	if set[tools.FinalAnswer] != nil {
		return fmt.Errorf("the tool name %q is needed for the output schema: rename the tool", tools.FinalAnswer)
	}
	var schema jsonschema.Schema
	if err := json.Unmarshal(cfg.OutputSchema, &schema); err != nil {
		return fmt.Errorf("the output schema is not a JSON Schema: %w", err)
	}
	if schema.Type != "object" {
		return errors.New(`the output schema must have "type": "object": wrap the value in one`)
	}
	// The validator would refuse the draft only once the work was done.
	if draft, err := (&jsonschema.Schema{Schema: schema.Schema}).Resolve(nil); err != nil || draft.Validate(nil) != nil {
		return fmt.Errorf(`the output schema's "$schema" is %q: leave it out, or name draft-07 or 2020-12`, schema.Schema)
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		return fmt.Errorf("the output schema: %w", err)
	}
	return set.add(threadTool, cfg.Middleware, outputTool{cfg.OutputSchema, resolved})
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
		c.worker.missOutput(err)
		return nil, fmt.Errorf("the answer does not fit the schema, so call %s again: %w", tools.FinalAnswer, err)
	}
	if err := c.checkAnswerIsLast(); err != nil {
		c.worker.missOutput(err)
		return nil, fmt.Errorf("the answer was not taken, as %w: read the results, then call %s alone", err, tools.FinalAnswer)
	}
	c.output = args
	return []llm.Part{llm.Text("Accepted.")}, nil
}

// checkAnswerIsLast keeps an answer from ending the run if it was written
// beside calls that have failed, or still may.
func (c *activeCall) checkAnswerIsLast() error {
	return peek(c.worker.log, func(state *thread.State) error {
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

func (w *worker) owesOutput() bool {
	t := w.tools[tools.FinalAnswer]
	if t == nil {
		return false
	}
	_, wanted := t.Tool.(outputTool)
	return wanted && w.conversation().Output == nil
}

func (w *worker) missOutput(cause error) {
	w.outputMisses++
	w.lastOutputMiss = cause
}

// demandOutput answers a model that ended its turn in prose.
func (w *worker) demandOutput(ctx context.Context) error {
	w.missOutput(fmt.Errorf("it did not call %s", tools.FinalAnswer))
	w.log.Append(w.note("Give your answer by calling " + tools.FinalAnswer + "."))
	return w.step(ctx)
}
