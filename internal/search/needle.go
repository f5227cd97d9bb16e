package search

import (
	"bytes"
	"regexp/syntax"
	"strings"
	"unicode"
)

const maxNeedles = 16

// commonBytes are the usual bytes of source code and prose, the most usual first.
const commonBytes = " et\t0rnaiso,cl1dpux()fm./2_g=h\"bA:34ST6v8yRECI{}O5PMwDLNk9F7B-VU*"

// A needle is literal text, sought by its rarest byte: finding one byte is
// several times faster than bytes.Index, while false starts are few.
type needle struct {
	text []byte
	rare int
	fold bool // the bytes other than the rare one match in either case
}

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

// index returns the needle's first place in text, or else the length of text.
func (n needle) index(text []byte) int {
	for from, misses := 0, 0; from+len(n.text) <= len(text); from, misses = from+1, misses+1 {
		if !n.fold && misses > 16+from/64 { // the byte is not rare here
			if i := bytes.Index(text[from:], n.text); i >= 0 {
				return from + i
			}
			break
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

// required returns needles of which every match of a regular expression holds
// one, or none if it knows of no such set.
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
	// Keep the longest stretch whose bytes are certain. U+FFFD matches any that
	// are not UTF-8, and k and s have a third case outside ASCII.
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
	return []needle{lower, {text: bytes.ToUpper(lower.text), rare: lower.rare, fold: true}}
}

func shortest(needles []needle) (size int) {
	for i, n := range needles {
		if i == 0 || len(n.text) < size {
			size = len(n.text)
		}
	}
	return size
}
