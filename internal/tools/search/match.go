package search

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
)

const maxPatternSize = 16 << 10

// A matcher finds matching lines. Package regexp is slow to reject text, so it is
// given only lines that contain a literal that every match requires.
type matcher struct {
	needles []needle       // every match contains one of these; empty if none is known
	regex   *regexp.Regexp // nil if a needle is the whole pattern
}

func newMatcher(query Query) (*matcher, error) {
	switch {
	case query.Pattern == "":
		return nil, errors.New("the pattern is empty: to list files, use glob")
	case len(query.Pattern) > maxPatternSize:
		return nil, fmt.Errorf("the pattern is over %d bytes", maxPatternSize)
	case strings.Contains(query.Pattern, "\n"):
		return nil, errors.New("the pattern has a line break, but a match lies within one line: search for one of its lines")
	case !query.Regex:
		return &matcher{needles: []needle{newNeedle(query.Pattern)}}, nil
	}
	regex, err := regexp.Compile(query.Pattern)
	if err != nil {
		return nil, fmt.Errorf("%w (the syntax is RE2, without look-around or back-references)", err)
	}
	tree, err := syntax.Parse(query.Pattern, syntax.Perl)
	if err != nil {
		return nil, err
	}
	return &matcher{needles: required(tree), regex: regex}, nil
}

// A span is a matching line in a chunk. The match is at offset at in the line.
type span struct{ start, end, at int }

func (m *matcher) lines(chunk []byte) iter.Seq[span] {
	return func(yield func(span) bool) {
		// Where each needle next occurs, so that none is sought twice in the same text.
		var next [maxNeedles]int
		for from, end := 0, 0; from < len(chunk); from = end + 1 {
			at := from
			if len(m.needles) > 0 {
				for i, n := range m.needles {
					if next[i] <= from {
						next[i] = from + n.index(chunk[from:])
					}
				}
				if at = slices.Min(next[:len(m.needles)]); at == len(chunk) {
					return
				}
			}
			start := from + bytes.LastIndexByte(chunk[from:at], '\n') + 1
			if end = at + bytes.IndexByte(chunk[at:], '\n'); end < at {
				end = len(chunk)
			}
			if m.regex != nil {
				found := m.regex.FindIndex(bytes.TrimSuffix(chunk[start:end], []byte{'\r'}))
				if found == nil {
					continue
				}
				at = start + found[0]
			}
			if !yield(span{start, end, at - start}) {
				return
			}
		}
	}
}

// inPiece returns the offset of a match in part of a line, or -1. A match that
// touches an end where the line was cut is ignored, because ^ or $ may have
// matched at the cut. If the match is real, the overlapping piece finds it.
func (m *matcher) inPiece(piece []byte, cutStart, cutEnd bool) int {
	if len(m.needles) > 0 && !slices.ContainsFunc(m.needles, func(n needle) bool { return n.index(piece) < len(piece) }) {
		return -1
	}
	if m.regex == nil {
		return m.needles[0].index(piece)
	}
	for _, found := range m.regex.FindAllIndex(bytes.TrimSuffix(piece, []byte{'\r'}), 2) {
		short := found[1]-found[0] < maxPatternSize
		if doubtful := cutStart && found[0] == 0 || cutEnd && found[1] == len(piece); !doubtful || !short {
			return found[0]
		}
	}
	return -1
}
