package server

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/server/internal/queue"
	"github.com/paddock/paddock/server/internal/wire"
	"github.com/paddock/paddock/workspace"
)

// An attempt runs a job from the queue on its agent, and publishes the agent's events.
type attempt struct {
	server *Server
	job    *queue.Job
	agent  *paddock.Agent
	// stop is cancelled when the queue wants the attempt to stop.
	stop context.Context

	origin         string // of the thread
	begin          queue.Begin
	beginPublished bool
	answerHasNoID  bool // the run is an answer that named no interrupt
	// before is the checkpoint that a rollback returns to, if this attempt
	// began the run. Otherwise it is -1.
	before int64
}

// work implements [queue.Config.Work].
func (s *Server) work(stop context.Context, job *queue.Job) *queue.End {
	a := &attempt{
		server: s, job: job, agent: s.agents[job.Agent], stop: stop, before: -1,
		begin: queue.Begin{Attempt: job.Attempt, Agent: job.Agent, Assistant: job.Assistant},
	}
	ctx := thread.WithLeaseCheck(context.WithoutCancel(stop), job.Check)
	ctx = storage.WithActor(ctx, User{Name: job.Owner}.actor()) // also when a reviewer's answer starts the run
	var result paddock.Result
	var err error
	if around := s.cfg.AroundRun; around != nil {
		result, err = around(ctx, RunInfo{job.ID, job.Thread, job.Agent, job.Actor, job.Attempt, job.Due}, a.run)
	} else {
		result, err = a.run(ctx)
	}

	if errors.Is(context.Cause(stop), queue.ErrRolledBack) && !transient(err) {
		if err = a.rollBack(ctx); err == nil {
			return &queue.End{Status: queue.Cancelled, RolledBack: true}
		}
		result.Status = paddock.Failed
	}
	end := &queue.End{Status: queue.Succeeded, Checkpoint: result.Checkpoint, Output: result.Output}
	switch {
	case transient(err) || result.Status == paddock.Suspended:
		return nil
	case result.Status == paddock.Cancelled:
		end.Status = queue.Cancelled
	case err != nil:
		end.Status, end.Error = queue.Failed, err.Error()
		s.cfg.Logger.Warn("a run failed", "run", job.ID, "thread", job.Thread, "error", err)
	case result.Interrupt != nil:
		end.Interrupt, end.Task = wire.JSON(wire.Interrupt(result.Interrupt)), result.Interrupt.Task
		if result.Interrupt.ID != job.Interrupt {
			a.debounce()
		}
	}
	a.publishBegin()
	return end
}

// doubleClick is the longest expected gap between an answer and an accidental repeat of it.
const doubleClick = 500 * time.Millisecond

// debounce delays a new interrupt that closely follows an answer without an interrupt id.
// Otherwise a repeat of that answer would apply to the new interrupt.
func (a *attempt) debounce() {
	if a.answerHasNoID {
		select {
		case <-time.After(min(doubleClick, time.Until(a.job.Created.Add(doubleClick)))):
		case <-a.stop.Done():
		}
	}
}

// transient reports whether another attempt can resume the run after err.
func transient(err error) bool {
	return errors.Is(err, storage.ErrUnavailable) || errors.Is(err, storage.ErrLeaseLost) || errors.Is(err, storage.ErrClosed)
}

func (a *attempt) publishBegin() {
	if !a.beginPublished {
		a.beginPublished = true
		a.job.Publish(queue.Event{Begin: &a.begin})
	}
}

func (a *attempt) run(ctx context.Context) (paddock.Result, error) {
	run, err := a.launch(ctx)
	for errors.Is(err, paddock.ErrBusy) { // the command line, or an attempt that is stopping, holds the lease
		select {
		case <-time.After(pollInterval / 2):
			run, err = a.launch(ctx)
		case <-a.stop.Done():
			err = context.Cause(a.stop)
		}
	}
	switch {
	case errors.Is(err, queue.ErrSuspended):
		return paddock.Result{Status: paddock.Suspended}, nil
	case errors.Is(err, queue.ErrCancelled), errors.Is(err, queue.ErrRolledBack):
		return paddock.Result{Status: paddock.Cancelled}, context.Canceled
	case err != nil:
		return paddock.Result{Status: paddock.Failed}, err
	}

	a.server.running.Store(a.origin, run)
	defer a.server.running.CompareAndDelete(a.origin, run)
	defer context.AfterFunc(a.stop, func() {
		if errors.Is(context.Cause(a.stop), queue.ErrSuspended) {
			run.Suspend()
		} else {
			run.Cancel()
		}
	})()
	a.publishBegin()
	for event, err := range run.Events(ctx) {
		if err != nil || event.Type == paddock.EventInterrupt { // the End event reports both
			continue
		}
		if event.Message != nil && event.Message.Native != nil {
			plain := *event.Message
			plain.Native, event.Message = nil, &plain
		}
		a.server.metrics.countEvent(a.agent, &event)
		if event.Type == paddock.EventJob {
			a.server.jobThreads.Store(a.job.Thread, true)
		}
		event.Changes = withOneFile(event.Changes)
		a.job.Publish(queue.Event{Agent: &event, Files: event.Files})
	}
	return run.Wait()
}

