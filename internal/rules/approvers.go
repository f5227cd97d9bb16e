package rules

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/paddock/paddock/policy"
)

// maxApprovers limits the users and groups that one rule names.
const maxApprovers = 1000

// A Quorum is the approval that one rule requires. Logs store it.
type Quorum struct {
	Rule string `json:"rule"` // as in [policy.Verdict]
	// Approvers has sorted names without repeats, and a count of at least one.
	policy.Approvers
}

// Same reports whether two quorums need the same approvals. It ignores the rules'
// labels, which change when other rules move.
func (q Quorum) Same(other Quorum) bool {
	return q.Count == other.Count && q.Expires == other.Expires && slices.Equal(q.Users, other.Users) && slices.Equal(q.Groups, other.Groups)
}

// Quorum returns the quorum of the rule that decides one operation on a path, if that rule has approvers.
func (s *Set) Quorum(op policy.Op, cleanPath string) (Quorum, bool) {
	e := s.decide(op, cleanPath)
	if e.approvers == nil {
		return Quorum{}, false
	}
	return Quorum{e.text, *e.approvers}, true
}

// HasApprovers reports whether any rule has approvers. A nil set has none.
func (s *Set) HasApprovers() bool {
	return s != nil && slices.ContainsFunc(s.entries, func(e entry) bool { return e.approvers != nil })
}

// compileApprovers checks a rule's approvers, and returns them as a [Quorum] holds them.
func compileApprovers(rule policy.Rule) (*policy.Approvers, error) {
	if rule.Approvers == nil {
		return nil, nil
	}
	a := *rule.Approvers
	a.Users, a.Groups = slices.Compact(slices.Sorted(slices.Values(a.Users))), slices.Compact(slices.Sorted(slices.Values(a.Groups)))
	names := slices.Concat(a.Users, a.Groups)
	badName := slices.IndexFunc(names, func(name string) bool {
		return name == "" || name != strings.TrimSpace(name) || strings.ContainsFunc(name, unicode.IsControl)
	})
	switch {
	case rule.Mode != policy.Interrupt:
		return nil, fmt.Errorf("nobody is asked under the mode %v: set mode: interrupt, or remove the approvers", rule.Mode)
	case len(names) == 0:
		return nil, errors.New("name at least one user or group")
	case len(names) > maxApprovers:
		return nil, fmt.Errorf("a rule may name %d users and groups: put the users in a group", maxApprovers)
	case badName >= 0:
		return nil, fmt.Errorf("%q is not a name: it must not be empty, hold control characters, or begin or end with a space", names[badName])
	case a.Count < 0 || a.Expires < 0:
		return nil, errors.New("count and expires cannot be negative")
	case len(a.Groups) == 0 && a.Count > len(a.Users):
		return nil, fmt.Errorf("count is %d, but only %d can approve: name more users or a group, or lower the count", a.Count, len(a.Users))
	}
	a.Count = max(a.Count, 1)
	return &a, nil
}
