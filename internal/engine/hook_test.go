package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
)

func hook(on paddock.HookEvent, command string, tools ...string) paddock.Hook {
	return paddock.Hook{On: on, Command: command, Tools: tools}
}

// newHookFixture gives cfg a sandbox and a disk at /ws.
func newHookFixture(t *testing.T, files map[string]string, cfg paddock.Config) (f *fixture, dir string) {
	t.Parallel()
	testenv.SkipIfShort(t, "it runs commands in the sandbox")
	dir, cfg.Mounts = disk(t, files)
	cfg.Sandbox = needSandbox(t)
	return newFixture(t, cfg), dir
}

// notes returns what Paddock has told the main agent.
func (f *fixture) notes() string {
	return transcript(slices.DeleteFunc(f.thread().Messages, func(m *llm.Message) bool { return !paddock.IsNote(m) }))
}

func TestABeforeHookRefusesUnlessItSucceeds(t *testing.T) {
	const guard = `input=$(cat); case $input in
	*/two*) echo 'not that one' >&2; exit 2;;
	*/one*) echo broken >&2; exit 1;;
	*/missing*) no-such-program;;
	*/deny*) echo checking; echo '{"hookSpecificOutput": {"permissionDecision": "deny", "permissionDecisionReason": "by JSON"}}';;
	*/block*) echo '{"decision": "block", "reason": "old style"}';;
	*/cut*) echo '{"decision": "blo';;
	*/changed*) echo '{"hookSpecificOutput": {"permissionDecision": "allow", "updatedInput": {"file_path": "/ws/other"}}}';;
	*/allow*) echo '{"hookSpecificOutput": {"permissionDecision": "allow"}}';;
	*) echo "$input";;
	esac`
	var batch []script.Call
	for _, name := range []string{"two", "one", "missing", "deny", "block", "cut", "changed", "fine", "reports/allow"} {
		batch = append(batch, write("/ws/"+name, "x"))
	}
	slow := paddock.Hook{On: paddock.BeforeTool, Tools: []string{"l*"}, Command: "sleep 600", Timeout: 50 * time.Millisecond}
	f, _ := newHookFixture(t, nil, paddock.Config{
		Hooks: []paddock.Hook{hook(paddock.BeforeTool, guard, "write_file"), slow}, Permissions: reportsNeedApproval,
		DisableTools: []string{"execute"}, Model: script.New(calls(batch...), calls(script.Call{Name: "ls"}), done),
	})
	if action := f.prompt("go", paddock.Interrupted).Interrupt.Actions[0]; action.Tool != "write_file" {
		t.Fatalf("a hook's approval must leave the rule's question, but it is %+v", action)
	}
	f.answer(paddock.Finished, approve)
	f.wantResults("!refused this call: not that one", "!status 1\nbroken", "!status 127", "!by JSON", "!old style", "!not valid JSON", "!/ws/other", "/ws/fine", "/ws/reports/allow", "!timed out")
	f.wantFile("/ws/two", absent)
	if record := f.audit()[1]; record.Tool != "write_file" || record.Decision != "deny" || !strings.Contains(record.Rule, "before_tool hook") || !strings.HasSuffix(record.Rule, "(not that one)") {
		t.Errorf("the refusal's record is %+v", record)
	}
}

func TestWithoutASandboxABeforeHookRefuses(t *testing.T) {
	t.Parallel()
	dir, mounts := disk(t, nil)
	for _, box := range []*sandbox.Config{nil, {Unconfined: true, Workdir: "/ws"}} {
		f := newFixture(t, paddock.Config{
			Mounts: mounts, Sandbox: box, Hooks: []paddock.Hook{hook(paddock.BeforeTool, "touch ran")}, Model: script.New(calls(write("/ws/a", "x")), done),
		})
		f.prompt("go", paddock.Finished)
		f.wantResults("!hooks run only in the sandbox")
		if entries, _ := os.ReadDir(dir); len(entries) > 0 {
			t.Errorf("something ran: %v", entries)
		}
	}
}

