package mask

import (
	"bytes"
	"slices"
)

// A gap is text that may lie inside a value without being part of it: a colour
// code, or the line break after a full line of base64.

const (
	// wrapWidth is the shortest line that base64 encoders write.
	wrapWidth = 60
	maxCode   = 48 // bytes of a colour code
	escape    = '\x1b'
)

// findGaps returns text's gaps, in order. run is as for [Masker.find].
func findGaps(text []byte, run int) (gaps []span) {
	for at := 0; ; at++ {
		next := bytes.IndexByte(text[at:], escape)
		if next < 0 {
			break
		}
		at += next
		if size, _ := colourCode(text[at:]); size > 0 {
			gaps = append(gaps, span{start: at, end: at + size})
		}
	}
	codes := len(gaps)
	for at := 0; ; at++ {
		next := bytes.IndexByte(text[at:], '\n')
		if next < 0 {
			break
		}
		at += next
		if line := bytes.TrimSuffix(text[:at], []byte("\r")); runAfter(line, run) == wrapWidth {
			gaps = append(gaps, span{start: len(line), end: at + 1})
		}
	}
	if codes > 0 && len(gaps) > codes {
		slices.SortFunc(gaps, func(a, b span) int { return a.start - b.start })
	}
	return gaps
}

// colourCode returns the size of the code that text begins with, or reports that
// text ends inside what may be one. Programs such as grep follow each with an
// "erase to the end of the line".
func colourCode(text []byte) (size int, unfinished bool) {
	for i := 1; i < maxCode; i++ {
		switch {
		case i == len(text):
			return 0, true
		case i == 1 && text[i] == '[', i > 1 && '0' <= text[i] && text[i] <= ';':
		case i > 1 && (text[i] == 'm' || text[i] == 'K'):
			return i + 1, false
		default:
			return 0, false
		}
	}
	return 0, false
}

// unfinishedGap returns the size of the possible start of a gap at the end of text.
func unfinishedGap(text []byte, run int) int {
	if line, ok := bytes.CutSuffix(text, []byte("\r")); ok && runAfter(line, run) == wrapWidth {
		return 1
	}
	tail := text[max(0, len(text)-maxCode):]
	if at := bytes.LastIndexByte(tail, escape); at >= 0 {
		if _, unfinished := colourCode(tail[at:]); unfinished {
			return len(tail) - at
		}
	}
	return 0
}

// runAfter counts the base64 characters at the end of text, up to wrapWidth, given
// that run of them came before it.
func runAfter(text []byte, run int) int {
	// A set of bits is used because comparisons of random characters are mispredicted.
	const letters = 1<<26 - 1
	alphabet := [4]uint64{1<<'+' | 1<<'/' | (1<<10-1)<<'0', letters<<('A'-64) | letters<<('a'-64)}
	for n := range min(len(text), wrapWidth) {
		if b := text[len(text)-1-n]; alphabet[b/64]&(1<<(b%64)) == 0 {
			return n
		}
	}
	return min(len(text)+run, wrapWidth)
}

// spread converts positions in a text without its gaps to positions in the text.
// A value with gaps inside becomes one span for each part, so that masking keeps
// lines and colours.
func spread(found []span, settled int, gaps []span) (parts []span, _ int) {
	if len(gaps) == 0 {
		return found, settled
	}
	shift := 0
	skipTo := func(at int) int {
		for ; len(gaps) > 0 && gaps[0].start <= at+shift; gaps = gaps[1:] {
			shift += gaps[0].end - gaps[0].start
		}
		return at + shift
	}
	for _, s := range found {
		for at := s.start; at < s.end; {
			start, size := skipTo(at), s.end-at
			if len(gaps) > 0 {
				size = min(size, gaps[0].start-start)
			}
			parts, at = append(parts, span{start, start + size, s.mask}), at+size
		}
	}
	return parts, skipTo(settled)
}
