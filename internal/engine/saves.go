package engine

import (
	"context"
	"maps"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/workspace"
)

func (w *worker) unreadSaves() map[string]thread.Save {
	return readState(w.log, func(state *thread.State) map[string]thread.Save { return state.UnreadSaves(w.task) })
}

// noteReads records what an attempt has read of the files that someone else can change.
func (c *activeCall) noteReads(view *gate.View, shared bool) {
	if c.seen = view.SeenInState(c.worker.unreadSaves()); shared {
		c.seen = append(c.seen, view.Seen()...)
	}
}

// checkSaves returns a conflict if a set would replace a person's save that the model has not read.
func (c *activeCall) checkSaves(ctx context.Context, view *gate.View, set workspace.ChangeSet) error {
	if set.Empty() {
		return nil
	}
	// The set may be based on a save that has reached the disk, but not yet the log.
	c.worker.run.applying.Lock()
	saves := c.worker.unreadSaves()
	c.worker.run.applying.Unlock()
	if len(saves) == 0 {
		return nil
	}
	if c.usesShell() {
		// A command's reads are not known, so a formatter would fail in every later turn too.
		prompt := readState(c.worker.log, func(state *thread.State) int { return len(state.Turns) })
		maps.DeleteFunc(saves, func(_ string, save thread.Save) bool { return save.Prompt != prompt })
	}
	return view.CheckSaves(context.WithoutCancel(ctx), set, saves)
}
