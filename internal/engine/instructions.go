package engine

import (
	"context"
	"encoding/json"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/engine/prompt"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/sandbox"
)

// maxRecalledSkills limits how many skills a summary names.
const maxRecalledSkills = 20

// buildPrompt reads memory and skills as they are now.
func (w *worker) buildPrompt(ctx context.Context) (prompt.Prompt, error) {
	input := w.prompt
	input.MemoryLimit = w.budget(w.conversation().Window).Memory()
	return prompt.Build(ctx, w.files.View(gate.DenyInterrupts), input)
}

// datedSystem returns the system prompt for a request that is sent now.
func (w *worker) datedSystem() string {
	if w.prompt.Base != nil {
		return w.system
	}
	system := runtime.GOOS
	if shell := w.run.agent.shell; system != "linux" && shell != nil && shell.Tier() == sandbox.Container {
		system = "linux" // what matters to the model is where its commands run
	}
	environment := prompt.Environment(time.Now(), system)
	if rest, ok := strings.CutPrefix(w.dated, w.system); !ok || rest != environment { // the prompt is too long to copy at each step
		w.dated = w.system + environment
	}
	return w.dated
}

// folderInstructions returns the instructions for what was accessed that the model
// has not seen, and the value for [thread.Entry.Nested].
func (w *worker) folderInstructions(ctx context.Context, folders *prompt.Folders, access prompt.Access, limit int) (parts []llm.Part, nested string, warnings []string) {
	text, keys, warnings := folders.Load(ctx, w.files.View(gate.DenyInterrupts), access, limit, func(key string) bool {
		return readState(w.log, func(state *thread.State) bool { return state.Conversation(w.task).HasNested(key) })
	})
	if text != "" {
		parts = textParts("\n\n" + text)
	}
	return parts, strings.Join(keys, " "), warnings
}

// addFolderInstructions appends to entry the instructions for the files that the call used.
func (c *activeCall) addFolderInstructions(ctx context.Context, entry *thread.Entry) {
	w := c.worker
	if len(c.access.Folders) == 0 || w.folders == nil {
		return
	}
	limit := readState(w.log, func(state *thread.State) int {
		conversation := state.Conversation(w.task)
		return w.budget(conversation.Window).Nested(len(conversation.Turn.Calls))
	})
	parts, nested, warnings := w.folderInstructions(ctx, w.folders, c.access, limit)
	entry.Nested, entry.Message.Parts = nested, append(slices.Clip(entry.Message.Parts), parts...)
	for _, warning := range warnings {
		w.warn(warning)
	}
}

// skillReadBy returns the skill's file that a call reads, or "".
func skillReadBy(call llm.ToolCall) string {
	var args struct {
		FilePath string `json:"file_path"`
		Path     string `json:"path"`
	}
	if call.Name != "read_file" || json.Unmarshal(call.Args, &args) != nil || !prompt.IsSkillFile(args.FilePath+args.Path) {
		return ""
	}
	return args.FilePath + args.Path
}

// skillsInUse returns the files of the skills that the model has read, or that a
// person has run, the latest first. It reads the whole conversation, so that a skill
// outlasts any number of summaries.
func (w *worker) skillsInUse(ctx context.Context, messages []*llm.Message) (files []string) {
	add := func(file string) {
		if len(files) < maxRecalledSkills && !slices.Contains(files, file) {
			files = append(files, file)
		}
	}
	var commands []prompt.Command
	failed := map[string]bool{}
	for _, m := range slices.Backward(messages) {
		if m.Failed {
			failed[m.CallID] = true
		}
		for _, call := range m.Calls {
			if file := skillReadBy(call); file != "" && !failed[call.ID] {
				add(file)
			}
		}
		if m.Role != llm.User || w.task != "" {
			continue
		}
		if name, _, ok := prompt.Invocation(m.Text()); ok {
			if commands == nil {
				commands, _ = w.run.agent.Commands(ctx, w.files)
			}
			if found := prompt.Find(commands, name); len(found) == 1 && found[0].Skill {
				add(found[0].Path)
			}
		}
	}
	return files
}
