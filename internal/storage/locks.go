package storage

import (
	"context"
	"sync"
)

// Locks is a set of named locks within one process, granted in order of
// arrival. The zero value is ready for use.
type Locks struct {
	mu    sync.Mutex
	locks map[string]*namedLock
}

type namedLock struct {
	held  chan struct{}
	users int
}

// Lock waits for a lock. Calling unlock again does nothing.
func (l *Locks) Lock(ctx context.Context, name string) (unlock func(), err error) {
	l.mu.Lock()
	lock := l.locks[name]
	if lock == nil {
		if l.locks == nil {
			l.locks = map[string]*namedLock{}
		}
		lock = &namedLock{held: make(chan struct{}, 1)}
		l.locks[name] = lock
	}
	lock.users++
	l.mu.Unlock()

	leave := func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if lock.users--; lock.users == 0 {
			delete(l.locks, name)
		}
	}
	select {
	case lock.held <- struct{}{}:
		return sync.OnceFunc(func() { <-lock.held; leave() }), nil
	case <-ctx.Done():
		leave()
		return nil, context.Cause(ctx)
	}
}
