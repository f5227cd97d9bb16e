package paddock

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/policy"
)

// Errors to test for with [errors.Is].
var (
	// ErrNotFound means that there is no such thread, checkpoint, change set or grant.
	ErrNotFound = storage.ErrNotFound
	// ErrBusy means that another run holds the thread.
	ErrBusy = storage.ErrBusy
	// ErrInvalid means that a request or an answer was refused. Nothing of it
	// was stored, and a paused thread stays paused.
	ErrInvalid = errors.New("invalid request")
	// ErrLimit means that a run reached one of its [Limits].
	ErrLimit = errors.New("limit reached")
	// ErrNothingToUndo means that no turn's writes are left to take back.
	ErrNothingToUndo = errors.New("nothing to undo: no turn of this thread has writes left to take back")
)

// A DeniedError reports what the rules refused. It matches [fs.ErrPermission].
type DeniedError struct{ Verdict policy.Verdict }

func (e *DeniedError) Error() string { return (&gate.DeniedError{Verdict: e.Verdict}).Error() }
func (e *DeniedError) Unwrap() error { return fs.ErrPermission }

// A ConflictError reports files that have changed since a write was prepared.
// Nothing was written.
type ConflictError struct{ Paths []string }

func (e *ConflictError) Error() string { return (&gate.ConflictError{Paths: e.Paths}).Error() }

// publicError gives the gate's errors their exported types.
func publicError(err error) error {
	if denied, ok := errors.AsType[*gate.DeniedError](err); ok {
		return &DeniedError{Verdict: denied.Verdict}
	}
	if conflict, ok := errors.AsType[*gate.ConflictError](err); ok {
		return &ConflictError{Paths: conflict.Paths}
	}
	return err
}

// A kindError matches a sentinel without repeating its text.
type kindError struct {
	kind error
	text string
}

func (e *kindError) Error() string { return e.text }
func (e *kindError) Unwrap() error { return e.kind }

func errorOf(kind error, format string, args ...any) error {
	return &kindError{kind, fmt.Sprintf(format, args...)}
}
