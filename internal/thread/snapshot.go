package thread

import (
	"context"
	"errors"
	"slices"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/llm"
)

// A snapshot lets a new process answer a new prompt without replaying the whole log. It
// holds a thread between two turns, without what only readers, undo and rewinding need:
// earlier messages and their ids, foreground tasks, verdicts and writes. It is a cache, so whatever is
// wrong with one, the log is replayed instead.

// snapshotInterval is how many entries may follow a snapshot before it is replaced.
const snapshotInterval = 200

// errBeforeSnapshot is the error for a branch, or an entry of a task that a snapshot left out.
var errBeforeSnapshot = errors.New("it depends on entries before the thread's snapshot")

// Snapshots says how an agent uses snapshots.
type Snapshots struct {
	// KeyLayout differs between two agents if their [Files.Key] does.
	KeyLayout string
	// Keep selects the messages of the main conversation that later turns read.
	Keep func([]*llm.Message) []*llm.Message
}

// A snapshotMark says how far a history had come at its latest snapshot.
type snapshotMark struct {
	seq         int64
	compactions int
}

// OpenForPrompt is like [Cache.Open], but the history may begin at a snapshot. The
// caller must begin with a new prompt, and must not branch, undo, redo or look up
// the id of an earlier message.
func (c *Cache) OpenForPrompt(ctx context.Context, id string, use Snapshots) (*Log, error) {
	return c.open(ctx, id, func(ctx context.Context, row storage.Thread) (*History, error) {
		history := c.cached(row)
		if history == nil {
			history = c.readSnapshot(ctx, row, use)
		}
		if history != nil && history.catchUp(ctx, c.db, row.Head) == nil {
			return history, nil
		}
		return c.Take(ctx, row)
	})
}

// readSnapshot returns nil if the thread has no snapshot that can be used.
func (c *Cache) readSnapshot(ctx context.Context, row storage.Thread, use Snapshots) *History {
	if row.Head < snapshotInterval {
		return nil
	}
	data, err := c.db.Snapshot(ctx, row.ID)
	if err != nil {
		return nil
	}
	history := newHistory(row)
	if history.decodeSnapshot(data, use.KeyLayout) != nil || history.Len() > row.Head {
		return nil
	}
	return history
}

// SaveSnapshot stores a snapshot if one is due. No entry may be appended meanwhile.
func (l *Log) SaveSnapshot(ctx context.Context, use Snapshots, files Files) error {
	l.mu.Lock()
	h, due := l.history, l.err == nil && len(l.batch.Entries) == 0 && l.history.needsSnapshot()
	l.mu.Unlock()
	if !due {
		return nil
	}
	h.knowledge.mu.Lock()
	defer h.knowledge.mu.Unlock()
	if err := h.knowledge.update(l, files); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	data, err := h.encodeSnapshot(use)
	if err != nil {
		return err
	}
	h.snapshot = snapshotMark{h.Len(), h.head.Main.Compactions}
	return l.cache.db.PutSnapshot(ctx, l.lease, data)
}

func (h *History) needsSnapshot() bool {
	// Until the first summary, the model's view is most of the log, so a snapshot would only repeat it.
	compactions := h.head.Main.Compactions
	if compactions == 0 || h.Len() < snapshotInterval {
		return false
	}
	return (compactions != h.snapshot.compactions || h.Len()-h.snapshot.seq >= snapshotInterval) && h.head.isBetweenTurns()
}

func (s *State) isBetweenTurns() bool {
	return (s.End != nil || s.Run.ID == "") && s.Pause == nil && s.Unreported == nil && len(s.Intents) == 0 &&
		!slices.ContainsFunc(s.Conversations(), func(c *Conversation) bool { return c.Turn != nil })
}
