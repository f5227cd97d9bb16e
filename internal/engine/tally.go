package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/policy"
)

// errNoVote is the kind of error for an answer from someone who has no say in it.
var errNoVote = errors.Join(ErrInvalid, fs.ErrPermission)

// A Quorum is what one rule requires, and who has approved so far. Its fields
// are documented on paddock.Quorum.
type Quorum struct {
	Rule     string
	Users    []string
	Groups   []string
	Count    int
	Approved []string
}

func (q Quorum) names(user string, groups []string) bool {
	return user != "" && (slices.Contains(q.Users, user) || slices.ContainsFunc(q.Groups, func(group string) bool { return slices.Contains(groups, group) }))
}

// who lists the users and groups that may approve.
func (q Quorum) who() string {
	return strings.Join(slices.Concat(q.Users, convert(q.Groups, func(group string) string { return "the group " + group })), ", ")
}

// A Tally is the state of the vote on an interrupt. It has no quorums unless a rule names approvers.
type Tally struct {
	Quorums    []Quorum
	Requesters []string
	Expires    time.Time // zero if there is no limit
}

// Names reports whether any quorum names a person.
func (t Tally) Names(user string, groups policy.Groups) bool {
	names := groups.Names()
	return slices.ContainsFunc(t.Quorums, func(q Quorum) bool { return q.names(user, names) })
}

// Expired reports whether it is too late to approve.
func (t Tally) Expired() bool { return !t.Expires.IsZero() && !time.Now().Before(t.Expires) }

// Check returns an error that matches [ErrInvalid] unless a person may make a
// type of decision. If they never could, it also matches [fs.ErrPermission].
func (t Tally) Check(user string, groups policy.Groups, decision string) error {
	requester := slices.Contains(t.Requesters, user)
	switch {
	case len(t.Quorums) == 0:
	case !requester && !t.Names(user, groups):
		return Errorf(errNoVote, "%q is not one of this call's approvers: %s", user, t.progress())
	case decision != decisionApprove:
	case requester:
		return Errorf(errNoVote, "%q asked for this call, and so can reject it but not approve it: %s", user, t.progress())
	case t.Expired():
		return Errorf(ErrInvalid, "the time to approve this call ended at %s: ask the agent again", t.Expires.Format(time.RFC3339))
	case slices.ContainsFunc(t.Quorums, func(q Quorum) bool { return slices.Contains(q.Approved, user) }):
		return Errorf(ErrInvalid, "%q has approved this call already: %s", user, t.progress())
	}
	return nil
}

// CheckAnswer is [Tally.Check] for all of an answer to an interrupt with the given number of actions.
func (t Tally) CheckAnswer(user string, groups policy.Groups, actions int, decisions []Decision) error {
	for _, d := range decisions {
		if err := t.Check(user, groups, d.Type); err != nil {
			return err
		}
		// This keeps the votes on an interrupt's calls the same.
		if len(t.Quorums) > 0 && d.Type == decisionApprove && len(decisions) < actions {
			return Errorf(ErrInvalid, "got %d decisions for %d pending actions: an approver must decide them all at once", len(decisions), actions)
		}
	}
	return nil
}

// with returns the tally after one more vote.
func (t Tally) with(user string, groups []string) Tally {
	t.Quorums = slices.Clone(t.Quorums)
	for i, q := range t.Quorums {
		if q.names(user, groups) && !slices.Contains(q.Approved, user) && !slices.Contains(t.Requesters, user) {
			t.Quorums[i].Approved = append(slices.Clip(q.Approved), user)
		}
	}
	return t
}

// met reports whether every quorum has its count.
func (t Tally) met() bool {
	return !slices.ContainsFunc(t.Quorums, func(q Quorum) bool { return len(q.Approved) < q.Count })
}

func (t Tally) progress() string {
	return strings.Join(convert(t.Quorums, func(q Quorum) string {
		return fmt.Sprintf("it has %d of %d approvals from %s", len(q.Approved), q.Count, q.who())
	}), "; ")
}
