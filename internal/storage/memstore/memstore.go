// Package memstore implements [storage.DB] in memory.
package memstore

import (
	"context"
	"iter"
	"sync"

	"github.com/paddock/paddock/internal/storage"
)

// A DB keeps everything in maps and append-only slices. A reader takes a slice
// while holding the lock, and can then range over it without the lock.
type DB struct {
	locks storage.Locks

	mu        sync.RWMutex
	threads   map[string]*thread
	unsettled map[string]*thread // an index of threads
	chains    map[string]*chain
	seals     []storage.Link
	contents  map[string][]byte
	versions  map[string][]storage.MemoryVersion
	dirs      map[directory]map[string]storage.File
	outbox    []*delivery
}

// New returns an empty database.
func New() *DB {
	return &DB{
		threads:   map[string]*thread{},
		unsettled: map[string]*thread{},
		chains:    map[string]*chain{},
		contents:  map[string][]byte{},
		versions:  map[string][]storage.MemoryVersion{},
		dirs:      map[directory]map[string]storage.File{},
	}
}

// Lock implements [storage.DB].
func (db *DB) Lock(ctx context.Context, name string) (func(), error) {
	return db.locks.Lock(ctx, name)
}

// Close implements [storage.DB].
func (db *DB) Close() error { return nil }

// snapshot yields the items that take returns under the read lock.
func snapshot[T any](db *DB, take func() []T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		db.mu.RLock()
		items := take()
		db.mu.RUnlock()
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	}
}

// itemsAfter returns the items after a position, which may be out of range.
func itemsAfter[T any](items []T, after int64) []T {
	return items[min(max(after, 0), int64(len(items))):]
}

// last returns the head of a chain.
func last(links []storage.Link) storage.Link {
	if len(links) == 0 {
		return storage.Link{}
	}
	return links[len(links)-1]
}