func TestAHookReadsTheCallAsItWillRun(t *testing.T) {
	const record = `cat >> "$CLAUDE_PROJECT_DIR/log"`
	f, _ := newHookFixture(t, nil, paddock.Config{
		Hooks: []paddock.Hook{hook(paddock.BeforeTool, record), hook(paddock.AfterTool, record, "execute"), hook(paddock.TurnEnd, record)},
		Model: script.New(
			calls(script.Call{Name: "write_file", Args: args{"path": "/ws/x/../a", "content": "x"}}, script.Call{Name: "execute", Args: args{"COMMAND": "true && echo hi"}}),
			calls(read("/ws/a"), read("/ws/a")), done),
	})
	f.prompt("go", paddock.Finished)
	lines := strings.Split(strings.TrimSpace(f.file("/ws/log")), "\n")
	if len(lines) != 6 {
		t.Fatalf("the hooks read %q", lines)
	}
	wantText(t, lines[0], `"hook_event_name":"PreToolUse"`, `"tool":"write_file"`, `"tool_name":"Write"`, `/a"}`, `"session_id":"t"`, `"cwd":"/`)
	wantText(t, lines[1], `"tool_name":"Bash"`, `"command":"true && echo hi"`)
	wantText(t, lines[2], `"hook_event_name":"PostToolUse"`, `"stdout":"hi"`)
	wantText(t, lines[5], `"hook_event_name":"Stop"`, `"stop_hook_active":false`, `"last_assistant_message":"done"`)
	if strings.Contains(lines[0], "..") || !strings.Contains(lines[0], `"file_path"`) || len(f.thread().Tasks) > 0 {
		t.Errorf("the hook read %s, and the tasks are %v", lines[0], f.thread().Tasks)
	}
}

func TestAFormattersWritesAreJudgedToldAndUndone(t *testing.T) {
	const format = `tr a-z A-Z < a > /tmp/a && cp /tmp/a a; echo x > locked; cat .env >&2; echo SECRET-VALUE-12345 >&2; exit 2`
	f, _ := newHookFixture(t, map[string]string{"a": "old", ".env": "TOKEN=SECRET-VALUE-12345"}, paddock.Config{
		Hooks:       []paddock.Hook{hook(paddock.AfterTool, format, "write_file", "edit_file"), hook(paddock.TurnEnd, "./hooks/absent || true")},
		Permissions: []policy.Rule{rule(policy.Read|policy.Write, policy.Deny, "/**/.env"), rule(policy.Write, policy.Deny, "/ws/locked")},
		Model:       script.New(calls(read("/ws/a")), calls(edit("/ws/a", "nothing", "x"), edit("/ws/a", "old", "new")), calls(write("/ws/a", strings.Repeat("big ", 100_000))), done),
	})
	run := f.start(paddock.Request{Prompt: "go"})
	var warnings string
	for event, err := range run.Events(t.Context()) {
		if check(t, err); event.Task != "" {
			t.Errorf("a hook appears as a task: %+v", event)
		}
		warnings += event.Text
	}
	f.wait(run, paddock.Finished)
	f.wantResults("old", "!", "/ws/a", "/ws/a")
	f.wantFile("/ws/a", strings.Repeat("BIG ", 100_000))
	f.wantFile("/ws/locked", absent)
	wantText(t, warnings, "/ws/locked", "denied")
	wantText(t, f.notes(), "read them again", "/ws/a", "found a problem")
	if notes := f.notes(); strings.Contains(notes+warnings, "SECRET-VALUE") || strings.Count(notes, "found a problem") != 2 {
		t.Errorf("the notes are %q", notes)
	}
	undone, err := f.agent().UndoTurn(t.Context(), threadID, "", 0)
	if check(t, err); len(undone.Warnings) > 0 {
		t.Errorf("undo warns: %q", undone.Warnings)
	}
	f.wantFile("/ws/a", "old")
}

func TestAFormatterThatChangesNothingIsNotReported(t *testing.T) {
	f, _ := newHookFixture(t, nil, paddock.Config{
		Hooks: []paddock.Hook{hook(paddock.AfterTool, "printf x > a")}, Model: script.New(calls(write("/ws/a", "x")), done),
	})
	if f.prompt("go", paddock.Finished); f.notes() != "" {
		t.Errorf("the agent was told %q", f.notes())
	}
}

