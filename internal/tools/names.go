// Package tools names the built-in tools. Its subpackages implement them.
package tools

// Builtin lists the tools that an agent has unless its configuration disables them.
var Builtin = []string{"ls", "read_file", "write_file", "edit_file", "delete", "glob", "grep", Execute, Job, WebFetch, "write_todos", AskUser, Task}

// Background lists the tools that an agent has if a subagent may run in the background.
var Background = []string{StartTask, "check_async_task", UpdateTask, "cancel_async_task", "list_async_tasks"}

// The tools that the engine treats specially.
const (
	Execute = "execute"
	Job     = "job"
	Task    = "task"
	// StartTask and UpdateTask give work to a background task.
	StartTask  = "start_async_task"
	UpdateTask = "update_async_task"
	// AskUser is offered only if the configuration asks for it.
	AskUser = "ask_user"
	// WebFetch is offered only if the sandbox has a network.
	WebFetch = "web_fetch"
	// FinalAnswer is offered only to an agent that has an output schema.
	FinalAnswer = "final_answer"
)
