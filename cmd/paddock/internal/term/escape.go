// Package term displays runs in a terminal and asks the user for decisions.
//
// Text from models, files and paths passes through [Escape] or [Line] before it is
// printed, so that the terminal displays control characters instead of acting on
// them.
package term

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Escape replaces characters that would move the cursor, reorder text or be
// invisible with escapes such as \x1b or \u202e. Line feeds and tabs are kept.
func Escape(text string) string {
	return escapeIf(text, func(r rune) bool { return r != '\n' && r != '\t' && unsafe(r) })
}

// Line is like [Escape] for text that must stay on one line, such as a path.
func Line(text string) string { return escapeIf(text, unsafe) }

// Prose is like [Escape], but first converts CRLF line endings to LF.
func Prose(text string) string { return Escape(strings.ReplaceAll(text, "\r\n", "\n")) }

// Clip shortens text to at most width characters, ending it with an ellipsis if it was longer.
func Clip(text string, width int) string {
	if utf8.RuneCountInString(text) <= width {
		return text
	}
	return fmt.Sprintf("%.*s…", max(width-1, 0), text)
}

func unsafe(r rune) bool {
	const nonJoiner, joiner = '\u200c', '\u200d' // scripts and emoji need these two
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	return r != nonJoiner && r != joiner && unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp)
}

func escapeIf(text string, hidden func(rune) bool) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, hidden) {
		return text
	}
	var shown strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if hidden(r) || r == utf8.RuneError && size == 1 {
			shown.WriteString(strings.Trim(strconv.QuoteToASCII(text[:size]), `"`))
		} else {
			shown.WriteString(text[:size])
		}
		text = text[size:]
	}
	return shown.String()
}

// WriteJSON writes a value as one line of JSON that is safe on a terminal too.
func WriteJSON(w io.Writer, value any) error {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	line := make([]byte, 0, encoded.Len())
	for _, r := range encoded.String() {
		if r == '\n' || !unsafe(r) {
			line = utf8.AppendRune(line, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			line = fmt.Appendf(line, `\u%04x`, unit)
		}
	}
	_, err := w.Write(line)
	return err
}
