package paddock

import (
	"slices"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/policy"
)

// A Quorum is the approval that one rule with [policy.Approvers] requires.
type Quorum struct {
	Rule string `json:"rule"` // as in [policy.Verdict]
	// Count different people must approve, from Users and the members of Groups.
	Users  []string `json:"users,omitempty"`
	Groups []string `json:"groups,omitempty"`
	Count  int      `json:"count"`
	// Approved lists those who have, in order.
	Approved []string `json:"approved,omitempty"`
}

func (in *Interrupt) tally() engine.Tally {
	quorums := convert(in.Quorums, func(q Quorum) engine.Quorum { return engine.Quorum(q) })
	return engine.Tally{Quorums: quorums, Requesters: in.Requesters, Expires: in.Expires}
}

// Names reports whether any of the interrupt's quorums names a user or one of their groups.
func (in *Interrupt) Names(user string, groups policy.Groups) bool {
	return in.tally().Names(user, groups)
}

// Expired reports whether it is too late to approve. A [Request] without input then rejects the actions.
func (in *Interrupt) Expired() bool { return in.tally().Expired() }

// CheckFrom is like [Interrupt.Check], and also checks that a person may give the answer. For
// someone who is not an approver, and for a requester's approval, the error
// also matches [io/fs.ErrPermission].
func (in *Interrupt) CheckFrom(user string, groups policy.Groups, decisions []Decision) error {
	if err := in.tally().CheckAnswer(user, groups, len(in.Actions), convert(decisions, engineDecision)); err != nil {
		return err
	}
	return in.Check(decisions)
}

// For returns a copy of the interrupt whose actions allow only the decisions that a person may make now.
func (in *Interrupt) For(user string, groups policy.Groups) *Interrupt {
	theirs, tally := *in, in.tally()
	theirs.Actions = slices.Clone(in.Actions)
	for i, action := range in.Actions {
		theirs.Actions[i].Allowed = slices.DeleteFunc(slices.Clone(action.Allowed), func(d DecisionType) bool {
			return tally.Check(user, groups, string(d)) != nil
		})
	}
	return &theirs
}
