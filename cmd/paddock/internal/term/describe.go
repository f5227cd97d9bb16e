package term

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/review"
	"github.com/paddock/paddock/internal/tools"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/workspace"
)

// summaryWidth bounds the arguments and errors in a line of progress.
const summaryWidth = 120

// Call describes a call on one short line, using its most informative arguments.
func Call(tool string, args json.RawMessage) string {
	var fields map[string]any
	_ = json.Unmarshal(args, &fields) // other arguments are shown as they are
	var shown []string
	names := []string{"command", "subagent_type", "description", "pattern", "file_path", "path", "url", "question"}
	if tool == "job" {
		names = []string{"action", "id", "text"}
	}
	if tool == "execute" && fields["background"] == true {
		shown = append(shown, "(background)")
	}
	for _, name := range names {
		if text, ok := fields[name].(string); ok {
			shown = append(shown, text)
		}
	}
	if shown == nil && len(fields) > 0 && tool != "write_todos" {
		shown = []string{string(args)}
	}
	return strings.TrimSpace(Line(tool + " " + Clip(strings.Join(shown, " "), summaryWidth)))
}

// Result describes a finished call on one line, with the verdict on it if there is one.
func (s Style) Result(call llm.ToolCall, result *llm.Message, verdict *policy.Verdict) string {
	line := Call(result.ToolName, call.Args)
	switch {
	case verdict != nil && verdict.Mode == policy.Deny && result.ToolName == "execute" && verdict.Path != "" && commandStatus(result.Text()) != "":
		return s.Red("✗ ") + line + s.Red("  it ran, but its write to "+Line(verdict.Path)+" was denied: "+Line(verdict.Rule))
	case verdict != nil && verdict.Mode == policy.Deny:
		return s.Red("✗ ") + line + s.Red("  denied: "+Line(verdict.Rule))
	case result.Failed:
		return s.Red("✗ ") + line + s.Dim("  "+Line(Clip(reason(result.Text()), summaryWidth)))
	case result.ToolName == "execute" && failedCommand(result.Text()) != "":
		status := Line(failedCommand(result.Text()))
		if verdict != nil && verdict.Mode == policy.Interrupt && verdict.Path != "" {
			status += ", and its approved writes were applied"
		}
		return s.Red("✗ ") + line + s.Dim("  "+status)
	case verdict != nil && verdict.Mode == policy.Interrupt && result.ToolName != tools.AskUser:
		return s.Green("✓ ") + line + s.Dim("  reviewed: "+Line(verdict.Rule))
	}
	return s.Green("✓ ") + line
}

// reason returns the first line of a failed call's result, which gives the cause.
func reason(result string) string {
	why, _, _ := strings.Cut(strings.TrimSpace(result), "\n")
	return why
}

// failedCommand returns "exit code N" if result is that of a failed command, and
// "" otherwise. Such a result is not marked as failed.
func failedCommand(result string) string {
	if code, failed := strings.CutPrefix(commandStatus(result), "failed with "); failed {
		return code
	}
	return ""
}

// commandStatus returns the first status line of a command's result, which Paddock
// itself wrote, or "" if the command did not run.
func commandStatus(result string) string {
	_, status, _ := strings.Cut("\n"+result, "\n[Command ")
	status, _, _ = strings.Cut(status, "]")
	return status
}

// Job describes a background job on one line.
func (s Style) Job(job paddock.Job) string {
	state := s.Green("is running")
	if job.ExitCode != nil {
		state = "exited with code " + s.exitCode(*job.ExitCode)
	} else if job.State != paddock.JobRunning {
		state = "was stopped"
	}
	return fmt.Sprintf("%s %s: %s", Line(job.ID), state, s.Dim(Line(Clip(job.Command, summaryWidth))))
}

// Todos formats a plan, with one line for each item.
func (s Style) Todos(todos []paddock.Todo) (lines []string) {
	for _, todo := range todos {
		switch text := Line(todo.Content); todo.Status {
		case "completed":
			lines = append(lines, s.Dim("[x] "+text))
		case "in_progress":
			lines = append(lines, s.Bold("[>] "+text))
		default:
			lines = append(lines, "[ ] "+text)
		}
	}
	return lines
}

// Change describes a change on one line.
func (s Style) Change(change workspace.Change) string {
	switch path := Line(change.Path); {
	case change.Before == nil:
		return s.Green("added    ") + path
	case change.After == nil:
		return s.Red("deleted  ") + path
	default:
		return s.Yellow("modified ") + path
	}
}

// Git describes what a change set does to its repositories.
func (s Style) Git(changes []workspace.GitChange) []string {
	lines := review.Git(changes)
	for i, line := range lines {
		if lines[i] = Line(line); !strings.HasPrefix(line, " ") {
			lines[i] = s.Bold(lines[i])
		}
	}
	return lines
}

// Counts summarises a change set, as in "2 added, 1 deleted".
func Counts(set workspace.ChangeSet) string {
	var parts []string
	for i, count := range []int{set.Added, set.Modified, set.Deleted} {
		if count > 0 {
			parts = append(parts, fmt.Sprint(count, []string{" added", " modified", " deleted"}[i]))
		}
	}
	if parts == nil && !set.Empty() {
		return "changes to git only"
	} else if parts == nil {
		return "no changes"
	}
	return strings.Join(parts, ", ")
}

// Plural formats a count and a noun whose plural ends in s, as in "2 files".
func Plural[N int | int64](count N, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", count, noun)
}
