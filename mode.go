package paddock

import (
	"context"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/policy"
)

// A Mode adjusts the rules for one thread, with its subagents. It is stored with
// the thread, and lasts until a person changes it.
type Mode string

// The modes.
const (
	// ModeDefault applies the rules as they are written.
	ModeDefault Mode = "default"
	// ModePlan lets the agent read files and run confined commands. It denies every
	// write but that of /plan.md on a state mount, and every tool that may have
	// effects which Paddock cannot take back.
	ModePlan Mode = "plan"
	// ModeAcceptEdits allows what a rule with AcceptEdits would ask about.
	ModeAcceptEdits Mode = "accept-edits"
)

// ParseMode returns the mode with a name. An empty name gives the empty mode, which
// leaves a thread's mode as it is. Its error matches [ErrInvalid], and lists the modes.
func ParseMode(name string) (Mode, error) {
	if err := engine.CheckMode(gate.Mode(name)); err != nil {
		return "", err
	}
	return Mode(name), nil
}

// SetMode changes a thread's mode, and records user in the audit log. If the agent
// is running the thread, the mode applies from the run's next call, and plan mode
// also stops the writes of a call in progress. If another process is, SetMode
// fails with [ErrBusy]. Calls that already wait for a decision go on waiting.
func (a *Agent) SetMode(ctx context.Context, threadID string, mode Mode, user string) error {
	return a.engine.SetMode(ctx, threadID, gate.Mode(mode), user)
}

// ExplainInMode is like [Workspace.Explain], which applies the rules as they are written,
// but returns the verdict that the agent would get in a mode.
func (w *Workspace) ExplainInMode(ctx context.Context, mode Mode, op policy.Op, path string) (policy.Verdict, error) {
	if err := engine.CheckMode(gate.Mode(mode)); err != nil {
		return policy.Verdict{}, err
	}
	return w.files.InMode(func() gate.Mode { return gate.Mode(mode) }).Judge(ctx, op, path)
}
