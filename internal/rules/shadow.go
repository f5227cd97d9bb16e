package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/policy"
)

// proofBudget is a few seconds of work, and several times what 1,000 rules take.
const proofBudget = 50_000_000

// shadows finds patterns that earlier ones take paths from.
type shadows struct {
	prover
	set      *Set
	machines []*machine // by rank
	anchors  []string   // by rank: a folder that holds all of the entry's paths, with a closing slash
}

func newShadows(set *Set) *shadows {
	s := &shadows{prover: prover{proofBudget}, set: set}
	for _, e := range set.entries {
		s.machines = append(s.machines, newMachine(e.patterns))
		s.anchors = append(s.anchors, commonAnchor(e))
	}
	return s
}

func shadowFindings(set *Set) (findings []Finding) {
	s := newShadows(set)
	for r, e := range set.entries {
		var read, write *shadow
		if e.ops&policy.Read != 0 {
			read = s.over(rank(r), policy.Read)
		}
		if e.ops&policy.Write != 0 {
			write = s.over(rank(r), policy.Write)
		}
		if s.spent() {
			return append(findings, Finding{
				Code: "unchecked", Severity: warning, Rule: e.rule,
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

// A shadow is what earlier entries take from an entry: all of its paths, or some, like the example.
type shadow struct {
	ops     policy.Op
	by      []rank
	example string
}

func (s *shadows) over(r rank, op policy.Op) *shadow {
	e := s.set.entries[r]
	if _, takers, ok := s.decidedBy(r, op, s.machines[r]); !ok {
		if !slices.ContainsFunc(takers, func(t rank) bool { return s.set.entries[t].rule != e.rule }) {
			return nil // a rule that repeats itself does no harm
		}
		slices.Sort(takers)
		return &shadow{ops: op, by: takers}
	}
	if e.closes(op) {
		return nil
	}
	for earlier, looser := range s.set.entries[:r] {
		if looser.ops&op == 0 || looser.mode >= e.mode || !s.mayCross(rank(earlier), r) {
			continue
		}
		example, _, overlaps := s.decidedBy(rank(earlier), op, s.machines[earlier], s.machines[r])
		if !overlaps {
			continue
		}
		// A looser pattern that lies wholly within a stricter one is an exception, made on purpose.
		if _, wider := s.witness(s.machines[earlier:earlier+1], s.machines[r:r+1]); wider {
			return &shadow{ops: op, by: []rank{rank(earlier)}, example: example}
		}
	}
	return nil
}

// decidedBy looks for a path that the machines match and an entry decides. Only
// the earlier entries that get in the way, the takers, join the search.
func (s *shadows) decidedBy(r rank, op policy.Op, all ...*machine) (example string, takers []rank, ok bool) {
	var none []*machine
	for {
		if example, ok = s.witness(all, none); !ok {
			return "", takers, false
		}
		taker := s.set.trie(op).match(example)
		if taker >= r {
			return example, nil, true
		}
		takers, none = append(takers, taker), append(none, s.machines[taker])
	}
}

// mayCross is a quick test that an earlier entry may lie partly in a later one and partly outside.
func (s *shadows) mayCross(earlier, later rank) bool {
	a, b := s.anchors[earlier], s.anchors[later]
	return (strings.HasPrefix(a, b) || strings.HasPrefix(b, a)) &&
		slices.ContainsFunc(s.set.entries[earlier].patterns, func(p pattern) bool {
			_, literal := p.anchor()
			return p.subtree || !literal
		})
}

// commonAnchor returns a folder that holds all of an entry's paths, with a closing slash.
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

func (s *shadows) finding(e entry, found *shadow) Finding {
	first := s.set.entries[found.by[0]]
	if found.example != "" {
		return Finding{
			Code: "partly-shadowed", Severity: warning, Rule: e.rule, Path: found.example,
			Message: fmt.Sprintf("%s is partly shadowed: %s comes first and decides %v of paths such as %s", e.text, first.text, found.ops, found.example),
			Mend:    fmt.Sprintf("move rule %d above rule %d, or narrow rule %d", e.rule, first.rule, first.rule),
		}
	}
	f := Finding{Code: "shadowed", Severity: warning, Rule: e.rule}
	f.Mend = fmt.Sprintf("remove %s from rule %d; for %v it changes nothing", e.glob, e.rule, found.ops)
	var texts []string
	for _, r := range found.by {
		taker := s.set.entries[r]
		texts = append(texts, taker.text)
		if taker.mode != e.mode && f.Severity != failure {
			f.Severity, f.Mend = failure, fmt.Sprintf("move rule %d above rule %d, since the first matching rule wins", e.rule, taker.rule)
		}
	}
	f.Message = fmt.Sprintf("%s never applies to %v: it is shadowed by %s", e.text, found.ops, strings.Join(texts, " and "))
	return f
}
