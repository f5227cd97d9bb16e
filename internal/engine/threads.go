package engine

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/thread"
)

// The statuses of a thread, as they are stored.
const (
	threadIdle        = "idle"
	threadBusy        = storage.StatusBusy
	threadInterrupted = "interrupted"
	threadFailed      = "error"
)

func statusOf(state *thread.State) string {
	switch {
	case len(state.Intents) > 0:
		return storage.StatusUnsettled
	case state.Run.ID != "" && state.End == nil:
		return threadBusy
	case state.Pause != nil:
		return threadInterrupted
	case state.End != nil && state.End.Status == runFailed:
		return threadFailed
	}
	return threadIdle
}

const maxThreadIDBytes = 256

// ensureThread creates a thread if it does not exist. Another user's thread is
// reported as not found.
func (a *Agent) ensureThread(ctx context.Context, id, user string) error {
	if id == "" || len(id) > maxThreadIDBytes || !utf8.ValidString(id) || strings.ContainsFunc(id, unicode.IsControl) {
		return Errorf(ErrInvalid, "a thread id must be 1 to %d bytes of text with no control characters", maxThreadIDBytes)
	}
	row, err := a.db.Thread(ctx, id)
	if errors.Is(err, storage.ErrNotFound) {
		now := time.Now().UTC()
		row = storage.Thread{ID: id, Agent: a.info.Name, Owner: user, Status: threadIdle, Origin: newID(), Created: now, Updated: now}
		if err = a.db.CreateThread(ctx, row); errors.Is(err, storage.ErrExists) {
			row, err = a.db.Thread(ctx, id)
		}
	}
	if err == nil && user != "" && row.Owner != user {
		err = ErrNotFound
	}
	return threadError(id, err)
}

// Threads lists the stored threads that match query.
func (a *Agent) Threads(ctx context.Context, query storage.ThreadQuery) ([]storage.Thread, error) {
	return a.db.Threads(ctx, query)
}

// DeleteThread deletes a thread and its state files, and stops its jobs. It first
// settles the thread's change sets, since only its log can finish them.
func (a *Agent) DeleteThread(ctx context.Context, id string) error {
	if row, err := a.db.Thread(ctx, id); err == nil && row.Status == threadBusy {
		warnings, err := a.settleThread(ctx, row)
		LogWarnings(ctx, warnings)
		if err != nil {
			return fmt.Errorf("thread %q was not deleted: %w", id, err)
		}
	}
	a.histories.Forget(id)
	err := a.db.DeleteThread(ctx, id)
	if err == nil {
		a.webhooks.Wake() // the deletion may have ended a pause
	}
	if a.shell != nil && (err == nil || errors.Is(err, ErrNotFound)) {
		a.shell.DropJobs(id)
	}
	return threadError(id, err)
}

// Blobs returns a reader of stored file contents that needs no lease.
func (a *Agent) Blobs() storage.Blobs { return thread.ReadBlobs(a.db) }

// OpenFiles opens a thread's files through the gate, with state mounts as they
// are in state. The caller must close the result.
func (a *Agent) OpenFiles(ctx context.Context, row storage.Thread, state *thread.State, blobs storage.Blobs) (*gate.Workspace, error) {
	return a.gate.Open(ctx, gate.Session{Thread: row.ID, User: row.Owner, Blobs: blobs, Files: state.StoredFiles()})
}

// ReadThread calls use with a thread's row and history, without leasing the
// thread. The function must not keep the history after it returns.
func (a *Agent) ReadThread(ctx context.Context, id string, use func(storage.Thread, *thread.History) error) error {
	row, err := a.db.Thread(ctx, id)
	if err != nil {
		return threadError(id, err)
	}
	history, err := a.histories.Take(ctx, row)
	if err != nil {
		return err
	}
	defer a.histories.Return(history)
	return use(row, history)
}

func threadError(id string, err error) error {
	switch {
	case errors.Is(err, ErrNotFound):
		return Errorf(ErrNotFound, "there is no thread %q", id)
	case errors.Is(err, ErrBusy) && !errors.Is(err, storage.ErrUnsettled):
		return Errorf(ErrBusy, "thread %q is in use by another run: wait for that to end, or cancel it", id)
	}
	return err
}

// NoCheckpoint returns the error for a checkpoint that a thread does not have.
func NoCheckpoint(id string, checkpoint int64) error {
	return Errorf(ErrNotFound, "thread %q has no checkpoint %d", id, checkpoint)
}
