package rules

import (
	"slices"

	"github.com/paddock/paddock/policy"
)

var eachOp = []policy.Op{policy.Read, policy.Write}

// Prune returns the rules without the patterns that earlier ones keep from ever
// deciding. A rule that has no pattern left stays in its place.
func Prune(list []policy.Rule) ([]policy.Rule, error) {
	set, err := Compile(list, Options{})
	if err != nil {
		return nil, err
	}
	pruned := slices.Clone(list)
	for i := range pruned {
		pruned[i].Paths = nil
	}
	s := newShadowFinder(set)
	for r, e := range set.entries {
		if slices.ContainsFunc(eachOp, func(op policy.Op) bool { return e.ops&op != 0 && s.mayDecide(rank(r), op, s.nfas[r]) }) {
			pruned[e.rule-1].Paths = append(pruned[e.rule-1].Paths, e.glob)
		}
	}
	return pruned, nil
}

// A Comparer compares a list of rules with other rules. It is not safe for concurrent use.
type Comparer struct{ finder *shadowFinder }

// NewComparer compiles a list of rules for comparison.
func NewComparer(list []policy.Rule) (*Comparer, error) {
	set, err := Compile(list, Options{})
	if err != nil {
		return nil, err
	}
	return &Comparer{newShadowFinder(set)}, nil
}

// Enforces reports whether the list is at least as strict as want on all of want's
// paths. It reports false if want is invalid, or too intricate to compare.
func (c *Comparer) Enforces(want policy.Rule) bool {
	wanted, err := Compile([]policy.Rule{want}, Options{})
	if err != nil {
		return false
	}
	c.finder.exampleFinder = exampleFinder{searchBudget}
	return !slices.ContainsFunc(wanted.entries, c.loosens)
}

// loosens reports whether the list may give one of want's paths a looser mode.
func (c *Comparer) loosens(want entry) bool {
	s, paths, anchor := c.finder, newNFA(want.patterns), commonAnchor(want)
	decides := func(r rank, ops policy.Op, all ...*nfa) bool {
		return slices.ContainsFunc(eachOp, func(op policy.Op) bool { return ops&op != 0 && s.mayDecide(r, op, all...) })
	}
	for r, e := range s.set.entries {
		if e.mode < want.mode {
			if nested(s.anchors[r], anchor) && decides(rank(r), e.ops&want.ops, s.nfas[r], paths) {
				return true
			}
		} else if e.glob == want.glob && e.ops&want.ops == want.ops {
			return false // no path gets past want's own pattern
		}
	}
	return decides(unmatched, want.ops, paths) // what no rule matches is allowed
}

// mayDecide reports whether entry r may decide op on a path that all the automata match.
func (s *shadowFinder) mayDecide(r rank, op policy.Op, all ...*nfa) bool {
	_, _, found := s.decidedBy(r, op, all...)
	return found || s.exhausted()
}
