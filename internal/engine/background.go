package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/paddock/paddock/internal/thread"
)

// A background task is a subagent's conversation with a status in the log. It makes
// progress only during a run, which does not end before it does. The main worker alone
// starts and stops the tasks' goroutines.

var errTaskStopped = errors.New("the background task was stopped")

// A taskGroup holds the goroutines of a run's background tasks.
type taskGroup struct {
	mu      sync.Mutex
	running map[string]*taskRoutine
}

type taskRoutine struct {
	cancel context.CancelCauseFunc
	done   chan struct{}
}

// launchTask starts a task's goroutine, unless it has one or has nothing to do.
func (r *Run) launchTask(id string) {
	g := &r.tasks
	g.mu.Lock()
	defer g.mu.Unlock()
	var kind string
	r.log.Read(func(state *thread.State) {
		if c := state.Conversation(id); c != nil && c.Background.Status == thread.TaskRunning && !state.IsWaiting(c) {
			kind = c.Subagent
		}
	})
	if kind == "" || g.running[id] != nil {
		return
	}
	if g.running == nil {
		g.running = map[string]*taskRoutine{}
	}
	ctx, cancel := context.WithCancelCause(r.ctx)
	routine := &taskRoutine{cancel, make(chan struct{})}
	g.running[id] = routine
	go func() {
		r.recordTaskEnd(ctx, id, kind, r.runTask(ctx, id, kind))
		cancel(nil)
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.running, id)
		close(routine.done)
		r.wake()
	}()
}

// wake ends the main worker's wait in [worker.awaitTasks], or its next one.
func (r *Run) wake() {
	select {
	case r.woken <- struct{}{}:
	default:
	}
}

func (r *Run) runTask(ctx context.Context, id, kind string) (err error) {
	defer catchPanic(&err)
	role := r.agent.subagents[kind]
	if role == nil {
		return errors.New("the configuration no longer has this subagent")
	}
	child := r.newWorker(role, id)
	child.inBackground = true
	return child.runAsSubagent(ctx, "")
}

// recordTaskEnd records how a task ended, unless it has only been halted.
func (r *Run) recordTaskEnd(ctx context.Context, id, kind string, err error) {
	switch {
	case err == nil:
		r.setTaskStatus(id, kind, thread.TaskStatus{Status: thread.TaskSucceeded})
	case isOutage(err):
		r.cancel(err)
	case isHookStop(err):
		r.stop(err)
	case !errors.Is(err, errPaused) && r.stopped() == nil && ctx.Err() == nil:
		r.withdrawTask(id)
		r.setTaskStatus(id, kind, thread.TaskStatus{Status: thread.TaskFailed, Error: r.files.Masker().String(err.Error())})
	}
}

func (r *Run) setTaskStatus(id, kind string, status thread.TaskStatus) {
	r.log.Append(&thread.Entry{Kind: thread.KindTask, Task: id, Subagent: kind, Background: &status})
}

// withdrawTask closes the open calls of a task and of its hooks.
func (r *Run) withdrawTask(id string) {
	r.withdrawCallsOf(func(c *thread.Conversation) bool { return thread.Owner(c.Task) == id })
}

// join waits for a task's goroutine, if it has one. With abort, it first cancels its work.
func (g *taskGroup) join(id string, abort bool) {
	g.mu.Lock()
	routine := g.running[id]
	g.mu.Unlock()
	if routine == nil {
		return
	}
	if abort {
		routine.cancel(errTaskStopped)
	}
	<-routine.done
}

// backgroundTasks returns shallow copies of the conversations that keep selects.
func (r *Run) backgroundTasks(keep func(*thread.State, *thread.Conversation) bool) (tasks []thread.Conversation) {
	r.log.Read(func(state *thread.State) {
		for _, c := range state.Background {
			if keep(state, c) {
				tasks = append(tasks, *c)
			}
		}
	})
	return tasks
}

func isRunning(_ *thread.State, c *thread.Conversation) bool {
	return c.Background.Status == thread.TaskRunning
}

func isUnreported(state *thread.State, c *thread.Conversation) bool {
	return !isRunning(state, c) && !c.Background.Reported
}

// tendTasks runs between the main agent's steps. It resumes the background tasks, and
// tells the agent of those that have ended. It returns errPaused if one needs approval.
func (w *worker) tendTasks(ctx context.Context) error {
	r := w.run
	running := r.backgroundTasks(isRunning)
	for _, task := range running {
		r.launchTask(task.Task)
	}
	if len(running) > 0 && r.anyoneWaits() {
		return errPaused
	}
	for _, task := range r.backgroundTasks(isUnreported) {
		text := fmt.Sprintf("A background task has ended. This is from your subagent, not from the user.\n%s", describeTask(task, false))
		if err := w.sendBack(ctx, thread.ByTask, text); err != nil {
			return err
		}
		r.markReported(task)
	}
	return nil
}

func (r *Run) markReported(task thread.Conversation) {
	if status := task.Background; status.Status != thread.TaskRunning && !status.Reported {
		status.Reported = true
		r.setTaskStatus(task.Task, task.Subagent, status)
	}
}

// awaitTasks reports whether any background task is yet to be reported, and if so waits
// until one has ended or halted, or a person has sent a message.
func (w *worker) awaitTasks(ctx context.Context) (waited bool, err error) {
	r := w.run
	if len(r.backgroundTasks(isRunning)) == 0 {
		return len(r.backgroundTasks(isUnreported)) > 0, nil
	}
	if err := w.log.Flush(ctx); err != nil { // so that the person sees the reply meanwhile
		return true, err
	}
	select {
	case <-r.woken:
		return true, nil
	case <-r.stopping.Done():
		return true, r.stopped()
	}
}

// anyoneWaits reports whether some call of the thread needs a decision. Background
// tasks then take no further step, so that the run can end and ask for it.
func (r *Run) anyoneWaits() bool {
	return readState(r.log, func(state *thread.State) bool {
		return slices.ContainsFunc(state.Conversations(), func(c *thread.Conversation) bool { return len(c.Undecided()) > 0 })
	})
}

// haltTasks waits for the tasks' goroutines once the main loop has returned err, and
// returns err. After a cancel the tasks are cancelled too. Otherwise the next run resumes them.
func (r *Run) haltTasks(err error) error {
	failed := !errors.Is(err, errPaused) && r.stopped() == nil
	for _, task := range r.backgroundTasks(func(*thread.State, *thread.Conversation) bool { return true }) {
		r.tasks.join(task.Task, failed)
	}
	if stopped := r.stopped(); err == nil || errors.Is(err, errPaused) || stopped == nil || isOutage(stopped) || errors.Is(stopped, errSuspended) {
		return err
	}
	for _, task := range r.backgroundTasks(isRunning) {
		r.withdrawTask(task.Task)
		r.setTaskStatus(task.Task, task.Subagent, thread.TaskStatus{Status: thread.TaskCancelled, Error: "The run was cancelled."})
	}
	return err
}
