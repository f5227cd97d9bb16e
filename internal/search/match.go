package search

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
)

const maxPatternSize = 16 << 10

// A matcher finds matching lines. Package regexp is slow to reject text, so it
// sees only lines that hold what every match must.
type matcher struct {
	needle needle         // empty if nothing is known
	regex  *regexp.Regexp // nil if the needle is the whole pattern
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
		return &matcher{needle: newNeedle(query.Pattern)}, nil
	}
	regex, err := regexp.Compile(query.Pattern)
	if err != nil {
		return nil, fmt.Errorf("%w (the syntax is RE2, without look-around or back-references)", err)
	}
	tree, err := syntax.Parse(query.Pattern, syntax.Perl)
	if err != nil {
		return nil, err
	}
	return &matcher{needle: newNeedle(required(tree)), regex: regex}, nil
}

// required returns text that every match of a regular expression holds.
func required(tree *syntax.Regexp) (longest string) {
	switch tree.Op {
	case syntax.OpLiteral:
		// U+FFFD also matches bytes that are not UTF-8.
		if text := string(tree.Rune); tree.Flags&syntax.FoldCase == 0 && !strings.ContainsAny(text, "\n\uFFFD") {
			return text
		}
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		for _, sub := range tree.Sub {
			if text := required(sub); len(text) > len(longest) {
				longest = text
			}
		}
	}
	return longest
}

// next returns the bounds of chunk's first matching line and the match's place
// in that line, or -1.
func (m *matcher) next(chunk []byte) (start, end, at int) {
	for from := 0; from < len(chunk); from = end + 1 {
		if at = m.needle.index(chunk[from:]); at < 0 {
			break
		}
		at += from
		start, end = from+bytes.LastIndexByte(chunk[from:at], '\n')+1, len(chunk)
		if i := bytes.IndexByte(chunk[at:], '\n'); i >= 0 {
			end = at + i
		}
		if m.regex == nil {
			return start, end, at - start
		}
		if span := m.regex.FindIndex(bytes.TrimSuffix(chunk[start:end], []byte{'\r'})); span != nil {
			return start, end, span[0]
		}
	}
	return -1, -1, -1
}

// inPiece returns the place of a match in part of a line, or -1. A match that
// touches a cut end does not count, since ^ or $ may have taken it for a real one;
// the overlapping piece sees it whole.
func (m *matcher) inPiece(piece []byte, cutStart, cutEnd bool) int {
	if at := m.needle.index(piece); at < 0 || m.regex == nil {
		return at
	}
	for _, span := range m.regex.FindAllIndex(bytes.TrimSuffix(piece, []byte{'\r'}), 2) {
		short := span[1]-span[0] < maxPatternSize
		if doubtful := cutStart && span[0] == 0 || cutEnd && span[1] == len(piece); !doubtful || !short {
			return span[0]
		}
	}
	return -1
}

// A needle is literal text, sought by its rarest byte: finding one byte is
// several times faster than bytes.Index, while false starts are few.
type needle struct {
	text []byte
	rare int
}

// commonBytes are the usual bytes of source code and prose, the most usual first.
const commonBytes = " et\t0rnaiso,cl1dpux()fm./2_g=h\"bA:34ST6v8yRECI{}O5PMwDLNk9F7B-VU*"

func newNeedle(text string) needle {
	n, rarest := needle{text: []byte(text)}, -1
	for i, b := range n.text {
		rank := strings.IndexByte(commonBytes, b)
		if rank < 0 {
			rank = len(commonBytes)
		}
		if rank >= rarest { // later bytes of a UTF-8 sequence vary more than the first
			n.rare, rarest = i, rank
		}
	}
	return n
}

func (n needle) index(text []byte) int {
	if len(n.text) == 0 {
		return 0
	}
	for from, misses := 0, 0; from+len(n.text) <= len(text); from, misses = from+1, misses+1 {
		if misses > 16+from/64 { // the byte is not rare here
			if i := bytes.Index(text[from:], n.text); i >= 0 {
				return from + i
			}
			break
		}
		i := bytes.IndexByte(text[from+n.rare:], n.text[n.rare])
		if i < 0 {
			break
		}
		if from += i; bytes.HasPrefix(text[from:], n.text) {
			return from
		}
	}
	return -1
}
