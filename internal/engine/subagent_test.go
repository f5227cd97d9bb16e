package engine_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/tool"
)

func subagent(name string, steps ...script.Step) paddock.Subagent {
	return paddock.Subagent{Name: name, Description: "For tests.", Model: script.New(steps...)}
}

func TestSubagentsPauseInCallOrderAndNothingRunsTwice(t *testing.T) {
	bump, count := counter()
	seen := new(spy)
	child := func(name string) paddock.Subagent {
		return subagent(name, calls(script.Call{Name: "bump"}), calls(write("/reports/"+name, name)), script.Step{Text: name + " filed"})
	}
	f := newFixture(t, paddock.Config{
		Permissions: reportsNeedApproval, Tools: []tool.Tool{bump}, Middleware: seen.middleware(), Store: openSQLite(t, filepath.Join(t.TempDir(), "db")),
		Subagents: []paddock.Subagent{child("first"), child("second"), subagent("quick", script.Step{Text: "quick done"})},
		Model:     script.New(calls(script.Call{Name: "bump"}, task("first", "a"), task("quick", "b"), task("second", "c")), calls(read("/reports/second")), done),
	})
	if pending := f.prompt("go", paddock.Interrupted).Interrupt; pending.Subagent != "first" || len(pending.Actions) != 1 {
		t.Fatalf("got %+v", pending)
	}
	if pending := f.answer(paddock.Interrupted, approve).Interrupt; pending.Subagent != "second" {
		t.Fatalf("got %+v", pending)
	}
	f.wantFile("/reports/second", absent)
	f.answer(paddock.Finished, approve)
	f.wantResults("1", "first filed", "quick done", "second filed", "second")
	if count.Load() != 3 || len(seen.requests) != 3+3+3+1 {
		t.Errorf("%d effects and %d model calls, want 3 and 10", count.Load(), len(seen.requests))
	}
	for _, record := range f.audit() {
		if record.Tool == "write_file" && !strings.Contains(string(record.Args), "/reports/"+record.Subagent+`"`) {
			t.Errorf("a write is attributed to %q: %s", record.Subagent, record.Args)
		}
	}
}

func TestASubagentCanOnlyNarrowTheRules(t *testing.T) {
	_, mounts := disk(t, map[string]string{"vault/a": "MARK", "src/a": "code"})
	child := subagent("child", calls(read("/ws/vault/a"), write("/ws/src/a", "x"), read("/ws/src/a"), task("child", "again")), calls(write("/ws/reports/a", "x")), done)
	child.Permissions = []policy.Rule{rule(policy.Write, policy.Deny, "/ws/src/**"), rule(policy.Read|policy.Write, policy.Allow, "/**")}
	child.InterruptOn = map[string]paddock.Review{"write_file": {When: nil, Decisions: []paddock.DecisionType{paddock.Reject}}}
	f := newFixture(t, paddock.Config{
		Mounts: mounts, Permissions: append([]policy.Rule{rule(policy.Read, policy.Deny, "/ws/vault/**")}, reportsNeedApproval...),
		Subagents: []paddock.Subagent{child}, Model: script.New(calls(task("child", "look")), calls(write("/ws/src/a", "parent")), done),
	})
	if action := f.prompt("go", paddock.Interrupted).Interrupt.Actions[0]; len(action.Allowed) != 1 || !strings.Contains(action.Verdict.Rule, "reports") {
		t.Fatalf("got %+v", action)
	}
	f.answer(paddock.Finished, reject)
	wantResults(t, resultsOf(f.thread().Tasks[0].Messages), "!/ws/vault/**", "!subagent child", "code", "!no tool", "!rejected")
	f.wantFile("/ws/src/a", "parent")
}

