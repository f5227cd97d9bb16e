package engine

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/internal/thread/window"
	"github.com/paddock/paddock/internal/tools/builtin"
	"github.com/paddock/paddock/internal/tools/call"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/workspace"
)

// applyWrites applies a call's writes and records its result in the same
// commit.
func (c *activeCall) applyWrites(ctx context.Context, set workspace.ChangeSet, approved bool, parts []llm.Part) error {
	if set.Empty() {
		return c.finish(ctx, parts, nil)
	}
	w := c.worker
	result := c.result(ctx, parts, nil)
	err := applySet(ctx, w.files, set, approved, &journal{
		log: w.log, origin: *w.tag(&thread.Entry{Call: c.call.ID}), message: result, record: c.outcomeRecord(result, nil), began: time.Now(),
	})
	if err == nil {
		return nil
	}
	// Leave the call open, so that cancelling a run does not lose approved writes.
	if ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx))) {
		return context.Cause(ctx)
	}
	if c.started || c.asked != nil && c.asked.Held != nil {
		return c.finish(ctx, parts, fmt.Errorf("%w. The call ran, but none of its writes were kept", err))
	}
	return c.finish(ctx, nil, err)
}

// finish records the result of a call that has no writes to apply. If err is an
// outage, finish returns it and leaves the call open to be resumed.
func (c *activeCall) finish(ctx context.Context, parts []llm.Part, err error) error {
	if isOutage(err) {
		return err
	}
	if denied, ok := errors.AsType[*gate.DeniedError](err); ok {
		c.verdict = denied.Verdict
	}
	result := c.result(ctx, parts, err)
	record := c.outcomeRecord(result, err)
	c.worker.log.Audit(&record, result)
	return nil
}

// reject records that a reviewer rejected the call. An empty reason means that
// the model repeated a call which was rejected earlier.
func (c *activeCall) reject(ctx context.Context, reason string) {
	text := "A person rejected this call, and nothing was changed. Their reason: " + reason + "\nDo not make the same call again."
	var output []llm.Part
	if c.asked != nil && c.asked.Held != nil {
		text = "This call ran, but a person rejected its writes, so none was kept. Their reason: " + reason
		if !c.pollsJob() {
			text += "\nDo not make the same call again."
		}
		// Another tool's result would claim that the rejected work was done.
		if c.exitCode = c.asked.Held.ExitCode; c.exitCode != nil || c.usesShell() {
			output = slices.Concat(textParts("\n"), c.withoutSuccess(c.asked.Held.Parts))
		}
	}
	if c.asked != nil && c.asked.Verdict.Rule == builtin.QuestionRule {
		text = "The person declined to answer. Their reason: " + reason + "\nDo not ask this again."
	}
	if c.decision != nil && c.decision.Expired {
		text = "This call was not approved in time, so it was rejected and none of its writes was kept: " + reason + ".\nDo not make the same call again."
	}
	if reason == "" {
		text = errRejectedBefore.Error()
		c.verdict = policy.Verdict{Mode: policy.Deny, Rule: "a person's earlier rejection of the same call"}
	}
	result := c.entry(c.fitResult(ctx, append(textParts(text), output...)), true)
	result.Rejected = true
	record := c.outcomeRecord(result, errors.New(text))
	c.worker.log.Audit(&record, result)
}

// withdraw closes a call that was superseded by new input, or started by a run
// that was aborted. The result says whether the call ran.
func (c *activeCall) withdraw() {
	text, outcome := "This call was withdrawn when a new message arrived. Nothing of it is pending.", outcomeError
	var output string
	if c.asked != nil && c.asked.Held != nil {
		text = "This call ran, but a new message arrived before its writes were approved, so none was kept. Its other effects stand."
		c.exitCode, c.began = c.asked.Held.ExitCode, c.began.Add(-time.Duration(c.asked.Held.DurationMS*float64(time.Millisecond)))
		if printed, _, _ := HeldOutcome(c.asked.Held); c.exitCode != nil {
			output = fmt.Sprintf("\nThe command's exit code was %d, and its output was:\n%s", *c.exitCode, cmp.Or(printed, "<no output>"))
		}
	} else if c.started {
		text, outcome = "Outcome unknown: this call had started when the run was aborted, and it was not run again. "+
			"Check whether it took effect before you repeat it.", outcomeUnknown
	}
	result := c.entry(textParts(text+output), true)
	record := c.outcomeRecord(result, errors.New(text))
	record.Outcome = outcome
	c.worker.log.Audit(&record, result)
}

