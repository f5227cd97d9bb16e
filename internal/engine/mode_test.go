package engine_test

import (
	"context"
	"errors"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
	"github.com/paddock/paddock/tool"
)

const (
	deniedByPlan = "!plan mode"
	acceptedRule = "accepted by accept-edits mode"
)

func marked(ops policy.Op, paths ...string) policy.Rule {
	return policy.Rule{Ops: ops, Mode: policy.Interrupt, Paths: paths, AcceptEdits: true}
}

func (f *fixture) promptIn(mode paddock.Mode, want paddock.RunStatus) paddock.Result {
	f.Helper()
	return f.wait(f.start(paddock.Request{Prompt: "go", Mode: mode, Sender: "ann"}), want)
}

func (f *fixture) setMode(mode paddock.Mode) {
	f.Helper()
	check(f, f.agent().SetMode(f.Context(), threadID, mode, "ann"))
}

func (f *fixture) lastCall() audit.Record {
	records := slices.DeleteFunc(f.audit(), func(r audit.Record) bool { return r.Event != audit.Call })
	return records[len(records)-1]
}

// during returns a read-only tool named "meanwhile", whose calls do something while the run is at work.
func during(do func() error) (tool.Tool, script.Call) {
	return readOnlyTool{tool.Func("meanwhile", "Waits.", func(context.Context, struct{}) (string, error) { return "waited", do() })}, script.Call{Name: "meanwhile"}
}

type readOnlyTool struct{ tool.Tool }

func (t readOnlyTool) Spec() tool.Spec {
	spec := t.Tool.Spec()
	spec.ReadOnly = true
	return spec
}

func TestPlanModeKeepsOnlyThePlan(t *testing.T) {
	t.Parallel()
	_, mounts := disk(t, map[string]string{"a": "one", "AGENTS.md": "memory"})
	bump, count := counter()
	todos := script.Call{Name: "write_todos", Args: args{"todos": []args{{"content": "edit a", "status": "pending"}}}}
	f := newFixture(t, paddock.Config{
		Mounts: mounts, Memory: []string{"/ws/AGENTS.md"}, Tools: []tool.Tool{bump, readOnlyTool{fileWriter}}, Permissions: reportsNeedApproval,
		Model: script.Choose(
			script.Script{When: "child", Steps: []script.Step{calls(write("/ws/child", "x")), done}},
			script.Script{Steps: []script.Step{
				calls(read("/ws/a"), write("/ws/b", "x"), edit("/ws/a", "one", "two"), remove("/ws/a"), write("/ws/AGENTS.md", "x"), write("/ws/reports/r", "x")),
				calls(write("/notes.md", "x"), script.Call{Name: "bump"}, export("/ws/c"), task("general-purpose", "child")),
				calls(write("/plan.md", "the plan"), todos), done,
			}}),
	})
	f.promptIn(paddock.ModePlan, paddock.Finished)
	f.wantResults("one", deniedByPlan, deniedByPlan, deniedByPlan, deniedByPlan, deniedByPlan, deniedByPlan, deniedByPlan, deniedByPlan, "done", "/plan.md", "edit a")
	wantResults(t, resultsOf(f.thread().Tasks[0].Messages), deniedByPlan)
	for path, want := range map[string]string{"/ws/a": "one", "/ws/AGENTS.md": "memory", "/ws/b": absent, "/ws/c": absent, "/ws/child": absent, "/notes.md": absent, "/plan.md": "the plan"} {
		f.wantFile(path, want)
	}
	if count.Load() != 0 {
		t.Error("a tool with side effects ran")
	}
	records := f.audit()
	if first := records[0]; first.Tool != "set_mode" || first.User != "ann" || first.Detail != "from default to plan" {
		t.Errorf("the change was audited as %+v", first)
	}
	if r := records[2]; r.Decision != "deny" || r.Mode != "plan" || !strings.Contains(r.Rule, "plan mode") {
		t.Errorf("the denial was audited as %+v", r)
	}

	// The mode outlasts the run and a rewind, and does not bind a person's own save.
	f.cfg.Model = script.New(calls(write("/ws/b", "x")), done)
	f.wait(f.start(paddock.Request{Prompt: "again", From: -1}), paddock.Finished)
	f.wantResults(deniedByPlan)
	_, err := f.agent().Update(t.Context(), paddock.Update{Thread: threadID, Files: map[string][]byte{"/ws/mine": []byte("x")}})
	check(t, err)
	f.promptIn(paddock.ModeDefault, paddock.Finished)
	f.wantFile("/ws/b", "x")
}

