package queue

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/sqlstore"
)

// A Follower reads the events of a run or a thread in order. It reads from memory while
// the run is on this instance, and otherwise from the database. It is not safe for
// concurrent use.
type Follower struct {
	queue       *Queue
	thread, run string
	seen        int64
	feed        *feed
	wakeup      signal
}

// FollowRun follows a run from its oldest remaining event. The last event is always an
// [End]. If the stored End is gone, one with the id -1 is built from the run's row.
func (q *Queue) FollowRun(run *Run) *Follower { return q.follow(run.Thread, run.ID, -1) }

// FollowThread follows a thread's current and future runs, starting with the attempt that
// contains the event id from. The thread need not exist yet.
func (q *Queue) FollowThread(thread string, from int64) *Follower {
	return q.follow(thread, "", from>>seqBits<<seqBits-1)
}

// Positions returns two event ids for [Queue.FollowThread]. The first is the start of the
// thread's [Queue.Current] run. The second is after every run that has ended.
func (q *Queue) Positions(ctx context.Context, thread string) (current, fresh int64, err error) {
	err = q.DB.Read(ctx, func(db sqlstore.Querier) error {
		var last, counter int64
		var running, due bool
		err := db.QueryRowContext(ctx, `
			SELECT coalesce(max(turn), 0), count(*) FILTER (WHERE status = 'running') > 0, count(*) FILTER (WHERE status = 'pending' AND due <= $2) > 0,
				coalesce((SELECT counter FROM server_lanes WHERE thread = $1), 0)
			FROM server_runs WHERE thread = $1`, text(thread), now()).Scan(&last, &running, &due, &counter)
		current, fresh = last, counter+1
		if running {
			fresh = last
		} else if due {
			current = fresh
		}
		return err
	})
	return current << seqBits, fresh << seqBits, err
}

func (q *Queue) follow(thread, run string, seen int64) *Follower {
	f := &Follower{queue: q, thread: thread, run: run, seen: seen, wakeup: newSignal()}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.watchers[thread] == nil {
		q.watchers[thread] = map[signal]bool{}
	}
	q.watchers[thread][f.wakeup] = true
	return f
}

func (q *Queue) notify(thread string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for wakeup := range q.watchers[thread] {
		wakeup.raise()
	}
}

// SkipToEnd makes the follower of an ended run return only the [End].
func (f *Follower) SkipToEnd() { f.seen = 1 << 62 }

// Close unsubscribes the follower.
func (f *Follower) Close() {
	q := f.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if delete(q.watchers[f.thread], f.wakeup); len(q.watchers[f.thread]) == 0 {
		delete(q.watchers, f.thread)
	}
}

// Next waits for more events, retrying while the database is unavailable. It returns no
// events if timeout fires first, and [ErrStopping] once the queue has closed.
func (f *Follower) Next(ctx context.Context, timeout <-chan time.Time) ([]*Event, error) {
	for pause := f.queue.Poll / 10; ; pause = min(2*pause, f.queue.Poll) {
		closed := f.queue.abandoned.Err() != nil
		events, live, err := f.read(ctx)
		if len(events) > 0 {
			f.seen = max(f.seen, events[len(events)-1].ID)
			return events, nil
		}
		if closed {
			return nil, ErrStopping
		}
		if err != nil && !errors.Is(err, storage.ErrUnavailable) {
			return nil, err
		}
		var poll <-chan time.Time
		if !live {
			poll = time.After(pause)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-timeout:
			return nil, nil
		case <-f.queue.abandoned.Done():
		case <-f.wakeup:
		case <-poll:
		}
	}
}

// read returns the events that are available now. Live reports that the next events will
// come from this instance, so that the caller need not poll.
func (f *Follower) read(ctx context.Context) (events []*Event, live bool, err error) {
	if f.feed == nil {
		f.queue.mu.Lock()
		if feed := f.queue.feeds[f.thread]; feed != nil && (f.run == "" || f.run == feed.run) {
			f.feed = feed
		}
		f.queue.mu.Unlock()
	}
	if feed := f.feed; feed != nil {
		events, start, stopped := feed.after(f.seen)
		whole := f.run != "" && feed.attempt == 1 && start == feed.first
		if !whole && f.seen+1 < start {
			// Whatever came before the events in memory is in the database.
			if earlier, err := f.stored(ctx); err != nil || len(earlier) > 0 {
				return earlier, false, err
			}
		}
		if len(events) > 0 || !stopped {
			return events, true, nil
		}
		f.feed = nil
	}

	var end *End
	if f.run != "" { // check this first: once a run has ended, all of its events are stored
		if end, err = f.ended(ctx); err != nil {
			return nil, false, err
		}
	}
	if events, err = f.stored(ctx); err == nil && len(events) == 0 && end != nil {
		events = []*Event{{ID: -1, Run: f.run, Time: time.Now().UnixMilli(), End: end}}
	}
	return events, false, err
}

func (f *Follower) ended(ctx context.Context) (*End, error) {
	run, err := sqlstore.One(ctx, f.queue.DB, scanRun, selectWithoutRequest+` WHERE id = $1`, f.run)
	switch {
	case errors.Is(err, storage.ErrNotFound):
		return &End{Status: Cancelled, RolledBack: true}, nil
	case err != nil || !run.Status.Ended():
		return nil, err
	}
	return &End{Status: run.Status, Error: run.Error}, nil
}

func (f *Follower) stored(ctx context.Context) ([]*Event, error) {
	batches, err := sqlstore.All(ctx, f.queue.DB, func(row sqlstore.Scanner) (batch []*Event, err error) {
		var run string
		var data []byte
		if err := row.Scan(&run, &data); err != nil {
			return nil, err
		}
		if err := json.Unmarshal(data, &batch); err != nil {
			return nil, fmt.Errorf("%w: the events of run %s are not JSON", storage.ErrDamaged, run)
		}
		for _, event := range batch {
			event.Run = run
		}
		return batch, nil
	}, `SELECT run, data FROM server_events WHERE thread = $1 AND last_id > $2 AND ($3 = '' OR run = $3) ORDER BY last_id LIMIT 32`,
		text(f.thread), f.seen, f.run)

	var events []*Event
	seen := f.seen
	for _, batch := range batches {
		for _, event := range batch {
			if event.ID > seen {
				events, seen = append(events, event), event.ID
			}
		}
	}
	return events, err
}

// Wait returns when a run has ended. It calls idle on each tick. Ticks may be nil.
func (q *Queue) Wait(ctx context.Context, run *Run, ticks <-chan time.Time, idle func() error) (*End, error) {
	follower := q.FollowRun(run)
	defer follower.Close()
	for {
		events, err := follower.Next(ctx, ticks)
		switch {
		case err != nil:
			return nil, err
		case len(events) == 0:
			if err := idle(); err != nil {
				return nil, err
			}
		case events[len(events)-1].End != nil:
			return events[len(events)-1].End, nil
		}
	}
}
