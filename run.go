package paddock

import (
	"context"
	"encoding/json"
	"iter"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
)

// A Request starts a run. New input withdraws any calls that are waiting for
// approval. A request with no input continues an aborted run, or reports a
// paused thread's interrupt again, or rejects its actions if it has expired.
type Request struct {
	// Thread is the thread's id, which may be any text of up to 256 bytes without
	// control characters. The thread is created if it does not exist. If Thread is
	// empty, Start generates an id.
	Thread string
	// User becomes the owner of a new thread, and Start fails with [ErrNotFound] if
	// an existing thread has another owner. If User is empty, the owner is not
	// checked.
	User string
	// Sender is the person who sends the input, and so cannot count as one of the
	// thread's [policy.Approvers]. The default is User, or else the process's account.
	Sender string
	// Prompt is a person's message. If the last message of the input has the form
	// "/NAME ARGUMENTS" and NAME is a [Command], the model sees that command instead.
	Prompt string
	// Mentions attaches the files, folders and images that the last message names as
	// @path. If the rules deny one, Start fails with [ErrInvalid] and sends nothing.
	// One that needs approval is only named, for the model to read.
	Mentions bool
	// Messages are added before Prompt, except those whose id is already in the
	// thread. Tool calls in Messages are never run, so Messages must also contain a
	// result for each call.
	Messages []*llm.Message
	// From, if not zero, starts a new branch from that checkpoint, or from the
	// empty thread if From is -1. Branching rewinds the conversation and state
	// mounts, but not other mounts. It also ends all approvals and grants.
	From int64
	// RunID, if set, makes the request safe to repeat. If the thread's latest run
	// has this id, Start ignores the input, and continues that run or reports how
	// it ended.
	RunID string
	// Mode, if set, becomes the thread's mode. A new thread has [ModeDefault].
	Mode Mode
}

// An Answer resumes a paused thread.
type Answer struct {
	Thread string
	// Interrupt is the id of the interrupt that the reviewer saw. An interrupt can
	// be answered only once, unless it has quorums: an approval that leaves one
	// short is stored as a vote, and the run ends with the same interrupt.
	Interrupt string
	Decisions []Decision
	// User is the reviewer, for the audit log. The caller must check that this user
	// may review the thread. If the interrupt has quorums, Resume checks User and
	// their Groups against them.
	User   string
	Groups policy.Groups
	// RunID is as in [Request].
	RunID string
	// Mode, if set, becomes the thread's mode before the decisions take effect. Held
	// writes cannot be approved in [ModePlan].
	Mode Mode
}

// Start begins a run and returns without waiting for it. Cancelling ctx cancels
// the run. If another run is using the thread, Start fails with [ErrBusy].
func (a *Agent) Start(ctx context.Context, req Request) (*Run, error) {
	run, err := a.engine.Start(ctx, engineRequest(req))
	if err != nil {
		return nil, err
	}
	return &Run{run}, nil
}

// Resume answers a thread's interrupt and begins a run that continues the
// thread. If the answer is not valid, Resume fails with [ErrInvalid] and the
// thread stays paused.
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
	Interrupted RunStatus = "interrupted" // the thread waits for [Agent.Resume]
	Cancelled   RunStatus = "cancelled"
	Suspended   RunStatus = "suspended" // by [Run.Suspend]
	Failed      RunStatus = "error"
)

// A Result is how a run ended.
type Result struct {
	Status RunStatus
	// Text is the last text that the model wrote since the prompt.
	Text string
	// Output is the answer to [Config.OutputSchema], once the run has finished.
	Output json.RawMessage
	// Interrupt is set if Status is [Interrupted].
	Interrupt *Interrupt
	// Usage counts the tokens of this run, including those of its subagents.
	Usage      llm.Usage
	Checkpoint int64
	// Cost is what this run cost, with its subagents and summaries. ThreadCost is
	// [Thread.Cost] at the end of the run.
	Cost, ThreadCost llm.Cost
}

// A Run is one execution of an agent on a thread. It makes progress whether or
// not anyone reads its events. Its methods are safe for concurrent use.
type Run struct {
	engine *engine.Run
}

// ID returns the run's id, which its audit records carry.
func (r *Run) ID() string { return r.engine.ID() }

// Thread returns the id of the run's thread.
func (r *Run) Thread() string { return r.engine.Thread() }

// Events yields the run's events from the first, and then the run's error if it
// has one. Leaving the loop or cancelling ctx does not stop the run.
func (r *Run) Events(ctx context.Context) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		for event, err := range r.engine.Events(ctx) {
			if !yield(publicEvent(event), err) {
				return
			}
		}
	}
}

// Wait blocks until the run has ended and released its thread. The error is nil
// unless the run failed or was cancelled; a pause is not an error.
func (r *Run) Wait() (Result, error) {
	result, err := r.engine.Wait()
	return publicResult(result), err
}

// Send stores a person's message, which the model gets at its next step, once any
// calls in progress have their results. An [EventMessage] then reports it. The run
// does not finish before the model has seen it. If the run pauses, fails or is
// cancelled first, the thread's next run passes it on. Its @paths are attached, as
// with Request.Mentions. A custom command is refused with [ErrInvalid].
//
// Sender is as in [Request]; the default is the run's user. If it is too late for
// this run, Send waits until the thread is free, and fails with [ErrRunEnded].
func (r *Run) Send(ctx context.Context, sender string, parts ...llm.Part) error {
	return r.engine.Send(ctx, sender, parts)
}

// Cancel stops the run. The thread keeps the work done so far, including any
// part of a reply that has arrived.
func (r *Run) Cancel() { r.engine.Cancel() }

// Suspend stops the run gracefully, for example before a shutdown. Running
// tools finish, and nothing new starts. A [Request] with the same RunID resumes
// the run.
func (r *Run) Suspend() { r.engine.Suspend() }
