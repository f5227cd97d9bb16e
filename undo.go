package paddock

import (
	"context"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/workspace"
)

// A Reversal is the result of an undo or a redo.
type Reversal struct {
	// Turn is the number of the turn's prompt, counting from 1.
	Turn int `json:"turn"`
	// Changes is what was applied. It is empty if the turn had nothing left to undo.
	Changes workspace.ChangeSet `json:"changes"`
	// Warnings say what was left behind, and which changes that had been cut off
	// were settled first. Show them to the person.
	Warnings []string `json:"warnings,omitempty"`
}

// Undo is like [Agent.UndoTurn] for the latest turn that wrote anything, so calling
// it again reverts the turn before that. It returns the changes that it made, and
// sends its warnings to the default [log/slog] logger.
func (a *Agent) Undo(ctx context.Context, threadID, user string) (inverse workspace.ChangeSet, err error) {
	undone, err := a.UndoTurn(ctx, threadID, user, 0)
	engine.LogWarnings(ctx, undone.Warnings)
	return undone.Changes, err
}

// UndoTurn reverts what the agent's tools and commands wrote in one turn, and
// tells the model. The audit log records user as the person who did so.
//
// Turns count from 1, one for each prompt, and undoing a turn again changes
// nothing. Zero means the latest turn that has writes left, and fails with
// [ErrNothingToUndo] if there is none.
//
// If any of the files has changed since the turn, UndoTurn changes nothing and
// fails with a [ConflictError]. If the last undo was cut off, UndoTurn finishes and
// returns that one, and goes no further back.
func (a *Agent) UndoTurn(ctx context.Context, threadID, user string, turn int) (Reversal, error) {
	undone, err := a.engine.Undo(ctx, threadID, user, turn)
	return Reversal(undone), publicError(err)
}

// Redo takes back the thread's latest undo, and calling it again takes back the one
// before. It fails with [ErrNothingToRedo] if there is none left, and otherwise
// behaves as [Agent.UndoTurn] does.
func (a *Agent) Redo(ctx context.Context, threadID, user string) (Reversal, error) {
	redone, err := a.engine.Redo(ctx, threadID, user)
	return Reversal(redone), publicError(err)
}

// Abandon is the way out of an [ErrUnsettled] whose cause cannot be fixed, such as a
// folder that is gone. It tries once more to finish the thread's change, and otherwise
// gives up the rest of it. The part that is in place stays, and can be undone. No
// version of a file that the user wrote is removed.
//
// The warnings say which files to check, and there are none if the thread had no
// change to settle. The audit log records user.
func (a *Agent) Abandon(ctx context.Context, threadID, user string) (warnings []string, err error) {
	warnings, err = a.engine.Abandon(ctx, threadID, user)
	return warnings, publicError(err)
}
