package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/internal/tools"
	"github.com/paddock/paddock/internal/tools/builtin"
	"github.com/paddock/paddock/internal/tools/call"
	"github.com/paddock/paddock/internal/tools/shell"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/workspace"
)

var errRejectedBefore = errors.New("a person has already rejected this exact call, so it was refused without asking again: do something else, or stop and explain")

// validate checks a call using only its name and arguments. It returns the tool
// and the verdict on the call, or an error if the call cannot run.
func (c *activeCall) validate() (*boundTool, policy.Verdict, error) {
	w := c.worker
	t := w.tools[c.call.Name]
	if t == nil {
		c.verdict = policy.Verdict{Mode: policy.Deny, Rule: "the agent has no such tool"}
	}
	switch {
	case c.call.Malformed != "":
		return nil, noRule, &call.QuotingError{Reason: "the call is malformed. ", Quote: c.call.Malformed}
	case t == nil:
		return nil, noRule, unknownName("tool", c.call.Name, w.prompt.Tools)
	case c.decision == nil && !c.pollsJob() && readState(w.log, func(state *thread.State) bool { return state.Conversation(w.task).WasRejected(c.call) }):
		return nil, noRule, errRejectedBefore
	}

	verdict, byArgs := noRule, false
	if argPolicy, ok := t.Tool.(call.ArgPolicy); ok {
		if v, decided := argPolicy.JudgeArgs(c.call.Args); decided {
			verdict, byArgs = v, true
		}
	}
	if denial, denied := c.planVerdict(t); denied && verdict.Mode != policy.Deny {
		verdict = denial
	}
	if verdict.Mode == policy.Deny {
		c.verdict = verdict
		return nil, verdict, fmt.Errorf("this call is denied by %s", verdict.Rule)
	}
	for level, reviews := range w.reviews {
		// A tool's own verdict on its arguments, such as an allowed command, overrides
		// the agent's interrupt_on (level 0) but not a layer's or a subagent's. So does
		// a person's typing the command.
		review, listed := reviews[c.call.Name]
		if listed && verdict.Mode == policy.Allow && (level > 0 || !byArgs && !c.isTyped()) && review.selects(c.call) {
			verdict = review.verdict(c.call.Name)
		}
		// Input may be only a part of a command, so When cannot judge it.
		if review, listed := reviews[tools.Execute]; listed && verdict.Mode == policy.Allow && c.sendsJobInput() {
			verdict = review.verdict(tools.Execute)
		}
	}
	return t, verdict, nil
}

// selects reports whether the call needs approval. If the When function panics,
// the call does.
func (r Review) selects(call llm.ToolCall) (selected bool) {
	defer func() { selected = recover() != nil || selected }()
	return r.When == nil || r.When(call.Args)
}

// narrow removes the decisions that the review does not allow.
func (r Review) narrow(decisions []string) []string {
	return slices.DeleteFunc(decisions, func(d string) bool { return len(r.Decisions) > 0 && !slices.Contains(r.Decisions, d) })
}

// precheck returns the approval request that the call is known to need before
// it runs, or nil. It tries a file tool in a view that is then discarded.
func (c *activeCall) precheck(ctx context.Context) *thread.Ask {
	t, callVerdict, err := c.validate()
	if err != nil {
		return nil
	}
	if t.kind != fileTool {
		return c.askIfNeeded(ctx, callVerdict, nil)
	}
	files := c.worker.files
	if callVerdict.Mode == policy.Allow && !files.MayAsk(policy.Read) && (t.spec.ReadOnly || !files.MayAsk(policy.Write)) {
		return nil
	}
	return c.askAboutAttempt(ctx, t, callVerdict, c.try(ctx, t, t.direct))
}

// askAboutAttempt returns the approval request that a file tool's attempt needs
// before its result and writes are used, or nil.
func (c *activeCall) askAboutAttempt(ctx context.Context, t *boundTool, callVerdict policy.Verdict, tried attempt) *thread.Ask {
	verdict := tried.strictest
	if callVerdict.Mode > verdict.Mode {
		verdict = callVerdict
	}
	// There is no point in asking about a write that fails anyway, unless its error
	// could reveal something about a file that needs approval to be read.
	if tried.err != nil && !t.spec.ReadOnly && !c.worker.files.MayAsk(policy.Read) {
		c.verdict = tried.strictest
		return nil
	}
	var preview *workspace.ChangeSet
	if tried.Set.Len() > 0 {
		preview = &tried.Set
	}
	return c.askIfNeeded(ctx, verdict, preview)
}

