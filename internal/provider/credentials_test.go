package provider

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
)

func TestLazy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		searches, outcomes := 0, make(chan error)
		lazy := Lazy[int]{Find: func() (int, error) { searches++; return searches, <-outcomes }}
		getTogether := func(outcome error, want int) {
			t.Helper()
			var callers sync.WaitGroup
			for range 5 {
				callers.Go(func() {
					if got, err := lazy.Get(t.Context()); got != want || !errors.Is(err, outcome) {
						t.Errorf("got %d, %v; want %d, %v", got, err, want, outcome)
					}
				})
			}
			synctest.Wait()
			outcomes <- outcome
			callers.Wait()
		}

		// A caller that gives up leaves the search to the others.
		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := lazy.Get(cancelled); !errors.Is(err, context.Canceled) {
			t.Errorf("a cancelled call gave %v", err)
		}
		getTogether(errors.New("not signed in"), 1)
		getTogether(nil, 2)
		if got, err := lazy.Get(t.Context()); got != 2 || err != nil {
			t.Errorf("the value was not kept: %d, %v", got, err)
		}
		lazy.Forget()
		getTogether(nil, 3)
	})
}
