//go:build unix

package shell

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/paddock/paddock/internal/tools/call"
	"github.com/paddock/paddock/policy"
)

// connections audits a session's connections under the call that is using it,
// and between calls under a running job. It stays attached to the network from
// one to the other, so that no connection is refused in between.
type connections struct {
	// auditing is held for reading during an audit, so that none outlasts its call.
	auditing sync.RWMutex
	call     auditor
	jobs     []*job

	mu      sync.Mutex
	refused map[call.Connection]bool
}

// use audits under current from now on, or under jobs if that is nil.
func (c *connections) use(current auditor, jobs []*job) {
	c.auditing.Lock()
	defer c.auditing.Unlock()
	c.call, c.jobs = current, jobs
}

func (c *connections) Connecting(ctx context.Context, attempt call.Connection, verdict policy.Verdict) error {
	c.auditing.RLock()
	defer c.auditing.RUnlock()
	to := c.call
	if at := slices.IndexFunc(c.jobs, (*job).running); to == nil && at >= 0 {
		to = c.jobs[at].owner
	}
	if to == nil {
		return errors.New("there is no audit log")
	}
	if verdict.Mode == policy.Deny {
		c.mu.Lock()
		if c.refused == nil {
			c.refused = map[call.Connection]bool{}
		}
		c.refused[attempt] = true
		c.mu.Unlock()
	}
	return to.Connecting(ctx, attempt, verdict)
}

// takeRefused returns the attempts that were refused since it was last called.
func (c *connections) takeRefused() []call.Connection {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer clear(c.refused)
	return slices.Collect(maps.Keys(c.refused))
}
