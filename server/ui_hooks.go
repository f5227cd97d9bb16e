package server

import (
	"encoding/json"
	"strings"

	"github.com/paddock/paddock/audit"
)

// A hookRun is how one run of a hook ended.
type hookRun struct {
	// Seq orders the runs.
	Seq     int64  `json:"seq"`
	On      string `json:"on"`
	Command string `json:"command"`
	// For is the id of the call that the hook ran for, or of the turn's last reply.
	For      string `json:"for"`
	ExitCode *int   `json:"exit_code"`
	// Error says why the hook did not run to its end, or why its writes were not kept.
	Error string `json:"error"`
	// Changed counts the paths that it changed.
	Changed int `json:"changed"`
}

// hookRunOf returns the run of a hook that a record ends, if it does.
func hookRunOf(record audit.Record) (run hookRun, ok bool) {
	var args struct{ On, Command, For string }
	// The model can call a tool of this name too, but only a hook's call has such an id.
	if record.Event != audit.Call || record.Tool != "hook" || !strings.HasPrefix(record.CallID, "hook_") || json.Unmarshal(record.Args, &args) != nil {
		return run, false
	}
	run = hookRun{Seq: record.Seq, On: args.On, Command: args.Command, For: args.For, ExitCode: record.ExitCode}
	if record.Outcome != "ok" {
		run.Error = record.Detail
	} else if record.Changes != nil {
		run.Changed = record.Changes.Len()
	}
	return run, true
}
