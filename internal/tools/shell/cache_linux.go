package shell

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/executor/namespaces"
)

// cacheLifetime is how long an unused cache is kept.
const cacheLifetime = 30 * 24 * time.Hour

// caches holds one build cache for each cache key, which identifies a user and a
// set of rules. Commands with the same key may read the same files, so sharing a
// cache reveals nothing. A nil *caches disables caching.
type caches struct {
	dir   string
	prune sync.Once
}

const cachePrefix = "audience-"

func (c *caches) open(key string) (string, error) {
	if c == nil {
		return "", nil
	}
	c.prune.Do(func() {
		list, _ := os.ReadDir(c.dir)
		for _, item := range list {
			if info, err := item.Info(); err == nil && strings.HasPrefix(item.Name(), cachePrefix) && time.Since(info.ModTime()) > cacheLifetime {
				_ = namespaces.RemoveAll(filepath.Join(c.dir, item.Name())) // the next process tries again
			}
		}
	})
	// A command may change the inner folder's mode. The outer one keeps the host's other users out.
	outer, now := filepath.Join(c.dir, cachePrefix+key), time.Now()
	inner := filepath.Join(outer, "cache")
	return inner, errors.Join(os.MkdirAll(inner, 0o700), os.Chmod(inner, 0o700), os.Chtimes(outer, now, now))
}

// discard deletes a cache that open returned. It renames the cache first, because
// another command may be adding files faster than they can be removed.
func (c *caches) discard(dir string) error {
	if c == nil {
		return nil
	}
	renamed := dir + "-" + rand.Text()
	if err := os.Rename(dir, renamed); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("its cache could not be deleted: %w", errors.Unwrap(err))
	}
	_ = namespaces.RemoveAll(renamed) // commands cannot reach any leftovers, which expire with the outer folder
	return nil
}
