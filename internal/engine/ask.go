package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/internal/tools/call"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/workspace"
)

var errRejectedBefore = errors.New("a person has already rejected this very call, so it was refused without asking again: do something else, or stop and explain")

// vet judges a call by its name and arguments alone.
func (c *activeCall) vet() (*boundTool, policy.Verdict, error) {
	w := c.worker
	t := w.tools[c.call.Name]
	switch {
	case c.call.Malformed != "":
		return nil, unruled, &call.QuotingError{Reason: "the call is malformed. ", Quote: c.call.Malformed}
	case t == nil:
		return nil, unruled, unknownName("tool", c.call.Name, w.prompt.Tools)
	case c.decision == nil && peek(w.log, func(state *thread.State) bool { return state.Conversation(w.task).WasRejected(c.call) }):
		return nil, unruled, errRejectedBefore
	}

	verdict, screened := unruled, false
	if screener, ok := t.Tool.(call.ArgPolicy); ok {
		if v, decided := screener.JudgeArgs(c.call.Args); decided {
			verdict, screened = v, true
		}
	}
	if verdict.Mode == policy.Deny {
		c.verdict = verdict
		return nil, verdict, fmt.Errorf("this call is denied by %s", verdict.Rule)
	}
	for level, reviews := range w.reviews {
		// The agent's own list of commands does not speak for a subagent's stricter gate.
		review, listed := reviews[c.call.Name]
		if listed && verdict.Mode == policy.Allow && (!screened || level > 0) && review.selects(c.call) {
			verdict = policy.Verdict{Mode: policy.Interrupt, Rule: "interrupt_on: " + c.call.Name}
		}
	}
	return t, verdict, nil
}

// selects fails closed: a predicate that panics asks.
func (r Review) selects(call llm.ToolCall) (selected bool) {
	defer func() { selected = recover() != nil || selected }()
	return r.When == nil || r.When(call.Args)
}

// foresee returns what a person must decide before the call runs, if anything.
func (c *activeCall) foresee(ctx context.Context) *thread.Ask {
	t, screened, err := c.vet()
	if err != nil {
		return nil
	}
	if t.kind != fileTool {
		return c.ask(screened, nil)
	}
	files := c.worker.files
	if screened.Mode == policy.Allow && !files.MayAsk(policy.Read) && (t.spec.ReadOnly || !files.MayAsk(policy.Write)) {
		return nil
	}
	return c.askAbout(t, screened, c.try(ctx, t, t.direct))
}

// askAbout returns what a person must decide before a file tool's attempt may count.
func (c *activeCall) askAbout(t *boundTool, screened policy.Verdict, tried attempt) *thread.Ask {
	verdict := tried.strictest
	if screened.Mode > verdict.Mode {
		verdict = screened
	}
	// A write that fails anyway is not worth a person's time, unless its error
	// could tell the model something about a file whose reads are gated.
	if tried.err != nil && !t.spec.ReadOnly && !c.worker.files.MayAsk(policy.Read) {
		c.verdict = tried.strictest
		return nil
	}
	var preview *workspace.ChangeSet
	if tried.Set.Len() > 0 {
		preview = &tried.Set
	}
	return c.ask(verdict, preview)
}

// ask takes a verdict as the call's, and returns the question that it raises
// unless a person has answered it.
func (c *activeCall) ask(verdict policy.Verdict, preview *workspace.ChangeSet) *thread.Ask {
	c.verdict = verdict
	if verdict.Mode != policy.Interrupt || c.isApproved() {
		return nil
	}
	grant := c.grantFor(verdict)
	if grant != nil && peek(c.worker.log, func(state *thread.State) bool { return state.HasGrant(grant.ID) }) {
		c.verdict.Mode, c.verdict.Rule = policy.Allow, "grant "+grant.ID+" ("+grant.Scope+")"
		return nil
	}

	ask := &thread.Ask{Call: c.call, Verdict: verdict, Set: preview, Target: c.target, Grant: grant, Description: c.call.Name + " needs approval under " + verdict.Rule}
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
		if len(review.Decisions) > 0 {
			allowed = slices.DeleteFunc(allowed, func(d string) bool { return !slices.Contains(review.Decisions, d) })
		}
		if review.Description != "" {
			ask.Description = review.Description
		}
	}
	if c.target != "" {
		ask.Description += " (a link leads to " + c.target + ")"
	}
	if len(allowed) == 0 {
		allowed = []string{decisionReject}
	}
	if !slices.Contains(allowed, decisionApprove) {
		ask.Grant = nil
	}
	ask.Allowed = allowed
	return ask
}

// isApproved reports whether a person's decision covers the call as it now
// stands. An edit approves the arguments that they wrote, but not another tool,
// and nothing approves a link to a file that they were not shown.
func (c *activeCall) isApproved() bool {
	decided := c.decided(decisionApprove) || c.decided(decisionEdit) && c.call.Name == c.asked.Call.Name
	return decided && (c.target == "" || c.target == c.asked.Target)
}

// hold returns the question on writes that a call has already made to its view.
func (c *activeCall) hold(staged gate.Staged, parts []llm.Part) *thread.Ask {
	return &thread.Ask{
		Call: c.call, Verdict: staged.Verdict, Set: &staged.Set, Allowed: []string{decisionApprove, decisionReject},
		Held: &thread.Held{Parts: parts, DurationMS: millisecondsSince(c.began), ExitCode: c.exitCode},
		Description: fmt.Sprintf("%s has run, and its writes wait for approval under %s: %s",
			c.call.Name, staged.Verdict.Rule, listPaths(PreviewPaths(&staged.Set), staged.Set.Len())),
	}
}

func (c *activeCall) park(ask *thread.Ask) error {
	c.worker.log.Append(c.worker.own(&thread.Entry{Kind: thread.KindAsk, Ask: ask}))
	return errPaused
}

// checkUnchanged makes sure that an approved file tool still starts from what
// the reviewer saw, or from what earlier calls of its own turn made of that.
// An edited call may also write files that they were not shown.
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
		return version{path, *node}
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

// turnWrites returns the sets that the open turn's calls have applied.
func (w *worker) turnWrites() (sets []workspace.ChangeSet) {
	w.log.Read(func(state *thread.State) {
		calls := state.Conversation(w.task).Turn.Calls
		for _, write := range state.Writes {
			if slices.ContainsFunc(calls, func(call llm.ToolCall) bool { return call.ID == write.Call }) {
				sets = append(sets, write.Set)
			}
		}
	})
	return sets
}