func TestThePlanFileIsNeverAUsersFile(t *testing.T) {
	t.Parallel()
	for _, cfg := range []paddock.Config{
		{Mounts: []backend.Mount{{Path: "/", Backend: backend.Disk(t.TempDir())}}},
		{Permissions: []policy.Rule{rule(policy.Write, policy.Deny, "/**")}},
	} {
		cfg.Model = script.New(calls(write("/plan.md", "x")), done)
		f := newFixture(t, cfg)
		f.promptIn(paddock.ModePlan, paddock.Finished)
		f.wantResults("!permission denied")
		if note := f.thread().Messages[1].Text(); strings.Contains(note, "plan.md") {
			t.Errorf("the model was told %q", note)
		}
	}
}

func TestPlanModeBindsCommands(t *testing.T) {
	testenv.SkipIfShort(t, "it runs commands in the sandbox")
	t.Parallel()
	dir, mounts := disk(t, map[string]string{"a": "one"})
	git := func(args ...string) string {
		out, err := exec.Command("git", append([]string{"-C", dir, "-c", "user.name=a", "-c", "user.email=a@example.com"}, args...)...).CombinedOutput()
		if err != nil {
			testenv.Missing(t, "git: "+string(out))
		}
		return string(out)
	}
	git("init")
	git("add", "a")
	git("commit", "-m", "first")
	before := git("count-objects") + git("for-each-ref") + git("status", "--porcelain")
	f := newFixture(t, paddock.Config{Mounts: mounts, Sandbox: needSandbox(t), Model: script.New(
		calls(execute("echo temporary > /tmp/t && cat /tmp/t && git status --short && git log --oneline")),
		calls(execute("echo two > a; mkdir d; echo x > b")),
		calls(execute("echo x > c; git -c user.name=a -c user.email=a@example.com commit --allow-empty -m second")),
		calls(execute("echo blob | git hash-object -w --stdin")),
		calls(execute("cat a; ls")), done)})
	f.promptIn(paddock.ModePlan, paddock.Finished)
	f.wantResults("temporary", "plan mode", deniedByPlan, deniedByPlan, "\nonea")
	if results := f.results(); !strings.Contains(results[0], "Command succeeded") || strings.Contains(results[2], "operator") || strings.Contains(results[2], "untracked") {
		t.Errorf("the model was misled by %q", results)
	}
	if after := git("count-objects") + git("for-each-ref") + git("status", "--porcelain"); after != before {
		t.Errorf("the repository went from %q to %q", before, after)
	}
}

func TestAJobsWritesDoNotOutlastPlanMode(t *testing.T) {
	testenv.SkipIfShort(t, "it runs commands in the sandbox")
	t.Parallel()
	_, mounts := disk(t, nil)
	var agent *paddock.Agent
	leavePlan, leave := during(func() error {
		for agent.Jobs(threadID)[0].State == paddock.JobRunning {
			time.Sleep(time.Millisecond)
		}
		return agent.SetMode(t.Context(), threadID, paddock.ModeDefault, "ann")
	})
	f := newFixture(t, paddock.Config{Mounts: mounts, Sandbox: needSandbox(t), Tools: []tool.Tool{leavePlan}, Model: script.New(
		calls(script.Call{Name: "execute", Args: args{"command": "echo x > planned", "background": true}}), calls(leave), calls(execute("echo x > later; ls")), done)})
	agent = f.agent()
	defer agent.Close()
	run, err := agent.Start(t.Context(), paddock.Request{Thread: threadID, Prompt: "go", Mode: paddock.ModePlan})
	check(t, err)
	f.wait(run, paddock.Finished)
	f.wantResults("started", "waited", "Plan mode has ended")
	f.wantFile("/ws/planned", absent)
	f.wantFile("/ws/later", "x\n")
}

func TestHooksRunUnderTheMode(t *testing.T) {
	testenv.SkipIfShort(t, "it runs commands in the sandbox")
	t.Parallel()
	_, mounts := disk(t, map[string]string{"a": "one"})
	f := newFixture(t, paddock.Config{
		Mounts: mounts, Sandbox: needSandbox(t), Permissions: []policy.Rule{marked(policy.Write, "/ws/**")}, Model: script.New(calls(read("/ws/a")), done),
		Hooks: []paddock.Hook{{On: paddock.BeforeTool, Command: "true"}, {On: paddock.AfterTool, Command: "echo x > hooked"}},
	})
	f.promptIn(paddock.ModePlan, paddock.Finished)
	f.wantResults("one")
	f.wantFile("/ws/hooked", absent)
	f.promptIn(paddock.ModeAcceptEdits, paddock.Finished)
	f.wantFile("/ws/hooked", "x\n")
}