// askIfNeeded records verdict as the call's verdict and returns the approval
// request that it requires. It returns nil if the verdict is not an interrupt,
// or if a decision or a grant already covers the call.
func (c *activeCall) askIfNeeded(ctx context.Context, verdict policy.Verdict, preview *workspace.ChangeSet) *thread.Ask {
	c.verdict = verdict
	if verdict.Mode != policy.Interrupt || c.isApproved() {
		return nil
	}
	ask := &thread.Ask{Call: c.call, Verdict: verdict, Set: preview, Target: c.target, Rewritten: c.rewritten, Description: c.call.Name + " needs approval under " + verdict.Rule}
	if question, ok := QuestionOf(ask); ok {
		ask.Description, ask.Allowed = question.Text, []string{decisionRespond, decisionReject}
		return ask
	}
	if len(c.required) == 0 && !c.hookAsks {
		ask.Grant = c.grantFor(ctx, ask)
	}
	if grant, ok := c.worker.coveringGrant(ctx, ask); ok {
		c.verdict.Mode, c.verdict.Rule = policy.Allow, "grant "+grant.ID+" ("+grant.Scope+")"
		return nil
	}

	if verdict.Path != "" {
		verb := verdict.Op.String()
		if c.call.Name == "delete" && verdict.Op == policy.Write {
			verb = "remove"
		}
		ask.Description = fmt.Sprintf("%s would %s %s, which needs approval under %s", c.call.Name, verb, verdict.Path, verdict.Rule)
	}
	allowed := slices.Clone(allDecisions)
	for _, reviews := range c.worker.reviews {
		review := reviews[c.call.Name]
		allowed = review.narrow(allowed)
		if c.sendsJobInput() {
			allowed = reviews[tools.Execute].narrow(allowed)
		}
		if review.Description != "" {
			ask.Description = review.Description
		}
	}
	// A description from interrupt_on must not hide that approval also opens hosts.
	if strings.HasPrefix(verdict.Rule, shell.AskRule) && !strings.Contains(ask.Description, verdict.Rule) {
		ask.Description += " (it needs approval under " + verdict.Rule + ")"
	}
	if c.target != "" {
		ask.Description += " (a link leads to " + c.target + ")"
	}
	if c.rewritten {
		ask.Description += " (middleware changed its arguments)"
	}
	if len(allowed) == 0 {
		allowed = []string{decisionReject}
	}
	if !slices.Contains(allowed, decisionApprove) {
		ask.Grant = nil
	}
	ask.Allowed = allowed
	return c.requireApprovers(ask)
}

// QuestionOf returns the question that a request holds, if it is a call of ask_user.
func QuestionOf(ask *thread.Ask) (builtin.Question, bool) {
	if ask.Verdict.Rule != builtin.QuestionRule {
		return builtin.Question{}, false
	}
	question, err := builtin.ParseQuestion(ask.Call.Args)
	return question, err == nil
}

// isApproved reports whether the reviewer's decision covers the call as it is
// now. An edit approves the edited arguments, but not a different tool. No
// decision covers a link that now leads to a file which the reviewer was not
// shown, or approvers who were not asked.
func (c *activeCall) isApproved() bool {
	decided := c.decided(decisionApprove) || c.decided(decisionEdit) && c.call.Name == c.asked.Call.Name
	return decided && c.hasQuorums() && (c.target == "" || c.target == c.asked.Target)
}

// hold returns the approval request for the staged writes of a call that has
// already run.
func (c *activeCall) hold(staged gate.Staged, parts []llm.Part) *thread.Ask {
	return c.requireApprovers(&thread.Ask{
		Call: c.call, Verdict: staged.Verdict, Set: &staged.Set, Rewritten: c.rewritten, Allowed: []string{decisionApprove, decisionReject},
		Held: &thread.Held{Parts: parts, DurationMS: millisecondsSince(c.began), ExitCode: c.exitCode, Sandbox: c.tier(), Dropped: staged.Dropped, DroppedCount: staged.DroppedCount},
		Description: fmt.Sprintf("%s has run, and its writes wait for approval under %s: %s",
			c.call.Name, staged.Verdict.Rule, listChanges(staged.Set)),
	})
}

func (c *activeCall) pause(ask *thread.Ask) error {
	c.worker.log.Append(c.worker.tag(&thread.Entry{Kind: thread.KindAsk, Ask: ask}))
	return errPaused
}

// checkUnchanged returns a conflict if an approved file tool would overwrite a
// version of a file that the reviewer did not see. Versions written by earlier
// calls of the same turn are not conflicts. An edited call may also write files
// that the reviewer was not shown.
func (c *activeCall) checkUnchanged(ctx context.Context, set workspace.ChangeSet) error {
	shown, w := c.asked.Set, c.worker
	if set.Len() == 0 || shown != nil && shown.ID == set.ID {
		return nil
	}
	type version struct {
		path string
		node workspace.Node
	}
	versionOf := func(path string, node *workspace.Node) version {
		if node == nil {
			return version{path: path}
		}
		// A file gets its time when it is written, so the time that was staged says nothing.
		return version{path, workspace.Node{Kind: node.Kind, Mode: node.Mode, Size: node.Size, Hash: node.Hash}}
	}
	expected, seen := map[version]bool{}, map[string]bool{}
	if shown != nil {
		for change, err := range gate.Changes(ctx, w.log, *shown) {
			if err != nil {
				return err
			}
			expected[versionOf(change.Path, change.Before)], seen[change.Path] = true, true
		}
	}
	for _, own := range w.turnWrites() {
		for change, err := range gate.Changes(ctx, w.log, own) {
			if err != nil {
				return err
			}
			expected[versionOf(change.Path, change.After)] = true
		}
	}

	conflict := new(gate.ConflictError)
	for change, err := range gate.Changes(ctx, w.log, set) {
		if err != nil {
			return err
		}
		newFolder := change.Before == nil && change.After.Kind == workspace.Dir
		chosen := c.decided(decisionEdit) && !seen[change.Path]
		if !newFolder && !chosen && !expected[versionOf(change.Path, change.Before)] {
			conflict.Paths = append(conflict.Paths, change.Path)
		}
	}
	if len(conflict.Paths) > 0 {
		return conflict
	}
	return nil
}

// turnWrites returns the change sets that the current turn's calls have
// applied, and those of the hooks that followed them.
func (w *worker) turnWrites() (sets []workspace.ChangeSet) {
	w.log.Read(func(state *thread.State) {
		calls := state.Conversation(w.task).Turn.Calls
		for _, write := range state.Writes {
			byHook := len(sets) > 0 && strings.HasPrefix(write.Call, hookCallPrefix)
			if byHook || slices.ContainsFunc(calls, func(call llm.ToolCall) bool { return call.ID == write.Call }) {
				sets = append(sets, write.Set)
			}
		}
	})
	return sets
}
