package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/policy"
)

// expiryUser is the reviewer that the audit log names for a call that expired.
const expiryUser = "paddock"

// requireApprovers makes ask wait for the approvers of the call's latest attempt, if it has any.
func (c *activeCall) requireApprovers(ask *thread.Ask) *thread.Ask {
	if len(c.required) == 0 {
		return ask
	}
	ask.Quorums, ask.Expires, ask.Grant = nil, 0, nil
	for _, r := range c.required {
		ask.Quorums = append(ask.Quorums, r.Quorum)
		if end := time.Now().Add(r.Expires).UnixMilli(); r.Expires > 0 && (ask.Expires == 0 || end < ask.Expires) {
			ask.Expires = end
		}
	}
	ask.Owner = cmp.Or(c.worker.log.Row().Owner, thread.Operator)
	// Whatever else interrupt_on forbids, one rejection must be able to end the call.
	mayApprove := slices.Contains(ask.Allowed, decisionApprove)
	if ask.Allowed = []string{decisionReject}; mayApprove {
		ask.Allowed = []string{decisionApprove, decisionReject}
	}
	return ask
}

// hasQuorums reports whether the call was approved by every quorum that it needs now.
func (c *activeCall) hasQuorums() bool {
	return !slices.ContainsFunc(c.required, func(r gate.Requirement) bool {
		return !c.decided(decisionApprove) || !slices.ContainsFunc(c.asked.Quorums, r.Same)
	})
}

// findApprovers records the quorums that an attempt needs, and makes its verdicts ask if there are any.
func (c *activeCall) findApprovers(ctx context.Context, view *gate.View, tried *attempt) {
	var err error
	if c.required, err = view.Requirements(ctx, tried.Set); err != nil {
		*tried = attempt{err: err} // without the result, which may hold what was read
		return
	}
	if len(c.required) > 0 && !tried.Set.Empty() && tried.Verdict.Mode == policy.Allow {
		if at := slices.IndexFunc(c.required, func(r gate.Requirement) bool { return r.Op == policy.Write }); at >= 0 {
			tried.Verdict = policy.Verdict{Mode: policy.Interrupt, Op: policy.Write, Path: c.required[at].Path, Rule: c.required[at].Rule}
		}
	}
}

// applyHeld applies approved writes, unless the rules have come to name other approvers for them.
func (c *activeCall) applyHeld(ctx context.Context) (err error) {
	if c.required, err = c.worker.files.SetRequirements(context.WithoutCancel(ctx), *c.asked.Set); err != nil {
		return c.finish(ctx, nil, err)
	}
	if !c.hasQuorums() {
		return c.pause(c.requireApprovers(new(*c.asked)))
	}
	return c.applyWrites(ctx, *c.asked.Set, true, c.asked.Held.Parts)
}

// refuseRequired returns the error for a person's own access that needs approvers, or nil.
func refuseRequired(required []gate.Requirement, err error) error {
	if err == nil && len(required) > 0 {
		return required[0].Refusal()
	}
	return err
}

// votedTogether returns the leading undecided calls that have the same quorums and
// the same votes, so that whoever may answer one of them may answer all.
func votedTogether(c *thread.Conversation) []*thread.Ask {
	asks := c.Undecided()
	for i, ask := range asks {
		sameVotes := slices.Equal(c.Turn.Progress(ask.Call.ID).Votes, c.Turn.Progress(asks[0].Call.ID).Votes)
		if !sameVotes || !slices.EqualFunc(ask.Quorums, asks[0].Quorums, rules.Quorum.Same) {
			return asks[:i]
		}
	}
	return asks
}

// tallyOf counts the votes on calls that are voted on together.
func tallyOf(state *thread.State, c *thread.Conversation, asks []*thread.Ask) (t Tally) {
	if len(asks) == 0 || len(asks[0].Quorums) == 0 {
		return t
	}
	t.Quorums = convert(asks[0].Quorums, func(q rules.Quorum) Quorum {
		return Quorum{Rule: q.Rule, Users: slices.Clone(q.Users), Groups: slices.Clone(q.Groups), Count: q.Count}
	})
	t.Requesters = slices.Compact(slices.Sorted(slices.Values(append(slices.Clip(state.Requesters), asks[0].Owner))))
	for _, ask := range asks {
		if end := time.UnixMilli(ask.Expires).UTC(); ask.Expires != 0 && (t.Expires.IsZero() || end.Before(t.Expires)) {
			t.Expires = end
		}
	}
	for _, vote := range c.Turn.Progress(asks[0].Call.ID).Votes {
		t = t.with(vote.User, vote.Groups)
	}
	return t
}

// voteOf returns an answer's vote, or nil if it approves nothing that needs approvers.
func voteOf(pending *Interrupt, answer Answer) *thread.Vote {
	vote := &thread.Vote{User: answer.User}
	for i, d := range answer.Decisions {
		if d.Type == decisionApprove && len(pending.Quorums) > 0 {
			vote.Calls = append(vote.Calls, pending.Asks[i].Call.ID)
		}
	}
	if len(vote.Calls) == 0 {
		return nil
	}
	vote.Groups = slices.DeleteFunc(answer.Groups.Names(), func(group string) bool {
		return !slices.ContainsFunc(pending.Quorums, func(q Quorum) bool { return slices.Contains(q.Groups, group) })
	})
	return vote
}

// rejectExpired rejects the calls of the thread's interrupt, if it has expired.
func (r *Run) rejectExpired() {
	pending := readState(r.log, PendingInterrupt)
	if pending == nil || !pending.Expired() {
		return
	}
	reason := "it expired at " + pending.Expires.Format(time.RFC3339) + ", when " + pending.progress()
	for _, ask := range pending.Asks {
		record := r.askRecord(audit.Review, pending, ask)
		record.User, record.Decision, record.Detail = expiryUser, decisionReject, reason
		r.log.Audit(&record, decisionEntry(pending, ask, thread.Decision{Type: decisionReject, Message: reason, Expired: true}))
	}
}
