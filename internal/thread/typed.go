package thread

import (
	"slices"

	"github.com/paddock/paddock/internal/note"
	"github.com/paddock/paddock/llm"
)

// CommandPrefix begins the id of a prompt that is a person's own command.
const CommandPrefix = "paddock-exec"

// typedResult returns what the model sees of the result of a person's own command. It
// is not shown the call, which it would take for one of its own.
func typedResult(result *llm.Message) *llm.Message {
	heading := llm.Text("[The user ran that command in the sandbox themselves, and it needs no answer. What follows is its result, not their words.]\n")
	return &llm.Message{ID: note.Prefix + result.ID, Role: llm.User, Parts: slices.Concat([]llm.Part{heading}, result.Parts)}
}
