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

// caches holds a build cache for each audience: a user under one set of rules.
// Whatever a command leaves in its cache, the next one there may read anyway.
// A nil *caches has none.
type caches struct {
	dir   string
	prune sync.Once
}

const cachePrefix = "audience-"

func (c *caches) open(audience string) (string, error) {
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
	outer, now := filepath.Join(c.dir, cachePrefix+audience), time.Now()
	inner := filepath.Join(outer, "cache")
	return inner, errors.Join(os.MkdirAll(inner, 0o700), os.Chmod(inner, 0o700), os.Chtimes(outer, now, now))
}

// discard throws away a cache that open returned. It is first moved aside, since
// another command may be filling it faster than it can be removed.
func (c *caches) discard(dir string) error {
	if c == nil {
		return nil
	}
	aside := dir + "-" + rand.Text()
	if err := os.Rename(dir, aside); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("its cache could not be thrown away: %w", errors.Unwrap(err))
	}
	_ = namespaces.RemoveAll(aside) // what is left is out of reach, and goes with the audience's folder
	return nil
}
