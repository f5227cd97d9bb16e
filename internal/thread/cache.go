package thread

import (
	"context"
	"slices"
	"sync"

	"github.com/paddock/paddock/internal/storage"
)

// Limits of a Cache. The most recently used history is kept whatever its size.
const (
	maxCachedThreads = 64
	maxCachedBytes   = 32 << 20
)

// A Cache keeps recently used histories in memory, so that the next turn of a
// thread replays only the new entries. Only one caller uses a history at a time.
type Cache struct {
	db            storage.DB
	outboxChanged func() // may be nil

	mu   sync.Mutex
	idle []*History // least recently used first
}

// NewCache returns an empty cache over a database.
func NewCache(db storage.DB) *Cache { return &Cache{db: db} }

// Take removes a thread's history from the cache, or loads it, and returns it.
// The history is whole, and at least as new as row.
func (c *Cache) Take(ctx context.Context, row storage.Thread) (*History, error) {
	history := c.cached(row)
	if history == nil || history.base > 0 {
		history = newHistory(row)
	}
	if err := history.catchUp(ctx, c.db, row.Head); err != nil {
		return nil, err
	}
	return history, nil
}

// cached removes a thread's history from the cache, and returns it if it still applies.
func (c *Cache) cached(row storage.Thread) *History {
	history := c.remove(row.ID)
	if history == nil || history.origin != row.Origin || history.Len() > row.Head {
		return nil
	}
	return history
}

// Return puts a history back in the cache. All of its entries must have been stored.
func (c *Cache) Return(history *History) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idle = append(slices.DeleteFunc(c.idle, func(h *History) bool { return h.id == history.id }), history)
	keep, bytes := 1, history.bytes
	for ; keep < min(len(c.idle), maxCachedThreads); keep++ {
		if bytes += c.idle[len(c.idle)-1-keep].bytes; bytes > maxCachedBytes {
			break
		}
	}
	c.idle = slices.Delete(c.idle, 0, len(c.idle)-keep)
}

// Forget drops a thread's history.
func (c *Cache) Forget(id string) { c.remove(id) }

func (c *Cache) remove(id string) *History {
	c.mu.Lock()
	defer c.mu.Unlock()
	at := slices.IndexFunc(c.idle, func(h *History) bool { return h.id == id })
	if at < 0 {
		return nil
	}
	history := c.idle[at]
	c.idle = slices.Delete(c.idle, at, at+1)
	return history
}
