package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/internal/engine/prompt"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/internal/thread/window"
	"github.com/paddock/paddock/internal/tools/call"
	"github.com/paddock/paddock/internal/tools/shell"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
)

// An activeCall advances one tool call from its state in the log to a result or
// a pause.
type activeCall struct {
	worker *worker
	// proposed is the call that the model made. call is what runs, after any edit
	// by a reviewer or by middleware.
	proposed, call llm.ToolCall
	resultTokens   int

	asked    *thread.Ask
	decision *thread.Decision
	started  bool
	hookAsks bool // a hook requires approval, for which no grant can stand

	// admitting guards what [activeCall.admit] changes, since middleware may call
	// the tool from several goroutines.
	admitting sync.Mutex
	rewritten bool        // middleware changed the arguments
	ran       bool        // middleware has called the tool
	askAgain  *thread.Ask // the approval that the changed arguments need

	// callVerdict is the verdict on the name and arguments alone.
	callVerdict policy.Verdict
	required    []gate.Requirement // the approvers that the latest attempt needs
	seen        []thread.Version
	dropped     []policy.Verdict // the first of the writes that the rules denied
	verdict     policy.Verdict
	began       time.Time
	access      prompt.Access
	target      string // the file that a link leads to; see thread.Ask
	exitCode    *int
	output      json.RawMessage
	jobs        []string // whose writes may be among the call's
	// halt is set when a subagent stops without finishing. The call then stays
	// open, whatever middleware returns.
	halt error
}

var noRule = policy.Verdict{Rule: "no rule applies"}

func (w *worker) newCall(proposed llm.ToolCall, progress thread.Progress) *activeCall {
	c := &activeCall{worker: w, proposed: proposed, call: proposed, verdict: noRule, began: time.Now()}
	c.restore(progress)
	return c
}

