package chat

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/cmd/paddock/internal/term"
	"github.com/paddock/paddock/internal/review"
)

func (c *chat) diff(ctx context.Context, _ string) error {
	return c.withSpinner(ctx, "Comparing", func(ctx context.Context) error {
		files, err := c.Agent.Workspace(ctx, c.Thread, "")
		if err != nil {
			return err
		}
		defer files.Close()
		set, err := files.ChangeSet(ctx, "")
		if err != nil {
			return err
		}
		for _, line := range c.style.Git(set.Git) {
			fmt.Fprintln(c, line)
		}
		for line := range term.Diffs(ctx, files, "", c.style) {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			fmt.Fprintln(c, line)
		}
		if set.Empty() {
			c.note("This thread has no file changes.")
		}
		return nil
	})
}

func (c *chat) undo(ctx context.Context, argument string) error {
	turn, err := review.ParseTurn(argument)
	if err != nil {
		return err
	}
	return c.withSpinner(ctx, "Undoing", func(ctx context.Context) error {
		undone, err := c.Agent.UndoTurn(ctx, c.Thread, c.User, turn)
		if errors.Is(err, paddock.ErrNotFound) || errors.Is(err, paddock.ErrNothingToUndo) {
			_, why, _ := strings.Cut(err.Error(), paddock.ErrNothingToUndo.Error()+".")
			c.note("There is nothing to undo." + term.Line(why))
			return nil
		}
		return c.style.WriteReversal(c, "Undone", undone, err)
	})
}

func (c *chat) redo(ctx context.Context, _ string) error {
	return c.withSpinner(ctx, "Redoing", func(ctx context.Context) error {
		redone, err := c.Agent.Redo(ctx, c.Thread, c.User)
		if errors.Is(err, paddock.ErrNotFound) || errors.Is(err, paddock.ErrNothingToRedo) {
			c.note("There is nothing to redo.")
			return nil
		}
		return c.style.WriteReversal(c, "Redone", redone, err)
	})
}
