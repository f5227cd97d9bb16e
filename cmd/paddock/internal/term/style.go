package term

import (
	"os"
	"strings"

	xterm "golang.org/x/term"

	"github.com/paddock/paddock/policy"
)

// IsTerminal reports whether a reader or a writer is a terminal.
func IsTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && xterm.IsTerminal(int(file.Fd()))
}

// A Style colours text that is already escaped. The zero value leaves it plain.
type Style struct{ Color bool }

// StyleOf returns the style for a stream: colour on a terminal, unless NO_COLOR is set.
func StyleOf(stream any) Style {
	return Style{IsTerminal(stream) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

// Paint applies SGR parameters, such as "1;4", to text that has no colour of its own.
func (s Style) Paint(code, text string) string {
	if !s.Color || text == "" {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

// Bold marks a heading.
func (s Style) Bold(text string) string { return s.Paint("1", text) }

// Dim marks a detail.
func (s Style) Dim(text string) string { return s.Paint("2", text) }

// Red marks a failure or a removal.
func (s Style) Red(text string) string { return s.Paint("31", text) }

// Green marks a success or an addition.
func (s Style) Green(text string) string { return s.Paint("32", text) }

// Yellow marks what needs attention.
func (s Style) Yellow(text string) string { return s.Paint("33", text) }

// Mode names a verdict's mode in its colour.
func (s Style) Mode(mode policy.Mode) string {
	switch mode {
	case policy.Allow:
		return s.Green(mode.String())
	case policy.Interrupt:
		return s.Yellow(mode.String())
	}
	return s.Red(mode.String())
}

// Diff escapes and colours the unified diff of one file, a string for each line.
func (s Style) Diff(diff string) (lines []string) {
	inHunk := false // past the header, a line that begins with --- is a removal
	for line := range strings.Lines(diff) {
		line = Escape(strings.TrimSuffix(line, "\n"))
		if inHunk = inHunk || strings.HasPrefix(line, "@@"); inHunk {
			lines = append(lines, s.DiffLine(line))
		} else {
			lines = append(lines, s.Bold(line))
		}
	}
	return lines
}

// DiffLine colours a line of a diff's hunk.
func (s Style) DiffLine(line string) string {
	switch {
	case strings.HasPrefix(line, "@@"):
		return s.Paint("36", line)
	case strings.HasPrefix(line, "+"):
		return s.Green(line)
	case strings.HasPrefix(line, "-"):
		return s.Red(line)
	}
	return line
}
