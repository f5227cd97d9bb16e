package storage

import "errors"

// StatusUnsettled is the status to commit while a change set of the thread may be
// partly applied. It is stored as a status so that the index of statuses finds
// such threads. Readers see a busy thread with [Thread.Unsettled] set.
const StatusUnsettled = StatusBusy + ", unsettled"

// StatusBusy is the status of a thread whose run has not ended.
const StatusBusy = "busy"

// ErrUnsettled refuses to delete a thread whose log is needed to finish a change
// set. It matches [ErrBusy].
var ErrUnsettled error = unsettledError{}

type unsettledError struct{}

func (unsettledError) Error() string {
	return "one of its changes is only partly applied: continue it, or start any run of its agent, and then try again"
}

func (unsettledError) Is(target error) bool { return errors.Is(ErrBusy, target) }

// SetStatus sets Status and Unsettled from a stored status.
func (t *Thread) SetStatus(stored string) {
	if t.Status, t.Unsettled = stored, stored == StatusUnsettled; t.Unsettled {
		t.Status = StatusBusy
	}
}
