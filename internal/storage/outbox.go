package storage

import (
	"context"
	"encoding/json"
	"time"
)

// An Outbox holds webhook deliveries until they have been sent. They enter it in
// the [Batch] that pauses a thread, and outlive the thread.
type Outbox interface {
	// ClaimDelivery returns a delivery to an endpoint that is due at now, counts an
	// attempt, and keeps others from claiming it before until. Deliveries with fewer
	// attempts come first, and a resolution waits for its request to leave the outbox.
	// It fails with ErrNotFound if none is due.
	ClaimDelivery(ctx context.Context, endpoint string, now, until time.Time) (Delivery, error)
	// RetryDelivery ends a claim whose attempt failed. It does nothing if the
	// delivery has been claimed again since.
	RetryDelivery(ctx context.Context, claimed Delivery, due time.Time, cause string) error
	DeleteDelivery(ctx context.Context, id string) error
	// ExpireDeliveries deletes the deliveries of events that occurred before a time.
	ExpireDeliveries(ctx context.Context, before time.Time) (deleted int64, err error)
	// Backlogs describes the unsent events of each endpoint that has any, sorted by name.
	Backlogs(ctx context.Context) ([]Backlog, error)
}

// A Delivery is one event for one endpoint.
type Delivery struct {
	ID                string
	Thread, Interrupt string
	// Endpoint identifies the receiver, and Name describes it. Neither is a secret.
	Endpoint, Name string
	// Resolution is set if the event is the end of the pause and not its start. Such
	// a delivery is held until a [Resolution] or the thread's deletion ends the pause.
	Resolution bool
	Data       json.RawMessage

	// The database sets the remaining fields.

	Outcome  string
	Occurred time.Time
	Attempts int
}

// A Resolution ends a pause. It makes all of the pause's deliveries due at once.
type Resolution struct{ Interrupt, Outcome string }

// OutcomeDeleted is the outcome of a pause whose thread was deleted.
const OutcomeDeleted = "deleted"

// A Backlog counts the deliveries that wait for one endpoint.
type Backlog struct {
	Name string
	// Failing counts those of Waiting that have had a failed attempt.
	Waiting, Failing int
	Oldest           time.Time
	// Cause says why one of the attempts failed.
	Cause string
}

// ChangesOutbox reports whether the batch starts or ends a pause.
func (b *Batch) ChangesOutbox() bool { return len(b.Deliveries)+len(b.Resolutions) > 0 }