// withOneFile cuts a set's preview down to its first written file, which the web
// UI opens. Events are stored, and no other client reads the preview or the
// git operations.
func withOneFile(set *workspace.ChangeSet) *workspace.ChangeSet {
	if set == nil {
		return nil
	}
	short := *set
	short.Preview, short.Git = nil, nil
	for _, change := range set.Preview {
		offloaded := strings.HasPrefix(change.Path, gate.ResultsDir+"/") || strings.HasPrefix(change.Path, gate.HistoryDir+"/")
		if change.After != nil && change.After.Kind == workspace.File && !offloaded {
			short.Preview = []workspace.Change{{Path: change.Path, After: change.After}}
			break
		}
	}
	return &short
}

// launch starts the run, or resumes it where an earlier attempt stopped.
func (a *attempt) launch(ctx context.Context) (run *paddock.Run, err error) {
	job := a.job
	req, err := parseRunRequest(job.Request)
	if err != nil {
		return nil, err
	}
	a.answerHasNoID = req.resumes() && req.interrupt == ""
	row, err := a.server.db.Thread(ctx, job.Thread)
	if err != nil {
		return nil, err
	}
	a.origin, a.begin.Base = row.Origin, row.Head
	var begun bool
	if job.Attempt > 1 && row.Head > 0 {
		thread, err := a.agent.Thread(ctx, job.Thread)
		if err != nil {
			return nil, err
		}
		begun = thread.Run == job.ID
	}
	// A run that has begun is resumed even if it is cancelled, so that its thread records the end.
	if cause := context.Cause(a.stop); cause != nil && (!begun || errors.Is(cause, queue.ErrSuspended)) {
		return nil, cause
	}

	input, from, base := req.input, job.From, row.Head
	for i, message := range input.Messages {
		if message.ID == "" { // every attempt derives the same id, so the message is added only once
			message.ID = wire.DerivedID(job.ID + strconv.Itoa(i))
		}
	}
	if edits := input; !begun && (edits.Edits() || req.resumes() && req.hasInput()) {
		if !req.resumes() {
			edits.Messages = nil
		}
		if base, err = a.server.update(ctx, a.agent, row, from, edits); err != nil {
			return nil, err
		}
		from = 0
		a.setRollbackPoint(row.Head)
	} else if !begun && from > 0 {
		base = from
	}

	if req.resumes() {
		answer := paddock.Answer{Thread: job.Thread, Interrupt: job.Interrupt, Decisions: req.decisions, User: job.Actor, RunID: job.ID, Mode: req.mode}
		if job.Vote != nil {
			answer.Groups = policy.GroupsOf(job.Vote.Groups...)
		}
		run, err = a.agent.Resume(ctx, answer)
	} else {
		run, err = a.agent.Start(ctx, paddock.Request{
			Thread: job.Thread, User: job.Owner, Sender: job.Actor, Messages: input.Messages, Mentions: req.Mentions, From: from, RunID: job.ID, Mode: req.mode,
		})
	}
	if err == nil {
		if !begun {
			a.setRollbackPoint(row.Head)
		}
		a.begin.Base, a.begin.Answers, a.begin.Input = base, job.Interrupt, !begun && !req.resumes() && len(input.Messages) > 0
	}
	return run, err
}

func (a *attempt) setRollbackPoint(head int64) {
	if a.before < 0 {
		a.before = head
	}
}

// rollBack branches the thread from the checkpoint before the run. Like any branch, it
// rewinds only state mounts.
func (a *attempt) rollBack(ctx context.Context) error {
	for at := int64(0); a.before < 0; {
		thread, err := a.agent.ThreadAt(ctx, a.job.Thread, at)
		switch {
		case err != nil:
			return err
		case thread.Run != a.job.ID && at == 0:
			return nil // the run never began
		case thread.Run != a.job.ID:
			a.before = at
		case thread.Parent == 0:
			a.before = 0
		}
		at = thread.Parent
	}
	_, err := a.agent.Update(ctx, paddock.Update{Thread: a.job.Thread, User: a.job.Owner, From: cmp.Or(a.before, -1)})
	return err
}
