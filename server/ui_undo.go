package server

import (
	"errors"
	"net/http"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/review"
	"github.com/paddock/paddock/workspace"
)

// undoTurn undoes the turn in the "turn" parameter, or else the latest.
func undoTurn(in scope) error {
	turn, err := review.ParseTurn(in.param("turn"))
	if err != nil {
		return errorOf(http.StatusUnprocessableEntity, "%v", err)
	}
	return in.replyReversal(in.agent.UndoTurn(in.ctx, in.row.ID, in.user.actor(), turn))
}

func redoTurn(in scope) error {
	return in.replyReversal(in.agent.Redo(in.ctx, in.row.ID, in.user.actor()))
}

func (in scope) replyReversal(result paddock.Reversal, err error) error {
	if errors.Is(err, paddock.ErrNothingToUndo) || errors.Is(err, paddock.ErrNothingToRedo) {
		return errorOf(http.StatusConflict, "%v", err)
	} else if err != nil {
		return err
	}
	if in.files, err = in.agent.Workspace(in.ctx, in.row.ID, in.user.Name); err != nil {
		return err
	}
	defer in.files.Close()
	set := result.Changes
	set.Preview, set.Git = nil, in.readableGit(set.Git)
	return in.reply(struct {
		workspace.ChangeSet
		Turn     int      `json:"turn"`
		Warnings []string `json:"warnings,omitempty"`
	}{set, result.Turn, result.Warnings})
}
