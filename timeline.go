package paddock

import (
	"context"
	"time"

	"github.com/paddock/paddock/internal/thread"
)

// A TimelineEntry is what the agent wrote in one turn, or one save by a person.
type TimelineEntry struct {
	// Set identifies the entry's net changes to [Workspace.Changes].
	Set string
	// Turn is the number for [Agent.UndoTurn], and Prompt is the text that began the turn.
	// Both are zero for a save, and for a turn that a rewind has removed.
	Turn   int
	Prompt string
	// Saved marks a person's save, which undo leaves alone.
	Saved bool
	// Time is that of the last write. It is zero if a rewind has passed over the write.
	Time time.Time
	// Undone reports that the turn has been undone, and Redoable that [Agent.RedoEntry] can bring it back.
	Undone, Redoable bool
}

// Timeline lists the thread's writes by turn, the earliest first.
func (w *Workspace) Timeline() []TimelineEntry {
	return convert(w.steps, func(s thread.Step) TimelineEntry {
		return TimelineEntry{Set: s.ID, Turn: s.Prompt, Prompt: s.Text, Saved: s.Saved, Time: s.Time, Undone: s.Undone, Redoable: s.Redoable}
	})
}

// UndoEntry is like [Agent.Undo] for the turn of a [TimelineEntry], named by its Set. If
// the turn has written more since the entry was listed, it returns [ErrNotFound].
func (a *Agent) UndoEntry(ctx context.Context, threadID, user, set string) (Reversal, error) {
	undone, err := a.engine.ReverseStep(ctx, threadID, user, set, false)
	return Reversal(undone), publicError(err)
}

// RedoEntry takes back the undo of a turn, which it names as [Agent.UndoEntry] does.
func (a *Agent) RedoEntry(ctx context.Context, threadID, user, set string) (Reversal, error) {
	redone, err := a.engine.ReverseStep(ctx, threadID, user, set, true)
	return Reversal(redone), publicError(err)
}