// restore loads the call's progress from the log.
func (c *activeCall) restore(progress thread.Progress) {
	c.asked, c.decision, c.started = progress.Ask, progress.Decision, progress.Started
	if c.asked != nil {
		c.call, c.verdict, c.rewritten = c.asked.Call, c.asked.Verdict, c.asked.Rewritten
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

// perform runs or resumes the call. It returns nil once the call has a result,
// even a failed one. An error means that the call is still open.
func (c *activeCall) perform(ctx context.Context) error {
	err := c.advance(ctx)
	if t := c.worker.tools[c.call.Name]; err == nil && t != nil && !t.spec.ReadOnly {
		c.worker.run.syncJobs(ctx)
	}
	return err
}

func (c *activeCall) advance(ctx context.Context) error {
	c.began = time.Now()
	switch {
	case c.asked != nil && c.decision == nil:
		return errPaused
	case c.started:
		c.withdraw()
		return nil
	case c.decided(decisionReject):
		c.reject(ctx, cmp.Or(c.decision.Message, "none was given"))
		return nil
	case c.decided(decisionRespond):
		return c.finish(ctx, textParts(c.decision.Message), nil)
	case c.asked != nil && c.asked.Held != nil:
		c.exitCode, c.began = c.asked.Held.ExitCode, c.began.Add(-time.Duration(c.asked.Held.DurationMS*float64(time.Millisecond)))
		return c.applyHeld(ctx)
	}

	t, callVerdict, err := c.validate()
	if err == nil {
		callVerdict, err = c.askHooks(ctx, callVerdict)
		if _, refused := errors.AsType[hookRefusal](err); err != nil && !refused {
			return err
		}
	}
	switch c.callVerdict = callVerdict; {
	case errors.Is(err, errRejectedBefore):
		c.reject(ctx, "")
		return nil
	case err != nil:
		return c.finish(ctx, nil, err)
	case t.kind == fileTool:
		return c.performFileTool(ctx, t)
	}
	return c.performOnce(ctx, t)
}

// performFileTool runs a tool that only reads files and stages writes. If the
// tool needed approval for any of that, its result is discarded, and it runs
// again once approved.
func (c *activeCall) performFileTool(ctx context.Context, t *boundTool) error {
	tried := c.try(ctx, t, t.wrapped)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if ask := c.askAboutAttempt(ctx, t, c.callVerdict, tried); ask != nil {
		return c.pause(ask)
	}
	if tried.err == nil && c.decision != nil {
		tried.err = c.checkUnchanged(context.WithoutCancel(ctx), tried.Set)
	}
	if tried.err != nil {
		return c.finish(ctx, nil, tried.err)
	}
	return c.applyWrites(ctx, tried.Set, tried.strictest.Mode == policy.Interrupt, tried.parts)
}

// performOnce runs a tool that cannot safely run twice. If its writes need
// approval, they are held with its result.
func (c *activeCall) performOnce(ctx context.Context, t *boundTool) error {
	if ask := c.askIfNeeded(ctx, c.callVerdict, nil); ask != nil {
		return c.pause(ask)
	}
	if t.kind == externalTool {
		if err := c.recordStart(ctx, t); err != nil {
			return err
		}
	}
	tried := c.try(ctx, t, t.wrapped)
	if c.usesShell() { // it may have run for long
		c.worker.findSecrets()
	}
	switch {
	case c.halt != nil:
		return c.halt
	case c.askAgain != nil:
		return c.pause(c.askAgain)
	case tried.err != nil && ctx.Err() != nil && t.spec.ReadOnly:
		return context.Cause(ctx)
	}
	if gate.Outranks(tried.strictest, c.verdict) || c.verdict == noRule {
		c.verdict = tried.strictest
	}

	// The tool has run, so record its outcome even if the run was cancelled
	// meanwhile.
	ctx = context.WithoutCancel(ctx)
	var err error
	switch parts := c.withVerdict(tried); {
	case tried.err != nil:
		err = c.finish(ctx, parts, tried.err)
	case tried.Verdict.Mode == policy.Interrupt:
		err = c.pause(c.hold(tried.Staged, maskParts(c.worker.files.Masker(), parts)))
	default:
		err = c.applyWrites(ctx, tried.Set, false, parts)
	}
	return cmp.Or(c.worker.log.Flush(ctx), err)
}

// recordStart commits the log before a call runs. For a tool that may have side
// effects it also stores a start entry, which keeps the call from running again
// after a crash.
func (c *activeCall) recordStart(ctx context.Context, t *boundTool) error {
	w := c.worker
	if t.spec.ReadOnly {
		return w.log.Flush(ctx)
	}
	c.started = true
	record := c.record(audit.Intent)
	w.log.Audit(&record, w.tag(&thread.Entry{Kind: thread.KindStart, Call: c.call.ID}))
	return w.log.Sync(ctx)
}

// An attempt is what a tool returned and staged. None of its writes have been
// applied.
type attempt struct {
	gate.Staged
	parts []llm.Part
	err   error
	// strictest is the strictest verdict on any of the call's reads and writes.
	strictest policy.Verdict
}

func (c *activeCall) try(ctx context.Context, t *boundTool, run ToolFunc) (tried attempt) {
	reads := gate.DenyInterrupts
	if t.kind == fileTool {
		reads = gate.RecordInterrupts
	}
	view, proposed := c.worker.files.View(reads), c.call
	if t.kind == fileTool && !c.worker.hasToolMiddleware { // all that it returns comes through the view
		view.FindSecretsWhenNeeded()
	} else {
		view.FindSecrets()
	}
	shared := c.worker.run.agent.gate.SharesFiles()
	if shared {
		view.RecordPartialReads()
	}
	if shared && t.kind == fileTool && !c.worker.hasToolMiddleware {
		view.RememberLookups()
	}
	if c.worker.hasToolMiddleware { // which could change the arguments in place
		proposed.Args = slices.Clone(proposed.Args)
	}
	defer func() {
		if p := recover(); p != nil {
			tried = attempt{err: fmt.Errorf("the tool panicked: %v", p), strictest: view.Verdict()}
		}
	}()
	tried.parts, tried.err = run(call.With(gate.WithView(ctx, view), c), proposed)
	if tried.err == nil {
		tried.Staged, tried.err = view.Finalize(context.WithoutCancel(ctx))
	}
	if path := view.Masked(); path != "" && tried.err == nil {
		tried.parts = slices.Concat(tried.parts, textParts(fmt.Sprintf(maskWritten, path)))
	}
	c.findApprovers(context.WithoutCancel(ctx), view, &tried)
	// A read that fails on a binary file or a bad offset counts, or else nothing
	// could clear a conflict on such a file.
	if tried.err == nil || t.spec.ReadOnly {
		c.noteReads(view, shared)
	}
	c.dropped = tried.Dropped
	tried.strictest, c.target = view.Verdict(), view.Target()
	c.access.Folders, c.access.Files = view.Touched()
	for _, met := range slices.Concat(tried.Dropped, []policy.Verdict{tried.Verdict}) {
		if gate.Outranks(met, tried.strictest) {
			tried.strictest = met
		}
	}

	switch {
	case tried.err != nil:
	case tried.Verdict.Mode == policy.Deny:
		tried.err = fmt.Errorf("%w. None of this call's writes were kept, because %s", &gate.DeniedError{Verdict: tried.Verdict}, tried.Refusal)
	case t.kind == fileTool && tried.strictest.Mode == policy.Deny:
		tried.err = &gate.DeniedError{Verdict: tried.strictest}
	default:
		tried.err = c.checkSaves(ctx, view, tried.Set)
		if tried.err == nil && shared && tried.Set.Len() > 0 && !c.usesShell() { // a command works on the files as they are now
			tried.err = view.CheckSeen(context.WithoutCancel(ctx), tried.Set, c.worker.log)
		}
		if tried.err != nil && t.kind != fileTool {
			tried.err = fmt.Errorf("%w. The call ran, but none of its writes were kept", tried.err)
		}
	}
	return tried
}

// withVerdict puts what became of an attempt's writes before its result.
func (c *activeCall) withVerdict(tried attempt) []llm.Part {
	parts := tried.parts
	if tried.DroppedCount > 0 {
		parts = c.withoutSuccess(parts)
	}
	if len(c.jobs) > 0 && (!tried.Set.Empty() || tried.DroppedCount > 0) {
		parts = slices.Concat(textParts("[This call's writes may include those of "+strings.Join(c.jobs, ", ")+"]\n"), parts)
	}
	return slices.Concat(tried.deniedWritesNote(), parts)
}

// withoutSuccess keeps a command's result from saying that it succeeded.
func (c *activeCall) withoutSuccess(parts []llm.Part) []llm.Part {
	parts = slices.Clone(parts)
	for i := 0; c.exitCode != nil && *c.exitCode == 0 && i < len(parts); i++ {
		parts[i].Text = shell.WithoutSuccess(parts[i].Text)
	}
	return parts
}

// deniedWritesNote tells the model which writes the rules denied.
func (a attempt) deniedWritesNote() []llm.Part {
	if a.DroppedCount == 0 {
		return nil
	}
	text := deniedHeading
	shown := a.Dropped[:min(len(a.Dropped), 10)]
	for _, verdict := range shown {
		text += "\n  " + verdict.Path + ", by " + verdict.Rule
	}
	if a.DroppedCount > len(shown) {
		text += fmt.Sprintf("\n  and %d more", a.DroppedCount-len(shown))
	}
	return textParts(text + "]\n")
}

func currentCall(ctx context.Context) *activeCall { return call.From(ctx).(*activeCall) }

// The methods of call.Call follow.

func (c *activeCall) ID() string          { return c.call.ID }
func (c *activeCall) AcceptsImages() bool { return c.worker.model.Images }
func (c *activeCall) ResultBudget() int   { return c.resultTokens * window.BytesPerToken }
func (c *activeCall) Exited(code int)     { c.exitCode = &code }

func (c *activeCall) Emit(value json.RawMessage) {
	c.worker.emit(Event{Type: eventCustom, CallID: c.call.ID, Value: c.worker.files.Masker().JSON(value)})
}

func (c *activeCall) Output(text string) {
	c.worker.emit(Event{Type: eventOutput, CallID: c.call.ID, Text: text})
}

func (c *activeCall) Connecting(ctx context.Context, attempt call.Connection, verdict policy.Verdict) error {
	return c.worker.run.auditConnection(ctx, audit.Record{Subagent: c.worker.subagent, CallID: c.call.ID, Tool: c.call.Name}, attempt, verdict)
}

// auditConnection completes and stores a record that says who is connecting.
func (r *Run) auditConnection(ctx context.Context, record audit.Record, attempt call.Connection, verdict policy.Verdict) error {
	record.Event, record.Run, record.User = audit.Connect, r.id, r.user
	masked := r.files.Masker().String
	attempt.Address, attempt.Method, attempt.Path = masked(attempt.Address), masked(attempt.Method), masked(attempt.Path)
	record.Args, _ = json.Marshal(attempt) // it holds only strings
	record.Decision, record.Rule = verdict.Mode.String(), verdict.Rule
	r.log.Audit(&record)
	return r.log.Flush(ctx)
}
