// Package feed provides an append-only list that any number of readers can
// follow, each at its own pace.
package feed

import (
	"context"
	"iter"
	"sync"
)

// A Feed keeps every item that is added, so a writer never waits for a reader.
// The zero value is an open, empty feed.
type Feed[T any] struct {
	mu     sync.Mutex
	items  []*T
	closed bool
	grown  chan struct{} // nil while nobody waits
}

// Add appends an item, unless the feed is closed.
func (f *Feed[T]) Add(item T) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.closed {
		f.items = append(f.items, &item)
		f.wake()
	}
}

// Close ends the feed.
func (f *Feed[T]) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
	f.wake()
}

func (f *Feed[T]) wake() {
	if f.grown != nil {
		close(f.grown)
		f.grown = nil
	}
}

// Follow yields every item from the first, until the feed is closed. If ctx
// ends while Follow is waiting, Follow yields ctx's error and stops.
func (f *Feed[T]) Follow(ctx context.Context) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for next := 0; ; {
			items, grown := f.after(next)
			for _, item := range items {
				if !yield(*item, nil) {
					return
				}
			}
			if next += len(items); len(items) > 0 {
				continue
			}
			if grown == nil {
				return
			}
			select {
			case <-grown:
			case <-ctx.Done():
				var zero T
				yield(zero, ctx.Err())
				return
			}
		}
	}
}

// after returns the items from position onwards. If there are none and the feed
// is open, it returns a channel that is closed at the next change.
func (f *Feed[T]) after(position int) ([]*T, <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if position < len(f.items) || f.closed {
		return f.items[position:], nil
	}
	if f.grown == nil {
		f.grown = make(chan struct{})
	}
	return nil, f.grown
}
