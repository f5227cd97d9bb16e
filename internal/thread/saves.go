package thread

import "github.com/paddock/paddock/workspace"

// A Save is a file that a person saved during a run or a pause, and that the model has
// not read since. The model planned its work without it, so it must not replace it unread.
type Save struct {
	// Hash and Size describe the content, including any edits that the model has made on top.
	Hash string
	Size int64
	// Prompt numbers the turn that was under way.
	Prompt int
}

// noteSaves updates [State.Saves] for an applied change set.
func (s *State) noteSaves(e *Entry) {
	midTurn := s.Run.ID != "" && s.End == nil || s.Pause != nil
	isSave := e.Call == "" && e.Undoes == 0 && e.Redoes == 0
	for _, change := range e.Changed() {
		save, unread := s.Saves[change.Path]
		if isSave {
			save.Prompt, unread = len(s.Turns), unread || midTurn
		}
		if after := change.After; unread && after != nil && after.Kind == workspace.File {
			save.Hash, save.Size = after.Hash, after.Size
			s.Saves = put(s.Saves, change.Path, save)
		} else {
			delete(s.Saves, change.Path)
		}
	}
}

// forgetSaves drops the saves that a call has read. A large file is read without a hash.
func (s *State) forgetSaves(seen []Version) {
	for _, read := range seen {
		if save := s.Saves[read.Path]; read.Hash == save.Hash || read.Hash == "" && read.Size == save.Size {
			delete(s.Saves, read.Path)
		}
	}
}
