package pgengine

import (
	"context"
	"crypto/rand"
	"sync/atomic"
	"time"

	"github.com/paddock/paddock/internal/storage"
)

// A session is this process's row in the table of holders. All its leases and
// locks hang on that row, so one heartbeat keeps them all. A session that has
// lapsed is never revived: the next lease starts another.
type session struct {
	id     string
	ctx    context.Context // done once it has lapsed
	lapse  context.CancelFunc
	expiry atomic.Pointer[time.Time]
}

// trusted is how long after asking for a renewal the process relies on it. It
// is less than the database grants, so the holder stops before another starts.
func (e *engine) trusted() time.Duration { return e.lease - e.interval() }

// interval is the time between renewals.
func (e *engine) interval() time.Duration { return e.lease / 5 }

// alive looks at the clock too: in a process that has just woken, the timer may not have fired yet.
func (s *session) alive() bool {
	if time.Now().After(*s.expiry.Load()) {
		s.lapse()
	}
	return s.ctx.Err() == nil
}

// current returns a live session, starting one if need be.
func (e *engine) current(ctx context.Context) (*session, error) {
	unlock, err := e.starting.Lock(ctx, "")
	if err != nil {
		return nil, err
	}
	defer unlock()
	if s := e.session.Load(); s != nil && s.alive() {
		return s, nil
	}

	s := new(session)
	err = e.retry(ctx, func() error {
		expiry := time.Now().Add(e.trusted())
		ctx, cancel := context.WithDeadline(ctx, expiry)
		defer cancel()
		s.id = rand.Text()
		s.expiry.Store(&expiry)
		_, err := e.pulse.Exec(ctx, `
			WITH dead AS (DELETE FROM holders WHERE expires < clock_timestamp() - interval '1 hour' RETURNING id),
				theirs AS (DELETE FROM locks WHERE holder IN (SELECT id FROM dead))
			INSERT INTO holders (id, expires) VALUES ($1, clock_timestamp() + $2)`, s.id, e.lease)
		return err
	})
	if err != nil {
		return nil, err
	}
	s.ctx, s.lapse = context.WithCancel(context.Background())
	e.session.Store(s)
	if e.closed.Load() {
		s.lapse()
		return nil, storage.ErrClosed
	}
	go e.heartbeat(s)
	return s, nil
}

func (e *engine) heartbeat(s *session) {
	defer s.lapse()
	watchdog := time.AfterFunc(time.Until(*s.expiry.Load()), s.lapse)
	defer watchdog.Stop()
	for pause := e.interval(); sleep(s.ctx, pause) && s.alive(); {
		expiry := time.Now().Add(e.trusted())
		// A connection that hangs must leave time to try another.
		ctx, cancel := context.WithTimeout(s.ctx, e.lease/3)
		tag, err := e.pulse.Exec(ctx, `UPDATE holders SET expires = clock_timestamp() + $2 WHERE id = $1 AND expires > clock_timestamp()`, s.id, e.lease)
		cancel()
		switch {
		case err != nil:
			pause = e.interval() / 10
		case tag.RowsAffected() == 0 || !s.alive():
			return
		default:
			s.expiry.Store(&expiry)
			watchdog.Reset(time.Until(expiry))
			pause = e.interval()
		}
	}
}

// Heartbeat runs the statement of [sqlstore.DB.Heartbeat] on the dedicated
// connection. It times out early enough for the session to be renewed on time.
func (e *engine) Heartbeat(ctx context.Context, statement string, args ...any) error {
	ctx, cancel := context.WithTimeout(ctx, e.interval())
	defer cancel()
	_, err := e.pulse.Exec(ctx, statement, args...)
	return e.Explain(err)
}

// endSession gives up whatever is still held, so that others need not wait for it to expire.
func (e *engine) endSession() {
	s := e.session.Load()
	if s == nil {
		return
	}
	s.lapse()
	ctx, cancel := context.WithTimeout(context.Background(), e.interval())
	defer cancel()
	_, _ = e.pool.Exec(ctx, `DELETE FROM holders WHERE id = $1`, s.id) // or else it expires
}

// insist runs a statement that gives something up, until it succeeds or the
// session, and with it the thing, ends.
func (e *engine) insist(s *session, query string, args ...any) {
	for s.alive() {
		if _, err := e.pool.Exec(s.ctx, query, args...); err == nil {
			return
		}
		sleep(s.ctx, e.interval()/10)
	}
}