func TestPlanModeRefusesUnconfinedCommands(t *testing.T) {
	t.Parallel()
	_, mounts := disk(t, nil)
	f := newFixture(t, paddock.Config{Mounts: mounts, Sandbox: &sandbox.Config{Workdir: "/ws", Unconfined: true}, Model: script.New(calls(execute("echo x > a")), done)})
	f.promptIn(paddock.ModeDefault, paddock.Interrupted)
	f.setMode(paddock.ModePlan)
	f.answer(paddock.Finished, approve)
	f.wantResults(deniedByPlan)
	f.wantFile("/ws/a", absent)
}

func TestHeldWritesWaitThroughPlanMode(t *testing.T) {
	t.Parallel()
	f := newFixture(t, paddock.Config{Tools: []tool.Tool{fileWriter}, Permissions: reportsNeedApproval, Model: script.New(calls(export("/reports/r")), done)})
	answer := paddock.Answer{Thread: threadID, Interrupt: f.promptIn("", paddock.Interrupted).Interrupt.ID, Decisions: []paddock.Decision{approve}}
	f.setMode(paddock.ModePlan)
	_, err := f.agent().Resume(t.Context(), answer)
	wantError(t, err, "plan mode keeps no writes", "change the mode")

	answer.Mode = paddock.ModeDefault
	run, err := f.agent().Resume(t.Context(), answer)
	check(t, err)
	f.wait(run, paddock.Finished)
	f.wantFile("/reports/r", "exported")
}

func TestAcceptEditsLoosensOnlyMarkedRules(t *testing.T) {
	t.Parallel()
	config := func(call script.Call) paddock.Config {
		return paddock.Config{
			Tools: []tool.Tool{fileWriter},
			Permissions: []policy.Rule{
				rule(policy.Write, policy.Deny, "/denied"), rule(policy.Write, policy.Interrupt, "/unmarked"), marked(policy.Write, "/**"),
			},
			Layers:    []paddock.Layer{{Name: "managed", Permissions: []policy.Rule{rule(policy.Write, policy.Interrupt, "/managed")}}},
			Subagents: []paddock.Subagent{{Name: "careful", Description: "Asks.", Permissions: []policy.Rule{rule(policy.Write, policy.Interrupt, "/**")}}},
			Model: script.Choose(
				script.Script{When: "child", Steps: []script.Step{calls(write("/a", "x")), done}},
				script.Script{Steps: []script.Step{calls(call), done}}),
		}
	}
	for _, call := range []script.Call{write("/unmarked", "x"), write("/managed", "x"), write("/p/.git/hooks/pre-commit", "x"), export("/a", "/managed"), task("careful", "child")} {
		newFixture(t, config(call)).promptIn(paddock.ModeAcceptEdits, paddock.Interrupted)
	}
	for _, call := range []script.Call{write("/a", "x"), edit("/a", "old", "x"), export("/a")} {
		f := newFixture(t, config(call))
		_, err := f.agent().Update(t.Context(), paddock.Update{Thread: threadID, Files: map[string][]byte{"/a": []byte("old")}})
		check(t, err)
		f.promptIn(paddock.ModeDefault, paddock.Interrupted)
		f.promptIn(paddock.ModeAcceptEdits, paddock.Finished)
		if r := f.lastCall(); f.file("/a") == "old" || r.Decision != "allow" || r.Mode != "accept-edits" || !strings.HasPrefix(r.Rule, "rule 3") || !strings.HasSuffix(r.Rule, acceptedRule) {
			t.Errorf("%s left %q, and was audited as %+v", call.Name, f.file("/a"), r)
		}
	}
	f := newFixture(t, config(write("/denied", "x")))
	f.promptIn(paddock.ModeAcceptEdits, paddock.Finished)
	f.wantResults("!rule 1")
}