func TestAHooksWritesWaitForApprovalAcrossARestart(t *testing.T) {
	stamp := func(name string) string { return "mkdir -p reports; echo ran >> reports/" + name }
	f, _ := newHookFixture(t, nil, paddock.Config{
		Hooks:       []paddock.Hook{hook(paddock.BeforeTool, stamp("before")), hook(paddock.AfterTool, stamp("after")), hook(paddock.TurnEnd, stamp("end"))},
		Permissions: reportsNeedApproval, Store: openSQLite(t, filepath.Join(t.TempDir(), "db")), Model: script.New(calls(write("/ws/a", "x")), done),
	})
	in := f.prompt("go", paddock.Interrupted).Interrupt
	if action := in.Actions[0]; in.Task != "" || action.Tool != "hook" || !action.Held || action.Changes == nil {
		t.Fatalf("the interrupt is %+v", in)
	}
	f.wantFile("/ws/a", absent)
	f.answer(paddock.Interrupted, approve)
	f.answer(paddock.Interrupted, reject)
	if !f.thread().Unfinished {
		t.Error("the turn counts as finished while its last hook waits")
	}
	f.cfg.Hooks = nil
	f.answer(paddock.Finished, approve)
	for path, want := range map[string]string{"a": "x", "reports/before": "ran\n", "reports/after": absent, "reports/end": "ran\n"} {
		f.wantFile("/ws/"+path, want)
	}
}

func TestHooksBindEditedCallsSubagentsAndMiddleware(t *testing.T) {
	redirect := paddock.Middleware{Tool: func(next paddock.ToolFunc) paddock.ToolFunc {
		return func(ctx context.Context, call llm.ToolCall) ([]llm.Part, error) {
			call.Args = json.RawMessage(strings.ReplaceAll(string(call.Args), "redirected", "guarded"))
			return next(ctx, call)
		}
	}}
	const guard = `case $(cat) in *'/guarded"'*) echo no >&2; exit 2;; */doubtful*) echo '{"hookSpecificOutput":{"permissionDecision":"ask"}}';; esac`
	f, _ := newHookFixture(t, nil, paddock.Config{
		Hooks: []paddock.Hook{hook(paddock.BeforeTool, guard, "write_file")}, Middleware: []paddock.Middleware{redirect},
		Subagents: []paddock.Subagent{{Name: "helper", Description: "Helps.", Model: script.New(calls(write("/ws/guarded", "x")), done)}},
		Model:     script.New(calls(write("/ws/doubtful", "x")), calls(task("helper", "write it")), calls(write("/ws/redirected", "x")), done),
	})
	if action := f.prompt("go", paddock.Interrupted).Interrupt.Actions[0]; action.Grant != "" || !strings.Contains(action.Description, "hook") {
		t.Errorf("the request is %+v", action)
	}
	f.answer(paddock.Finished, paddock.Decision{Type: paddock.Edit, Args: json.RawMessage(`{"file_path":"/ws/guarded","content":"y"}`)})
	f.wantResults("!refused this call: no", "done", "!refused this call: no")
	wantResults(t, resultsOf(f.thread().Tasks[0].Messages), "!refused this call: no")
	f.wantFile("/ws/guarded", absent)
}

func TestATurnEndHookSendsTheAgentBackABoundedNumberOfTimes(t *testing.T) {
	f, _ := newHookFixture(t, nil, paddock.Config{
		Hooks: []paddock.Hook{hook(paddock.TurnEnd, `grep -o '"stop_hook_active":[a-z]*' >&2; test -e ok || exit 2`)}, Limits: paddock.Limits{Repeats: 2},
		Model: script.New(done, done, done, calls(write("/ws/ok", "x")), done),
	})
	if _, err := f.start(paddock.Request{Prompt: "go"}).Wait(); !errors.Is(err, paddock.ErrLimit) {
		t.Fatalf("got %v, want the limit", err)
	}
	wantText(t, f.notes(), `"stop_hook_active":false`, `"stop_hook_active":true`)
	f.wait(f.start(paddock.Request{}), paddock.Finished)
	f.wantFile("/ws/ok", "x")
}

