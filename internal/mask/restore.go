package mask

import (
	"bytes"
	"slices"
	"strings"
)

// Count returns the number of masks in text.
func Count(text []byte) int {
	n := bytes.Count(text, []byte(prefix))
	if bytes.IndexByte(text, 0) >= 0 {
		n += bytes.Count(text, []byte(widen(prefix)))
	}
	return n
}

// CountOwn returns the number of masks in text that stand for one of m's values.
func (m *Masker) CountOwn(text []byte) (n int) {
	for _, rest := range bytes.Split(text, []byte(prefix))[1:] {
		if end := bytes.IndexAny(rest, ",]"); end >= 0 && m.labels[string(rest[:end])] {
			n++
		}
	}
	return n
}

// HasWhole reports whether text holds a mask, and ends inside none.
func HasWhole(text string) bool {
	last := strings.LastIndex(text, prefix)
	return last >= 0 && strings.Contains(text[last:], "]")
}

// Restore puts old's values back into edited, which was made from old's masked text.
// It leaves a mask if it cannot tell which text that stood for.
func (m *Masker) Restore(old, edited []byte) []byte {
	found, _ := m.find(old, 0, false)
	originals := map[string][]string{}
	for _, s := range found {
		originals[s.mask] = append(originals[s.mask], string(old[s.start:s.end]))
	}
	for mask, texts := range originals {
		pieces := bytes.Split(edited, []byte(mask))
		isOneText := !slices.ContainsFunc(texts, func(text string) bool { return text != texts[0] })
		if bytes.Contains(old, []byte(mask)) || !isOneText && len(pieces) != len(texts)+1 {
			continue
		}
		edited = slices.Clone(pieces[0])
		for i, piece := range pieces[1:] {
			edited = append(append(edited, texts[i%len(texts)]...), piece...)
		}
	}
	return edited
}

// Overwrites reports whether replacing old with text adds a mask and loses a value.
func (m *Masker) Overwrites(old, text []byte) bool {
	return Count(text) > Count(old) && m.Loses(old, text)
}

// Loses reports whether text holds some value fewer times than old does.
func (m *Masker) Loses(old, text []byte) bool {
	before, _ := m.find(old, 0, false)
	if len(before) == 0 {
		return false
	}
	after, _ := m.find(text, 0, false)
	kept := map[string]int{}
	for _, s := range after {
		kept[s.mask]++
	}
	return slices.ContainsFunc(before, func(s span) bool {
		kept[s.mask]--
		return kept[s.mask] < 0
	})
}
