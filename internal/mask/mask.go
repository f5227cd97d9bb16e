// Package mask replaces known secret values in text, whole or as it streams.
//
// It also finds a value in the encodings that programs commonly print, across
// colour codes, and across the line breaks of wrapped base64. It stops accidents:
// any other encoding gets through.
package mask

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/coregx/ahocorasick"

	"github.com/paddock/paddock/internal/secret"
)

const (
	// prefix begins every mask.
	prefix = "[masked secret"
	// anchorSize is how much of each form the automaton holds. Its table takes 512
	// bytes for each byte that it holds, so whole forms would take too much memory.
	anchorSize = 4
	minForm    = 8
	filterBits = 20 // of the hash that indexes the filter
)

// A Masker replaces a fixed set of values. It is safe for concurrent use. A nil
// Masker replaces nothing.
type Masker struct {
	anchors *ahocorasick.Automaton
	// filter rules out most positions first. It fits in the processor's cache, and the
	// automaton of a thousand values does not.
	filter  [1 << filterBits / 64]uint64
	forms   []form // sorted by text
	longest int
	labels  map[string]bool // what follows the prefix in each value's masks
}

// A form is a value in one encoding.
type form struct{ text, mask string }

// New returns a Masker, or nil if there are no values. Each value gets a mask of
// its own, which depends only on the values before it.
func New(values []secret.Value) *Masker {
	if len(values) == 0 {
		return nil
	}
	m := &Masker{labels: map[string]bool{}}
	seen, uses := map[string]bool{}, map[string]int{}
	for _, value := range values {
		if seen[value.Text] || len(value.Text) < minForm {
			continue
		}
		label := labelOf(value.Name)
		if uses[label]++; uses[label] > 1 {
			label += fmt.Sprintf(" #%d", uses[label])
		}
		m.labels[label] = true
		for _, f := range formsOf(value.Text, prefix+label) {
			if !seen[f.text] && len(f.text) >= minForm {
				seen[f.text], m.forms, m.longest = true, append(m.forms, f), max(m.longest, len(f.text))
			}
		}
	}
	if len(m.forms) == 0 {
		return nil
	}
	slices.SortFunc(m.forms, func(a, b form) int { return strings.Compare(a.text, b.text) })
	anchors := make([]string, len(m.forms))
	for i, f := range m.forms {
		word, bit := filterBit([]byte(f.text))
		anchors[i], m.filter[word] = f.text[:anchorSize], m.filter[word]|bit
	}
	m.anchors, _ = ahocorasick.NewBuilder().AddStrings(slices.Compact(anchors)).Build() // only empty patterns fail
	return m
}

// labelOf returns what a mask says of a value's name. A name that could itself be a
// secret, or that would need escaping, is left out.
func labelOf(name string) string {
	const letters, digits = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_-. ", "0123456789"
	isVariable := strings.Contains(name, "_") && name == strings.ToUpper(name) && strings.Trim(name, letters+digits) == ""
	if name == "" || len(name) > 48 || !isVariable && strings.Trim(name, letters) != "" {
		return ""
	}
	return ": " + name
}

// String returns text with its values masked.
func (m *Masker) String(text string) string {
	if m == nil {
		return text
	}
	data := []byte(text)
	if found, _ := m.find(data, 0, false); len(found) > 0 {
		return string(replace(data, found))
	}
	return text
}

// Bytes is like String. It returns data itself if that holds no value.
func (m *Masker) Bytes(data []byte) []byte {
	found, _ := m.find(data, 0, false)
	return replace(data, found)
}

// Contains reports whether data holds a value.
func (m *Masker) Contains(data []byte) bool {
	found, _ := m.find(data, 0, false)
	return len(found) > 0
}

// JSON masks the values in a JSON text. If that would leave it invalid, as when a
// value is a number, it returns an empty object.
func (m *Masker) JSON(data json.RawMessage) json.RawMessage {
	found, _ := m.find(data, 0, false)
	if data = replace(data, found); len(found) > 0 && !json.Valid(data) {
		return json.RawMessage("{}")
	}
	return data
}

