//go:build unix

package shell

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/gate"
)

// cacheLifetime is how long an unused cache is kept.
const cacheLifetime = 30 * 24 * time.Hour

// The cache folder holds one folder for each cache key, which identifies a user
// and a set of rules. Commands with the same key may read the same files, so
// sharing among them reveals nothing. Each holds a build cache and some mirrors.
const (
	cachePrefix    = "audience-"
	buildCacheName = "cache"
	mirrorPrefix   = "mirror-"
	threadName     = "thread" // in a mirror: the id of the thread that used it last
)

// caches is the cache folder.
type caches struct {
	dir   string
	prune sync.Once
}

// buildCache returns the build cache for a key, and marks the key as used.
func (c *caches) buildCache(key string) (string, error) {
	c.prune.Do(c.expire)
	// A command may change the inner folder's mode. The outer one keeps the host's other users out.
	outer, now := filepath.Join(c.dir, cachePrefix+key), time.Now()
	inner := filepath.Join(outer, buildCacheName)
	return inner, errors.Join(os.MkdirAll(inner, 0o700), os.Chmod(inner, 0o700), os.Chtimes(outer, now, now))
}

// lockMirror locks a mirror that no process is using: the thread's own if it
// has one, or else any, or else a new one.
func (c *caches) lockMirror(key, thread string) (*executor.LockedDir, error) {
	outer := filepath.Join(c.dir, cachePrefix+key)
	list, _ := os.ReadDir(outer)
	var dirs []string
	for _, item := range list {
		dir := filepath.Join(outer, item.Name())
		if last, err := os.ReadFile(filepath.Join(dir, threadName)); err == nil && string(last) == thread {
			dirs = slices.Insert(dirs, 0, dir)
		} else if strings.HasPrefix(item.Name(), mirrorPrefix) {
			dirs = append(dirs, dir)
		}
	}
	for _, dir := range dirs {
		if locked, err := executor.Lock(dir); err == nil {
			return locked, nil
		}
	}
	for i := 0; ; i++ {
		dir := filepath.Join(outer, mirrorPrefix+strconv.Itoa(i))
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
		if locked, err := executor.Lock(dir); !errors.Is(err, syscall.EWOULDBLOCK) {
			return locked, err
		}
	}
}

// rememberThread notes which thread uses a mirror. If that fails, the thread may get another mirror next time.
func rememberThread(dir, thread string) {
	_ = os.WriteFile(filepath.Join(dir, threadName), []byte(thread), 0o600)
}

// findMirror returns the mirror that a thread used last, unless another thread has used it since.
func (c *caches) findMirror(key, thread string) (_ gate.Mirror, ok bool) {
	outer := filepath.Join(c.dir, cachePrefix+key)
	var found string
	var newest time.Time
	for _, dir := range folders(outer, mirrorPrefix) {
		name := filepath.Join(dir, threadName)
		if last, err := os.ReadFile(name); err != nil || string(last) != thread {
			continue
		}
		if info, err := os.Stat(name); err == nil && info.ModTime().After(newest) {
			found, newest = dir, info.ModTime()
		}
	}
	info, err := os.Stat(outer) // buildCache sets its time before each sync
	if found == "" || err != nil {
		return gate.Mirror{}, false
	}
	return gate.Mirror{Dir: func(mount string) string { return executor.MirrorDir(found, mount) }, Synced: info.ModTime()}, true
}
