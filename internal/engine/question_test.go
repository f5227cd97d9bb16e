package engine_test

import (
	"slices"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/llm/script"
)

func askUser(question string, options ...string) script.Call {
	if options == nil {
		return script.Call{Name: "ask_user", Args: args{"question": question}}
	}
	return script.Call{Name: "ask_user", Args: args{"question": question, "options": options}}
}

func respond(text string) paddock.Decision {
	return paddock.Decision{Type: paddock.Respond, Message: text}
}

func TestAQuestionWaitsForAResponse(t *testing.T) {
	t.Parallel()
	f := newFixture(t, paddock.Config{AskUser: true, Model: script.New(calls(askUser("Which?", "red", "blue"), askUser("Why?")), done)})
	pending := f.promptIn(paddock.ModePlan, paddock.Interrupted).Interrupt
	if a := pending.Actions[0]; a.Question != "Which?" || a.Description != "Which?" || a.Grant != "" || !slices.Equal(a.Options, []string{"red", "blue"}) ||
		!slices.Equal(a.Allowed, []paddock.DecisionType{paddock.Respond, paddock.Reject}) {
		t.Errorf("the action is %+v", a)
	}
	wantError(t, pending.Check([]paddock.Decision{approve}), "a question takes an answer")
	f.answer(paddock.Interrupted, respond("green"))
	f.answer(paddock.Finished, reject)
	f.wantResults("green", "!declined to answer")
	f.wantAudit("manual set_mode allow", "pause ask_user interrupt", "pause ask_user interrupt", "review ask_user respond", "call ask_user respond",
		"pause ask_user interrupt", "review ask_user reject", "call ask_user reject")
}

func TestASubagentAsksAQuestion(t *testing.T) {
	t.Parallel()
	f := newFixture(t, paddock.Config{AskUser: true, Model: script.Choose(
		script.Script{When: "child", Steps: []script.Step{calls(askUser("Which?")), done}},
		script.Script{Steps: []script.Step{calls(task("general-purpose", "child")), done}})})
	if pending := f.prompt("go", paddock.Interrupted).Interrupt; pending.Subagent != "general-purpose" {
		t.Errorf("the interrupt is %+v", pending)
	}
	f.answer(paddock.Finished, respond("red"))
	wantResults(t, resultsOf(f.thread().Tasks[0].Messages), "red")
}

func TestNobodyIsAskedABadQuestion(t *testing.T) {
	t.Parallel()
	f := newFixture(t, paddock.Config{})
	f.do(askUser("Which?"), "!no tool named")
	f.cfg.AskUser = true
	f.do(askUser(" "), "!is empty")
	f.do(askUser("Which?", "a", ""), "!each option")
	f.do(askUser("Which?", slices.Repeat([]string{"a"}, 21)...), "!at most 20")
}
