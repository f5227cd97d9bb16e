package chat

import (
	"fmt"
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

// A fold holds back the middle of one command's output, so that a noisy test
// run does not push the conversation out of the scrollback.
type fold struct {
	whole strings.Builder // the sandbox limits it
	shown int             // bytes of whole
	lines int             // among those shown
}

// add takes a piece of output, and returns what to show of it now.
func (f *fold) add(text string) string {
	start, holding := f.shown, f.holding()
	f.whole.WriteString(text)
	if holding {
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

func (f *fold) holding() bool { return f.shown < f.whole.Len() }

// latest returns the last line that is held back, as a sign of progress.
func (f *fold) latest() string {
	held := strings.TrimSpace(f.whole.String()[f.shown:])
	return held[strings.LastIndexAny(held, "\r\n")+1:]
}

// end returns the last lines that were held back, and a notice of any before them.
func (f *fold) end() (notice, tail string) {
	held := f.whole.String()[f.shown:]
	lines := slices.Collect(strings.Lines(held))
	size := 0
	for kept := 0; kept < tailLines && len(lines) > 0 && size+len(lines[len(lines)-1]) <= tailBytes; kept++ {
		size, lines = size+len(lines[len(lines)-1]), lines[:len(lines)-1]
	}
	if len(lines) > 0 {
		notice = fmt.Sprintf("  … %s not shown: /output has all.", term.Plural(len(lines), "line"))
	}
	return notice, held[len(held)-size:]
}
