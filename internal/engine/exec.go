package engine

import (
	"context"
	"strings"

	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/internal/tools"
	"github.com/paddock/paddock/internal/tools/shell"
	"github.com/paddock/paddock/llm"
)

// Exec starts a run whose only call runs req.Prompt as a command.
func (a *Agent) Exec(ctx context.Context, req Request) (*Run, error) {
	_, sandboxed := a.main.tools[tools.Execute].unwrap().(*shell.Execute)
	line := req.Prompt
	switch {
	case strings.TrimSpace(line) == "":
		return nil, Errorf(ErrInvalid, "there is no command: type one, as in !make test")
	case !sandboxed:
		return nil, Errorf(ErrInvalid, "commands cannot run, because this agent has no execute tool: enable the sandbox, or run `paddock doctor` to see why it is missing")
	case a.unconfined:
		return nil, Errorf(ErrInvalid, "sandbox.unconfined is set, so the rules would not bind the command: run it in your own shell")
	}
	prompt := &llm.Message{ID: thread.CommandPrefix + "-" + newID(), Role: llm.User, Parts: textParts("!" + line)}
	req.Prompt, req.Mentions, req.Messages = "", false, append(req.Messages[:len(req.Messages):len(req.Messages)], prompt)
	return a.start(ctx, req, func(r *Run) {
		call := llm.ToolCall{ID: newCallID(), Name: tools.Execute, Args: argsOf("command", line)}
		m := &llm.Message{ID: newID(), Role: llm.Assistant, Calls: []llm.ToolCall{call}, Cost: new(0.0)}
		maskMessage(r.files.Masker(), m)
		r.log.Append(&thread.Entry{Kind: thread.KindMessage, Message: m, Typed: true})
	})
}

// isTyped reports whether a person typed the call, and so need not be asked to approve it.
func (c *activeCall) isTyped() bool {
	return readState(c.worker.log, func(state *thread.State) bool {
		conversation := state.Conversation(c.worker.task)
		return conversation != nil && conversation.Typed && conversation.Turn != nil && conversation.Turn.Calls[0].ID == c.proposed.ID
	})
}
