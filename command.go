package paddock

import (
	"context"
)

// A Command is a stored prompt: a file in [Config.Commands], or a skill. A prompt of
// the form "/NAME ARGUMENTS" runs it. The thread keeps the prompt as it was typed,
// and the model sees the command's text.
type Command struct {
	// Name has no leading slash. A command in a subfolder is named FOLDER:NAME.
	Name         string `json:"name"`
	Description  string `json:"description"`
	ArgumentHint string `json:"argument_hint,omitempty"`
	Path         string `json:"path"`
	Skill        bool   `json:"skill,omitempty"`
}

// Commands reads the commands that a thread's prompts can run, and returns them
// sorted by name. The thread and the user are as for [Agent.Workspace].
func (a *Agent) Commands(ctx context.Context, threadID, user string) ([]Command, error) {
	if len(a.info.Commands)+len(a.info.Skills) == 0 {
		return nil, nil
	}
	w, err := a.Workspace(ctx, threadID, user)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	found, _ := a.engine.Commands(ctx, w.files) // a run reports the folders that cannot be read
	commands := make([]Command, len(found))
	for i, c := range found {
		commands[i] = Command{c.Name, c.Description, c.ArgumentHint, c.Path, c.Skill}
	}
	return commands, ctx.Err()
}
