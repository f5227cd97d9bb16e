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
}

// Explain judges one operation on a path.
func Explain(ctx context.Context, files *paddock.Workspace, op policy.Op, path string) (e Explanation, err error) {
	if e.Verdict, err = files.Explain(ctx, op, path); err == nil && e.Mode == policy.Interrupt {
		e.Approvers, err = files.Quorums(ctx, op, path)
	}
	return e, err
}
