package engine

import (
	"errors"
	"fmt"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/storage"
)

// Package paddock exports and documents these errors.
var (
	ErrNotFound      = storage.ErrNotFound
	ErrBusy          = storage.ErrBusy
	ErrInvalid       = errors.New("invalid request")
	ErrLimit         = errors.New("limit reached")
	ErrRunEnded      = errors.New("the run has ended, so the message was not sent: send it as a new prompt")
	ErrNothingToUndo = errors.New("nothing to undo: no turn of this thread has any writes left")
	ErrNothingToRedo = errors.New("nothing to redo: this thread has no undo left to take back")
)

// A kindError matches a sentinel error without including the sentinel's text.
type kindError struct {
	kind error
	text string
}

func (e *kindError) Error() string { return e.text }

func (e *kindError) Unwrap() error { return e.kind }

// Errorf returns an error that matches kind, but has only the formatted text.
func Errorf(kind error, format string, args ...any) error {
	return &kindError{kind, fmt.Sprintf(format, args...)}
}

// isOutage reports whether err comes from an unavailable database, a lost lease
// or a partly applied change set. The run itself has not failed, and can be
// continued later.
func isOutage(err error) bool {
	return isDatabaseDown(err) || errors.Is(err, gate.ErrUnsettled)
}

func isDatabaseDown(err error) bool {
	return errors.Is(err, storage.ErrUnavailable) || errors.Is(err, storage.ErrLeaseLost)
}
