package server

import (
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

// undoTurn undoes the step in the "set" parameter, the turn in "turn", or else the latest.
func undoTurn(in scope) error {
	if set := in.param("set"); set != "" {
		return in.replyReversal(in.agent.UndoEntry(in.ctx, in.row.ID, in.user.actor(), set))
	}
	turn, err := review.ParseTurn(in.param("turn"))
	if err != nil {
		return errorOf(http.StatusUnprocessableEntity, "%v", err)
	}
	return in.replyReversal(in.agent.UndoTurn(in.ctx, in.row.ID, in.user.actor(), turn))
}

// redoTurn takes back the undo of the step in the "set" parameter, or else the latest undo.
func redoTurn(in scope) error {
	if set := in.param("set"); set != "" {
		return in.replyReversal(in.agent.RedoEntry(in.ctx, in.row.ID, in.user.actor(), set))
	}
	return in.replyReversal(in.agent.Redo(in.ctx, in.row.ID, in.user.actor()))
}

func (in scope) replyReversal(result paddock.Reversal, err error) error {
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
