package rules

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// Fold returns the case-folded, normalized form of a name. Names that a
// case-insensitive file system may treat as equal have the same form. Fold uses
// full Unicode case folding, as APFS and ext4 do, where ".ßh" opens ".ssh".
func Fold(name string) string {
	if within(name, 0, unicode.MaxASCII) {
		return strings.ToLower(name)
	}
	name = strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) { // HFS+ skips joiners and direction marks
			return -1
		}
		return r
	}, name)
	return norm.NFC.String(cases.Fold().String(norm.NFD.String(name)))
}

// folded returns a pattern that matches the folded form of every path that p
// matches.
func (p pattern) folded() pattern {
	p.segments = slices.Clone(p.segments)
	for i, s := range p.segments {
		var tokens []token
		var run []rune
		for _, t := range s.tokens {
			if t.plain() {
				run = append(run, t.char)
				continue
			}
			if t.class != nil {
				t.class = t.class.folded()
			}
			tokens, run = append(append(tokens, plainTokens(Fold(string(run)))...), t), nil
		}
		p.segments[i].tokens = append(tokens, plainTokens(Fold(string(run)))...)
	}
	return p
}

// folded returns the class with the folded forms of its members added.
func (c *class) folded() *class {
	out := &class{negated: c.negated, ranges: slices.Clone(c.ranges)}
	for _, span := range c.ranges {
		for _, cased := range unicode.CaseRanges {
			for r := max(span[0], rune(cased.Lo)); r <= min(span[1], rune(cased.Hi)); r++ {
				text := Fold(string(r))
				if f, size := utf8.DecodeRuneInString(text); size == len(text) && !out.contains(f) {
					out.ranges = append(out.ranges, [2]rune{f, f})
				}
			}
		}
	}
	return out
}

func (c *class) contains(r rune) bool {
	return slices.ContainsFunc(c.ranges, func(span [2]rune) bool { return span[0] <= r && r <= span[1] })
}
