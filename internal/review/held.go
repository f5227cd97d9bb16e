package review

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/paddock/paddock"
)

// Outcome says how a held call ended, and which of its writes approval would not apply.
func Outcome(action paddock.Action) (lines []string) {
	if action.ExitCode != nil {
		lines = append(lines, fmt.Sprint("Exit code: ", *action.ExitCode))
	}
	if action.DroppedCount > 0 {
		lines = append(lines, "Denied, and not applied if you approve:")
	}
	for _, verdict := range action.Dropped {
		lines = append(lines, "  "+quote(verdict.Path)+", by "+quote(verdict.Rule))
	}
	return append(lines, indent(andMore(action.DroppedCount-len(action.Dropped)))...)
}

// Output returns a held call's output under a heading, or nothing if it had none.
// Each line is behind a bar, and invisible characters are escapes such as \x1b.
func Output(action paddock.Action) (lines []string) {
	if action.Output != "" {
		lines = append(lines, "Output:")
	}
	for line := range strings.Lines(strings.ReplaceAll(action.Output, "\r\n", "\n")) {
		var shown strings.Builder
		for _, r := range strings.TrimSuffix(line, "\n") {
			if r == '\t' || strconv.IsGraphic(r) {
				shown.WriteRune(r)
			} else {
				shown.WriteString(strings.Trim(strconv.QuoteRuneToGraphic(r), "'"))
			}
		}
		lines = append(lines, "  │ "+shown.String())
	}
	return lines
}
