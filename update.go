package paddock

import (
	"context"

	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/workspace"
)

// An Update is a person's own change to a thread.
type Update struct {
	// Thread, User, From and Messages are as in [Request].
	Thread   string
	User     string
	From     int64
	Messages []*llm.Message
	// Files maps paths to their new contents. A nil content deletes.
	Files map[string][]byte
	// Expect maps paths to the hexadecimal SHA-256 that they must still have,
	// or to "" if they must be absent.
	Expect map[string]string
	// Todos, if not nil, replaces the plan.
	Todos *[]Todo
}

// Update changes a thread without running the agent, and returns the new
// checkpoint. A pending interrupt stays.
//
// The files are one audited change set. Being a person's, it satisfies
// interrupt rules, but fails with a [DeniedError] or a [ConflictError] like any other.
func (a *Agent) Update(ctx context.Context, update Update) (checkpoint int64, err error) {
	checkpoint, err = a.engine.Update(ctx, engineUpdate(update))
	return checkpoint, publicError(err)
}

// Undo takes back what the agent wrote, by tools and commands alike, in the
// last turn that wrote anything, and tells the model. Called again, it takes
// back the turn before. It returns the changes that it made.
//
// If any of the files has changed since, it changes none and fails with a
// [ConflictError]. The user is for the audit log.
func (a *Agent) Undo(ctx context.Context, threadID, user string) (inverse workspace.ChangeSet, err error) {
	inverse, err = a.engine.Undo(ctx, threadID, user)
	return inverse, publicError(err)
}

// Compact replaces what the model sees of a thread with a summary, as happens
// by itself when the window fills. The thread keeps every message.
func (a *Agent) Compact(ctx context.Context, threadID string) error {
	return a.engine.Compact(ctx, threadID)
}
