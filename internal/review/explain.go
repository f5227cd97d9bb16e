package review

import (
	"context"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/policy"
)

// An Explanation is a verdict, with the approvers of every rule that applies.
type Explanation struct {
	policy.Verdict
	Approvers []paddock.Quorum `json:"approvers,omitempty"`
	// AcceptEdits reports that the operation needs no approval in accept-edits mode.
	AcceptEdits bool `json:"accept_edits,omitempty"`
}

// Explain judges one operation on a path, in the default mode.
func Explain(ctx context.Context, files *paddock.Workspace, op policy.Op, path string) (Explanation, error) {
	return ExplainIn(ctx, files, paddock.ModeDefault, op, path)
}

// ExplainIn judges one operation on a path, in a mode.
func ExplainIn(ctx context.Context, files *paddock.Workspace, mode paddock.Mode, op policy.Op, path string) (e Explanation, err error) {
	if e.Verdict, err = files.ExplainInMode(ctx, mode, op, path); err != nil || e.Mode != policy.Interrupt {
		return e, err
	}
	accepted, err := files.ExplainInMode(ctx, paddock.ModeAcceptEdits, op, path)
	if err != nil {
		return e, err
	}
	e.AcceptEdits = accepted.Mode == policy.Allow
	e.Approvers, err = files.Quorums(ctx, op, path)
	return e, err
}
