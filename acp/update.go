package acp

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
)

const (
	// liveOutput is how many trailing bytes of a running command's output are shown.
	// Every update resends them.
	liveOutput = 4 << 10
	titleRunes = 200
)

// A call is a tool call that the editor shows.
type call struct {
	output string
	diffs  []sdk.ToolCallContent
}

// show passes a run's event on to the editor.
func (t *turn) show(event paddock.Event) {
	main := event.Subagent == ""
	switch event.Type {
	case paddock.EventDelta:
		if main {
			t.showDelta(*event.Delta)
		}
	case paddock.EventMessage:
		t.showMessage(event.Message, event.Subagent, event.Verdict)
	case paddock.EventOutput:
		if c := t.calls[event.CallID]; c != nil {
			c.output += event.Text
			c.output = strings.ToValidUTF8(c.output[max(0, len(c.output)-liveOutput):], "")
			t.update(event.CallID, sdk.ToolCallStatusInProgress, verbatim(c.output))
		}
	case paddock.EventChanges:
		if c := t.calls[event.CallID]; c != nil {
			// The files have changed, even if the turn has been cancelled since.
			diffs, err := t.diffs(context.WithoutCancel(t.ctx), *event.Changes)
			if err != nil {
				diffs = []sdk.ToolCallContent{verbatim("The changes cannot be shown: " + err.Error())}
			}
			c.diffs = append(c.diffs, diffs...)
		}
	case paddock.EventTodos:
		if main {
			t.showPlan(event.Todos)
		}
	case paddock.EventCompaction:
		if main {
			t.notify("Earlier messages were summarised to fit the model's window.")
		}
	case paddock.EventMode:
		t.showMode(event.Mode)
	case paddock.EventJob:
		t.notify(describeJob(*event.Job))
	case paddock.EventWarning:
		t.notify(event.Text)
	}
}

// replay sends a stored thread to the editor as its runs would have, except for
// diffs and the calls of finished subagents.
func (t *turn) replay(thread *paddock.Thread) {
	clear(t.calls)
	for _, message := range thread.Messages {
		if message.Role != llm.User || paddock.IsNote(message) {
			t.showMessage(message, "", new(thread.Verdicts[message.CallID]))
			continue
		}
		for _, part := range message.Parts {
			t.send(sdk.UpdateUserMessage(block(part)))
		}
	}
	if len(thread.Todos) > 0 {
		t.showPlan(thread.Todos)
	}
}

func (t *turn) showDelta(delta llm.Delta) {
	switch {
	case delta.Restart && t.streamed:
		t.streamed = false
		t.notify("The reply was aborted, and is being retried.")
	case delta.Reasoning != "":
		t.streamed = true
		t.send(sdk.UpdateAgentThoughtText(delta.Reasoning))
	case delta.Text != "":
		t.streamed = true
		t.send(sdk.UpdateAgentMessageText(delta.Text))
	}
}

func (t *turn) showMessage(message *llm.Message, subagent string, verdict *policy.Verdict) {
	if message.Role == llm.Tool {
		t.showResult(message, subagent, verdict)
		return
	}
	if paddock.IsNote(message) && subagent == "" {
		t.notify(message.Text())
	}
	if message.Role == llm.Assistant && subagent == "" {
		for _, part := range message.Parts {
			if t.streamed {
				break
			} else if part.Kind == llm.ReasoningPart {
				t.send(sdk.UpdateAgentThoughtText(part.Text))
			} else {
				t.send(sdk.UpdateAgentMessage(block(part)))
			}
		}
		t.streamed, t.lastStop = false, message.Stop
	}
	for _, c := range message.Calls {
		t.announce(c, subagent)
	}
}

// announce shows a call, unless the editor has it already.
func (t *turn) announce(c llm.ToolCall, subagent string) *call {
	if t.calls[c.ID] == nil {
		t.calls[c.ID] = new(call)
		t.send(sdk.SessionUpdate{ToolCall: t.describe(c, subagent)})
	}
	return t.calls[c.ID]
}

