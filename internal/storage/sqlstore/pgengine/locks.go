package pgengine

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/storage"
)

// Lock inserts a row instead of taking an advisory lock, which a frozen process
// would hold forever.
func (e *engine) Lock(ctx context.Context, name string) (func(), error) {
	unlockLocal, err := e.locks.Lock(ctx, name)
	if err != nil {
		return nil, err
	}
	s, err := e.currentSession(ctx)
	if err != nil {
		unlockLocal()
		return nil, err
	}
	name = lockKey(name)
	release := func() { e.retryRelease(s, `DELETE FROM locks WHERE name = $1 AND holder = $2`, name, s.id) }
	if err := e.waitForLock(ctx, s, name); err != nil {
		go func() {
			release() // an attempt whose response was lost may have taken it
			unlockLocal()
		}()
		return nil, err
	}
	e.locked.Store(name, s)
	return sync.OnceFunc(func() {
		if _, held := e.locked.LoadAndDelete(name); held { // a commit may have released it
			release()
		}
		unlockLocal()
	}), nil
}

// lockKey returns the name under which a lock is stored.
func lockKey(name string) string { return storage.Hash([]byte(name)) }

func (e *engine) waitForLock(ctx context.Context, s *session, name string) error {
	for pause := time.Millisecond; ; pause = min(2*pause, 25*time.Millisecond) {
		taken := false
		err := e.retry(ctx, func() error {
			tag, err := e.pool.Exec(s.ctx, `
				INSERT INTO locks (name, holder) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET holder = $2
				WHERE locks.holder = $2 OR NOT paddock_alive(locks.holder)`, name, s.id)
			taken = tag.RowsAffected() == 1
			return err
		})
		switch {
		case !s.alive():
			return errSessionExpired
		case err != nil || taken:
			return err
		case !sleep(ctx, pause):
			return context.Cause(ctx)
		}
	}
}

func (e *engine) CheckLocks() error {
	for _, s := range e.locked.Range {
		if !s.(*session).alive() {
			return fmt.Errorf("this process was unresponsive for so long that its lock on the files expired: %w", storage.ErrLeaseLost)
		}
	}
	return nil
}
