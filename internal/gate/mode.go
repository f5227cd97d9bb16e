package gate

import (
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/policy"
)

// A Mode adjusts the verdicts for one thread. Logs store its text.
type Mode string

// The modes, which are documented on paddock.Mode.
const (
	ModeDefault     Mode = "default"
	ModePlan        Mode = "plan"
	ModeAcceptEdits Mode = "accept-edits"
)

// PlanFile may be written in plan mode, if it is on a state mount.
const PlanFile = "/plan.md"

// Logs store these labels, so they must not change.
const (
	// RulePlan is the label of a write that plan mode denies.
	RulePlan       = "plan mode (no write is kept until a person changes the mode)"
	acceptedByMode = ", accepted by accept-edits mode"
)

// InMode returns a workspace over the same files whose verdicts follow a mode. Each
// view keeps the mode in which it began, so that a call is judged in one mode
// throughout. [Workspace.Apply] judges in the mode of the moment.
func (w *Workspace) InMode(current func() Mode) *Workspace {
	following := *w
	following.currentMode = current
	return &following
}

// withFixedMode returns w in the mode of the moment, whatever that later becomes.
func (w *Workspace) withFixedMode() *Workspace {
	if w.currentMode == nil {
		return w
	}
	fixed := *w
	fixed.mode, fixed.currentMode = w.currentMode(), nil
	return &fixed
}

// InPlanMode reports whether the view is in plan mode.
func (v *View) InPlanMode() bool { return v.w.mode == ModePlan }

// planDenies reports whether the mode denies writing a path.
func (w *Workspace) planDenies(name string) bool {
	return w.mode == ModePlan && (name != PlanFile || !w.gate.InState(name))
}

// accept turns a set's request for approval into an allow, if the mode and the rule both say so.
func (w *Workspace) accept(set *rules.Set, verdict policy.Verdict) policy.Verdict {
	if w.mode == ModeAcceptEdits && verdict.Mode == policy.Interrupt && set.AcceptsEdits(verdict.Op, verdict.Path) {
		verdict.Mode, verdict.Rule = policy.Allow, verdict.Rule+acceptedByMode
	}
	return verdict
}

// modeShowsMore reports whether the mode lets commands read files that they otherwise could not.
func (w *Workspace) modeShowsMore() bool {
	return w.mode == ModeAcceptEdits && slices.ContainsFunc(w.rules, func(set *rules.Set) bool { return set.HasAcceptEdits(policy.Read) })
}

// Outranks reports whether a is the one to report of two verdicts: it is stricter
// than b, or it alone is allowed only by the mode, which the audit log must show.
func Outranks(a, b policy.Verdict) bool {
	return a.Mode > b.Mode || b.Mode == policy.Allow && strings.HasSuffix(a.Rule, acceptedByMode) && !strings.HasSuffix(b.Rule, acceptedByMode)
}
