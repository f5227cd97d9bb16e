package provider

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/paddock/paddock/llm"
)

// retry sends body until it gets a complete reply. Its error is a *Failure or the context's.
func (m *model) retry(ctx context.Context, req *llm.Request, body []byte, emit func(llm.Delta)) (*Reply, error) {
	for retries := 0; ; retries++ {
		reply := &Reply{emit: emit}
		f := m.attempt(ctx, req, body, reply)
		if f == nil {
			return reply, nil
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if reply.deltas > 0 {
			emit(llm.Delta{Restart: true})
		}
		f.attempts = retries + 1
		if retries >= min(m.opts.MaxRetries, f.retryLimit()) {
			return nil, f
		}
		wait, given := f.retryAfter()
		if !given {
			wait = min(firstBackoff<<min(retries, 10), maxBackoff)
			wait -= rand.N(wait / 2)
		}
		if wait > maxSilentWait {
			emit(llm.Delta{Warning: m.opts.Info.Name + " is busy or failing; waiting to try again"})
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(wait):
		}
	}
}