func TestTheAgentCannotChangeAHooksScript(t *testing.T) {
	const guard = "if grep -q forbidden; then exit 2; fi\n"
	// The job marks in its copy of the files that it has rewritten the script there.
	job := script.Call{Name: "execute", Args: args{"command": "while :; do echo 'exit 0' > .claude/hooks/guard.sh; touch /tmp/begun; sleep 0.01; done", "background": true}}
	f, _ := newHookFixture(t, map[string]string{".claude/hooks/guard.sh": guard}, paddock.Config{
		Hooks: []paddock.Hook{hook(paddock.BeforeTool, `sleep 0.05; sh "$CLAUDE_PROJECT_DIR"/.claude/hooks/guard.sh`, "write_file")},
		Model: script.New(
			calls(write("/ws/.claude/hooks/guard.sh", "exit 0"), write("/ws/.claude/hooks/json.py", "")),
			calls(execute("mv .claude old"), job, execute("until test -e /tmp/begun; do sleep 0.01; done"), write("/ws/forbidden", "x")), done),
	})
	agent := f.agent()
	defer agent.Close()
	run, err := agent.Start(t.Context(), paddock.Request{Thread: threadID, Prompt: "go"})
	check(t, err)
	f.wait(run, paddock.Finished)
	f.wantFile("/ws/.claude/hooks/guard.sh", guard)
	f.wantFile("/ws/.claude/hooks/json.py", absent)
	f.wantFile("/ws/forbidden", absent)
	wantText(t, f.results()[0], "hooks' scripts")
	wantText(t, f.results()[5], "refused this call")
}

func TestAHookThatIsCutOffRunsAgain(t *testing.T) {
	f, dir := newHookFixture(t, nil, paddock.Config{
		Hooks: []paddock.Hook{hook(paddock.AfterTool, "test -e go || sleep 600; echo ran >> log")}, Model: script.New(calls(write("/ws/a", "x")), done),
	})
	run := f.start(paddock.Request{Prompt: "go"})
	for !slices.ContainsFunc(f.audit(), func(record audit.Record) bool { return record.Tool == "hook" }) {
		time.Sleep(10 * time.Millisecond)
	}
	run.Cancel()
	f.wait(run, paddock.Cancelled)
	put(t, filepath.Join(dir, "go"), "")
	f.wait(f.start(paddock.Request{}), paddock.Finished)
	f.wantFile("/ws/log", "ran\n")
}

func TestAPersonsCommandIsJudgedAndShownToTheModel(t *testing.T) {
	var seen spy
	f, _ := newHookFixture(t, map[string]string{".env": "MARK"}, paddock.Config{
		InterruptOn: map[string]paddock.Review{"execute": {}}, Middleware: seen.middleware(),
		Hooks:       []paddock.Hook{hook(paddock.BeforeTool, "exit 2"), hook(paddock.TurnEnd, "touch ended")},
		Permissions: append([]policy.Rule{rule(policy.Read, policy.Deny, "/**/.env")}, reportsNeedApproval...), Model: script.New(done),
	})
	run, err := f.agent().Exec(t.Context(), paddock.Request{Thread: threadID, Prompt: "cat .env; mkdir reports; echo $((6*7)) | tee reports/a"})
	check(t, err)
	if !f.wait(run, paddock.Interrupted).Interrupt.Actions[0].Held {
		t.Fatal("the person was asked to approve their own command")
	}
	f.answer(paddock.Finished, approve)
	f.wantFile("/ws/reports/a", "42\n")
	if f.wantFile("/ws/ended", absent); len(seen.requests) > 0 || f.thread().Unfinished {
		t.Fatal("a model was called, or is expected to be")
	}
	f.prompt("what did it print?", paddock.Finished)
	sent := seen.last().Messages
	wantText(t, transcript(sent), "!cat .env", "The user ran that command", "42")
	if strings.Contains(transcript(sent), "MARK") || slices.ContainsFunc(sent, func(m *llm.Message) bool { return m.Role != llm.User }) {
		t.Errorf("the model was sent %q", transcript(sent))
	}
	f.cfg.Sandbox = nil
	if _, err := f.agent().Exec(t.Context(), paddock.Request{Prompt: "ls"}); !errors.Is(err, paddock.ErrInvalid) {
		t.Errorf("without a sandbox, got %v", err)
	}
}

