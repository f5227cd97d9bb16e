package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/policy"
)

// searchBudget allows a few seconds of work, which is several times what 1,000
// rules need.
const searchBudget = 50_000_000

// A shadowFinder finds entries whose paths are matched first by earlier entries.
type shadowFinder struct {
	exampleFinder
	set     *Set
	nfas    []*nfa   // by rank
	anchors []string // by rank: the result of commonAnchor
}

func newShadowFinder(set *Set) *shadowFinder {
	s := &shadowFinder{exampleFinder: exampleFinder{searchBudget}, set: set}
	for _, e := range set.entries {
		s.nfas = append(s.nfas, newNFA(e.patterns))
		s.anchors = append(s.anchors, commonAnchor(e))
	}
	return s
}

func shadowFindings(set *Set) (findings []Finding) {
	s := newShadowFinder(set)
	for r, e := range set.entries {
		var read, write *shadow
		if e.ops&policy.Read != 0 {
			read = s.find(rank(r), policy.Read)
		}
		if e.ops&policy.Write != 0 {
			write = s.find(rank(r), policy.Write)
		}
		if s.exhausted() {
			return append(findings, Finding{
				Code: "unchecked", Severity: severityWarning, Rule: e.rule,
				Message: fmt.Sprintf("the patterns are too intricate to compare, so from %s on, shadowed rules go unreported", e.text),
				Mend:    "use fewer wildcards in one name, or check the verdicts that matter with `paddock policy test`",
			})
		}
		if read != nil && write != nil && read.example == write.example && slices.Equal(read.by, write.by) {
			read.ops, write = e.ops, nil
		}
		for _, found := range []*shadow{read, write} {
			if found != nil {
				findings = append(findings, s.finding(e, found))
			}
		}
	}
	return findings
}

// A shadow records that earlier entries match an entry's paths first. If example
// is empty they match all of the paths. Otherwise they match some, such as
// example.
type shadow struct {
	ops     policy.Op
	by      []rank
	example string
}

func (s *shadowFinder) find(r rank, op policy.Op) *shadow {
	e := s.set.entries[r]
	if _, winners, ok := s.decidedBy(r, op, s.nfas[r]); !ok {
		if !slices.ContainsFunc(winners, func(t rank) bool { return s.set.entries[t].rule != e.rule }) {
			return nil // a rule that repeats itself does no harm
		}
		slices.Sort(winners)
		return &shadow{ops: op, by: winners}
	}
	if e.isCatchAll(op) {
		return nil
	}
	for earlier, looser := range s.set.entries[:r] {
		if looser.ops&op == 0 || looser.mode >= e.mode || !s.mayPartlyOverlap(rank(earlier), r) {
			continue
		}
		example, _, overlaps := s.decidedBy(rank(earlier), op, s.nfas[earlier], s.nfas[r])
		if !overlaps {
			continue
		}
		// A looser pattern that lies wholly within one of a stricter rule's is a
		// deliberate exception.
		if !s.liesWithin(rank(earlier), e.rule) {
			return &shadow{ops: op, by: []rank{rank(earlier)}, example: example}
		}
	}
	return nil
}

// liesWithin reports whether one of a rule's patterns matches all of an entry's paths.
func (s *shadowFinder) liesWithin(r rank, rule int) bool {
	for i, e := range s.set.entries {
		if e.rule != rule {
			continue
		}
		if _, wider := s.findExample(s.nfas[r:r+1], s.nfas[i:i+1]); !wider {
			return true
		}
	}
	return false
}

// decidedBy searches for a path that all the automata match and that entry r
// decides. To keep the search small, an earlier entry joins it only after
// deciding a candidate path. If there is no such path, decidedBy returns those
// earlier entries.
func (s *shadowFinder) decidedBy(r rank, op policy.Op, all ...*nfa) (example string, winners []rank, ok bool) {
	var none []*nfa
	for {
		if example, ok = s.findExample(all, none); !ok {
			return "", winners, false
		}
		winner := s.set.trie(op).match(example)
		if winner >= r {
			return example, nil, true
		}
		winners, none = append(winners, winner), append(none, s.nfas[winner])
	}
}

// mayPartlyOverlap is a cheap check of whether an earlier entry may lie partly
// inside a later one and partly outside it.
func (s *shadowFinder) mayPartlyOverlap(earlier, later rank) bool {
	return nested(s.anchors[earlier], s.anchors[later]) &&
		slices.ContainsFunc(s.set.entries[earlier].patterns, func(p pattern) bool {
			_, literal := p.anchor()
			return p.subtree || !literal
		})
}

// nested reports whether one of two anchors contains the other. If not, their entries
// have no path in common.
func nested(a, b string) bool { return strings.HasPrefix(a, b) || strings.HasPrefix(b, a) }

// commonAnchor returns a folder that contains all of an entry's paths, with a
// trailing slash.
func commonAnchor(e entry) (common string) {
	for i, p := range e.patterns {
		anchor, _ := p.anchor()
		if anchor = strings.TrimSuffix(anchor, "/") + "/"; i == 0 {
			common = anchor
		}
		for !strings.HasPrefix(anchor, common) {
			common = common[:strings.LastIndexByte(common[:len(common)-1], '/')+1]
		}
	}
	return common
}

func (s *shadowFinder) finding(e entry, found *shadow) Finding {
	first := s.set.entries[found.by[0]]
	if found.example != "" {
		return Finding{
			Code: "partly-shadowed", Severity: severityWarning, Rule: e.rule, Path: found.example,
			Message: fmt.Sprintf("%s is partly shadowed: %s comes first and decides %v of paths such as %s", e.text, first.text, found.ops, found.example),
			Mend:    mendOrder(e, first, fmt.Sprintf(", or narrow rule %d", first.rule)),
		}
	}
	f := Finding{Code: "shadowed", Severity: severityWarning, Rule: e.rule}
	f.Mend = fmt.Sprintf("remove %s from rule %d; for %v it changes nothing", e.glob, e.rule, found.ops)
	var texts []string
	for _, r := range found.by {
		winner := s.set.entries[r]
		texts = append(texts, winner.text)
		if winner.mode != e.mode && f.Severity != severityError {
			f.Severity, f.Mend = severityError, mendOrder(e, winner, ", since the first matching rule wins")
		}
	}
	f.Message = fmt.Sprintf("%s never applies to %v: it is shadowed by %s", e.text, found.ops, strings.Join(texts, " and "))
	return f
}

// mendOrder advises on an entry that an earlier one with another mode shadows. It never
// advises moving a looser rule up, which would switch an approval or a denial off.
func mendOrder(e, winner entry, reason string) string {
	if e.mode > winner.mode || winner.mode == policy.Deny && winner.glob == "/**" { // a catch-all belongs last
		return fmt.Sprintf("move rule %d above rule %d%s", e.rule, winner.rule, reason)
	}
	protection := "approval"
	if winner.mode == policy.Deny {
		protection = "denial"
	}
	return fmt.Sprintf("remove %s from rule %d, or narrow it; putting it before rule %d would switch that rule's %s off for these paths", e.glob, e.rule, winner.rule, protection)
}
