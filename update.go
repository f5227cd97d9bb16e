package paddock

import (
	"context"

	"github.com/paddock/paddock/llm"
)

// An Update is a person's own change to a thread.
type Update struct {
	// Thread, User, From and Messages are as in [Request].
	Thread   string
	User     string
	From     int64
	Messages []*llm.Message
	// Files maps paths to their new contents. A nil content deletes the file.
	Files map[string][]byte
	// Expect maps paths to the SHA-256, in hexadecimal, that each file must still
	// have, or to "" if the file must not exist.
	Expect map[string]string
	// Todos, if not nil, replaces the plan.
	Todos *[]Todo
}

// Update changes a thread without running the agent, and returns the new
// checkpoint. A paused thread stays paused.
//
// The files are written as one audited change set. They need no approval,
// because a person is writing them. Update fails with a [DeniedError] if a rule
// denies a write, and with a [ConflictError] if a file does not match Expect.
func (a *Agent) Update(ctx context.Context, update Update) (checkpoint int64, err error) {
	checkpoint, err = a.engine.Update(ctx, engineUpdate(update))
	return checkpoint, publicError(err)
}

// Save is [Agent.Update] for one file, with expect as in [Update.Expect]. It also works
// while this agent is running the thread. If the thread is running or paused, the agent's
// calls cannot then replace the file until it has read it.
func (a *Agent) Save(ctx context.Context, threadID, user, path string, content []byte, expect string) error {
	return publicError(a.engine.Save(ctx, threadID, user, path, content, expect))
}

// Compact replaces what the model sees of a thread with a summary. A run does
// the same automatically when the context window fills. The thread keeps every
// message.
func (a *Agent) Compact(ctx context.Context, threadID string) error {
	return a.engine.Compact(ctx, threadID)
}
