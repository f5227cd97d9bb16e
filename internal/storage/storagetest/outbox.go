package storagetest

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/storage"
)

// pause returns a batch that starts a pause, with its two deliveries to the endpoint "e".
func (w *Writer) pause(interrupt string) *storage.Batch {
	batch := w.Batch("pause")
	request := storage.Delivery{ID: interrupt + " request", Interrupt: interrupt, Endpoint: "e", Name: "hook", Data: []byte(`{"n":1}`)}
	resolution := request
	resolution.ID, resolution.Resolution = interrupt+" resolution", true
	batch.Deliveries = []storage.Delivery{request, resolution}
	return batch
}

func testOutbox(t *testing.T, db storage.DB) {
	const id = "a\x00é"
	ctx, w, now := t.Context(), Begin(t, db, id), time.Now().Add(time.Hour)
	claim := func(want string) storage.Delivery {
		t.Helper()
		d, err := db.ClaimDelivery(ctx, "e", now, now.Add(time.Minute))
		if want == "" {
			Is(t, err, storage.ErrNotFound)
			return d
		}
		OK(t, err)
		equal(t, "the delivery", fmt.Sprintf("%s, %q, attempt %d", d.ID, d.Outcome, d.Attempts), want)
		equal(t, "its thread and data", d.Thread+string(d.Data), id+`{"n":1}`)
		return d
	}

	refused := w.pause("refused")
	refused.Entries[0].Seq++
	Is(t, w.Commit(t, refused), storage.ErrInvalid)
	claim("")

	OK(t, w.Commit(t, w.pause("one")))
	Is(t, errOf(db.ClaimDelivery(ctx, "other", now, now)), storage.ErrNotFound)
	stale := claim(`one request, "", attempt 1`)
	claim("")
	now = now.Add(time.Minute) // its sender has died
	current := claim(`one request, "", attempt 2`)
	OK(t, db.RetryDelivery(ctx, stale, now, "late"))
	claim("")
	OK(t, db.RetryDelivery(ctx, current, now.Add(time.Hour), "refused"))
	claim("")
	backlogs, err := db.Backlogs(ctx)
	OK(t, err)
	equal(t, "backlogs", backlogs, []storage.Backlog{{Name: "hook", Waiting: 1, Failing: 1, Oldest: current.Occurred, Cause: "refused"}})

	// The end of a pause makes its request due again, and the resolution follows that.
	OK(t, w.Commit(t, &storage.Batch{Resolutions: []storage.Resolution{{Interrupt: "one", Outcome: "approved"}}}))
	request := claim(`one request, "", attempt 3`)
	equal(t, "the request's time", request.Occurred, current.Occurred)
	claim("")
	OK(t, db.DeleteDelivery(ctx, request.ID))
	OK(t, db.DeleteDelivery(ctx, claim(`one resolution, "approved", attempt 1`).ID))

	// A resolution does not expire while its pause lasts, and outlives its thread.
	OK(t, w.Commit(t, w.pause("two")))
	expired, err := db.ExpireDeliveries(ctx, now)
	OK(t, err)
	equal(t, "expired deliveries", expired, 1)
	claim("")
	w.End(t)
	OK(t, db.DeleteThread(ctx, id))
	claim(`two resolution, "deleted", attempt 1`)
}

func testConcurrentClaims(t *testing.T, db storage.DB) {
	const pauses = 20
	w, now := Begin(t, db, "a"), time.Now().Add(time.Hour)
	defer w.End(t)
	for i := range pauses {
		OK(t, w.Commit(t, w.pause(fmt.Sprint(i))))
	}
	var (
		senders sync.WaitGroup
		mu      sync.Mutex
		claims  int
	)
	for range 4 {
		senders.Go(func() {
			for {
				if _, err := db.ClaimDelivery(t.Context(), "e", now, now.Add(time.Hour)); err != nil {
					equal(t, "the outbox is empty: "+err.Error(), errors.Is(err, storage.ErrNotFound), true)
					return
				}
				mu.Lock()
				claims++
				mu.Unlock()
			}
		})
	}
	senders.Wait()
	equal(t, "claims", claims, pauses)
}
