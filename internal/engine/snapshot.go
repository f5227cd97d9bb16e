package engine

import (
	"context"
	"log/slog"
	"strings"

	"github.com/paddock/paddock/internal/engine/prompt"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/llm"
)

// An opener leases a thread and reads its log.
type opener func(ctx context.Context, id string) (*thread.Log, error)

// openerFor returns the quickest opener that serves a request. A person's messages
// without ids are sure to begin a new turn.
func (a *Agent) openerFor(req Request, input []*llm.Message) opener {
	beginsTurn := len(input) > 0 && req.From == 0 && req.RunID == ""
	for _, m := range input {
		beginsTurn = beginsTurn && m != nil && m.Role == llm.User && m.ID == ""
	}
	if !beginsTurn {
		return a.histories.Open
	}
	return func(ctx context.Context, id string) (*thread.Log, error) {
		return a.histories.OpenForPrompt(ctx, id, a.snapshots)
	}
}

// saveSnapshot reports a failure only for debugging, since it costs nothing but time.
func (s *session) saveSnapshot(ctx context.Context) {
	if err := s.log.SaveSnapshot(ctx, s.agent.snapshots, s.files.ThreadFiles(ctx)); err != nil {
		slog.DebugContext(ctx, "paddock: saving a snapshot", "thread", s.log.Row().ID, "error", err)
	}
}

// stillRead selects the messages that a turn reads from the turns before it: those that
// follow the latest reply, where hooks report, those that a grader is shown, those that
// [lastModeTold] finds, and those that [worker.skillsInUse] counts.
func stillRead(messages []*llm.Message) (kept []*llm.Message) {
	tail := max(len(messages)-gradedMessages, 0)
	for tail > 0 && messages[tail].Role != llm.Assistant {
		tail--
	}
	skillReads := map[string]bool{}
	for i, m := range messages {
		keep := i >= tail || strings.HasPrefix(m.ID, modeNotePrefix) || m.Failed && skillReads[m.CallID]
		if m.Role == llm.User && !keep {
			_, _, keep = prompt.Invocation(m.Text())
		}
		for _, call := range m.Calls {
			if skillReadBy(call) != "" {
				keep, skillReads[call.ID] = true, true
			}
		}
		if keep {
			kept = append(kept, m)
		}
	}
	return kept
}