// result returns the entry that tells the model how the call went.
func (c *activeCall) result(ctx context.Context, parts []llm.Part, err error) *thread.Entry {
	var heading []string
	if err != nil {
		heading, parts = append(heading, "Error: "+err.Error()), c.withoutSuccess(parts)
	}
	// What middleware adds may be a secret, so the model is not shown its version.
	if !c.rewritten && (c.call.Name != c.proposed.Name || !bytes.Equal(c.call.Args, c.proposed.Args)) {
		args := window.Excerpt(string(c.call.Args), "[…]", c.resultTokens/2)
		heading = append(heading, fmt.Sprintf("[A person edited this call. What ran was %s with %s]", c.call.Name, args))
	} else if c.rewritten && c.decision != nil && c.asked.Held == nil {
		heading = append(heading, "[This call's arguments were changed, and a person approved the change]")
	}
	if len(heading) > 0 {
		if len(parts) > 0 {
			heading = append(heading, "")
		}
		parts = append(textParts(strings.Join(heading, "\n")), parts...)
	}
	entry := c.entry(c.fitResult(ctx, maskParts(c.worker.files.Masker(), parts)), err != nil)
	if entry.Seen = c.seen; err == nil {
		entry.Output = c.output
		c.addFolderInstructions(ctx, entry)
	}
	return entry
}

func (c *activeCall) entry(parts []llm.Part, failed bool) *thread.Entry {
	verdict := c.verdict
	return c.worker.tag(&thread.Entry{Kind: thread.KindMessage, Verdict: &verdict, ExitCode: c.exitCode, Message: &llm.Message{
		ID: newID(), Role: llm.Tool, CallID: c.proposed.ID, ToolName: c.proposed.Name, Parts: parts, Failed: failed,
	}})
}

// baseRecord returns an audit record without the run, user and subagent. Crash
// recovery uses it for a call that has no worker.
func (c *activeCall) baseRecord(event audit.Event) audit.Record {
	record := audit.Record{
		Event: event, CallID: c.call.ID, Tool: c.call.Name, Args: c.call.Args,
		Decision: c.verdict.Mode.String(), Rule: c.verdict.Rule, ExitCode: c.exitCode,
	}
	if c.decision != nil {
		record.Interrupt = c.decision.Interrupt
		if c.verdict.Mode != policy.Deny {
			record.Decision = c.decision.Type
		}
	}
	return record
}

func (c *activeCall) record(event audit.Event) audit.Record {
	record := c.baseRecord(event)
	record.Run, record.User, record.Subagent = c.worker.run.id, c.worker.run.user, c.worker.subagent
	record.Mode = c.worker.run.auditedMode()
	if record.Sandbox = c.tier(); c.rewritten {
		record.Args = c.worker.files.Masker().JSON(record.Args)
	}
	record.Denied = c.deniedPaths()
	return record
}

// maxDenied limits the paths in [audit.Record.Denied].
const maxDenied = 20

// deniedPaths returns the first paths that the rules kept from the call.
func (c *activeCall) deniedPaths() (paths []string) {
	verdicts := c.dropped
	if c.asked != nil && c.asked.Held != nil {
		verdicts = c.asked.Held.Dropped
	}
	for _, verdict := range append([]policy.Verdict{c.verdict}, verdicts...) {
		if verdict.Mode != policy.Deny || verdict.Path == "" || len(paths) == maxDenied {
			continue
		}
		if path := c.worker.files.Masker().String(verdict.Path); !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths
}

func (c *activeCall) outcomeRecord(result *thread.Entry, err error) audit.Record {
	record := c.record(audit.Call)
	record.Outcome, record.DurationMS, record.ResultHash = outcomeOK, millisecondsSince(c.began), thread.Hash(result.Message.Text())
	if err != nil {
		record.Outcome, record.Detail = outcomeError, err.Error()
	}
	if quoting, ok := errors.AsType[*call.QuotingError](err); ok {
		record.Detail = strings.Replace(record.Detail, quoting.Quote, "[left out]", 1)
	}
	record.Detail = c.worker.files.Masker().String(record.Detail)
	return record
}

// argsOf returns a JSON object with one key, for an audit record's arguments.
func argsOf[T string | []string](key string, value T) json.RawMessage {
	args, _ := json.Marshal(map[string]T{key: value}) // strings always encode
	return args
}
