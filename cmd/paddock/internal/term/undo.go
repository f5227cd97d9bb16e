package term

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/review"
)

// WriteReversal prints the result of an undo or a redo, for which the verb is
// "Undone" or "Redone". If that failed, WriteReversal returns the error instead.
func (s Style) WriteReversal(w io.Writer, verb string, result paddock.Reversal, err error) error {
	if _, ok := errors.AsType[*paddock.ConflictError](err); ok {
		return fmt.Errorf("nothing was %s: %w", strings.ToLower(verb), err)
	} else if err != nil {
		return err
	}
	set := result.Changes
	summary := review.Reversed(verb, result.Turn, set)
	if !set.Empty() {
		summary += fmt.Sprintf(" That was turn %d.", result.Turn)
	}
	fmt.Fprintln(w, summary)
	for _, change := range set.Preview {
		verb := s.Green("restored")
		if change.After == nil {
			verb = s.Red("removed ")
		}
		fmt.Fprintln(w, " ", verb, Line(change.Path))
	}
	if more := set.Len() - len(set.Preview); more > 0 {
		fmt.Fprintf(w, "  and %d more\n", more)
	}
	for _, line := range s.Git(set.Git) {
		fmt.Fprintln(w, line)
	}
	for _, warning := range result.Warnings {
		fmt.Fprintln(w, s.Yellow("warning:"), Line(warning))
	}
	return nil
}
