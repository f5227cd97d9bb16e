package rules

import (
	"cmp"
	"encoding/binary"
	"slices"
	"unicode"
	"unicode/utf8"
)

// A machine is an entry's patterns as an automaton over characters. Unlike the
// trie it can run without a path, and so answer questions about all paths.
type machine struct {
	steps  []step
	starts []int
}

type step struct {
	kind  stepKind
	token token
}

type stepKind uint8

const (
	stepOne    stepKind = iota // the token's character
	stepStar                   // any characters of one name
	stepDeep                   // nothing, or a slash and then the next step
	stepAny                    // any characters
	stepAccept                 // the end of a pattern
)

func newMachine(patterns []pattern) *machine {
	m := new(machine)
	deep := []step{{kind: stepDeep}, {kind: stepAny}}
	for _, p := range patterns {
		m.starts = append(m.starts, len(m.steps))
		for _, s := range p.segments {
			if s.deep {
				m.steps = append(m.steps, deep...)
				continue
			}
			m.steps = append(m.steps, step{token: token{char: '/'}})
			for _, t := range s.tokens {
				if t.star {
					m.steps = append(m.steps, step{kind: stepStar})
				} else {
					m.steps = append(m.steps, step{token: t})
				}
			}
		}
		if p.subtree {
			m.steps = append(m.steps, deep...)
		}
		m.steps = append(m.steps, step{kind: stepAccept})
	}
	return m
}

// reach adds a position, and those that follow it without a character.
func (m *machine) reach(positions []int, at int) []int {
	for {
		positions = append(positions, at)
		switch m.steps[at].kind {
		case stepStar, stepAny:
			at++
		case stepDeep:
			at += 2
		default:
			return positions
		}
	}
}

func (m *machine) start() (positions []int) {
	for _, at := range m.starts {
		positions = m.reach(positions, at)
	}
	return positions
}

func (m *machine) advance(positions []int, r rune) (next []int) {
	for _, at := range positions {
		switch s := m.steps[at]; {
		case s.kind == stepAny, s.kind == stepStar && r != '/':
			next = m.reach(next, at)
		case s.kind == stepDeep && r == '/', s.kind == stepOne && s.token.takes(r):
			next = m.reach(next, at+1)
		}
	}
	slices.Sort(next)
	return slices.Compact(next)
}

func (m *machine) accepts(positions []int) bool {
	return slices.ContainsFunc(positions, func(at int) bool { return m.steps[at].kind == stepAccept })
}

func (t token) takes(r rune) bool {
	if t.class == nil {
		return r == t.char
	}
	return r != '/' && t.class.lists(r) != t.class.negated
}

// A prover looks for paths. Comparing globs is exponential at worst, so all its
// searches share a budget.
type prover struct{ budget int }

func (p *prover) spent() bool { return p.budget <= 0 }

// maxCandidates bounds the memory of one search. Real patterns take a few hundred.
const maxCandidates = 20_000

// A candidate is the start of a path, with each machine's positions after it.
type candidate struct {
	path      string
	dots      int // in the last name, or realName
	positions [][]int
}

// realName marks a name that is neither empty nor "." nor "..".
const realName = 3

// witness returns a shortest clean path below the root that all of some
// machines match and none of others. Once the budget is spent it finds none.
func (p *prover) witness(all, none []*machine) (string, bool) {
	machines := slices.Concat(all, none)
	root := candidate{dots: realName}
	for _, m := range machines {
		root.positions = append(root.positions, m.start())
	}
	first, _ := root.then('/', machines)
	seen := make(map[string]bool)
	for queue := []candidate{first}; len(queue) > 0 && !p.spent(); queue = queue[1:] {
		c := queue[0]
		found := c.dots == realName
		for i, m := range machines {
			found = found && m.accepts(c.positions[i]) == (i < len(all))
		}
		if found {
			return c.path, true
		}
		for _, r := range c.alphabet(machines) {
			next, ok := c.then(r, machines)
			key := next.key()
			p.budget -= len(key)
			if len(seen) > maxCandidates {
				p.budget = 0
			}
			if ok && !seen[key] && !slices.ContainsFunc(next.positions[:len(all)], func(at []int) bool { return at == nil }) {
				seen[key] = true
				queue = append(queue, next)
			}
		}
	}
	return "", false
}

// then adds a character, unless no clean path goes on that way.
func (c candidate) then(r rune, machines []*machine) (candidate, bool) {
	next := candidate{path: c.path + string(r), dots: realName, positions: make([][]int, len(machines))}
	switch {
	case r == '/' && c.dots != realName:
		return next, false
	case r == '/':
		next.dots = 0
	case r == '.':
		next.dots = min(c.dots+1, realName)
	}
	for i, m := range machines {
		next.positions[i] = m.advance(c.positions[i], r)
	}
	return next, true
}

func (c candidate) key() string {
	key := []byte{byte(c.dots)}
	for _, positions := range c.positions {
		for _, at := range positions {
			key = binary.AppendUvarint(key, uint64(at+1))
		}
		key = append(key, 0)
	}
	return string(key)
}

// alphabet returns a character from each stretch of Unicode that the machines
// can tell apart next, with those first that read well in an example.
func (c candidate) alphabet(machines []*machine) []rune {
	runes := []rune{'x', '/', '.', '0', 1, 0xE000}
	for i, m := range machines {
		for _, at := range c.positions[i] {
			if s := m.steps[at]; s.token.class != nil {
				for _, span := range s.token.class.ranges {
					runes = append(runes, span[0], span[1]+1)
				}
			} else if s.kind == stepOne {
				runes = append(runes, s.token.char, s.token.char+1)
			}
		}
	}
	oddness := func(r rune) int {
		return slices.Index([]bool{r == 'x', unicode.IsLetter(r), unicode.IsPrint(r), true}, true)
	}
	slices.SortFunc(runes, func(a, b rune) int { return cmp.Or(oddness(a)-oddness(b), int(a-b)) })
	return slices.DeleteFunc(slices.Compact(runes), func(r rune) bool { return !utf8.ValidRune(r) })
}