func (t *turn) describe(c llm.ToolCall, subagent string) *sdk.SessionUpdateToolCall {
	var args map[string]any
	_ = json.Unmarshal(c.Args, &args) // without these fields, the title is just the tool's name
	shown := &sdk.SessionUpdateToolCall{
		ToolCallId: sdk.ToolCallId(c.ID), Title: c.Name, Kind: kindOf(c.Name), Status: sdk.ToolCallStatusPending, RawInput: c.Args,
	}
	if subagent != "" {
		shown.Title = subagent + ": " + c.Name
	}
	for _, name := range []string{"command", "question", "description", "pattern", "file_path", "path"} {
		text, _ := args[name].(string)
		if text == "" {
			continue
		}
		shown.Title += " " + oneLine(text)
		if host, ok := t.mounts.hostPath(text); ok && strings.HasSuffix(name, "path") && shown.Kind != sdk.ToolKindOther {
			shown.Locations = append(shown.Locations, sdk.ToolCallLocation{Path: host})
		}
	}
	if short := fmt.Sprintf("%.*s", titleRunes, shown.Title); short != shown.Title {
		shown.Title = short + "…"
	}
	return shown
}

func kindOf(tool string) sdk.ToolKind {
	switch tool {
	case "ls", "read_file":
		return sdk.ToolKindRead
	case "glob", "grep":
		return sdk.ToolKindSearch
	case "write_file", "edit_file":
		return sdk.ToolKindEdit
	case "delete":
		return sdk.ToolKindDelete
	case "execute", "job":
		return sdk.ToolKindExecute
	case "web_fetch":
		return sdk.ToolKindFetch
	case "write_todos", "task":
		return sdk.ToolKindThink
	}
	return sdk.ToolKindOther
}

func (t *turn) showResult(result *llm.Message, subagent string, verdict *policy.Verdict) {
	c := t.announce(llm.ToolCall{ID: result.CallID, Name: result.ToolName}, subagent)
	delete(t.calls, result.CallID)
	content := c.diffs
	for _, part := range result.Parts {
		if part.Kind == llm.ImagePart {
			content = append(content, sdk.ToolContent(block(part)))
		} else if part.Text != "" {
			content = append(content, verbatim(part.Text))
		}
	}
	status := sdk.ToolCallStatusCompleted
	if result.Failed || cmp.Or(verdict, new(policy.Verdict)).Mode == policy.Deny {
		status = sdk.ToolCallStatusFailed
	}
	t.update(result.CallID, status, content...)
}

func (t *turn) update(callID string, status sdk.ToolCallStatus, content ...sdk.ToolCallContent) {
	t.send(sdk.UpdateToolCall(sdk.ToolCallId(callID), sdk.WithUpdateStatus(status), sdk.WithUpdateContent(content)))
}

func (t *turn) showPlan(todos []paddock.Todo) {
	entries := make([]sdk.PlanEntry, len(todos))
	for i, todo := range todos {
		entries[i] = sdk.PlanEntry{Content: todo.Content, Status: sdk.PlanEntryStatus(todo.Status), Priority: sdk.PlanEntryPriorityMedium}
	}
	t.send(sdk.UpdatePlan(entries...))
}

func block(part llm.Part) sdk.ContentBlock {
	if part.Kind == llm.ImagePart {
		return sdk.ImageBlock(base64.StdEncoding.EncodeToString(part.Data), part.MediaType)
	}
	return sdk.TextBlock(part.Text)
}

func verbatim(text string) sdk.ToolCallContent { return sdk.ToolContent(sdk.TextBlock(fenced(text))) }

func verbatimLines(lines []string) sdk.ToolCallContent { return verbatim(strings.Join(lines, "\n")) }

// fenced keeps text from being read as Markdown, with a fence longer than any run of backticks in it.
func fenced(text string) string {
	longest, run := 2, 0
	for i := range len(text) {
		if run++; text[i] != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	fence := strings.Repeat("`", longest+1)
	return fence + "\n" + strings.TrimSuffix(text, "\n") + "\n" + fence
}

// oneLine quotes text that has line breaks or invisible characters.
func oneLine(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return strconv.QuoteToGraphic(text)
	}
	return text
}