func TestAcceptEditsCoversACommandAndItsCommit(t *testing.T) {
	testenv.SkipIfShort(t, "it runs commands in the sandbox")
	t.Parallel()
	dir, mounts := disk(t, nil)
	if err := exec.Command("git", "init", dir).Run(); err != nil {
		testenv.Missing(t, "git: "+err.Error())
	}
	commands := needSandbox(t)
	commands.AllowCommands = []string{"touch"}
	f := newFixture(t, paddock.Config{Mounts: mounts, Sandbox: commands, Permissions: []policy.Rule{marked(policy.Write, "/ws/**")}})
	for _, line := range []string{"touch a", "git add a && git -c user.name=a -c user.email=a@example.com commit -m first"} {
		f.cfg.Model = script.New(calls(execute(line)), done)
		f.promptIn(paddock.ModeAcceptEdits, paddock.Finished)
		if r := f.lastCall(); r.Changes == nil || !strings.HasSuffix(r.Rule, acceptedRule) {
			t.Errorf("%s was audited as %+v", line, r)
		}
	}
}

func TestSomeRulesCannotBeMarked(t *testing.T) {
	t.Parallel()
	voted, denied := marked(policy.Write, "/**"), marked(policy.Write, "/**")
	voted.Approvers, denied.Mode = &policy.Approvers{Users: []string{"ann"}}, policy.Deny
	for phrase, cfg := range map[string]paddock.Config{
		"approvers":       {Permissions: []policy.Rule{voted}},
		"mode: interrupt": {Permissions: []policy.Rule{denied}},
		"managed":         {Layers: []paddock.Layer{{Name: "outer", Permissions: []policy.Rule{marked(policy.Write, "/**")}}}},
	} {
		cfg.Model = script.New()
		_, err := paddock.New(cfg)
		wantError(t, err, "accept_edits", phrase)
	}
}

func TestAModeChangesDuringARunAndIsToldOnce(t *testing.T) {
	t.Parallel()
	var agent *paddock.Agent
	modes, started, requests := []paddock.Mode{paddock.ModePlan, paddock.ModeDefault}, make(chan struct{}), new(spy)
	switcher, switchMode := during(func() error {
		<-started
		defer func() { modes = modes[1:] }()
		return agent.SetMode(t.Context(), threadID, modes[0], "ann")
	})
	f := newFixture(t, paddock.Config{Tools: []tool.Tool{switcher}, Middleware: requests.middleware(), Model: script.New(
		calls(write("/a", "x"), switchMode, write("/b", "x")), calls(read("/a")), calls(switchMode, write("/c", "x")), done)})
	agent = f.agent()
	run, err := agent.Start(t.Context(), paddock.Request{Thread: threadID, Prompt: "go"})
	check(t, err)
	close(started)
	f.wait(run, paddock.Finished)
	f.wantResults("/a", "waited", deniedByPlan, "x", "waited", "/c")

	last := requests.last()
	if told := transcript(last.Messages); strings.Count(told, "mode is now plan") != 1 || strings.Count(told, "mode is now default") != 1 {
		t.Errorf("the model was told:\n%s", told)
	}
	for _, req := range requests.requests { // each begins the next, so the provider's cache holds
		if req.System != last.System || len(req.Tools) != len(last.Tools) || !slices.Equal(req.Messages, last.Messages[:len(req.Messages)]) {
			t.Error("a change of mode changed the start of the request")
		}
	}
}

func TestPlanModeIsToldAgainAfterASummary(t *testing.T) {
	t.Parallel()
	requests := new(spy)
	f := newFixture(t, paddock.Config{Middleware: requests.middleware(), Model: modelFunc{100_000, func(context.Context, *llm.Request, func(llm.Delta)) (*llm.Message, error) {
		return say("fine"), nil
	}}})
	f.promptIn(paddock.ModePlan, paddock.Finished)
	check(t, f.agent().Compact(t.Context(), threadID))
	f.promptIn("", paddock.Finished)
	if told := transcript(requests.last().Messages); strings.Count(told, "mode is now plan") != 1 {
		t.Errorf("the model was told:\n%s", told)
	}
}

func TestAnUnknownModeIsRefused(t *testing.T) {
	t.Parallel()
	f := newFixture(t, paddock.Config{Model: script.New(done)})
	_, err := f.agent().Start(t.Context(), paddock.Request{Thread: threadID, Prompt: "go", Mode: "accept_edits"})
	wantError(t, err, `did you mean "accept-edits"`)
	if _, lookupErr := f.agent().Thread(t.Context(), threadID); !errors.Is(err, paddock.ErrInvalid) || !errors.Is(lookupErr, paddock.ErrNotFound) {
		t.Errorf("got %v, and the thread gives %v", err, lookupErr)
	}
}
