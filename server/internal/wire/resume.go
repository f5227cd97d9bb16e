package wire

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/paddock/paddock"
)

const decisionsShape = `{"decisions": [{"type": "approve"}]}`

// A Command is what a run has in place of input.
type Command struct{ Resume, Update, Goto json.RawMessage }

// ParseCommand parses a run's command. It rejects an answer that is not under "resume",
// which would otherwise start a run that does nothing.
func ParseCommand(data []byte) (Command, error) {
	var fields map[string]Span
	if Absent(data) {
		return Command{}, nil
	}
	err := json.Unmarshal(data, &fields)
	maps.DeleteFunc(fields, func(_ string, value Span) bool { return Absent(value) })
	command := Command{[]byte(fields["resume"]), []byte(fields["update"]), []byte(fields["goto"])}
	if err != nil || len(fields) > 0 && command.Resume == nil && command.Update == nil && command.Goto == nil {
		return Command{}, Invalid(`a "command" is an object with "resume" or "update": to answer, send {"resume": %s}`, decisionsShape)
	}
	return command, nil
}

// ParseResume reads the value of a resume: decisions, or an object that maps an
// interrupt's id to them. The id is empty in the first form.
func ParseResume(data json.RawMessage) (interrupt string, decisions []paddock.Decision, err error) {
	var fields map[string]Span
	if json.Unmarshal(data, &fields) == nil {
		keys := slices.Collect(maps.Keys(fields))
		// If an id were silently ignored, the answer could apply to a different interrupt.
		if len(keys) > 1 {
			return "", nil, Invalid(`a resume has one key, "decisions" or an interrupt's id: send %s or {"INTERRUPT_ID": %[1]s}`, decisionsShape)
		}
		if len(keys) == 1 && keys[0] != "" && keys[0] != "decisions" && fields[keys[0]][0] == '{' {
			interrupt, data = keys[0], json.RawMessage(fields[keys[0]])
		}
	}
	decisions, err = paddock.ParseDecisions(data)
	return interrupt, decisions, err
}
