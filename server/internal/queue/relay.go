package queue

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/sqlstore"
)

// Only the instance that runs a thread can write to it, so another instance relays a
// person's edit to that one. The request waits among the thread's events, and so expires
// and is deleted with them. Its id is below any that a follower reads, and its run column
// holds its state.
const (
	relayWaiting  = "waiting"
	relayTaken    = "taken"
	relayAnswered = "answered"

	// relayTimeout is how long an instance has to answer a request that it has taken.
	relayTimeout = time.Minute
)

// Errors of [Queue.Relay].
var (
	ErrNotRelayed = errors.New("no other server took the request")
	ErrUnanswered = errors.New("the server that runs the thread took the request and did not answer, so check whether it took effect")
)

// Relay passes a request to [Config.Relayed] on the other instance that runs a thread,
// and returns its answer. Both must be text. After [ErrNotRelayed], the request has had no effect.
func (q *Queue) Relay(ctx context.Context, thread, request string) (answer string, err error) {
	id := -2 - rand.Int64N(1<<62)
	sent, err := q.changeRelayed(ctx, `INSERT INTO server_events (thread, last_id, run, created, data)
		SELECT thread, $2, $3, $4, $5 FROM server_runs WHERE thread = $1 AND status = 'running' AND worker NOT IN ('', $6)`,
		text(thread), id, relayWaiting, now(), request, q.id)
	if err != nil {
		return "", err
	} else if !sent {
		return "", ErrNotRelayed
	}
	const row = ` FROM server_events WHERE thread = $1 AND last_id = $2`
	defer func() { _, _ = q.changeRelayed(context.WithoutCancel(ctx), `DELETE`+row, text(thread), id) }() // otherwise it expires
	q.wakeOthers(topicRelay, time.Time{})

	for began := time.Now(); time.Since(began) < relayTimeout; {
		select {
		case <-ctx.Done():
			return "", context.Cause(ctx)
		case <-time.After(q.Poll / 10):
		}
		answer, err := sqlstore.One(ctx, q.DB, sqlstore.Column[string], `SELECT data`+row+` AND run = $3`, text(thread), id, relayAnswered)
		if !errors.Is(err, storage.ErrNotFound) {
			return answer, err
		}
		// The run may have ended, or its instance may have died.
		if time.Since(began) > 3*q.Poll {
			if withdrawn, err := q.changeRelayed(ctx, `DELETE`+row+` AND run = $3`, text(thread), id, relayWaiting); err != nil {
				return "", err
			} else if withdrawn {
				return "", ErrNotRelayed
			}
		}
	}
	return "", ErrUnanswered
}

// changeRelayed runs a statement, and reports whether it changed a row.
func (q *Queue) changeRelayed(ctx context.Context, statement string, args ...any) (changed bool, err error) {
	err = q.DB.Write(ctx, func(tx sqlstore.Querier) error {
		n, err := sqlstore.Affected(ctx, tx, statement, args...)
		changed = n > 0
		return err
	})
	return changed, err
}

// serveRelayed takes the requests that wait for this instance's runs, and answers each in the background.
func (q *Queue) serveRelayed(ctx context.Context) error {
	if q.Relayed == nil || q.Active() == 0 {
		return nil
	}
	type relayed struct {
		thread, agent, request string
		id                     int64
	}
	waiting, err := sqlstore.All(ctx, q.DB, func(row sqlstore.Scanner) (r relayed, err error) {
		err = row.Scan(into(&r.thread), &r.agent, &r.id, &r.request)
		return r, err
	}, `SELECT r.thread, r.agent, e.last_id, e.data FROM server_runs r CROSS JOIN server_events e
		WHERE r.status = 'running' AND r.worker = $1 AND e.thread = r.thread AND e.last_id < -1 AND e.run = $2`, q.id, relayWaiting)
	if err != nil {
		return err
	}
	const advance = `UPDATE server_events SET run = $4, data = $5 WHERE thread = $1 AND last_id = $2 AND run = $3`
	for _, r := range waiting {
		if taken, err := q.changeRelayed(ctx, advance, text(r.thread), r.id, relayWaiting, relayTaken, ""); err != nil {
			return err
		} else if !taken {
			continue
		}
		q.loops.Go(func() {
			answer := q.Relayed(ctx, r.agent, r.thread, r.request)
			if _, err := q.changeRelayed(context.WithoutCancel(ctx), advance, text(r.thread), r.id, relayTaken, relayAnswered, answer); err != nil {
				q.Logger.Warn("answering another server failed", "thread", r.thread, "error", err)
			}
		})
	}
	return nil
}
