package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/internal/thread/window"
	"github.com/paddock/paddock/internal/tools"
	"github.com/paddock/paddock/internal/tools/builtin"
	"github.com/paddock/paddock/llm"
)

// maxRunningTasks limits the background tasks that run or wait for their turn.
const maxRunningTasks = 64

// delegatingTools give work to a subagent as task does, so what restricts task restricts them.
var delegatingTools = []string{tools.StartTask, tools.UpdateTask}

// addBackgroundTools adds the tools for background tasks, if any of kinds may run as one.
func (set toolset) addBackgroundTools(cfg Config, kinds []builtin.Subagent) error {
	kinds = slices.DeleteFunc(slices.Clone(kinds), func(kind builtin.Subagent) bool {
		return !slices.ContainsFunc(cfg.Subagents, func(s Subagent) bool { return s.Name == kind.Name && s.Background })
	})
	if len(kinds) == 0 {
		return nil
	}
	all := builtin.Background{Start: startAsyncTask, Check: checkAsyncTask, Update: updateAsyncTask, Cancel: cancelAsyncTask, List: listAsyncTasks}.Tools(kinds)
	for _, t := range all {
		if name := t.Spec().Name; set[name] != nil {
			return fmt.Errorf("the tool name %q is needed for background subagents: rename the tool", name)
		}
	}
	return set.add(threadTool, cfg.Middleware, all...)
}

// withDelegatingTools returns reviews with the review of task also given to [delegatingTools].
func withDelegatingTools(reviews map[string]Review) map[string]Review {
	review, listed := reviews[tools.Task]
	if !listed {
		return reviews
	}
	reviews = maps.Clone(reviews)
	for _, name := range delegatingTools {
		if _, own := reviews[name]; !own {
			reviews[name] = review
		}
	}
	return reviews
}

func startAsyncTask(ctx context.Context, kind, description string) (string, error) {
	c := currentCall(ctx)
	if err := c.instructTask(ctx, c.call.ID, kind, description); err != nil {
		return "", err
	}
	return "Started in the background, with task_id " + c.call.ID + ". You will be sent its report.", nil
}

func updateAsyncTask(ctx context.Context, id, message string) (string, error) {
	c := currentCall(ctx)
	task, _, err := c.worker.run.findTask(id)
	if err == nil {
		err = c.instructTask(ctx, id, task.Subagent, message)
	}
	if err != nil {
		return "", err
	}
	return "Task " + id + " is running with your message. You will be sent its report.", nil
}

// instructTask adds a message to a task's conversation, and has the task run. The
// message's id follows from the call's, so a call that is repeated after a crash adds it once.
func (c *activeCall) instructTask(ctx context.Context, id, kind, text string) error {
	r := c.worker.run
	others := r.backgroundTasks(func(state *thread.State, c *thread.Conversation) bool { return isRunning(state, c) && c.Task != id })
	if len(others) >= maxRunningTasks {
		return fmt.Errorf("%d background tasks are running, which is the most: wait for one to end, or cancel one", len(others))
	}
	role := r.agent.subagents[kind]
	if role == nil {
		return fmt.Errorf("the configuration no longer has the subagent %s", kind)
	}
	message := &llm.Message{ID: "task-" + thread.Hash(c.call.ID)[:24], Role: llm.User, Parts: textParts(text)}
	if !readState(r.log, func(state *thread.State) bool { return state.HasID(message.ID) }) {
		r.tasks.join(id, true)
		r.withdrawTask(id)
		entry, err := r.newWorker(role, id).fitInput(ctx, message)
		if err != nil {
			return err
		}
		r.log.Append(entry, &thread.Entry{Kind: thread.KindTask, Task: id, Subagent: kind, Background: &thread.TaskStatus{Status: thread.TaskRunning}})
	}
	r.launchTask(id)
	return nil
}

func checkAsyncTask(ctx context.Context, id string) (string, error) {
	r := currentCall(ctx).worker.run
	task, waiting, err := r.findTask(id)
	if err != nil {
		return "", err
	}
	r.markReported(task)
	if task.Background.Status == thread.TaskRunning {
		return describeTask(task, waiting) + "\nDo not poll: reply without a call to wait for its report.", nil
	}
	return describeTask(task, false), nil
}

func cancelAsyncTask(ctx context.Context, id string) (string, error) {
	r := currentCall(ctx).worker.run
	r.tasks.join(id, true)
	task, _, err := r.findTask(id)
	if err != nil {
		return "", err
	}
	if task.Background.Status != thread.TaskRunning {
		r.markReported(task)
		return "It had already ended. " + describeTask(task, false), nil
	}
	r.withdrawTask(id)
	r.setTaskStatus(id, task.Subagent, thread.TaskStatus{Status: thread.TaskCancelled, Reported: true})
	return "Task " + id + " is cancelled. What it had already written stays.", nil
}

func listAsyncTasks(ctx context.Context, status string) (string, error) {
	var lines []string
	currentCall(ctx).worker.log.Read(func(state *thread.State) {
		for _, c := range state.Background {
			if now := taskStatus(*c, state.IsWaiting(c)); status == "" || status == now {
				job := window.Head(strings.Join(strings.Fields(window.Head(c.Messages[0].Text(), 400)), " "), 100)
				lines = append(lines, fmt.Sprintf("- %s (%s): %s. %s", c.Task, c.Subagent, now, job))
			}
		}
	})
	return cmp.Or(strings.Join(lines, "\n"), "There are none."), nil
}

func (r *Run) findTask(id string) (task thread.Conversation, waiting bool, err error) {
	found := r.backgroundTasks(func(state *thread.State, c *thread.Conversation) bool {
		waiting = waiting || c.Task == id && state.IsWaiting(c)
		return c.Task == id
	})
	if len(found) == 0 {
		return task, false, fmt.Errorf("there is no background task %.80q: list_async_tasks shows their ids", id)
	}
	return found[0], waiting, nil
}

func taskStatus(task thread.Conversation, waiting bool) string {
	if waiting {
		return "waiting"
	}
	return task.Background.Status
}

// describeTask gives a task's status, with its report or its error if it has ended.
func describeTask(task thread.Conversation, waiting bool) string {
	text := fmt.Sprintf("Task %s (%s): %s.\n", task.Task, task.Subagent, taskStatus(task, waiting))
	switch {
	case waiting:
		text += "It needs a person's decision, which you cannot give."
	case task.Background.Status == thread.TaskSucceeded:
		text += reportOf(task)
	default:
		text += task.Background.Error
	}
	return strings.TrimSpace(text)
}
