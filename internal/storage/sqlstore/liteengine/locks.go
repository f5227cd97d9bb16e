package liteengine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/storage"
)

// Processes coordinate through file locks in a folder next to the database. The
// operating system releases a lock when its holder dies, so a reused process id
// does not make a dead holder look alive.

const holderPrefix = "process-"

func (e *engine) lockPath(name string) string { return filepath.Join(e.path+"-locks", name) }

func (e *engine) Lock(ctx context.Context, name string) (func(), error) {
	unlockLocal, err := e.locks.Lock(ctx, name)
	if err != nil {
		return nil, err
	}
	unlock, err := waitForFileLock(ctx, e.lockPath("lock-"+storage.Hash([]byte(name))[:32]))
	if err != nil {
		unlockLocal()
		return nil, e.Explain(err)
	}
	return sync.OnceFunc(func() { unlock(); unlockLocal() }), nil
}

// waitForFileLock waits until it can lock the file at path. Unlocking removes
// the file, so it exists only while it is locked or after its holder has died.
func waitForFileLock(ctx context.Context, path string) (unlock func(), err error) {
	for pause := time.Millisecond; ; pause = min(2*pause, 10*time.Millisecond) {
		if unlock, err := lockFile(path); err != nil || unlock != nil {
			return unlock, err
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}

// lockFile tries to lock the file at path. It returns a nil unlock function if
// the lock is taken.
func lockFile(path string) (unlock func(), err error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
			file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
		}
	}
	if err != nil {
		return nil, err
	}
	if locked, err := tryLock(file); err != nil || !locked {
		return nil, errors.Join(err, file.Close())
	}
	// The last holder may have removed the file since it was opened.
	opened, _ := file.Stat()
	if named, err := os.Stat(path); err != nil || !os.SameFile(opened, named) {
		return nil, file.Close()
	}
	return func() { unlockAndRemove(file) }, nil
}

// A livenessLock is a file lock that shows other processes that this engine is
// alive. The engine takes it with its first lease.
type livenessLock struct {
	mu     sync.Mutex
	holder string
	unlock func()
}

// acquire takes the lock, unless it is held already, and returns the holder's name.
func (s *livenessLock) acquire(dir string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unlock != nil {
		return s.holder, nil
	}
	others, _ := os.ReadDir(dir)
	for _, other := range others {
		if strings.HasPrefix(other.Name(), holderPrefix) {
			_, _ = isAlive(dir, other.Name()) // removes the files of dead processes
		}
	}
	for s.unlock == nil {
		var err error
		s.holder = fmt.Sprintf("%s%d-%s", holderPrefix, os.Getpid(), rand.Text())
		if s.unlock, err = lockFile(filepath.Join(dir, s.holder)); err != nil {
			return "", err
		}
	}
	return s.holder, nil
}

func (s *livenessLock) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unlock != nil {
		s.unlock()
	}
}

// isAlive reports whether a holder still has its lock, and removes its file if not.
func isAlive(dir, holder string) (bool, error) {
	if !strings.HasPrefix(holder, holderPrefix) || filepath.Base(holder) != holder {
		return false, nil
	}
	file, err := os.Open(filepath.Join(dir, holder))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	if free, err := tryLockShared(file); err != nil || !free {
		return true, errors.Join(err, file.Close())
	}
	unlockAndRemove(file)
	return false, nil
}
