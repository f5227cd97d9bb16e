package engine

import (
	"errors"
	"fmt"

	"github.com/paddock/paddock/internal/storage"
)

// Package paddock exports and documents these errors.
var (
	ErrNotFound      = storage.ErrNotFound
	ErrBusy          = storage.ErrBusy
	ErrInvalid       = errors.New("invalid request")
	ErrLimit         = errors.New("limit reached")
	ErrNothingToUndo = errors.New("nothing to undo: no turn of this thread has writes left to take back")
)

// A kindError matches a sentinel without repeating its text.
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

// isOutage reports a failure of the database and not of the work, which can be
// continued once the database is back.
func isOutage(err error) bool {
	return errors.Is(err, storage.ErrUnavailable) || errors.Is(err, storage.ErrLeaseLost)
}
