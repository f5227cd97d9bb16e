package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/internal/engine/prompt"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/internal/tools"
	"github.com/paddock/paddock/internal/tools/call"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
)

// render joins a custom command's text with the output of its scripts.
func (w *worker) render(ctx context.Context, pieces []prompt.Piece) (string, error) {
	var text strings.Builder
	for _, piece := range pieces {
		if text.WriteString(piece.Text); piece.Script == "" {
			continue
		}
		output, err := w.runScript(w.withCaller(ctx), piece.Script)
		if err != nil {
			return "", err
		}
		text.WriteString(output)
	}
	return text.String(), nil
}

// runScript returns the text that replaces a !`script` in a custom command. The
// script comes from a file that the agent may have written, so it is judged as the
// model's own call would be. It runs before its turn begins, where nothing can wait
// for approval or be undone, so none of its writes is kept.
func (w *worker) runScript(ctx context.Context, script string) (string, error) {
	c := w.newCall(llm.ToolCall{ID: newCallID(), Name: tools.Execute, Args: argsOf("command", script)}, thread.Progress{})
	c.resultTokens = w.budget(w.conversation().Window).Prompt()
	t, why := c.admitScript()
	if why != nil {
		notice := fmt.Sprintf("`%s` was not run, because %v", script, why)
		record := c.outcomeRecord(c.entry(textParts(notice), true), why)
		w.log.Audit(&record)
		w.warn(notice)
		return "[" + notice + ".]", nil
	}
	intent := c.record(audit.Intent)
	w.log.Audit(&intent)
	if err := w.log.Sync(ctx); err != nil {
		return "", err
	}
	tried := c.try(ctx, t, func(ctx context.Context, script llm.ToolCall) ([]llm.Part, error) {
		return t.wrapped(call.With(ctx, unobserved{c}), script)
	})
	w.findSecrets()
	result := c.entry(maskParts(w.files.Masker(), tried.parts), tried.err != nil)
	record, output := c.outcomeRecord(result, tried.err), result.Message.Text()
	if status := exitLine.FindStringIndex(output); tried.err != nil {
		output += fmt.Sprintf("\n[`%s` failed: %v]", script, tried.err)
	} else if status != nil && *c.exitCode == 0 {
		output = output[status[1]:]
	}
	if tried.Set.Len()+tried.DroppedCount > 0 {
		notice := fmt.Sprintf("the writes of `%s` were not kept, because a custom command's scripts run only for their output", script)
		output, record.Detail = output+"\n[Note: "+notice+".]", cmp.Or(record.Detail, "its writes were not kept")
		w.warn(notice)
	}
	w.log.Audit(&record)
	return output, cmp.Or(w.log.Flush(context.WithoutCancel(ctx)), context.Cause(ctx))
}

// admitScript returns the execute tool, or why a custom command's script may not use it.
func (c *activeCall) admitScript() (*boundTool, error) {
	const instead = ": call execute if its output is needed"
	r := c.worker.run
	if !c.usesShell() {
		c.verdict = policy.Verdict{Mode: policy.Deny, Rule: "no sandbox is enabled"}
		return nil, errors.New("this agent has no sandbox")
	}
	t, verdict, err := c.validate()
	if c.verdict = verdict; err != nil {
		return nil, err
	}
	switch {
	case verdict.Mode != policy.Allow:
		return nil, fmt.Errorf("it needs approval under %s%s", verdict.Rule, instead)
	case r.agent.hasBeforeHook(tools.Execute):
		c.verdict = beforeHookVerdict
		return nil, errors.New("a hook must check it" + instead)
	case r.agent.unconfined:
		return nil, errors.New("the sandbox is unconfined" + instead)
	case len(r.agent.Jobs(r.Thread())) > 0: // dropping its writes would drop theirs too
		return nil, errors.New("the thread has background jobs" + instead)
	}
	return t, nil
}

var beforeHookVerdict = policy.Verdict{Mode: policy.Interrupt, Rule: "a " + beforeTool + " hook"}

// hasBeforeHook reports whether a hook checks a tool's calls. Hooks run only within a
// turn, so a prompt cannot use such a tool before its turn begins.
func (a *Agent) hasBeforeHook(tool string) bool {
	return slices.ContainsFunc(a.hooks.list, func(h Hook) bool { return h.runsFor(beforeTool, tool) })
}

// An unobserved call sends no output to the run's observers, who were never shown the call.
type unobserved struct{ *activeCall }

func (unobserved) Output(string) {}
