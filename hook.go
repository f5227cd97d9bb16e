package paddock

import (
	"time"

	"github.com/paddock/paddock/internal/engine"
)

// A HookEvent is a moment at which a [Hook] runs.
type HookEvent string

// The moments at which hooks run.
const (
	BeforeTool HookEvent = "before_tool" // before a call is shown to a reviewer or run
	AfterTool  HookEvent = "after_tool"  // after a call has succeeded
	TurnEnd    HookEvent = "turn_end"    // when the main agent has answered
)

// A Hook is a shell command that runs in the sandbox, with the call as JSON on its
// standard input. Its writes are judged like those of any other command.
//
// Exit status 2 refuses the call, or sends the agent back to work, with standard
// error as the reason. A [BeforeTool] hook that fails in any other way refuses too.
// A hook never approves anything.
type Hook struct {
	On HookEvent
	// Tools names the tools whose calls the hook runs for, and "*" in a name matches
	// any text. If Tools is empty, the hook runs for every call.
	Tools   []string
	Command string
	// Timeout is the longest that the command may run. The default is the sandbox's.
	Timeout time.Duration
}

func engineHook(h Hook) engine.Hook {
	return engine.Hook{On: string(h.On), Tools: h.Tools, Command: h.Command, Timeout: h.Timeout}
}
