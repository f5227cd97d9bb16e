package term

import (
	"errors"
	"fmt"
	"io"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/review"
	"github.com/paddock/paddock/workspace"
)

// WriteUndo prints the result of [paddock.Agent.Undo]. If Undo failed, WriteUndo
// returns the error instead.
func (s Style) WriteUndo(w io.Writer, set workspace.ChangeSet, err error) error {
	if _, ok := errors.AsType[*paddock.ConflictError](err); ok {
		return fmt.Errorf("nothing was undone: %w", err)
	} else if err != nil {
		return err
	}
	fmt.Fprintln(w, review.Undone(set))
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
	return nil
}
