package pgengine

import (
	"context"
	"crypto/rand"
	"sync/atomic"
	"time"

	"github.com/paddock/paddock/internal/storage"
)

// A session is this process's row in the holders table. All of the process's
// leases and locks refer to that row, so one heartbeat renews them all. An
// expired session is never renewed; the next lease starts a new session.
type session struct {
	id     string
	ctx    context.Context // done once the session has expired
	expire context.CancelFunc
	expiry atomic.Pointer[time.Time]
}

// validFor is how long the process relies on a renewal, counted from when it
// sent the request. It is shorter than the lease in the database, so that the
// holder stops before another process can take over.
func (e *engine) validFor() time.Duration { return e.lease - e.renewInterval() }

// renewInterval is the time between renewals.
func (e *engine) renewInterval() time.Duration { return e.lease / 5 }

// alive reports whether the session is still valid. It checks the clock because,
// in a process that has just resumed, the expiry timer may not have fired yet.
func (s *session) alive() bool {
	if time.Now().After(*s.expiry.Load()) {
		s.expire()
	}
	return s.ctx.Err() == nil
}

// currentSession returns a live session, starting one if needed.
func (e *engine) currentSession(ctx context.Context) (*session, error) {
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
		expiry := time.Now().Add(e.validFor())
		ctx, cancel := context.WithDeadline(ctx, expiry)
		defer cancel()
		s.id = rand.Text()
		s.expiry.Store(&expiry)
		_, err := e.heartbeatPool.Exec(ctx, `
			WITH dead AS (DELETE FROM holders WHERE expires < clock_timestamp() - interval '1 hour' RETURNING id),
				theirs AS (DELETE FROM locks WHERE holder IN (SELECT id FROM dead))
			INSERT INTO holders (id, expires) VALUES ($1, clock_timestamp() + $2)`, s.id, e.lease)
		return err
	})
	if err != nil {
		return nil, err
	}
	s.ctx, s.expire = context.WithCancel(context.Background())
	e.session.Store(s)
	if e.closed.Load() {
		s.expire()
		return nil, storage.ErrClosed
	}
	go e.renewLoop(s)
	return s, nil
}

func (e *engine) renewLoop(s *session) {
	defer s.expire()
	watchdog := time.AfterFunc(time.Until(*s.expiry.Load()), s.expire)
	defer watchdog.Stop()
	for pause := e.renewInterval(); sleep(s.ctx, pause) && s.alive(); {
		expiry := time.Now().Add(e.validFor())
		// A connection that hangs must leave time to try another.
		ctx, cancel := context.WithTimeout(s.ctx, e.lease/3)
		tag, err := e.heartbeatPool.Exec(ctx, `UPDATE holders SET expires = clock_timestamp() + $2 WHERE id = $1 AND expires > clock_timestamp()`, s.id, e.lease)
		cancel()
		switch {
		case err != nil:
			pause = e.renewInterval() / 10
		case tag.RowsAffected() == 0 || !s.alive():
			return
		default:
			s.expiry.Store(&expiry)
			watchdog.Reset(time.Until(expiry))
			pause = e.renewInterval()
		}
	}
}

// Heartbeat runs the statement of [sqlstore.DB.Heartbeat] on the dedicated
// connection. It times out early enough for the session to be renewed on time.
func (e *engine) Heartbeat(ctx context.Context, statement string, args ...any) error {
	ctx, cancel := context.WithTimeout(ctx, e.renewInterval())
	defer cancel()
	_, err := e.heartbeatPool.Exec(ctx, statement, args...)
	return e.Explain(err)
}

// endSession releases all leases and locks, so that other processes need not
// wait for them to expire.
func (e *engine) endSession() {
	s := e.session.Load()
	if s == nil {
		return
	}
	s.expire()
	ctx, cancel := context.WithTimeout(context.Background(), e.renewInterval())
	defer cancel()
	_, _ = e.pool.Exec(ctx, `DELETE FROM holders WHERE id = $1`, s.id) // if this fails, the row expires
}

// retryRelease retries a statement that releases a lock or lease. It stops when
// the session ends, which also releases the lock or lease.
func (e *engine) retryRelease(s *session, query string, args ...any) {
	for s.alive() {
		if _, err := e.pool.Exec(s.ctx, query, args...); err == nil {
			return
		}
		sleep(s.ctx, e.renewInterval()/10)
	}
}
