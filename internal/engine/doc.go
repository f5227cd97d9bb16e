// Package engine runs agents. Package paddock is its public API: it passes a
// [Config] in, and converts the log entries and thread state that come out. The
// engine never imports package paddock, whose comments document the behaviour
// that callers rely on.
//
// An [Agent] holds a role for the main agent and one for each subagent
// (role.go). Starting a [Run] leases a thread (session.go) and stores the input
// (start.go). A worker then loops (worker.go) between calling the model
// (step.go) and running the tool calls in its reply (turn.go). Each tool call
// is validated, and may pause for approval (ask.go). It then runs (call.go), and
// its writes are applied and recorded with its result (result.go, journal.go).
//
// Everything that must survive a pause or a crash is in the thread's log, so
// any process that shares the store can resume any thread.
package engine
