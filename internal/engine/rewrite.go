package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"

	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/internal/tools/call"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
)

var (
	errRewritten      = errors.New("middleware changed this call's arguments, so it needs approval before it runs")
	errRewrittenAgain = errors.New("middleware repeated this call with other arguments, which need approval, so the repeat did not run")
)

// innermost is what the last middleware calls. It makes sure that the arguments
// that reach the tool are those that were judged and audited.
func (t *boundTool) innermost(ctx context.Context, passed llm.ToolCall) ([]llm.Part, error) {
	c, ok := call.From(ctx).(*activeCall)
	if !ok { // middleware made a context of its own, so the tool has no files either
		return t.direct(ctx, passed)
	}
	args, err := c.admit(ctx, t, passed.Args)
	if err != nil {
		return nil, err
	}
	parts, err := t.Call(ctx, args)
	if masker := c.worker.files.Masker(); c.worker.hasToolMiddleware { // which may log the result, or cut it
		return maskParts(masker, parts), masker.Error(err)
	}
	return parts, err
}

// admit returns the arguments to run the tool with. If middleware has changed
// them, they become the call's own and are judged afresh.
func (c *activeCall) admit(ctx context.Context, t *boundTool, args json.RawMessage) (_ json.RawMessage, err error) {
	c.admitting.Lock()
	defer c.admitting.Unlock()
	switch {
	case c.askAgain != nil:
		return nil, errRewritten
	case c.decided(decisionApprove) && c.asked.Rewritten:
		// The person approved middleware's own version. Running exactly that keeps
		// middleware that adds a time or a nonce from causing endless questions.
		args = c.call.Args
	case bytes.Equal(args, c.call.Args):
	case !IsJSONObject(args):
		return nil, errors.New("middleware changed this call's arguments to something that is not a JSON object")
	case thread.Fingerprint(llm.ToolCall{Name: c.call.Name, Args: args}) != thread.Fingerprint(c.call):
		err = c.rewrite(ctx, t, args)
	}
	c.ran = c.ran || err == nil
	return args, err
}

func (c *activeCall) rewrite(ctx context.Context, t *boundTool, args json.RawMessage) error {
	oldArgs, oldDecision, oldVerdict := c.call.Args, c.decision, c.verdict
	c.call.Args, c.decision, c.rewritten = compactJSON(args), nil, true
	_, verdict, err := c.validate()
	if err == nil {
		verdict, err = c.askHooksAgain(ctx, verdict)
	}
	if err == nil && verdict.Mode == policy.Allow && c.asked != nil {
		verdict = policy.Verdict{Mode: policy.Interrupt, Rule: c.asked.Verdict.Rule}
	}
	if c.callVerdict = verdict; err == nil && t.kind == fileTool {
		return nil // it has no effect until its attempt has been judged
	}
	if err == nil {
		if c.askAgain = c.askIfNeeded(ctx, verdict, nil); c.askAgain != nil {
			err = errRewritten
		}
	}
	switch {
	case err != nil && c.ran: // the audit record must describe the run that took place
		if c.askAgain != nil {
			err = errRewrittenAgain
		}
		c.call.Args, c.decision, c.verdict, c.askAgain = oldArgs, oldDecision, oldVerdict, nil
	case err == nil && t.kind == externalTool:
		err = c.recordStart(ctx, t)
	}
	return err
}