// Error returns an error that wraps err, and whose text is masked.
func (m *Masker) Error(err error) error {
	if m == nil || err == nil {
		return err
	}
	if text := m.String(err.Error()); text != err.Error() {
		return &maskedError{text, err}
	}
	return err
}

type maskedError struct {
	text  string
	cause error
}

func (e *maskedError) Error() string { return e.text }
func (e *maskedError) Unwrap() error { return e.cause }

// A span is a range of a text. If it is a value or a part of one, it has a mask.
type span struct {
	start, end int
	mask       string
}

func replace(text []byte, found []span) []byte {
	if len(found) == 0 {
		return text
	}
	out, copied := make([]byte, 0, len(text)), 0
	for _, s := range found {
		out, copied = append(append(out, text[copied:s.start]...), s.mask...), s.end
	}
	return append(out, text[copied:]...)
}

// find returns the values in text, leftmost and longest first. run is the number of
// base64 characters just before text. If more text may follow, only text[:settled]
// is known not to depend on it, and the values lie within that.
func (m *Masker) find(text []byte, run int, more bool) (found []span, settled int) {
	if m == nil {
		return nil, len(text)
	}
	if more {
		text = text[:len(text)-unfinishedGap(text, run)]
	}
	gaps := findGaps(text, run)
	joined := replace(text, gaps)
	pending := func(from int) int {
		if more {
			return m.firstPrefix(joined, from)
		}
		return len(joined)
	}
	end, settled := 0, pending(0)
	for start := range m.candidates(joined) {
		if start >= settled {
			break
		}
		if start < end {
			continue
		}
		if f, ok := m.longestAt(joined[start:]); ok {
			end = start + len(f.text)
			if found = append(found, span{start, end, f.mask}); end > settled {
				settled = pending(end)
			}
		}
	}
	return spread(found, settled, gaps)
}

// candidates yields, in order, the positions at which a form may start.
func (m *Masker) candidates(text []byte) iter.Seq[int] {
	return func(yield func(int) bool) {
		for at := m.skip(text, 0); at < len(text); at = m.skip(text, at+1) {
			if _, found := m.anchors.Find(text[at:at+anchorSize], 0); found && !yield(at) {
				return
			}
		}
	}
}

// skip returns the first position from at on that passes the filter, or len(text).
func (m *Masker) skip(text []byte, at int) int {
	for rest := text[at:]; len(rest) >= minForm; rest = rest[1:] {
		if word, bit := filterBit(rest); m.filter[word]&bit != 0 {
			return len(text) - len(rest)
		}
	}
	return len(text)
}

// filterBit hashes the start of a form to a bit of the filter.
func filterBit(text []byte) (word, bit uint64) {
	hash := binary.LittleEndian.Uint64(text) * 0x9e3779b97f4a7c15 >> (64 - filterBits)
	return hash / 64, 1 << (hash % 64)
}

// search returns the position of the first form that is not less than text.
func (m *Masker) search(text []byte) (int, bool) {
	return slices.BinarySearchFunc(m.forms, string(text), func(f form, text string) int { return cmp.Compare(f.text, text) })
}

// longestAt returns the longest form that text begins with.
func (m *Masker) longestAt(text []byte) (form, bool) {
	for text = text[:min(len(text), m.longest)]; len(text) >= anchorSize; {
		at, exact := m.search(text)
		if exact {
			return m.forms[at], true
		} else if at == 0 {
			break
		}
		// Any form that begins text also begins the form that sorts just before text.
		before, shared := m.forms[at-1].text, 0
		for shared < min(len(before), len(text)) && before[shared] == text[shared] {
			shared++
		}
		text = text[:shared]
	}
	return form{}, false
}

// firstPrefix returns the first position, from the given one on, after which all of
// text is the unfinished start of a form.
func (m *Masker) firstPrefix(text []byte, from int) int {
	for i := max(from, len(text)-m.longest+1); i < len(text); i++ {
		if len(text)-i >= minForm {
			if word, bit := filterBit(text[i:]); m.filter[word]&bit == 0 {
				continue
			}
		}
		at, exact := m.search(text[i:])
		if exact {
			at++
		}
		if at < len(m.forms) && bytes.HasPrefix([]byte(m.forms[at].text), text[i:]) {
			return i
		}
	}
	return len(text)
}
