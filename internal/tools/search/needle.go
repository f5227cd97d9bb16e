package search

import (
	"bytes"
	"encoding/binary"
	"regexp/syntax"
	"strings"
	"unicode"
)

const maxNeedles = 16

// commonBytes lists the most frequent bytes of source code and prose, most frequent first.
const commonBytes = " et\t0rnaiso,cl1dpux()fm./2_g=h\"bA:34ST6v8yRECI{}O5PMwDLNk9F7B-VU*"

// A needle is literal text that is searched for by its two rarest bytes. On source
// code that is several times faster than bytes.Index, which uses the first byte.
type needle struct {
	text         []byte
	rare, second int  // offsets in text
	fold         bool // the bytes other than the rarest match in either case
}

func newNeedle(text string) needle {
	rarest := func(except int) (place int) {
		best := -1
		for i := range len(text) {
			rank := strings.IndexByte(commonBytes, text[i])
			if rank < 0 {
				rank = len(commonBytes)
			}
			if i != except && rank >= best { // later bytes of a UTF-8 sequence vary more than the first
				place, best = i, rank
			}
		}
		return place
	}
	rare := rarest(-1)
	return needle{text: []byte(text), rare: rare, second: rarest(rare)}
}

// index returns the offset of the needle's first occurrence in text, or len(text).
func (n needle) index(text []byte) int {
	for from, misses := 0, 0; from+len(n.text) <= len(text); from, misses = from+1, misses+1 {
		if misses > 64+from/16 && !n.fold { // text so repetitive that skipping gains nothing
			if i := bytes.Index(text[from:], n.text); i >= 0 {
				return from + i
			}
			break
		}
		if misses > 4+from/128 { // the rarest byte alone gives too many false hits
			from += n.skip(text[from:])
		}
		i := bytes.IndexByte(text[from+n.rare:], n.text[n.rare])
		if i < 0 {
			break
		}
		from += i
		if here := text[from:min(len(text), from+len(n.text))]; bytes.Equal(here, n.text) || n.fold && bytes.EqualFold(here, n.text) {
			return from
		}
	}
	return len(text)
}

// skip returns the length of a prefix of text in which no match starts. It tests
// both rare bytes at sixteen offsets at a time.
func (n needle) skip(text []byte) (length int) {
	const ones, highs, lower = 0x0101010101010101, 0x8080808080808080, 0x2020202020202020
	a, b := text[n.rare:], text[n.second:]
	wantA, wantB := ones*uint64(n.text[n.rare]), ones*uint64(n.text[n.second])
	// A byte of the result is zero where both rare bytes match. The second may match in either case.
	differ := func(a, b []byte) uint64 {
		return (binary.LittleEndian.Uint64(a) ^ wantA) | (binary.LittleEndian.Uint64(b)^wantB)&^lower
	}
	for ; len(a) > 16 && len(b) > 16; a, b, length = a[16:], b[16:], length+16 {
		x, y := differ(a, b), differ(a[8:], b[8:])
		if ((x-ones)&^x|(y-ones)&^y)&highs != 0 {
			break
		}
	}
	return length
}

// required returns a set of needles such that every match of tree contains at
// least one. It returns nil if it cannot find such a set.
func required(tree *syntax.Regexp) (needles []needle) {
	switch tree.Op {
	case syntax.OpLiteral:
		return literalNeedles(string(tree.Rune), tree.Flags&syntax.FoldCase != 0)
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		for _, sub := range tree.Sub {
			if other := required(sub); shortest(other) > shortest(needles) {
				needles = other
			}
		}
	case syntax.OpAlternate:
		for _, sub := range tree.Sub {
			other := required(sub)
			if needles = append(needles, other...); len(other) == 0 || len(needles) > maxNeedles {
				return nil
			}
		}
	}
	return needles
}

func literalNeedles(text string, fold bool) []needle {
	// Keep the longest part whose bytes are known exactly. U+FFFD matches any
	// invalid UTF-8, and k and s each fold to a third, non-ASCII letter.
	longest := ""
	for stretch := range strings.FieldsFuncSeq(text, func(r rune) bool {
		return r == '\n' || r == unicode.ReplacementChar || fold && (r > unicode.MaxASCII || strings.ContainsRune("kKsS", r))
	}) {
		if len(stretch) > len(longest) {
			longest = stretch
		}
	}
	switch {
	case longest == "":
		return nil
	case !fold:
		return []needle{newNeedle(longest)}
	}
	lower := newNeedle(strings.ToLower(longest))
	lower.fold = true
	upper := lower
	upper.text = bytes.ToUpper(lower.text)
	return []needle{lower, upper}
}

func shortest(needles []needle) (size int) {
	for i, n := range needles {
		if i == 0 || len(n.text) < size {
			size = len(n.text)
		}
	}
	return size
}
