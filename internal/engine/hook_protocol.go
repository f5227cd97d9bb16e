package engine

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/paddock/paddock/internal/mask"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/internal/thread/window"
	"github.com/paddock/paddock/internal/tools"
	"github.com/paddock/paddock/internal/tools/shell"
	"github.com/paddock/paddock/llm"
)

// This file defines what a hook reads and what it may print. Both include Claude Code's
// forms, so that a script written for it works unchanged.

const (
	exitRefused = 2
	noReason    = "it gave no reason"
	// maxHookObjects is how many places in a hook's output are tried as the start of JSON.
	maxHookObjects = 64
)

var (
	claudeEvents = map[string]string{beforeTool: "PreToolUse", afterTool: "PostToolUse", turnEnd: "Stop"}
	claudeTools  = map[string]string{
		"ls": "LS", "read_file": "Read", "write_file": "Write", "edit_file": "Edit", "glob": "Glob", "grep": "Grep",
		tools.Execute: "Bash", tools.Task: "Task", tools.StartTask: "Task", "write_todos": "TodoWrite",
		"web_fetch": "WebFetch", "ask_user": "AskUserQuestion",
	}
)

// A hookInput is the occasion that a hook is told of.
type hookInput struct {
	call     *llm.ToolCall     // nil at the end of a turn
	done     *thread.Completed // set after the call
	reply    string            // the agent's answer, at the end of a turn
	sentBack bool              // hooks have already refused to let this turn end
}

// encodeInput returns the hook's standard input: one line of JSON.
func (t hookTool) encodeInput(ctx context.Context, locate func(string) string) []byte {
	w, in := t.owner, t.input
	object := map[string]any{
		"on": t.On, "hook_event_name": claudeEvents[t.On], "session_id": w.run.Thread(),
		"cwd": locate(w.run.agent.shell.Workdir()), "transcript_path": "/dev/null",
		"permission_mode": strings.Replace(string(w.run.currentMode()), "accept-edits", "acceptEdits", 1),
	}
	if w.subagent != "" {
		object["agent_type"], object["agent_id"] = w.subagent, w.task
	}
	if in.call == nil {
		object["stop_hook_active"], object["last_assistant_message"] = in.sentBack, in.reply
	} else {
		args := w.canonicalArgs(ctx, *in.call, locate)
		object["tool"], object["args"], object["tool_use_id"] = in.call.Name, args, in.call.ID
		object["tool_name"], object["tool_input"] = cmp.Or(claudeTools[in.call.Name], in.call.Name), claudeArgs(in.call.Name, args)
		if in.call.Name == tools.Job && args["command"] != nil {
			object["tool_name"] = claudeTools[tools.Execute]
		}
		if in.done != nil {
			object["tool_response"] = toolResponse(*in.done, args)
		}
	}
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false) // a script may search the text for && or >
	_ = encoder.Encode(object)   // all of it was decoded from JSON
	return line.Bytes()
}

