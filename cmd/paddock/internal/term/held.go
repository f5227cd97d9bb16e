package term

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/paddock/paddock"
)

// A folded output keeps this many of its first and last lines. Programs report failure at the end.
const foldedHead, foldedTail = 4, 12

// writeOutcome prints how a held call ended, its output, and the writes that
// approval would not apply. It reports whether it folded the output, which it does
// entirely if that has been shown.
func (s Style) writeOutcome(w io.Writer, action paddock.Action, fold, shown bool) (folded bool) {
	fmt.Fprintln(w, "  The call has run. Its changes are held back until you decide.")
	if action.ExitCode != nil {
		fmt.Fprintln(w, "  Exit code:", s.exitCode(*action.ExitCode))
	}
	var lines []string
	for line := range strings.Lines(Prose(action.Output)) {
		lines = append(lines, s.Dim("  │ ")+strings.TrimSuffix(line, "\n"))
	}
	hidden := len(lines) - foldedHead - foldedTail
	switch {
	case fold && shown && lines != nil:
		lines, folded = nil, true
	case fold && hidden > 1:
		folded = true
		lines = slices.Replace(lines, foldedHead, foldedHead+hidden, s.Dim("  … "+Plural(hidden, "line")+" not shown"))
	}
	if len(lines) > 0 {
		fmt.Fprintf(w, "  Output:\n  %s\n", strings.Join(lines, "\n  "))
	}
	if action.DroppedCount > 0 {
		fmt.Fprintln(w, " ", s.Red("Denied, and not applied if you approve:"))
	}
	for _, verdict := range action.Dropped {
		fmt.Fprintf(w, "    %s%s\n", Line(verdict.Path), s.Dim(", by "+Line(verdict.Rule)))
	}
	if more := action.DroppedCount - len(action.Dropped); more > 0 {
		fmt.Fprintf(w, "    and %d more\n", more)
	}
	return folded
}

func (s Style) exitCode(code int) string {
	if code == 0 {
		return s.Green("0")
	}
	return s.Red(fmt.Sprint(code))
}

// recap repeats what a reviewer must not miss at the end of a tall card.
func recap(action paddock.Action) string {
	var facts []string
	if action.Changes != nil {
		facts = append(facts, Counts(*action.Changes))
	}
	if action.ExitCode != nil {
		facts = append(facts, fmt.Sprint("exit code ", *action.ExitCode))
	}
	if action.DroppedCount > 0 {
		facts = append(facts, Plural(action.DroppedCount, "write")+" dropped")
	}
	if facts == nil {
		return ""
	}
	return " (" + strings.Join(facts, "; ") + ")"
}
