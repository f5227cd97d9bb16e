package thread

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"slices"

	"github.com/paddock/paddock/internal/storage"
)

// A History holds a thread's entries, on all branches, and the state after the
// last entry. It is not safe for concurrent use.
type History struct {
	id, origin string
	// base is the position of the snapshot at which the history begins. It is zero
	// for any history that [Cache.Take] returns, and must be for reading earlier states.
	base      int64
	entries   []*Entry
	head      *State
	bytes     int
	lastJob   int
	knowledge knowledge
	snapshot  snapshotMark
}

func newHistory(row storage.Thread) *History {
	return &History{id: row.ID, origin: row.Origin, head: newState()}
}

// Len returns the position of the last entry.
func (h *History) Len() int64 { return h.base + int64(len(h.entries)) }

func (h *History) entry(seq int64) *Entry { return h.entries[seq-h.base-1] }

// Head returns the current state.
func (h *History) Head() *State { return h.head }

// At returns the state after the entry at a position.
func (h *History) At(seq int64) *State {
	if seq == h.Len() {
		return h.head
	}
	var lineage []*Entry
	for ; seq > 0; seq = h.parent(seq) {
		lineage = append(lineage, h.entry(seq))
	}
	state := newState()
	for _, entry := range slices.Backward(lineage) {
		state.apply(entry)
	}
	return state
}

// Entries yields the entries of all branches, in order.
func (h *History) Entries() iter.Seq[*Entry] { return slices.Values(h.entries) }

// Checkpoints yields the positions of the checkpoints, newest first. If before
// is not zero, Checkpoints yields only earlier positions.
func (h *History) Checkpoints(before int64) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		seq := h.Len()
		if before > 0 {
			seq = min(seq, before-1)
		}
		for ; seq > 0; seq-- {
			if (seq == h.Len() || h.isCheckpoint(seq)) && !yield(seq) {
				return
			}
		}
	}
}

// Previous returns the checkpoint before a position on its branch, or zero.
func (h *History) Previous(seq int64) int64 {
	for seq > 0 {
		if seq = h.parent(seq); seq > 0 && h.isCheckpoint(seq) {
			break
		}
	}
	return seq
}

func (h *History) isCheckpoint(seq int64) bool {
	entry := h.entry(seq)
	return entry.Kind == KindRun || entry.Kind == KindEnd || entry.Kind == KindUpdate || entry.Kind == KindMessage && entry.Task == ""
}

func (h *History) parent(seq int64) int64 {
	if entry := h.entry(seq); entry.Kind == KindBranch {
		return entry.Parent
	}
	return seq - 1
}

// add validates and applies the next entry, whose encoding has the given size.
func (h *History) add(entry *Entry, size int) error {
	entry.Seq = h.Len() + 1
	if err := h.head.validate(entry); err != nil {
		return err
	}
	if entry.Kind == KindBranch {
		if h.base > 0 {
			return errBeforeSnapshot
		}
		h.head = h.At(entry.Parent)
	}
	h.head.apply(entry)
	h.entries = append(h.entries, entry)
	h.bytes, h.lastJob = h.bytes+size, max(h.lastJob, entry.Job)
	return nil
}

// catchUp reads the entries that have been stored since the history was last used.
func (h *History) catchUp(ctx context.Context, db storage.DB, head int64) error {
	if h.Len() >= head {
		return nil
	}
	for stored, err := range db.Entries(ctx, h.id, h.Len()) {
		if err != nil {
			return err
		}
		if stored.Seq != h.Len()+1 {
			break
		}
		entry := new(Entry)
		if err = json.Unmarshal(stored.Data, entry); err == nil {
			err = h.add(entry, len(stored.Data))
		}
		if err != nil {
			return h.damagedError(err)
		}
	}
	if h.Len() < head {
		return h.damagedError(storage.ErrNotFound)
	}
	return nil
}

func (h *History) damagedError(cause error) error {
	return damagedLog(fmt.Sprintf("entry %d of thread %q cannot be read (%s). Other threads are not affected: restore the database from a backup, or delete this thread",
		h.Len()+1, h.id, cause.Error()))
}

// A damagedLog is an error that matches [storage.ErrDamaged].
type damagedLog string

func (e damagedLog) Error() string { return string(e) }
func (damagedLog) Unwrap() error   { return storage.ErrDamaged }
