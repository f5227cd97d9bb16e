package paddock

import (
	"context"
	"encoding/json"
	"iter"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/llm"
)

// A Request starts a run. One with no input continues a thread that was cut
// off, or shows its interrupt again. New input withdraws any pending calls.
type Request struct {
	// Thread is any short text, and is created if new. Empty makes one up.
	Thread string
	// User owns a new thread, and finds no one else's. Empty means that there are no users.
	User   string
	Prompt string
	// Messages go before Prompt. Those whose id the thread holds are skipped.
	// Their tool calls are never run, so each needs its result among them.
	Messages []*llm.Message
	// From, if not zero, branches from that checkpoint, or for -1 from the empty
	// thread. That rewinds state mounts only, and ends all approvals and grants.
	From int64
	// RunID makes the request safe to repeat: if the thread's latest run has this
	// id, the input is not taken again, and that run is continued or reported.
	RunID string
}

// An Answer resumes a paused thread.
type Answer struct {
	Thread string
	// Interrupt is the id of what the reviewer saw. Each is answered once.
	Interrupt string
	Decisions []Decision
	// User is the reviewer, for the audit log. The caller decides who may review.
	User string
	// RunID is as in [Request].
	RunID string
}

// Start begins a run, which goes on until it ends or ctx is cancelled.
func (a *Agent) Start(ctx context.Context, req Request) (*Run, error) {
	run, err := a.engine.Start(ctx, engine.Request(req))
	if err != nil {
		return nil, err
	}
	return &Run{run}, nil
}

// Resume answers a thread's interrupt and continues it. An answer that does not
// fit is refused with [ErrInvalid], and the thread stays paused.
func (a *Agent) Resume(ctx context.Context, answer Answer) (*Run, error) {
	run, err := a.engine.Resume(ctx, engineAnswer(answer))
	if err != nil {
		return nil, err
	}
	return &Run{run}, nil
}

// RunStatus says how a run ended.
type RunStatus string

// The ways in which a run ends.
const (
	Finished    RunStatus = "finished"
	Interrupted RunStatus = "interrupted" // it waits for [Agent.Resume]
	Cancelled   RunStatus = "cancelled"
	Suspended   RunStatus = "suspended" // by [Run.Suspend]
	Failed      RunStatus = "error"
)

// A Result is how a run ended.
type Result struct {
	Status RunStatus
	// Text is the model's last words since the prompt.
	Text string
	// Output is the answer to [Config.OutputSchema], once the run has finished.
	Output    json.RawMessage
	Interrupt *Interrupt
	// Usage counts this run's tokens, its subagents' included.
	Usage      llm.Usage
	Checkpoint int64
}

// A Run is an agent at work on a thread. It needs no observer to make
// progress. Its methods are safe for concurrent use.
type Run struct {
	engine *engine.Run
}

// ID returns the run's id, which its audit records carry.
func (r *Run) ID() string { return r.engine.ID() }

// Thread returns the id of the run's thread.
func (r *Run) Thread() string { return r.engine.Thread() }

// Events yields the run's events from the first, and then its error if it has
// one. Leaving the loop, or cancelling ctx, does not stop the run.
func (r *Run) Events(ctx context.Context) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		for event, err := range r.engine.Events(ctx) {
			if !yield(publicEvent(event), err) {
				return
			}
		}
	}
}

// Wait returns once the run has ended and the thread is free. The error is nil
// unless the run failed or was cancelled; a pause is not an error.
func (r *Run) Wait() (Result, error) {
	result, err := r.engine.Wait()
	return publicResult(result), err
}

// Cancel stops the run. What it has done, and the part of a reply that had
// arrived, stay in the thread.
func (r *Run) Cancel() { r.engine.Cancel() }

// Suspend stops the run as for a shutdown: tools that are running finish, and
// nothing new starts. A request with the same RunID takes it up again.
func (r *Run) Suspend() { r.engine.Suspend() }
