// Package secret recognises credentials in text, and files that are named like one.
//
// It recognises common formats, and prefers a miss to a false alarm. It catches
// accidents; it does not stop someone who encodes a secret on purpose.
package secret

import (
	"iter"
	"strings"
	"sync"
)

// mask stands in for a credential in redacted text.
const mask = "[redacted]"

// Find reports the first credential in a text: its kind, such as "GitHub
// token", and its line, from 1.
func Find(text string) (kind string, line int, found bool) {
	for m := range matches(text) {
		return m.kind, 1 + strings.Count(text[:m.start], "\n"), true
	}
	return "", 0, false
}

// Redact masks every credential in a text.
func Redact(text string) string {
	var b strings.Builder
	copied := 0
	for m := range matches(text) {
		b.WriteString(text[copied:m.start])
		b.WriteString(mask)
		copied = m.end
	}
	if copied == 0 {
		return text
	}
	return b.String() + text[copied:]
}

// A match is a credential's position in a text.
type match struct {
	kind       string
	start, end int
}

// A detector checks for a credential at text[at:], where its trigger was found.
// The text that it is given starts at the end of the previous match.
type detector struct {
	trigger string
	// find returns the zero match if there is no credential. In that case it must
	// read only a bounded amount, which keeps the whole search linear.
	find func(text string, at int) match
}

// An index quickly finds the positions in a text where a detector's trigger may
// start.
type index struct {
	pairs   [1 << 16]bool // the first two bytes of each trigger
	byFirst [256][]detector
}

var detectors = sync.OnceValue(func() *index {
	all := append(tokenDetectors(),
		detector{"-----BEGIN ", privateKey}, detector{"://", urlPassword}, detector{"eyJ", webToken},
		detector{"=", assignment}, detector{":", assignment}, detector{"word is ", passwordInProse},
	)
	x := new(index)
	for _, d := range all {
		first := d.trigger[0]
		x.byFirst[first] = append(x.byFirst[first], d)
		for second := range 256 {
			if len(d.trigger) == 1 || d.trigger[1] == byte(second) {
				x.pairs[int(first)|second<<8] = true
			}
		}
	}
	return x
})

// next returns the first position at or after i where a trigger may start, or
// len(text).
func (x *index) next(text string, i int) int {
	for ; i+1 < len(text); i++ {
		if x.pairs[uint16(text[i])|uint16(text[i+1])<<8] {
			return i
		}
	}
	return len(text)
}

// matches yields a text's credentials in order, without overlaps.
func matches(text string) iter.Seq[match] {
	return func(yield func(match) bool) {
		x, from := detectors(), 0
		for at := x.next(text, 0); at < len(text); at = x.next(text, max(at+1, from)) {
			for _, d := range x.byFirst[text[at]] {
				if !strings.HasPrefix(text[at:], d.trigger) {
					continue
				}
				if m := d.find(text[from:], at-from); m.kind != "" {
					m.start, m.end, from = from+m.start, from+m.end, from+m.end
					if !yield(m) {
						return
					}
					break
				}
			}
		}
	}
}
