package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/internal/thread/window"
	"github.com/paddock/paddock/internal/tools/call"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
)

// An activeCall takes one tool call from where the log left it to a result or a pause.
type activeCall struct {
	worker *worker
	// proposed is the model's call, and call what runs after any edit.
	proposed, call llm.ToolCall
	resultTokens   int

	asked    *thread.Ask
	decision *thread.Decision
	started  bool

	verdict  policy.Verdict
	began    time.Time
	touched  []string
	target   string // see thread.Ask
	exitCode *int
	output   json.RawMessage
	// halt is set by a subagent that leaves the call open, whatever middleware returns.
	halt error
}

var unruled = policy.Verdict{Rule: "no rule applies"}

func (w *worker) newCall(proposed llm.ToolCall, progress thread.Progress) *activeCall {
	c := &activeCall{worker: w, proposed: proposed, call: proposed, verdict: unruled, began: time.Now()}
	c.recall(progress)
	return c
}

// recall takes up what the log holds of the call.
func (c *activeCall) recall(progress thread.Progress) {
	c.asked, c.decision, c.started = progress.Ask, progress.Decision, progress.Started
	if c.asked != nil {
		c.call, c.verdict = c.asked.Call, c.asked.Verdict
	}
	if c.decided(decisionEdit) {
		c.call.Name, c.call.Args = cmp.Or(c.decision.Tool, c.call.Name), c.decision.Args
	}
}

func (c *activeCall) decided(t string) bool {
	return c.decision != nil && c.decision.Type == t
}

func (c *activeCall) isParallel() bool {
	t := c.worker.tools[c.call.Name]
	return t != nil && (t.spec.ReadOnly && t.kind != threadTool || t.kind == taskTool)
}

// perform returns nil once the call has a result, good or bad.
func (c *activeCall) perform(ctx context.Context) error {
	c.began = time.Now()
	switch {
	case c.asked != nil && c.decision == nil:
		return errPaused
	case c.started:
		c.withdraw()
		return nil
	case c.decided(decisionReject):
		c.reject(cmp.Or(c.decision.Message, "none was given"))
		return nil
	case c.decided(decisionRespond):
		return c.finish(ctx, textParts(c.decision.Message), nil)
	case c.asked != nil && c.asked.Held != nil:
		c.exitCode, c.began = c.asked.Held.ExitCode, c.began.Add(-time.Duration(c.asked.Held.DurationMS*float64(time.Millisecond)))
		return c.land(ctx, *c.asked.Set, true, c.asked.Held.Parts)
	}

	t, screened, err := c.vet()
	switch {
	case errors.Is(err, errRejectedBefore):
		c.reject("")
		return nil
	case err != nil:
		return c.finish(ctx, nil, err)
	case t.kind == fileTool:
		return c.performFileTool(ctx, t, screened)
	}
	return c.performOnce(ctx, t, screened)
}

// performFileTool runs a tool that only stages, and keeps its result from the
// model until the verdicts that it met are satisfied.
func (c *activeCall) performFileTool(ctx context.Context, t *boundTool, screened policy.Verdict) error {
	tried := c.try(ctx, t, t.wrapped)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if ask := c.askAbout(t, screened, tried); ask != nil {
		return c.park(ask)
	}
	if tried.err == nil && c.decision != nil {
		tried.err = c.checkUnchanged(context.WithoutCancel(ctx), tried.Set)
	}
	if tried.err != nil {
		return c.finish(ctx, nil, tried.err)
	}
	return c.land(ctx, tried.Set, tried.strictest.Mode == policy.Interrupt, tried.parts)
}

// performOnce runs a tool that cannot be tried, and holds those of its writes that need a person.
func (c *activeCall) performOnce(ctx context.Context, t *boundTool, screened policy.Verdict) error {
	if ask := c.ask(screened, nil); ask != nil {
		return c.park(ask)
	}
	if t.kind == outsideTool {
		if err := c.announce(ctx, t); err != nil {
			return err
		}
	}
	tried := c.try(ctx, t, t.wrapped)
	switch {
	case c.halt != nil:
		return c.halt
	case tried.err != nil && ctx.Err() != nil && t.spec.ReadOnly:
		return context.Cause(ctx)
	}
	if tried.strictest.Mode > c.verdict.Mode || c.verdict == unruled {
		c.verdict = tried.strictest
	}

	// It has run, so its outcome is recorded even if the run was cancelled meanwhile.
	ctx = context.WithoutCancel(ctx)
	var err error
	switch parts := slices.Concat(tried.parts, tried.remarks()); {
	case tried.err != nil:
		err = c.finish(ctx, parts, tried.err)
	case tried.Verdict.Mode == policy.Interrupt:
		err = c.park(c.hold(tried.Staged, parts))
	default:
		err = c.land(ctx, tried.Set, false, parts)
	}
	return cmp.Or(c.worker.log.Flush(ctx), err)
}