// canonicalArgs returns a call's arguments as its tool understands them, so that another
// spelling of a key or a path cannot slip past a hook.
func (w *worker) canonicalArgs(ctx context.Context, call llm.ToolCall, locate func(string) string) (args map[string]any) {
	t, raw := w.tools[call.Name], call.Args
	if builtIn, ok := t.unwrap().(interface {
		Canonical(json.RawMessage) json.RawMessage
	}); ok {
		raw = builtIn.Canonical(raw)
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	_ = decoder.Decode(&args) // every stored call's arguments are an object
	for _, key := range []string{"file_path", "path"} {
		if typed, ok := args[key].(string); ok && t != nil && t.kind == fileTool {
			if clean, err := rules.Clean(w.files.Unalias(ctx, typed)); err == nil {
				args[key] = locate(clean)
			}
		}
	}
	return args
}

// claudeArgs adds the arguments that Claude Code names differently.
func claudeArgs(tool string, args map[string]any) map[string]any {
	renamed := maps.Clone(args)
	switch {
	case claudeTools[tool] == "Task":
		renamed["prompt"] = args["description"]
	case tool == tools.Execute && args["background"] != nil:
		renamed["run_in_background"] = args["background"]
	}
	return renamed
}

func toolResponse(done thread.Completed, args map[string]any) map[string]any {
	response := map[string]any{"success": done.ExitCode == nil || *done.ExitCode == 0, "output": done.Result.Text()}
	if path, ok := args["file_path"]; ok {
		response["filePath"] = path
	}
	if done.Call.Name == tools.Execute {
		response["stdout"], _, _ = HeldOutcome(&thread.Held{Parts: done.Result.Parts, ExitCode: done.ExitCode})
		response["stderr"], response["exit_code"] = "", done.ExitCode
	}
	return response
}

// A hookDecision is the JSON that a hook may print.
type hookDecision struct {
	Continue                                    *bool
	Decision, Reason, StopReason, SystemMessage string
	PermissionDecision                          string
	HookSpecificOutput                          struct {
		PermissionDecision, PermissionDecisionReason, AdditionalContext string
		UpdatedInput                                                    json.RawMessage
	}
}

// readHookReply interprets how a hook ended. err says why it did not run to its end.
func readHookReply(output shell.HookOutput, err error, masker *mask.Masker) (reply thread.HookReply) {
	stderr := strings.TrimSpace(output.Stderr)
	decisions, readable := findDecisions(output.Stdout)
	for _, d := range decisions {
		d.addTo(&reply)
	}
	switch {
	case err != nil:
		reply = thread.HookReply{Failure: strings.TrimSpace(err.Error() + "\n" + stderr)}
	case output.Code == exitRefused:
		reply.Refuses, reply.Reason = true, cmp.Or(stderr, reply.Reason, strings.TrimSpace(output.Stdout))
	case output.Code != 0:
		reply.Failure = strings.TrimSpace(fmt.Sprintf("it exited with status %d\n%s", output.Code, cmp.Or(stderr, output.Stdout)))
	case !readable:
		reply.Failure = "it printed a decision that is not valid JSON: " + output.Stdout
	}
	if reply.Refuses || reply.Stops || reply.Asks {
		reply.Reason = cmp.Or(reply.Reason, stderr, noReason)
	}
	for _, text := range []*string{&reply.Reason, &reply.Failure, &reply.Context, &reply.Warning} {
		// The output has been masked, but JSON's escapes could hide a secret from that.
		*text = window.Excerpt(masker.String(*text), "\n[…]\n", hookTokens)
	}
	return reply
}

// findDecisions returns the JSON objects that begin lines of a hook's output. readable
// is false if there seems to be a decision that could not be read.
func findDecisions(stdout string) (found []hookDecision, readable bool) {
	rest := strings.TrimLeft(stdout, "\uFEFF")
	for tries := 0; tries < maxHookObjects && rest != ""; {
		if rest = strings.TrimLeft(rest, " \t\r\n"); !strings.HasPrefix(rest, "{") {
			_, rest, _ = strings.Cut(rest, "\n")
			continue
		}
		tries++
		var d hookDecision
		decoder := json.NewDecoder(strings.NewReader(rest))
		if decoder.Decode(&d) == nil {
			found, rest = append(found, d), rest[decoder.InputOffset():]
		} else if mentionsDecision(rest) {
			return found, false
		} else {
			break
		}
	}
	return found, !mentionsDecision(rest)
}

func mentionsDecision(text string) bool {
	return strings.Contains(text, "decision") || strings.Contains(text, "Decision") || strings.Contains(text, `"continue"`)
}

// addTo adds what the decision asks for to reply. Nothing takes back a refusal, and an
// approval has no effect.
func (d hookDecision) addTo(reply *thread.HookReply) {
	specific := d.HookSpecificOutput
	reason := cmp.Or(specific.PermissionDecisionReason, d.Reason)
	for _, decision := range []string{d.Decision, d.PermissionDecision, specific.PermissionDecision} {
		switch strings.ToLower(decision) {
		case "", "allow", "approve":
		case "ask", "defer":
			reply.Asks, reply.Reason = true, cmp.Or(reply.Reason, reason)
		default:
			reply.Refuses, reply.Reason = true, cmp.Or(reason, reply.Reason)
		}
	}
	// The hook did not accept the call as it is, and what runs must be what was proposed.
	if IsJSONObject(specific.UpdatedInput) && !reply.Refuses {
		reply.Refuses, reply.Reason = true, "make it again with these arguments: "+string(compactJSON(specific.UpdatedInput))
	}
	if d.Continue != nil && !*d.Continue {
		reply.Stops, reply.Reason = true, cmp.Or(d.StopReason, reason, reply.Reason)
	}
	reply.Context, reply.Warning = cmp.Or(specific.AdditionalContext, reply.Context), cmp.Or(d.SystemMessage, reply.Warning)
}
