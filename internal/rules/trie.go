package rules

import (
	"math"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/paddock/paddock/policy"
)

// A rank is a pattern's position in the order of the rules. The matching pattern
// with the lowest rank decides.
type rank int32

const unmatched rank = math.MaxInt32

// A node is a state of the automaton that matches all patterns at once, one path
// element at a time. Patterns with a common prefix share nodes, so the cost of a
// match depends on the patterns that share a prefix with the path, not on the
// total.
type node struct {
	names map[string]*node
	globs *globIndex
	deep  *node // the state after "**", entered without consuming a name
	loops bool  // this is a "**" state, which any name leads back to

	here  rank                  // the best pattern that matches a path ending here
	below rank                  // the best pattern that matches every longer path
	ahead [policy.Deny + 1]rank // for each mode, the best pattern that a longer path may match
}

func newNode() *node {
	return &node{here: unmatched, below: unmatched, ahead: [...]rank{unmatched, unmatched, unmatched}}
}

// add adds a pattern to the trie rooted at n.
func (n *node) add(p pattern, r rank, mode policy.Mode) {
	for i, s := range p.segments {
		n.ahead[mode] = min(n.ahead[mode], r)
		if i == len(p.segments)-1 && s.anyName() && (p.subtree || n.loops) {
			n.below = min(n.below, r)
			return
		}
		n = n.child(s)
	}
	n.here = min(n.here, r)
	if p.subtree {
		n.below = min(n.below, r)
	}
}

func (n *node) child(s segment) *node {
	if s.deep {
		if n.deep == nil {
			n.deep = newNode()
			n.deep.loops = true
		}
		return n.deep
	}
	name, ok := s.literal()
	if !ok {
		if n.globs == nil {
			n.globs = new(globIndex)
		}
		return n.globs.child(s)
	}
	if n.names == nil {
		n.names = make(map[string]*node)
	}
	if n.names[name] == nil {
		n.names[name] = newNode()
	}
	return n.names[name]
}

// match returns the best rank that matches a path.
func (n *node) match(cleanPath string) rank {
	var buffers stateBuffers
	states, best := n.walk(cleanPath, &buffers)
	for _, state := range states {
		best = min(best, state.here)
	}
	return best
}

// stateBuffers keeps the usual number of states off the heap.
type stateBuffers [2][24]*node

// walk returns the states that a path ends in, and the best rank among the
// patterns that match a whole subtree containing the path.
func (n *node) walk(cleanPath string, buffers *stateBuffers) (states []*node, above rank) {
	states, next, above := enter(buffers[0][:0], n), buffers[1][:0], unmatched
	for rest := strings.TrimPrefix(cleanPath, "/"); rest != "" && len(states) > 0; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		for _, state := range states {
			above = min(above, state.below)
			if min(state.ahead[policy.Allow], state.ahead[policy.Interrupt], state.ahead[policy.Deny]) >= above {
				continue
			}
			if state.loops {
				next = enter(next, state)
			}
			if child := state.names[name]; child != nil {
				next = enter(next, child)
			}
			if state.globs != nil {
				next = state.globs.step(next, name)
			}
		}
		states, next = next, states[:0]
	}
	return states, above
}

func enter(states []*node, n *node) []*node {
	for ; n != nil && !slices.Contains(states, n); n = n.deep {
		states = append(states, n)
	}
	return states
}

// A globIndex is a byte trie of wildcard segments, keyed by their longest
// literal text. A name is tested only against the segments whose text it
// contains.
type globIndex struct {
	bytes    string
	children []*globIndex
	edges    []globEdge
}

type globEdge struct {
	glob string
	to   *node
}

func (g *globIndex) child(s segment) *node {
	for _, b := range []byte(s.longestRun()) {
		if g.next(b) == nil {
			g.bytes, g.children = g.bytes+string([]byte{b}), append(g.children, new(globIndex))
		}
		g = g.next(b)
	}
	glob := s.glob()
	if i := slices.IndexFunc(g.edges, func(e globEdge) bool { return e.glob == glob }); i >= 0 {
		return g.edges[i].to
	}
	to := newNode()
	g.edges = append(g.edges, globEdge{glob, to})
	return to
}

func (g *globIndex) next(b byte) *globIndex {
	if i := strings.IndexByte(g.bytes, b); i >= 0 {
		return g.children[i]
	}
	return nil
}

// step enters the nodes whose segments match a name.
func (g *globIndex) step(states []*node, name string) []*node {
	states = g.try(states, name)
	for start := range len(name) {
		for at, end := g, start; end < len(name); end++ {
			if at = at.next(name[end]); at == nil {
				break
			}
			// If the text occurs twice in the name, try it only once.
			if len(at.edges) > 0 && strings.Index(name, name[start:end+1]) == start {
				states = at.try(states, name)
			}
		}
	}
	return states
}

func (g *globIndex) try(states []*node, name string) []*node {
	for _, e := range g.edges {
		if doublestar.MatchUnvalidated(e.glob, name) {
			states = enter(states, e.to)
		}
	}
	return states
}
