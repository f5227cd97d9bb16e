package thread

import (
	"maps"
	"slices"

	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/workspace"
)

// A Save is a file that a person saved while a turn was under way, and that the model has
// not read since. The model planned its work without it, so it must not replace it unread.
type Save struct {
	// Hash and Size describe the content, including any edits that the model has made on top.
	Hash string
	Size int64
	// Prompt numbers the turn that was under way.
	Prompt int

	// readBy lists the tasks whose calls have read the file, and knownTo those whose model
	// has replied since. Until that reply, a task's calls are still planned without the save.
	readBy, knownTo []string
}

// UnreadSaves returns the saves that a task's model does not know, by path.
func (s *State) UnreadSaves(task string) map[string]Save {
	saves := maps.Clone(s.Saves)
	maps.DeleteFunc(saves, func(_ string, save Save) bool { return slices.Contains(save.knownTo, task) })
	return saves
}

// noteSaves updates [State.Saves] for an applied change set.
func (s *State) noteSaves(e *Entry) {
	midTurn := s.Run.ID != "" && s.End == nil || s.Pause != nil || s.Main.Turn != nil
	isSave := e.Call == "" && e.Undoes == 0 && e.Redoes == 0
	for _, change := range e.Changed() {
		save, unread := s.Saves[change.Path]
		if isSave {
			save, unread = Save{Prompt: len(s.Turns)}, unread || midTurn
		}
		if after := change.After; unread && after != nil && after.Kind == workspace.File {
			save.Hash, save.Size = after.Hash, after.Size
			s.Saves = put(s.Saves, change.Path, save)
		} else {
			delete(s.Saves, change.Path)
		}
	}
}

// forgetSaves updates [State.Saves] for a message. What a subagent reads counts only for it.
func (s *State) forgetSaves(e *Entry) {
	for _, read := range e.Seen {
		// A large file is read without a hash.
		if save, ok := s.Saves[read.Path]; ok && (read.Hash == save.Hash || read.Hash == "" && read.Size == save.Size) {
			save.readBy = append(slices.Clip(save.readBy), e.Task)
			s.Saves[read.Path] = save
		}
	}
	if e.Message.Role != llm.Assistant {
		return
	}
	for path, save := range s.Saves {
		switch {
		case !slices.Contains(save.readBy, e.Task) || slices.Contains(save.knownTo, e.Task):
		case e.Task == "":
			delete(s.Saves, path)
		default:
			save.knownTo = append(slices.Clip(save.knownTo), e.Task)
			s.Saves[path] = save
		}
	}
}
