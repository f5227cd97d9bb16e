package chat

import (
	"slices"
	"strings"
	"unicode"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/paddock/paddock/cmd/paddock/internal/term"
)

// A field is a multi-line text editor. It keeps pasted text exactly, including tabs.
//
// It is used instead of bubbles' textarea, whose imports search PATH and, under
// tmux, run a program during initialisation. That would slow every paddock
// command.
type field struct {
	text []rune
	at   int // the cursor
}

func (f *field) String() string { return string(f.text) }
func (f *field) empty() bool    { return len(f.text) == 0 }

func (f *field) set(text string) {
	f.text = []rune(text)
	f.at = len(f.text)
}

// take empties the field and returns what it held.
func (f *field) take() string {
	defer f.set("")
	return f.String()
}

func (f *field) insert(text string) {
	runes := []rune(text)
	f.text = slices.Insert(f.text, f.at, runes...)
	f.at += len(runes)
}

// paste inserts pasted text, converting CRLF and CR line endings to LF.
func (f *field) paste(text string) {
	f.insert(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text))
}

// press applies a key, using a shell's key bindings. It returns false for Up on
// the first line and Down on the last.
func (f *field) press(key tea.KeyPressMsg) bool {
	start, end := f.back(f.at, inLine), f.forward(f.at, inLine)
	left, right := max(f.back(f.at, isMark)-1, 0), f.forward(min(f.at+1, len(f.text)), isMark)
	wordLeft, wordRight := f.back(f.back(f.at, unicode.IsSpace), inWord), f.forward(f.forward(f.at, unicode.IsSpace), inWord)
	switch key.String() {
	case "left", "ctrl+b":
		f.at = left
	case "right", "ctrl+f":
		f.at = right
	case "alt+left", "ctrl+left", "alt+b":
		f.at = wordLeft
	case "alt+right", "ctrl+right", "alt+f":
		f.at = wordRight
	case "home", "ctrl+a":
		f.at = start
	case "end", "ctrl+e":
		f.at = end
	case "up", "ctrl+p":
		if start == 0 {
			return false
		}
		f.at = min(f.back(start-1, inLine)+f.at-start, start-1)
	case "down", "ctrl+n":
		if end == len(f.text) {
			return false
		}
		f.at = min(end+1+f.at-start, f.forward(end+1, inLine))
	case "backspace", "shift+backspace", "ctrl+h":
		f.cut(left, f.at)
	case "delete", "ctrl+d":
		f.cut(f.at, right)
	case "ctrl+w", "alt+backspace", "ctrl+backspace":
		f.cut(wordLeft, f.at)
	case "alt+d":
		f.cut(f.at, wordRight)
	case "ctrl+u":
		f.cut(start, f.at)
	case "ctrl+k":
		f.cut(f.at, end)
	case "ctrl+j", "alt+enter", "shift+enter":
		f.insert("\n")
	default:
		f.insert(key.Text)
	}
	return true
}

func inLine(r rune) bool { return r != '\n' }
func inWord(r rune) bool { return !unicode.IsSpace(r) }
func isMark(r rune) bool { return unicode.Is(unicode.Mn, r) }

func (f *field) back(at int, over func(rune) bool) int {
	for at > 0 && over(f.text[at-1]) {
		at--
	}
	return at
}

func (f *field) forward(at int, over func(rune) bool) int {
	for at < len(f.text) && over(f.text[at]) {
		at++
	}
	return at
}

func (f *field) cut(from, to int) { f.text, f.at = slices.Delete(f.text, from, to), from }

// view returns the rows around the cursor that fit, and the cursor's place in them.
func (f *field) view(width, height int) (rows []string, x, y int) {
	// Text further than this from the cursor cannot be visible.
	reach := 2 * width * height
	rows = []string{""}
	column := 0
	for i := max(f.at/reach-1, 0) * reach; i <= min(f.at+reach, len(f.text)); i++ {
		cell := ""
		if i < len(f.text) && f.text[i] != '\n' {
			cell = term.Line(strings.ReplaceAll(string(f.text[i]), "\t", "    "))
		}
		cells := ansi.StringWidthWc(cell)
		if column > 0 && column+cells >= width { // the last column is the cursor's
			rows, column = append(rows, ""), 0
		}
		if i == f.at {
			x, y = column, len(rows)-1
		}
		rows[len(rows)-1] += cell
		if column += cells; i < len(f.text) && f.text[i] == '\n' {
			rows, column = append(rows, ""), 0
		}
	}
	first := max(y-height+1, 0)
	return rows[first:min(first+height, len(rows))], x, y - first
}
