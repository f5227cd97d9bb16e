package thread

import (
	"slices"
	"strings"
)

// The statuses of a background task, as they are stored.
const (
	TaskRunning   = "running"
	TaskSucceeded = "success"
	TaskFailed    = "error"
	TaskCancelled = "cancelled"
)

// A TaskStatus is the status of a task that runs in the background.
type TaskStatus struct {
	Status string `json:"status"`
	Error  string `json:"error,omitempty"`
	// Reported is set once the main agent has been told how the task ended.
	Reported bool `json:"reported,omitempty"`
}

// What can send an agent back to work after it has answered. See [Entry.Resumes].
const (
	ByHook   = "hook"
	ByRubric = "rubric"
	ByTask   = "task"
)

// graderPrefix begins the task of a conversation in which a grader checks an answer.
const graderPrefix = "rubric-"

// GraderTask names the conversation that checks a reply against criteria.
func GraderTask(reply, criteria string) string {
	return graderPrefix + reply + "." + Hash(criteria)[:12]
}

// GradedReply returns the id of the reply that a task checks, or "" if it is not a grader's.
func GradedReply(task string) string {
	rest, ok := strings.CutPrefix(task, graderPrefix)
	if dot := strings.LastIndexByte(rest, '.'); ok && dot > 0 {
		return rest[:dot]
	}
	return ""
}

func (s *State) setTaskStatus(c *Conversation, status TaskStatus) {
	if c.Background.Status == "" {
		s.Background = append(s.Background, c)
	}
	c.Background = status
}

// IsWaiting reports whether a conversation, or a hook of it, waits for a person's decision.
func (s *State) IsWaiting(c *Conversation) bool {
	return len(c.Undecided()) > 0 || slices.ContainsFunc(s.Hooks, func(hook *Conversation) bool {
		return Owner(hook.Task) == c.Task && len(hook.Undecided()) > 0
	})
}

// Unfinished reports whether a run without input would have work to do.
func (s *State) Unfinished() bool {
	return !s.Main.Done() || len(s.Inbox) > 0 || s.checking ||
		slices.ContainsFunc(s.Background, func(c *Conversation) bool { return c.Background.Status == TaskRunning })
}

// resume takes back the conversation's answer.
func (c *Conversation) resume(by string) {
	c.answered, c.Output = false, nil
	switch by {
	case ByHook:
		c.HookRounds++
	case ByRubric:
		c.RubricRounds++
	}
}
