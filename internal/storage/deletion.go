package storage

import (
	"cmp"
	"context"
	"encoding/json"
	"time"
)

// A Cause says why a thread is deleted. It is the rule of the deletion's audit record.
type Cause string

// The causes of a deletion.
const (
	Requested Cause = "a person's own action" // the default
	Pruned    Cause = "threads prune"
	Expired   Cause = "retention"
	Temporary Cause = "a temporary thread's run ended"
	// Unused takes back a thread that its creator never handed to anyone. It leaves no record.
	Unused Cause = "unused"
)

type causeKey struct{}

// WithCause returns a context in which threads are deleted for the given cause.
func WithCause(ctx context.Context, cause Cause) context.Context {
	return context.WithValue(ctx, causeKey{}, cause)
}

// TakeBack deletes a thread whose creation could not be completed, even if ctx is cancelled.
func TakeBack(ctx context.Context, db Threads, id string) error {
	return db.DeleteThread(WithCause(context.WithoutCancel(ctx), Unused), id)
}

// DeletionEvent is the event of a deletion's audit record.
const DeletionEvent = "delete"

// DeletionBody returns the audit record of a thread's deletion, or nil if it
// needs none. The database writes this record itself, so that no thread can be
// deleted without it. Its fields are those of audit.Record.
func DeletionBody(ctx context.Context, thread Thread) []byte {
	cause, _ := ctx.Value(causeKey{}).(Cause)
	if cause == Unused {
		return nil
	}
	type args struct {
		Owner string `json:"owner,omitempty"`
	}
	body, _ := json.Marshal(struct { // no field can fail
		Time     time.Time `json:"time"`
		Thread   string    `json:"thread_id"`
		Event    string    `json:"event"`
		User     string    `json:"user"`
		Host     string    `json:"host"`
		Tool     string    `json:"tool"`
		Args     args      `json:"args"`
		Decision string    `json:"decision"`
		Rule     Cause     `json:"rule"`
		Outcome  string    `json:"outcome"`
	}{
		time.Now().UTC(), thread.ID, DeletionEvent, cmp.Or(Actor(ctx), Account()), Host(),
		"delete_thread", args{thread.Owner}, "allow", cmp.Or(cause, Requested), "ok",
	})
	return body
}

// IsDeletion reports whether the link is the record of its thread's deletion.
func (l Link) IsDeletion() bool {
	var record struct{ Event string }
	return json.Unmarshal(l.Body, &record) == nil && record.Event == DeletionEvent
}
