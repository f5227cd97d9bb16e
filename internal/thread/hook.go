package thread

import (
	"slices"
	"strings"

	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/workspace"
)

// Each run of a hook is a conversation with one call and no model. Its writes are
// therefore held, applied, recovered and undone like those of any other call.

const hookPrefix = "hook:"

// HookTask returns the task of a hook's call that runs for the conversation of owner.
func HookTask(call, owner string) string { return hookPrefix + call + ":" + owner }

// IsHook reports whether a task is a run of a hook.
func IsHook(task string) bool { return strings.HasPrefix(task, hookPrefix) }

// Owner returns the task that a hook runs for, and any other task as it is.
func Owner(task string) string {
	if rest, ok := strings.CutPrefix(task, hookPrefix); ok {
		_, task, _ = strings.Cut(rest, ":")
	}
	return task
}

// A Hook entry has Call when the hook is about to run, and Reply once it has.
type Hook struct {
	Call  *llm.ToolCall `json:"call,omitempty"`
	Reply *HookReply    `json:"reply,omitempty"`
}

// A HookReply is what a hook's exit status and output ask for.
type HookReply struct {
	// Refuses and Stops are for Reason, and so is Asks, which requires a person's approval.
	Refuses bool   `json:"refuses,omitempty"`
	Stops   bool   `json:"stops,omitempty"`
	Asks    bool   `json:"asks,omitempty"`
	Reason  string `json:"reason,omitempty"`
	// Failure says why the hook gave no answer.
	Failure string `json:"failure,omitempty"`
	// Context is for the model, and Warning for the person.
	Context string `json:"context,omitempty"`
	Warning string `json:"warning,omitempty"`
}

// A HookRun is the state of a hook's conversation.
type HookRun struct {
	Reply   *HookReply           // nil if the hook has not ended, or was cut off
	Applied *workspace.ChangeSet // nil if it has changed nothing
}

// A Completed is a call that ran and succeeded.
type Completed struct {
	Call     llm.ToolCall // after any edit
	Result   *llm.Message
	ExitCode *int
}

func (s *State) mayAddHook(c *Conversation, e *Entry) bool {
	switch {
	case e.Hook == nil || !IsHook(e.Task):
		return false
	case c == nil:
		return e.Hook.Call != nil
	}
	return e.Hook.Reply != nil
}

func (s *State) addHook(c *Conversation, e *Entry) {
	if c != nil {
		c.Hook.Reply = e.Hook.Reply
		return
	}
	s.checking = s.checking || s.Main.Done()
	call := *e.Hook.Call
	c = &Conversation{Task: e.Task, Subagent: e.Subagent, Turn: &Turn{Calls: []llm.ToolCall{call}, progress: map[string]*Progress{call.ID: {}}}}
	s.Hooks = append(s.Hooks, s.addTask(c))
	if owner := s.Conversation(Owner(e.Task)); owner != nil {
		owner.hooks = append(owner.hooks, c)
	}
}

// Conversations returns the hooks that have no result yet, the tasks, and then the main conversation.
func (s *State) Conversations() []*Conversation {
	return slices.Concat(s.Hooks, s.Tasks, []*Conversation{s.Main})
}

// noteCompleted must be called before a result replaces its call's progress.
func (c *Conversation) noteCompleted(result *Entry) {
	m := result.Message
	progress := c.Turn.progress[m.CallID]
	// A result without a verdict came as input, so its call never ran.
	if m.Failed || result.Verdict == nil || c.Typed || progress.Decision != nil && progress.Decision.Type == "respond" {
		return
	}
	call := c.Turn.Calls[slices.IndexFunc(c.Turn.Calls, func(call llm.ToolCall) bool { return call.ID == m.CallID })]
	if progress.Ask != nil {
		call = progress.Ask.Call
	}
	if d := progress.Decision; d != nil && d.Args != nil {
		if call.Args = d.Args; d.Tool != "" {
			call.Name = d.Tool
		}
	}
	c.Completed = append(c.Completed, Completed{call, m, result.ExitCode})
}