func TestAChildsFailureIsOneResultAndUsageIsSummed(t *testing.T) {
	usage := llm.Usage{Input: 10, Output: 1}
	var long []script.Step
	for i := range 30 {
		long = append(long, script.Step{Calls: []script.Call{write("/n", fmt.Sprint(i))}, Usage: usage})
	}
	patient, limited := subagent("patient", append(long, script.Step{Text: "thirty", Usage: usage})...), subagent("limited", long...)
	limited.Steps, limited.OnlyTools = 2, []string{"read_file"}
	broken := paddock.Subagent{Name: "broken", Description: "d", Model: modelFunc{generate: func(context.Context, *llm.Request, func(llm.Delta)) (*llm.Message, error) {
		return nil, errors.New("provider down")
	}}}
	f := newFixture(t, paddock.Config{
		Limits: paddock.Limits{Steps: 100}, Subagents: []paddock.Subagent{patient, limited, broken},
		Model: script.New(calls(task("patient", "a"), task("broken", "b"), task("limited", "c"), task("nobody", "d")), script.Step{Text: "done", Usage: usage}),
	})
	run := f.start(paddock.Request{Prompt: "go"})
	attributed := map[string]int{}
	for event := range run.Events(t.Context()) {
		if event.Type == paddock.EventMessage && (event.Task != "") == (event.Subagent != "") {
			attributed[event.Subagent]++
		}
	}
	result := f.wait(run, paddock.Finished)
	f.wantResults("thirty", "!provider down", "!limit of 2 steps", "!patient")
	if result.Usage.Total() != (31+2+1)*11 || attributed["patient"] != 62 || attributed[""] != 7 {
		t.Errorf("usage is %+v, and messages %v", result.Usage, attributed)
	}
}

func TestSubagentsRunTogetherUpToTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var working, most atomic.Int32
		slow := paddock.Subagent{Name: "slow", Description: "d", Model: modelFunc{generate: func(context.Context, *llm.Request, func(llm.Delta)) (*llm.Message, error) {
			if now := working.Add(1); now > most.Load() {
				most.Store(now)
			}
			defer working.Add(-1)
			time.Sleep(time.Minute)
			return say("slept"), nil
		}}}
		var tasks []script.Call
		for i := range 6 {
			tasks = append(tasks, task("slow", fmt.Sprint(i)))
		}
		f := newFixture(t, paddock.Config{Subagents: []paddock.Subagent{slow}, Limits: paddock.Limits{Subagents: 3}, Model: script.New(calls(tasks...), done)})
		began := time.Now()
		f.prompt("go", paddock.Finished)
		if most.Load() > 3 || time.Since(began) != 2*time.Minute {
			t.Errorf("%d at once, over %v of the fake clock", most.Load(), time.Since(began))
		}
	})
}

func TestTheDefaultSubagentHasTheSkillsAndSharesTheFiles(t *testing.T) {
	_, mounts := disk(t, map[string]string{"skills/tides/SKILL.md": "---\nname: tides\ndescription: Reads tide tables.\n---\nBODY"})
	seen := new(spy)
	f := newFixture(t, paddock.Config{Mounts: mounts, Skills: []string{"/ws/skills"}, Middleware: seen.middleware(), Model: script.Choose(
		script.Script{When: "child's job", Steps: []script.Step{calls(write("/note", "from the child")), done}},
		script.Script{Steps: []script.Step{calls(task("general-purpose", "the child's job")), calls(read("/note")), done}},
	)})
	f.prompt("go", paddock.Finished)
	f.wantResults("done", "from the child")
	if system := seen.requests[1].System; !strings.Contains(system, "Reads tide tables.") || strings.Contains(system, "BODY") || len(seen.requests[1].Messages) != 1 {
		t.Errorf("the child was sent %d messages and:\n%s", len(seen.requests[1].Messages), system)
	}
}

func TestASubagentSeesItsOwnRulesAndAnEmptyReportIsFlagged(t *testing.T) {
	seen, child := new(spy), subagent("child", script.Step{Text: " "})
	child.Permissions = []policy.Rule{rule(policy.Write, policy.Deny, "/src/**")}
	f := newFixture(t, paddock.Config{
		Permissions: reportsNeedApproval, Subagents: []paddock.Subagent{child}, Middleware: seen.middleware(), Model: script.New(calls(task("child", "look")), done),
	})
	f.prompt("go", paddock.Finished)
	f.wantResults("without a report")
	const own = "1. deny write: /src/**"
	if system := seen.requests[1].System; !strings.Contains(system, own) || !strings.Contains(system, "/reports/**") || strings.Contains(seen.last().System, own) {
		t.Errorf("the child was told:\n%s\nand the parent:\n%s", system, seen.last().System)
	}
}
