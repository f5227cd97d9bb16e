package server

import (
	"context"
	"errors"
	"net/http"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/review"
)

// A reversal is the result of an undo or a redo.
type reversal struct {
	Turn int `json:"turn"`
	setSummary
	Warnings []string `json:"warnings,omitempty"`
}

func undoTurn(in scope) error { return in.reverse(in.agent.UndoTurn) }

func redoTurn(in scope) error { return in.reverse(in.agent.RedoTurn) }

// reverse undoes or redoes the turn in the "turn" parameter, or else the latest.
func (in scope) reverse(do func(ctx context.Context, thread, user string, turn int) (paddock.Reversal, error)) error {
	turn, err := review.ParseTurn(in.param("turn"))
	if err != nil {
		return errorOf(http.StatusUnprocessableEntity, "%v", err)
	}
	result, err := do(in.ctx, in.row.ID, in.user.actor(), turn)
	if errors.Is(err, paddock.ErrNothingToUndo) || errors.Is(err, paddock.ErrNothingToRedo) {
		return errorOf(http.StatusConflict, "%v", err)
	} else if err != nil {
		return err
	}
	summary := setSummary{Paths: []string{}}
	if !result.Changes.Empty() {
		if in.files, err = in.agent.Workspace(in.ctx, in.row.ID, in.user.Name); err != nil {
			return err
		}
		defer in.files.Close()
		if summary, err = in.summarize(result.Changes.ID); err != nil {
			return err
		}
	}
	return in.reply(reversal{result.Turn, summary, result.Warnings})
}