// announce stores the call before it runs. If it may have effects, that is
// what keeps it from running twice.
func (c *activeCall) announce(ctx context.Context, t *boundTool) error {
	w := c.worker
	if t.spec.ReadOnly {
		return w.log.Flush(ctx)
	}
	c.started = true
	record := c.record(audit.Intent)
	w.log.Audit(&record, w.own(&thread.Entry{Kind: thread.KindStart, Call: c.call.ID}))
	return w.log.Sync(ctx)
}

// An attempt is what a tool returned and staged. Nothing of it has landed.
type attempt struct {
	gate.Staged
	parts []llm.Part
	err   error
	// strictest is of all the verdicts that the call met, not only of its writes.
	strictest policy.Verdict
}

func (c *activeCall) try(ctx context.Context, t *boundTool, run ToolFunc) (tried attempt) {
	reads := gate.DenyInterrupts
	if t.kind == fileTool {
		reads = gate.RecordInterrupts
	}
	view := c.worker.files.View(reads)
	defer func() {
		if p := recover(); p != nil {
			tried = attempt{err: fmt.Errorf("the tool panicked: %v", p), strictest: view.Verdict()}
		}
	}()
	tried.parts, tried.err = run(call.With(gate.WithView(ctx, view), c), c.call)
	if tried.err == nil {
		tried.Staged, tried.err = view.Finalize(context.WithoutCancel(ctx))
	}
	tried.strictest, c.touched, c.target = view.Verdict(), view.Touched(), view.Target()
	for _, met := range slices.Concat(tried.Dropped, []policy.Verdict{tried.Verdict}) {
		if met.Mode > tried.strictest.Mode {
			tried.strictest = met
		}
	}

	switch {
	case tried.err != nil:
	case tried.Verdict.Mode == policy.Deny:
		tried.err = fmt.Errorf("none of this call's writes were kept, because it also deletes files and could lose data: %w", &gate.DeniedError{Verdict: tried.Verdict})
	case t.kind == fileTool && tried.strictest.Mode == policy.Deny:
		tried.err = &gate.DeniedError{Verdict: tried.strictest}
	}
	return tried
}

// remarks tells the model which writes the rules dropped.
func (a attempt) remarks() []llm.Part {
	if a.DroppedCount == 0 {
		return nil
	}
	text := "\n[These writes were denied and did not happen, whatever the output says:"
	shown := a.Dropped[:min(len(a.Dropped), 10)]
	for _, verdict := range shown {
		text += "\n  " + verdict.Path + ", by " + verdict.Rule
	}
	if a.DroppedCount > len(shown) {
		text += fmt.Sprintf("\n  and %d more", a.DroppedCount-len(shown))
	}
	return textParts(text + "]")
}

func currentCall(ctx context.Context) *activeCall { return call.From(ctx).(*activeCall) }

// The methods of call.Call follow.

func (c *activeCall) ID() string          { return c.call.ID }
func (c *activeCall) AcceptsImages() bool { return c.worker.model.Images }
func (c *activeCall) ResultBudget() int   { return c.resultTokens * window.BytesPerToken }
func (c *activeCall) Exited(code int)     { c.exitCode = &code }

func (c *activeCall) Emit(value json.RawMessage) {
	c.worker.emit(Event{Type: eventCustom, CallID: c.call.ID, Value: value})
}

func (c *activeCall) Output(text string) {
	c.worker.emit(Event{Type: eventOutput, CallID: c.call.ID, Text: text})
}

func (c *activeCall) Connecting(ctx context.Context, address string, verdict policy.Verdict) error {
	w := c.worker
	w.log.Audit(&audit.Record{
		Event: audit.Connect, Run: w.run.id, User: w.log.Row().Owner, Subagent: w.subagent, CallID: c.call.ID,
		Tool: c.call.Name, Args: argsOf("address", address), Decision: verdict.Mode.String(), Rule: verdict.Rule,
	})
	return w.log.Flush(ctx)
}
