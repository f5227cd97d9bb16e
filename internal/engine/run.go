package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"sync"
	"sync/atomic"

	"github.com/paddock/paddock/internal/engine/feed"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/llm"
)

// The ways in which a run ends, as they are stored.
const (
	runFinished    = "finished"
	runInterrupted = "interrupted"
	runCancelled   = "cancelled"
	runSuspended   = "suspended"
	runFailed      = "error"
)

// A Result is how a run ended. Its fields are documented on paddock.Result.
type Result struct {
	Status           string
	Text             string
	Output           json.RawMessage
	Interrupt        *Interrupt
	Usage            llm.Usage
	Checkpoint       int64
	Cost, ThreadCost llm.Cost
}

var (
	errPaused    = errors.New("waiting for approval")
	errSuspended = errors.New("the run was suspended")
)

// A Run is one execution of an agent on a thread. Its exported methods are safe
// for concurrent use.
type Run struct {
	*session
	id string
	// user is whom the audit log names for the run's calls.
	user string

	// Cancelling ctx aborts work in progress. Cancelling stopping only keeps new
	// work from starting. stopping is derived from ctx.
	ctx, stopping context.Context
	cancel, stop  context.CancelCauseFunc

	subagentSlots chan struct{}
	claimedIDs    map[string]bool // guarded by the log's lock
	warned        sync.Map
	// applying is held while a change set is applied, so that none follows one that
	// is left unsettled.
	applying sync.Mutex
	hooking  sync.Mutex // held while a hook runs
	tasks    taskGroup
	woken    chan struct{} // see [Run.wake]
	// editing is held during a person's edit, and guards ending. See [Run.edit].
	editing sync.Mutex
	ending  bool

	mode atomic.Value // the thread's gate.Mode

	events feed.Feed[Event]
	done   chan struct{}
	result Result
	err    error
}

// runKey is the context key of the run that a call or an edit belongs to.
type runKey struct{}

func newRun(ctx context.Context, s *session, id string) *Run {
	r := &Run{
		session: s, id: id, user: cmp.Or(storage.Actor(ctx), s.log.Row().Owner), done: make(chan struct{}),
		subagentSlots: make(chan struct{}, s.agent.limits.Subagents), claimedIDs: map[string]bool{}, woken: make(chan struct{}, 1),
	}
	r.ctx, r.cancel = context.WithCancelCause(context.WithValue(ctx, runKey{}, r))
	r.stopping, r.stop = context.WithCancelCause(r.ctx)
	r.mode.Store(readState(s.log, ModeOf))
	s.log.Observe(r.emitEntry)
	return r
}

// ID returns the run's id, which its audit records carry.
func (r *Run) ID() string { return r.id }

// Thread returns the id of the run's thread.
func (r *Run) Thread() string { return r.log.Row().ID }

// Events yields the run's events from the first, and then the run's error if it
// has one.
func (r *Run) Events(ctx context.Context) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		for event, err := range r.events.Follow(ctx) {
			if !yield(event, err) || err != nil {
				return
			}
		}
		if _, err := r.Wait(); err != nil {
			yield(Event{}, err)
		}
	}
}

// Wait blocks until the run has ended and released its thread.
func (r *Run) Wait() (Result, error) {
	<-r.done
	return r.result, r.err
}

// Cancel aborts the run.
func (r *Run) Cancel() { r.cancel(context.Canceled) }

// Suspend lets running tools finish, and then stops the run without recording
// an end.
func (r *Run) Suspend() { r.stop(errSuspended) }

// stopped returns why no new work may start, or nil. It asks ctx too, because work
// under ctx can see a cancel before stopping does.
func (r *Run) stopped() error { return cmp.Or(context.Cause(r.stopping), context.Cause(r.ctx)) }

// execute runs the agent loop, fills in the result and releases the thread. If
// the log shows that the run has already ended, execute only reports how.
func (r *Run) execute() {
	if lost := r.log.Lost(); lost != nil {
		go func() {
			select {
			case <-lost:
				r.cancel(storage.ErrLeaseLost)
			case <-r.ctx.Done():
			}
		}()
	}
	usage := func(state *thread.State) llm.Usage { return state.Usage }
	cost := func(state *thread.State) llm.Cost { return state.Cost }
	before, costBefore, main := readState(r.log, usage), readState(r.log, cost), r.newWorker(r.agent.main, "")

	if end := readState(r.log, func(state *thread.State) *thread.End { return state.End }); end == nil {
		r.result.Status, r.err = r.end(main.converse(r.ctx))
	} else if r.result.Status = end.Status; end.Error != "" {
		r.err = errors.New(end.Error)
	}

	r.endEdits()
	after := readState(r.log, usage)
	r.result.Usage = llm.Usage{
		Input: after.Input - before.Input, Output: after.Output - before.Output,
		CacheRead: after.CacheRead - before.CacheRead, CacheWrite: after.CacheWrite - before.CacheWrite,
	}
	r.result.ThreadCost = readState(r.log, cost)
	r.result.Cost = r.result.ThreadCost.Add(llm.Cost{Dollars: -costBefore.Dollars, Unpriced: -costBefore.Unpriced})
	r.result.Text, r.result.Output, r.result.Checkpoint = main.lastReply(), main.conversation().Output, r.log.Len()
	if r.result.Status == runInterrupted {
		r.result.Interrupt = readState(r.log, PendingInterrupt)
	}
	if err := r.close(r.ctx); err != nil {
		main.warn(fmt.Sprintf("the run ended, but releasing its thread failed: %v", err))
	}
	if r.agent.shell != nil {
		r.agent.shell.RunEnded(r.Thread())
	}
	// Send the interrupt only after releasing the thread, so that an observer can
	// resume at once.
	if in := r.result.Interrupt; in != nil {
		r.events.Add(Event{Type: eventInterrupt, Subagent: in.Subagent, Task: thread.Owner(in.Task), Checkpoint: r.result.Checkpoint, Interrupt: in})
	}
	r.cancel(nil)
	r.agent.runs.CompareAndDelete(r.Thread(), r)
	close(r.done)
	r.events.Close()
}

// end records how the agent loop ended, and returns the run's status and error.
func (r *Run) end(err error) (string, error) {
	r.endEdits()
	status, err := runFailed, r.files.Masker().Error(err)
	switch stopped := r.stopped(); {
	case err == nil:
		status = runFinished
	case errors.Is(err, errPaused):
		status, err = runInterrupted, nil
		r.raiseInterrupt()
	case isOutage(stopped) || isHookStop(stopped):
		err = stopped
	case errors.Is(stopped, errSuspended):
		status, err = runSuspended, nil
	case stopped != nil:
		status, err = runCancelled, stopped
	}
	// Without an end entry, the run can be continued later.
	if status != runSuspended && !isOutage(err) {
		end := &thread.End{Status: status}
		if err != nil {
			end.Error = err.Error()
		}
		r.log.Append(&thread.Entry{Kind: thread.KindEnd, End: end})
	}
	if commitErr := r.commit(r.ctx); commitErr != nil {
		return runFailed, commitErr
	}
	return status, err
}
