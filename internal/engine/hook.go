package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/note"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/internal/thread/window"
	"github.com/paddock/paddock/internal/tools"
	"github.com/paddock/paddock/internal/tools/shell"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/workspace"
)

// The moments at which hooks run.
const (
	beforeTool = "before_tool"
	afterTool  = "after_tool"
	turnEnd    = "turn_end"
)

// A Hook is a command that runs at some moment of a turn. See paddock.Hook.
type Hook struct {
	On      string
	Tools   []string
	Command string
	Timeout time.Duration
}

// String names the hook for a person and for the model.
func (h Hook) String() string {
	line := strings.Join(strings.Fields(h.Command), " ")
	if short := window.Head(line, 80); short != line {
		line = short + "…"
	}
	return "the " + h.On + " hook `" + line + "`"
}

// oneLine shortens a hook's or a grader's text for a warning, an error or a verdict.
func oneLine(text string) string {
	return window.Excerpt(strings.Join(strings.Fields(text), " "), " […] ", 150)
}

// runsFor reports whether the hook runs for a tool's calls at a moment.
func (h Hook) runsFor(on, tool string) bool {
	return h.On == on && (len(h.Tools) == 0 || slices.ContainsFunc(h.Tools, func(pattern string) bool {
		matches, _ := path.Match(pattern, tool) // the patterns have been checked
		return matches || pattern == tools.Task && slices.Contains(delegatingTools, tool)
	}))
}

func (h Hook) check() error {
	switch {
	case !slices.Contains([]string{beforeTool, afterTool, turnEnd}, h.On):
		return unknownName("event", h.On, []string{beforeTool, afterTool, turnEnd})
	case strings.TrimSpace(h.Command) == "" || strings.Contains(h.Command, "\x00"):
		return errors.New("its command is empty, or holds a NUL character")
	case h.Timeout < 0:
		return errors.New("its timeout is negative")
	case h.On == turnEnd && len(h.Tools) > 0:
		return errors.New("a turn_end hook runs for no call: remove its tools")
	}
	for _, name := range h.Tools {
		if !isName(strings.ReplaceAll(name, "*", "x")) {
			return fmt.Errorf("%q is not a tool's name: %s", name, nameRule)
		}
	}
	return nil
}

// A hookSet holds an agent's hooks, and what running them needs.
type hookSet struct {
	list []Hook
	// unavailable says why no hook can run, if none can.
	unavailable error
	// scripts denies writes to the files that the hooks run. It may be nil.
	scripts *rules.Set
	// apart changes no verdict. Narrowing by it gives a hook a sandbox of its own.
	apart *rules.Set
}

// setUpHooks must be called after the agent's sandbox has been opened.
func (a *Agent) setUpHooks(cfg Config) (err error) {
	for i, h := range cfg.Hooks {
		if err := h.check(); err != nil {
			return fmt.Errorf("hook %d: %w", i+1, err)
		}
	}
	if a.hooks.list = slices.Clone(cfg.Hooks); len(cfg.Hooks) == 0 {
		return nil
	}
	switch {
	case cfg.Sandbox == nil:
		a.hooks.unavailable = errors.New("hooks run only in the sandbox, which is not enabled: add \"sandbox: {enabled: true}\"")
	case a.unconfined:
		a.hooks.unavailable = errors.New("hooks run only in the sandbox: remove sandbox.unconfined")
	case a.shell == nil:
		a.hooks.unavailable = errors.New("hooks run only in the sandbox, which is unavailable: `paddock doctor` says why")
	}
	if a.hooks.unavailable != nil {
		return nil
	}
	if a.hooks.apart, err = rules.Compile([]policy.Rule{{Ops: policy.Read, Paths: []string{"/"}}}, rules.Options{Label: "hooks"}); err != nil {
		return err
	}
	if patterns := scriptPatterns(cfg.Hooks, a.shell.Workdir()); len(patterns) > 0 {
		deny := policy.Rule{Ops: policy.Write, Mode: policy.Deny, Paths: patterns}
		a.hooks.scripts, err = rules.Compile([]policy.Rule{deny}, rules.Options{Label: "the protection of hooks' scripts"})
	}
	return err
}

var globEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`)

// scriptPatterns matches the hooks' scripts. It matches all of a folder that is kept for
// hooks, since a file beside a script could take the place of a module that it imports.
func scriptPatterns(hooks []Hook, workdir string) (patterns []string) {
	for _, h := range hooks {
		for _, script := range shell.Scripts(h.Command, workdir) {
			pattern := globEscaper.Replace(script)
			if dir := path.Dir(pattern); strings.TrimPrefix(path.Base(dir), ".") == "hooks" {
				pattern = dir + "/**"
			}
			if !slices.Contains(patterns, pattern) && !strings.HasPrefix(workdir+"/", strings.TrimSuffix(script, "/")+"/") {
				patterns = append(patterns, pattern)
			}
		}
	}
	return patterns
}

// hooksFor returns the hooks that run at a moment for the calls of any of the tools. None
// runs for a hook's own call, or for a command that a person typed.
func (w *worker) hooksFor(on string, names ...string) (hooks []Hook) {
	for _, h := range w.run.agent.hooks.list {
		matches := slices.ContainsFunc(names, func(tool string) bool { return h.runsFor(on, tool) })
		if matches && !thread.IsHook(w.task) && !w.conversation().Typed {
			hooks = append(hooks, h)
		}
	}
	return hooks
}

// beforeHooks returns the hooks that check the call. A job may be a shell, so those that
// check commands also check its input.
func (c *activeCall) beforeHooks() []Hook {
	if c.sendsJobInput() {
		return c.worker.hooksFor(beforeTool, c.call.Name, tools.Execute)
	}
	return c.worker.hooksFor(beforeTool, c.call.Name)
}

// A hookRefusal is the error of a call that a hook does not let run.
type hookRefusal struct{ error }

// askHooks runs the call's before_tool hooks, and returns verdict as they tighten it. An
// error that is not a [hookRefusal] leaves the call open.
func (c *activeCall) askHooks(ctx context.Context, verdict policy.Verdict) (policy.Verdict, error) {
	w := c.worker
	for _, h := range c.beforeHooks() {
		// The arguments are part of the occasion, so a call that was edited is checked again.
		reply, err := w.runHook(ctx, h, c.call.ID+thread.Fingerprint(c.call), hookInput{call: &c.call})
		if err != nil {
			return verdict, err
		}
		var refusal error
		switch {
		case reply.Refuses || reply.Stops:
			refusal = fmt.Errorf("%v refused this call: %s", h, reply.Reason)
		case reply.Failure != "":
			refusal = fmt.Errorf("this call was refused, because %v failed: %s", h, reply.Failure)
		case reply.Asks && verdict.Mode == policy.Allow:
			verdict = policy.Verdict{Mode: policy.Interrupt, Rule: fmt.Sprintf("%v (%s)", h, oneLine(reply.Reason))}
		}
		c.hookAsks = c.hookAsks || reply.Asks
		if refusal != nil {
			c.verdict = policy.Verdict{Mode: policy.Deny, Rule: fmt.Sprintf("%v (%s)", h, oneLine(cmp.Or(reply.Failure, reply.Reason)))}
			return c.verdict, hookRefusal{refusal}
		}
	}
	return verdict, nil
}

// askHooksAgain is askHooks for arguments that middleware has changed. The call has
// begun by then, so it cannot wait for a decision on a hook's writes.
func (c *activeCall) askHooksAgain(ctx context.Context, verdict policy.Verdict) (policy.Verdict, error) {
	c.hookAsks = false
	verdict, err := c.askHooks(ctx, verdict)
	if errors.Is(err, errPaused) {
		c.worker.run.withdrawCallsOf(func(other *thread.Conversation) bool {
			return thread.IsHook(other.Task) && thread.Owner(other.Task) == c.worker.task
		})
		err = errors.New("middleware changed this call's arguments, and a hook's writes for them need approval, so it did not run")
	}
	return verdict, err
}

// runAfterHooks runs the after_tool hooks that the calls of the latest reply are still owed.
func (w *worker) runAfterHooks(ctx context.Context) error {
	if len(w.run.agent.hooks.list) == 0 {
		return nil
	}
	for _, done := range w.conversation().Completed {
		for _, h := range w.hooksFor(afterTool, done.Call.Name) {
			if _, err := w.runHook(ctx, h, done.Call.ID, hookInput{call: &done.Call, done: &done}); err != nil {
				return err
			}
		}
	}
	return nil
}

// runTurnEndHooks reports whether the hooks let the turn end. If not, it has sent the agent back to work.
func (w *worker) runTurnEndHooks(ctx context.Context) (mayEnd bool, err error) {
	var reasons []string
	var stopper string
	c := w.conversation()
	for _, h := range w.hooksFor(turnEnd, "") {
		reply, err := w.runHook(ctx, h, lastReplyID(c), hookInput{reply: w.lastReply(), sentBack: c.HookRounds > 0})
		switch {
		case err != nil:
			return false, err
		case reply.Stops:
			stopper = fmt.Sprintf("%v stopped the run: %s", h, reply.Reason)
		case reply.Refuses:
			reasons = append(reasons, fmt.Sprintf("%v says: %s", h, reply.Reason))
		}
	}
	switch {
	case len(reasons) == 0:
		return true, nil
	case stopper != "": // one hook may keep the agent from working, but not overrule another's refusal
		return false, hookStop{fmt.Errorf("%s. Still, %s", stopper, oneLine(reasons[0]))}
	case c.HookRounds >= w.run.agent.limits.Repeats:
		return false, Errorf(ErrLimit, "stopped after hooks sent the agent back to work %d times: send a prompt to go on, or raise limits.repeats. Still, %s",
			c.HookRounds, oneLine(reasons[0]))
	}
	return false, w.sendBack(ctx, thread.ByHook, "Your turn cannot end yet, because "+strings.Join(reasons, "\n\nAlso, "))
}

// lastReplyID returns the id of the model's latest message.
func lastReplyID(c thread.Conversation) string {
	for _, m := range slices.Backward(c.Messages) {
		if m.Role == llm.Assistant {
			return m.ID
		}
	}
	return ""
}

// reportHook tells the model and the person what a hook has said and done, once. It
// returns an error if the hook stops the run.
func (w *worker) reportHook(h Hook, id string, in hookInput, run thread.HookRun) error {
	reply, subject := run.Reply, "At the end of your turn"
	if in.call != nil {
		subject = "For your " + in.call.Name + " call"
	}
	if reply.Warning != "" {
		w.warn(fmt.Sprintf("From %v: %s", h, reply.Warning))
	}
	if reply.Failure != "" {
		w.warn(fmt.Sprintf("A hook failed, %v: %s", h, oneLine(reply.Failure)))
	}
	var facts []string
	if run.Applied != nil && !changesOnlyTimes(*run.Applied) {
		facts = append(facts, "changed these files, so read them again before you edit or rely on them: "+listChanges(*run.Applied))
	}
	stops := reply.Stops && h.On != turnEnd
	switch {
	case stops:
		facts = append(facts, "stopped the run: "+reply.Reason)
	case reply.Refuses && h.On == afterTool:
		facts = append(facts, "found a problem. The call's effects stand: "+reply.Reason)
	case reply.Failure != "" && h.On == afterTool:
		facts = append(facts, "failed, so its work may not be done: "+reply.Failure)
	}
	if reply.Context != "" {
		facts = append(facts, "says: "+reply.Context)
	}
	if len(facts) == 0 || readState(w.log, func(state *thread.State) bool { return state.HasID(note.Prefix + id) }) {
		return nil
	}
	entry := w.note(fmt.Sprintf("%s, %v %s", subject, h, strings.Join(facts, "\nIt also ")))
	entry.Message.ID = note.Prefix + id
	maskMessage(w.files.Masker(), entry.Message)
	if w.log.Append(entry); stops {
		return hookStop{fmt.Errorf("%v stopped the run: %s", h, reply.Reason)}
	}
	return nil
}

// changesOnlyTimes reports whether a set leaves every file's content as it was, as a
// formatter's does if it rewrites files that were in order.
func changesOnlyTimes(set workspace.ChangeSet) bool {
	return len(set.Git) == 0 && set.Modified == set.Len() && len(set.Preview) == set.Len() && !slices.ContainsFunc(set.Preview, func(c workspace.Change) bool {
		return c.Before.Kind != c.After.Kind || c.Before.Hash != c.After.Hash || c.Before.Mode != c.After.Mode
	})
}

// A hookStop is the error of a run that a hook has stopped.
type hookStop struct{ error }

func isHookStop(err error) bool {
	_, ok := errors.AsType[hookStop](err)
	return ok
}
