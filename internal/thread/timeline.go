package thread

import (
	"fmt"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/note"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/workspace"
)

// A Step is what the agent wrote in one turn, or one save by a person.
type Step struct {
	// ID changes whenever Sets does.
	ID string
	// Prompt numbers the turn, and Text is its prompt. Both are zero for a save, and for
	// a turn that a rewind has removed.
	Prompt int
	Text   string
	Saved  bool
	Time   time.Time
	Sets   []workspace.ChangeSet
	// Undone reports that nothing of the turn is left to undo, and Redoable that it can be redone.
	Undone, Redoable bool
}

// StepPrefix begins the id of a [Step], and no change set's.
const StepPrefix = "step-"

func stepID(last Write) string { return fmt.Sprint(StepPrefix, last.Seq) }

// LastWriteOf returns the last write of the turn whose [Step] has an id, or nil if none has it now.
func (s *State) LastWriteOf(id string) *Write {
	wroteLater := map[int64]bool{}
	for _, write := range slices.Backward(s.Writes) {
		if write.Prompt == 0 || write.Redoes > 0 || wroteLater[write.Turn] {
			continue
		} else if stepID(write) == id {
			return &write
		}
		wroteLater[write.Turn] = true
	}
	return nil
}

// Timeline returns the thread's steps, in the order of their first writes.
func (s *State) Timeline() (steps []Step) {
	var prompts []*llm.Message
	for _, m := range s.Main.Messages {
		if m.Role == llm.User && !note.Is(m) {
			prompts = append(prompts, m)
		}
	}
	byTurn := map[int64]int{}
	for _, write := range s.Writes {
		at, begun := byTurn[write.Turn]
		switch {
		case write.Undoes > 0:
			continue
		case write.Prompt == 0:
			at, steps = len(steps), append(steps, Step{Saved: true})
		case !begun:
			step := Step{Redoable: slices.ContainsFunc(s.Undos, func(undo Write) bool { return undo.Turn == write.Turn })}
			if s.TurnOf(write.Prompt) == write.Turn && write.Prompt <= len(prompts) {
				step.Prompt, step.Text = write.Prompt, prompts[write.Prompt-1].Text()
			}
			at, steps = len(steps), append(steps, step)
			byTurn[write.Turn] = at
		}
		step := &steps[at]
		if step.Undone = write.Undone; write.Redoes == 0 {
			step.ID, step.Time, step.Sets = stepID(write), write.Time, append(step.Sets, write.Set)
		}
	}
	return steps
}
