package term

import (
	"errors"
	"fmt"
	"io"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/workspace"
)

// WriteUndo shows what [paddock.Agent.Undo] returned, or returns why it failed.
func (s Style) WriteUndo(w io.Writer, set workspace.ChangeSet, err error) error {
	if _, ok := errors.AsType[*paddock.ConflictError](err); ok {
		return fmt.Errorf("nothing was undone: %w", err)
	} else if err != nil {
		return err
	}
	fmt.Fprintf(w, "Undone: %s.\n", Counts(set))
	for _, change := range set.Preview {
		fmt.Fprintln(w, " ", s.Change(change))
	}
	if more := set.Len() - len(set.Preview); more > 0 {
		fmt.Fprintf(w, "  and %d more\n", more)
	}
	return nil
}
