package engine

import (
	"context"
	"errors"

	"github.com/paddock/paddock/internal/gate"
)

// Save writes a person's version of one file, also while this agent runs the thread.
func (a *Agent) Save(ctx context.Context, threadID, user, path string, content []byte, expect string) error {
	if err := a.ensureThread(ctx, threadID, user); err != nil {
		return err
	}
	update := Update{User: user, Files: map[string][]byte{path: append([]byte{}, content...)}, Expect: map[string]string{path: expect}}
	return a.editAnyTime(ctx, threadID, func(r *Run) error {
		r.files.View(gate.DenyInterrupts).FindSecrets()
		return r.save(context.WithValue(ctx, runKey{}, r), update)
	})
}

// editAnyTime is like [Agent.edit], but if the agent is running the thread, it makes
// the change through that run, which has the lease. The change must append nothing
// unless it succeeds, since a run's entries cannot be discarded.
func (a *Agent) editAnyTime(ctx context.Context, id string, change func(*Run) error) error {
	if r := a.activeRun(id); r != nil {
		if done, err := r.edit(ctx, change); done {
			return err
		}
		select {
		case <-r.done:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return a.edit(ctx, id, change)
}

// edit makes a person's change beside the run's own work. It does nothing, and
// returns false, if the run is ending.
func (r *Run) edit(ctx context.Context, change func(*Run) error) (done bool, err error) {
	r.editing.Lock()
	defer r.editing.Unlock()
	if r.ending {
		return false, nil
	}
	err = change(r)
	if refused, ok := errors.AsType[*refusal](err); ok {
		r.log.Audit(&refused.record)
		err = refused.cause
	} else if err == nil {
		defer r.syncJobs(ctx)
	}
	return true, errors.Join(err, r.log.Flush(ctx))
}

// endEdits waits for an edit in progress. Later ones lease the thread themselves.
func (r *Run) endEdits() {
	r.editing.Lock()
	defer r.editing.Unlock()
	r.ending = true
}
