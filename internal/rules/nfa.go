package rules

import (
	"cmp"
	"encoding/binary"
	"slices"
	"unicode"
	"unicode/utf8"
)

// An nfa is an entry's patterns as a nondeterministic automaton over characters.
// The trie matches one given path; an nfa can be searched to answer questions
// about all paths.
type nfa struct {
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

func newNFA(patterns []pattern) *nfa {
	m := new(nfa)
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

// reach appends a position, and the positions reachable from it without
// consuming a character.
func (m *nfa) reach(positions []int, at int) []int {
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

func (m *nfa) start() (positions []int) {
	for _, at := range m.starts {
		positions = m.reach(positions, at)
	}
	return positions
}

func (m *nfa) advance(positions []int, r rune) (next []int) {
	for _, at := range positions {
		switch s := m.steps[at]; {
		case s.kind == stepAny, s.kind == stepStar && r != '/':
			next = m.reach(next, at)
		case s.kind == stepDeep && r == '/', s.kind == stepOne && s.token.matches(r):
			next = m.reach(next, at+1)
		}
	}
	slices.Sort(next)
	return slices.Compact(next)
}

func (m *nfa) accepts(positions []int) bool {
	return slices.ContainsFunc(positions, func(at int) bool { return m.steps[at].kind == stepAccept })
}

func (t token) matches(r rune) bool {
	if t.class == nil {
		return r == t.char
	}
	return r != '/' && t.class.contains(r) != t.class.negated
}

// An exampleFinder searches for paths that match some patterns and not others.
// Comparing globs takes exponential time at worst, so all its searches share a
// budget.
type exampleFinder struct{ budget int }

func (p *exampleFinder) exhausted() bool { return p.budget <= 0 }

// maxCandidates bounds the memory of one search. Real patterns take a few hundred.
const maxCandidates = 20_000

// A candidate is a path prefix, with each automaton's positions after reading
// it.
type candidate struct {
	path      string
	dots      int // the number of dots that make up the last name, or ordinaryName
	positions [][]int
}

// ordinaryName marks a name that is neither empty nor "." nor "..".
const ordinaryName = 3

// findExample returns a shortest clean path below the root that every automaton
// in all matches and no automaton in none matches. Once the budget is exhausted
// it finds nothing.
func (p *exampleFinder) findExample(all, none []*nfa) (string, bool) {
	nfas := slices.Concat(all, none)
	root := candidate{dots: ordinaryName}
	for _, m := range nfas {
		root.positions = append(root.positions, m.start())
	}
	first, _ := root.extend('/', nfas)
	seen := make(map[string]bool)
	for queue := []candidate{first}; len(queue) > 0 && !p.exhausted(); queue = queue[1:] {
		c := queue[0]
		found := c.dots == ordinaryName
		for i, m := range nfas {
			found = found && m.accepts(c.positions[i]) == (i < len(all))
		}
		if found {
			return c.path, true
		}
		for _, r := range c.alphabet(nfas) {
			next, ok := c.extend(r, nfas)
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

// extend appends a character. It returns false if no clean path has the
// resulting prefix.
func (c candidate) extend(r rune, nfas []*nfa) (candidate, bool) {
	next := candidate{path: c.path + string(r), dots: ordinaryName, positions: make([][]int, len(nfas))}
	switch {
	case r == '/' && c.dots != ordinaryName:
		return next, false
	case r == '/':
		next.dots = 0
	case r == '.':
		next.dots = min(c.dots+1, ordinaryName)
	}
	for i, m := range nfas {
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

// alphabet returns one character from each range of Unicode that the automata
// can distinguish at the next step. Characters that read well in an example come
// first.
func (c candidate) alphabet(nfas []*nfa) []rune {
	runes := []rune{'x', '/', '.', '0', 1, 0xE000}
	for i, m := range nfas {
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
