package term

import (
	"iter"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

const resetColour = "\x1b[0m"

// Wrap breaks a line between words into rows of less than width cells. It leaves
// a long word, such as a URL, whole. Each row resets its colour, and the next row
// sets it again.
func Wrap(line string, width int) []string {
	var rows []string
	start, at, column := 0, 0, 0
	for word := range words(line) {
		cells := ansi.StringWidthWc(strings.TrimSuffix(word, " "))
		if column > 0 && cells > 0 && column+cells >= width {
			rows, start, column = append(rows, strings.TrimSuffix(line[start:at], " ")), at, 0
		}
		at, column = at+len(word), column+ansi.StringWidthWc(word)
	}
	return carryColour(append(rows, line[start:]))
}

// WrapWithin breaks a line into rows of at most width cells, within words if it must.
func WrapWithin(line string, width int) (rows []string) {
	for _, row := range Wrap(line, width+1) {
		rows = append(rows, carryColour(strings.Split(ansi.HardwrapWc(row, width, true), "\n"))...)
	}
	return rows
}

// words yields the pieces between which a line may break, each with the space that
// follows it. Chinese and Japanese have no spaces, and may break before any letter.
func words(line string) iter.Seq[string] {
	return func(yield func(string) bool) {
		start := 0
		for i, r := range line {
			if i > start && (line[i-1] == ' ' || r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana)) {
				if !yield(line[start:i]) {
					return
				}
				start = i
			}
		}
		yield(line[start:])
	}
}

func carryColour(rows []string) []string {
	colour := ""
	for i := range rows {
		rows[i] = colour + rows[i]
		if colour = openColour(rows[i]); colour != "" {
			rows[i] += resetColour
		}
	}
	return rows
}

// openColour returns the sequence of a [Style] that is still in force at the end of text.
func openColour(text string) string {
	if at := strings.LastIndex(text, "\x1b["); at >= 0 && !strings.HasPrefix(text[at:], resetColour) {
		return text[at : at+strings.IndexByte(text[at:], 'm')+1]
	}
	return ""
}
