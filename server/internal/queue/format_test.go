package queue_test

import (
	"testing"

	"github.com/paddock/paddock/internal/storage/handle"
	"github.com/paddock/paddock/internal/storage/sqlstore"
	"github.com/paddock/paddock/server/internal/queue"
	"github.com/paddock/paddock/store"
	"github.com/paddock/paddock/test/format"
)

func TestEventsStoredByEveryVersionReadTheSame(t *testing.T) {
	t.Parallel()
	format.EachDatabase(t, func(t *testing.T, f format.Fixture, engine string, s *store.Store) {
		db := sqlstore.From(handle.DB(s))
		if _, err := db.Sweep(t.Context()); err != nil {
			t.Fatal(err)
		}
		// The queue is not started, since it would begin by deleting these old events.
		q := queue.New(queue.Config{DB: db})
		runs, err := q.Runs(t.Context(), "served", "", 0, 1)
		if err != nil || len(runs) == 0 {
			t.Fatalf("got %d runs and the error %v, want the fixture's run", len(runs), err)
		}
		follower := q.FollowRun(runs[0])
		defer follower.Close()
		var events []*queue.Event
		for len(events) == 0 || events[len(events)-1].End == nil {
			next, err := follower.Next(t.Context(), nil)
			if err != nil {
				t.Fatal(err)
			}
			events = append(events, next...)
		}
		format.Compare(t, f.Reads(t, engine)["events"], events)
	})
}
