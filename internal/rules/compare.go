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
		if slices.ContainsFunc(eachOp, func(op policy.Op) bool { return s.decides(rank(r), rank(r), op) }) {
			pruned[e.rule-1].Paths = append(pruned[e.rule-1].Paths, e.glob)
		}
	}
	return pruned, nil
}

// Enforces reports whether a list of rules is at least as strict as want on all of
// want's paths. It reports false if they are invalid, or too intricate to compare.
func Enforces(list []policy.Rule, want policy.Rule) bool {
	set, err := Compile(append(slices.Clip(list), want), Options{})
	if err != nil {
		return false
	}
	s := newShadowFinder(set)
	first := slices.IndexFunc(set.entries, func(e entry) bool { return e.rule > len(list) })
	for wanted := first; wanted < len(set.entries); wanted++ {
		for r, e := range set.entries {
			// No path gets past want's own pattern, and searching the rest of a long list is slow.
			if r < first && e.glob == set.entries[wanted].glob && e.mode >= want.Mode && e.ops&want.Ops == want.Ops {
				break
			}
			// A path that gets as far as want is one that the list allows by default.
			if (r >= first || e.mode < want.Mode) && slices.ContainsFunc(eachOp, func(op policy.Op) bool { return s.decides(rank(r), rank(wanted), op) }) {
				return false
			}
		}
	}
	return true
}

// decides reports whether entry r may decide op on one of the paths of entry of.
func (s *shadowFinder) decides(r, of rank, op policy.Op) bool {
	if s.set.entries[r].ops&s.set.entries[of].ops&op == 0 || !s.shareAFolder(r, of) {
		return false
	}
	_, _, found := s.decidedBy(r, op, s.nfas[r], s.nfas[of])
	return found || s.exhausted()
}
