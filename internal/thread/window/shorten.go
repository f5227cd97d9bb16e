package window

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// previewTokens caps a preview, however large the window.
const previewTokens = 1_000

// Preview returns the start and end of text, with a notice that the full text is
// stored at path.
func Preview(text, path string, tokens int) string {
	notice := fmt.Sprintf("\n[Shortened from %d bytes. The whole text is in %s: page through it with read_file, or search it with grep.]\n", len(text), path)
	return Excerpt(text, notice, min(tokens, previewTokens))
}

// Excerpt returns text if it fits in the given number of tokens. Otherwise it
// returns the start and end of text, with notice between them.
func Excerpt(text, notice string, tokens int) string {
	if len(text) <= tokens*BytesPerToken {
		return text
	}
	half := max(tokens*BytesPerToken-len(notice), 0) / 2
	tail := len(text) - half
	for tail < len(text) && !utf8.RuneStart(text[tail]) {
		tail++
	}
	return Head(text, half) + notice + text[tail:]
}

// Head returns at most the first n bytes of text. It cuts at the end of a line
// if that keeps more than half of the n bytes, and never cuts inside a
// character.
func Head(text string, n int) string {
	if len(text) <= n {
		return text
	}
	if end := strings.LastIndexByte(text[:n], '\n'); end > n/2 {
		return text[:end+1]
	}
	for limit := max(n-utf8.UTFMax, 0); n > limit && !utf8.RuneStart(text[n]); {
		n--
	}
	return text[:n]
}