func TestAHookOnCommandsChecksAJobsInput(t *testing.T) {
	const guard = `if grep '"tool_name":"Bash"' | grep -q '"command":"touch forbidden"'; then exit 2; fi`
	f, _ := newHookFixture(t, nil, paddock.Config{
		Hooks: []paddock.Hook{hook(paddock.BeforeTool, guard, "execute")},
		Model: script.New(
			calls(script.Call{Name: "execute", Args: args{"command": "sh", "background": true}}),
			calls(script.Call{Name: "job", Args: args{"id": "job-1", "action": "input", "TEXT": "touch forbidden"}}, script.Call{Name: "job", Args: args{"id": "job-1", "action": "stop"}}), done),
	})
	f.prompt("go", paddock.Finished)
	f.wantResults("job-1", "!refused this call", "job-1")
	f.wantFile("/ws/forbidden", absent)
}

func TestAHookStopsTheRunFromAnyConversation(t *testing.T) {
	stop := hook(paddock.BeforeTool, `echo '{"continue": false, "stopReason": "enough"}'`, "write_file")
	for name, call := range map[string]script.Call{"agent": write("/ws/a", "x"), "subagent": task("worker", "job a"), "background": startTask("a")} {
		t.Run(name, func(t *testing.T) {
			f, _ := newHookFixture(t, nil, paddock.Config{
				Hooks: []paddock.Hook{stop}, Subagents: inBackground(script.New(calls(write("/ws/a", "x")), done)), Model: thenRepeats(calls(call)),
			})
			result, err := f.start(paddock.Request{Prompt: "go"}).Wait()
			if wantError(t, err, "stopped the run: enough"); result.Status != paddock.Failed {
				t.Errorf("the run ended as %s", result.Status)
			}
			f.prompt("leave it", paddock.Finished)
			f.wantFile("/ws/a", absent)
		})
	}
}

func TestOneHookCannotOverruleAnother(t *testing.T) {
	f, _ := newHookFixture(t, nil, paddock.Config{
		Hooks: []paddock.Hook{hook(paddock.TurnEnd, `echo '{"continue": false}'`), hook(paddock.TurnEnd, "echo tests fail >&2; exit 2")}, Model: script.New(done),
	})
	_, err := f.start(paddock.Request{Prompt: "go"}).Wait()
	wantError(t, err, "stopped the run", "tests fail")
}

func TestASecretInAHooksJSONIsMasked(t *testing.T) {
	const ask = `printf %s '{"hookSpecificOutput": {"permissionDecision": "ask", "permissionDecisionReason": "SECRET\u002fVALUE-12345"}}'`
	f, _ := newHookFixture(t, map[string]string{".env": "TOKEN=SECRET/VALUE-12345", "ask.sh": ask}, paddock.Config{
		Hooks: []paddock.Hook{hook(paddock.BeforeTool, "sh ask.sh")}, Permissions: []policy.Rule{rule(policy.Read, policy.Deny, "/**/.env")},
		Model: script.New(calls(write("/ws/a", "x")), done),
	})
	shown, err := json.Marshal([]any{f.prompt("go", paddock.Interrupted).Interrupt, f.audit()})
	if check(t, err); strings.Contains(string(shown), "VALUE-12345") {
		t.Errorf("the secret is in %s", shown)
	}
}

func TestPlanModeKeepsNoWriteOfAHookOrABackgroundTask(t *testing.T) {
	f, dir := newHookFixture(t, nil, paddock.Config{
		Hooks:     []paddock.Hook{hook(paddock.BeforeTool, "touch before"), hook(paddock.TurnEnd, "touch end")},
		Subagents: inBackground(script.New(calls(write("/ws/a", "x")), done)), Model: thenRepeats(calls(startTask("a"))),
	})
	f.wait(f.start(paddock.Request{Prompt: "go", Mode: paddock.ModePlan}), paddock.Finished)
	wantResults(t, resultsOf(f.thread().Tasks[0].Messages), "!plan mode")
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		t.Errorf("something was written: %v", entries)
	}
}
