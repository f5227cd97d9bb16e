package paddock

import (
	"io/fs"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/policy"
)

// Errors to test for with [errors.Is].
var (
	// ErrNotFound means that there is no such thread, checkpoint, change set, grant or job.
	ErrNotFound = engine.ErrNotFound
	// ErrBusy means that another run is using the thread.
	ErrBusy = engine.ErrBusy
	// ErrInvalid means that a request or an answer was not valid. None of it was
	// stored, and a paused thread stays paused.
	ErrInvalid = engine.ErrInvalid
	// ErrLimit means that a run reached one of its [Limits].
	ErrLimit = engine.ErrLimit
	// ErrRunEnded means that [Run.Send] came too late, and stored nothing.
	ErrRunEnded = engine.ErrRunEnded
	// ErrNothingToUndo means that no turn of the thread has writes left to undo.
	ErrNothingToUndo = engine.ErrNothingToUndo
	// ErrNothingToRedo means that the thread has no undo left to take back.
	ErrNothingToRedo = engine.ErrNothingToRedo
	// ErrUnsettled means that a change set is only partly applied, and cannot be
	// settled yet, as on a full disk. Every later run and edit tries again first.
	ErrUnsettled = gate.ErrUnsettled
)

// A DeniedError reports an operation that the rules denied. It matches
// [fs.ErrPermission].
type DeniedError struct{ Verdict policy.Verdict }

func (e *DeniedError) Error() string { return (&gate.DeniedError{Verdict: e.Verdict}).Error() }
func (e *DeniedError) Unwrap() error { return fs.ErrPermission }

// A ConflictError reports files that have changed since a write was prepared.
// Nothing was written.
type ConflictError struct{ Paths []string }

func (e *ConflictError) Error() string { return (&gate.ConflictError{Paths: e.Paths}).Error() }
