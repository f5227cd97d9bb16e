package chat

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/paddock/paddock/cmd/paddock/internal/term"
)

// The transcript shows this much of a command's output: its first lines as they
// come, and its last once it has ended.
const (
	headLines, headBytes = 20, 4 << 10
	tailLines, tailBytes = 20, 4 << 10
)

// copyProgress matches the lines that precede a command's output during a long
// copy into the sandbox. The status shows the latest, and the transcript none.
var copyProgress = regexp.MustCompile(`^\[Copying the project for the sandbox: .*\]\n$`)

// An outputBuffer collects one command's output and hides the middle of it, so
// that a noisy test run does not push the conversation out of the scrollback.
type outputBuffer struct {
	whole strings.Builder // the sandbox limits its size
	shown int             // how many bytes of whole have been shown
	lines int             // how many lines have been shown
}

// add appends a piece of output, and returns the part of it to show now.
func (f *outputBuffer) add(text string) string {
	start, hiding := f.shown, f.hiding()
	f.whole.WriteString(text)
	if hiding {
		return ""
	}
	for line := range strings.Lines(text) {
		if f.lines == headLines || f.shown+len(line) > headBytes {
			break
		}
		f.shown, f.lines = f.shown+len(line), f.lines+strings.Count(line, "\n")
	}
	return f.whole.String()[start:f.shown]
}

func (f *outputBuffer) hiding() bool { return f.shown < f.whole.Len() }

// latest returns the last hidden line, which the status shows as a sign of progress.
func (f *outputBuffer) latest() string {
	held := strings.TrimSpace(f.whole.String()[f.shown:])
	return held[strings.LastIndexAny(held, "\r\n")+1:]
}

// end returns the last hidden lines, and a notice if other hidden lines precede them.
func (f *outputBuffer) end() (notice, tail string) {
	held := f.whole.String()[f.shown:]
	lines := slices.Collect(strings.Lines(held))
	size := 0
	for kept := 0; kept < tailLines && len(lines) > 0 && size+len(lines[len(lines)-1]) <= tailBytes; kept++ {
		size, lines = size+len(lines[len(lines)-1]), lines[:len(lines)-1]
	}
	if len(lines) > 0 {
		notice = fmt.Sprintf("  … %s not shown: /output prints them.", term.Plural(len(lines), "line"))
	}
	return notice, held[len(held)-size:]
}

func (c *chat) output(ctx context.Context, _ string) error {
	if c.progress.truncated == "" {
		c.note("No command's output has been truncated.")
		return nil
	}
	return c.withSpinner(ctx, "Showing", func(ctx context.Context) error {
		defer c.progress.printer.EndLine()
		for line := range strings.Lines(c.progress.truncated) {
			if c.progress.printer.Output("", line); ctx.Err() != nil {
				return ctx.Err()
			}
		}
		return nil
	})
}
