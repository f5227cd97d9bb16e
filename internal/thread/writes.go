package thread

import (
	"cmp"
	"slices"
	"time"

	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/workspace"
)

// A Reversal marks a change set as the undo or the redo of a turn.
type Reversal struct {
	// Undoes or Redoes is the number of the turn's prompt.
	Undoes int `json:"undoes,omitempty"`
	Redoes int `json:"redoes,omitempty"`
	// Turn is one of [State.Turns], or was before a rewind. Earlier releases did not store it.
	Turn int64 `json:"turn,omitempty"`
	// Warnings say what the set leaves behind.
	Warnings []string `json:"warnings,omitempty"`
}

// A Write is an applied change set.
type Write struct {
	Seq  int64               `json:"seq"` // of the entry that recorded it
	Set  workspace.ChangeSet `json:"set"`
	Call string              `json:"-"` // empty for what a person wrote, and after a rewind
	// Reversal.Turn is also set for what the agent wrote.
	Reversal
	// Prompt numbers the turn that the write belongs to, as a redo does too. It is
	// zero for a save and for an undo.
	Prompt int  `json:"prompt,omitempty"`
	Undone bool `json:"-"`
	// Time is zero after a rewind.
	Time time.Time `json:"-"`
}

// Undoable reports whether undoing the write's turn would take it back.
func (w Write) Undoable() bool { return w.Prompt > 0 && !w.Undone }

// TurnOf returns the turn of the prompt with a number, or zero if there is none.
func (s *State) TurnOf(prompt int) int64 {
	if prompt < 1 || prompt > len(s.Turns) {
		return 0
	}
	return s.Turns[prompt-1]
}

func (s *State) writeOf(e *Entry) Write {
	write := Write{Seq: e.Seq, Set: *e.Set, Call: e.Call, Reversal: e.Reversal, Prompt: e.Redoes, Time: s.Time}
	if e.Call != "" {
		write.Prompt = len(s.Turns)
	}
	write.Turn = cmp.Or(write.Turn, s.TurnOf(cmp.Or(write.Prompt, write.Undoes)))
	return write
}

func (s *State) addWrite(write Write) {
	write.Undone = false // a kept write is undone again by the kept undo that follows it
	switch {
	case write.Undoes > 0:
		for i := range s.Writes {
			s.Writes[i].Undone = s.Writes[i].Undone || s.Writes[i].Turn == write.Turn
		}
		if !write.Set.Empty() {
			s.Undos = append(s.Undos, write)
		}
		s.Unreported = new(write)
	case write.Redoes > 0:
		for i, undo := range slices.Backward(s.Undos) {
			if undo.Turn == write.Turn {
				s.Undos = slices.Delete(s.Undos, i, i+1)
				break
			}
		}
		s.Unreported = new(write)
	}
	s.Writes = append(s.Writes, write)
}

// noteUntracked records the tool of a call with side effects, unless the call
// runs in the sandbox.
func (s *State) noteUntracked(turn *Turn, call string) {
	name := turn.Calls[slices.IndexFunc(turn.Calls, func(c llm.ToolCall) bool { return c.ID == call })].Name
	if sandboxed := name == "job" || name == "execute" && !s.Run.Unconfined; sandboxed {
		return
	}
	if at := s.TurnOf(len(s.Turns)); !slices.Contains(s.Untracked[at], name) {
		s.Untracked = put(s.Untracked, at, append(s.Untracked[at], name))
	}
}
