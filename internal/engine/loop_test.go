package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/tool"
)

func TestEventsReachEveryObserverInOrder(t *testing.T) {
	emit := tool.Func("emit", "Emits.", func(ctx context.Context, _ struct{}) (string, error) {
		tool.Emit(ctx, 7)
		return "ok", nil
	})
	f := newFixture(t, paddock.Config{Tools: []tool.Tool{emit}, Model: script.New(
		calls(write("/a", "x"), script.Call{Name: "emit"}, script.Call{Name: "write_todos", Args: args{"todos": []args{{"content": "c", "status": "pending"}}}}),
		script.Step{Text: "all done", WordDelay: time.Millisecond},
	)})
	run := f.start(paddock.Request{Prompt: "go"})
	for range 2 { // the second observer starts after the run has ended
		var types []paddock.EventType
		streamed := ""
		for event, err := range run.Events(t.Context()) {
			check(t, err)
			if event.Type == paddock.EventDelta {
				streamed += event.Delta.Text
			} else {
				types = append(types, event.Type)
			}
		}
		want := []paddock.EventType{"message", "message", "changes", "message", "custom", "message", "todos", "message", "message"}
		if !slices.Equal(types, want) || streamed != "all done" {
			t.Fatalf("got %v and %q, want %v", types, streamed, want)
		}
	}
	if result := f.wait(run, paddock.Finished); result.Text != "all done" {
		t.Errorf("the answer is %q", result.Text)
	}
	f.wantAudit("call write_file allow", "call emit allow", "call write_todos allow")
}

func TestBadCallsBecomeResults(t *testing.T) {
	type in struct {
		N int `json:"n"`
	}
	_, mounts := disk(t, map[string]string{".env": "MARK", "a": "text"})
	f := newFixture(t, paddock.Config{
		Mounts: mounts, Permissions: []policy.Rule{rule(policy.Read, policy.Deny, "/**/.env")},
		Tools: []tool.Tool{
			tool.Func("fail", "Fails.", func(context.Context, in) (string, error) { return "", errors.New("no luck") }),
			tool.Func("crash", "Panics.", func(context.Context, struct{}) (string, error) { panic("boom") }),
		},
		Model: script.New(calls(
			script.Call{Name: "read_fiel"}, script.Call{Name: "fail", Args: args{"n": 1}}, script.Call{Name: "fail", Args: args{"n": []int{}}},
			script.Call{Name: "crash"}, read("/ws/.env"), script.Call{Name: "read_file", Args: args{"path": "/ws/a"}},
		), done),
	})
	f.prompt("go", paddock.Finished)
	f.wantResults(`!did you mean "read_file"`, "!no luck", "!n", "!boom", "!/**/.env", "text")
}

func TestMalformedCallsDoNotRun(t *testing.T) {
	bump, count := counter()
	replies := []*llm.Message{
		{Calls: []llm.ToolCall{
			{ID: "same", Name: "bump"}, {ID: "same", Name: "bump", Args: json.RawMessage(`{"cut`)},
			{Name: "bump", Args: json.RawMessage(`[]`)}, {Name: "bump", Malformed: "truncated"}, {},
		}},
		{Calls: []llm.ToolCall{{ID: "same", Name: "bump", Args: json.RawMessage(" { } ")}}},
		nil,
		{},
	}
	f := newFixture(t, paddock.Config{Tools: []tool.Tool{bump}, Model: modelFunc{generate: func(context.Context, *llm.Request, func(llm.Delta)) (*llm.Message, error) {
		reply := replies[0]
		replies = replies[1:]
		return reply, nil
	}}})
	f.prompt("go", paddock.Failed)
	f.prompt("", paddock.Finished)
	f.wantResults("1", "!not a JSON object", "!not a JSON object", "!truncated", "!no tool", "2")
	if verdicts := f.thread().Verdicts; count.Load() != 2 || len(verdicts) != 6 {
		t.Errorf("%d calls ran under %d ids, want 2 under 6", count.Load(), len(verdicts))
	}
}

func TestReadsRunTogetherAndWritesInOrder(t *testing.T) {
	var together sync.WaitGroup
	together.Add(3)
	meet := tool.Func("meet", "Waits for the others.", func(context.Context, struct{}) (string, error) {
		together.Done()
		together.Wait()
		return "met", nil
	}, tool.ReadOnly())
	_, mounts := disk(t, map[string]string{"f": "a=0\nb=0\n"})
	f := newFixture(t, paddock.Config{Mounts: mounts, Tools: []tool.Tool{meet}, Model: script.New(
		calls(script.Call{Name: "meet"}, script.Call{Name: "meet"}, script.Call{Name: "meet"}, edit("/ws/f", "a=0", "a=1"), edit("/ws/f", "b=0", "b=1"), read("/ws/f")), done,
	)})
	f.prompt("go", paddock.Finished)
	f.wantResults("met", "met", "met", "", "", "b=1")
	f.wantFile("/ws/f", "a=1\nb=1\n")
}

func TestMiddlewareWrapsEachCallOnce(t *testing.T) {
	var order []string
	wrap := func(name string) paddock.Middleware {
		return paddock.Middleware{Tool: func(next paddock.ToolFunc) paddock.ToolFunc {
			return func(ctx context.Context, call llm.ToolCall) ([]llm.Part, error) {
				order = append(order, name+" "+call.Name+" "+paddock.CallerFrom(ctx).Thread)
				return next(ctx, call)
			}
		}}
	}
	f := newFixture(t, paddock.Config{
		Permissions: reportsNeedApproval, Middleware: []paddock.Middleware{wrap("outer"), wrap("inner")},
		Model: script.New(calls(write("/reports/a", "x")), done),
	})
	f.prompt("go", paddock.Interrupted)
	f.answer(paddock.Finished, approve)
	if want := []string{"outer write_file t", "inner write_file t"}; !slices.Equal(order, want) {
		t.Errorf("got %q, want %q", order, want)
	}
}

func TestLimitsEndTheRunWithTheReason(t *testing.T) {
	for phrase, test := range map[string]struct {
		limits paddock.Limits
		call   script.Call
		steps  int
	}{
		"limits.steps":      {paddock.Limits{Steps: 3}, write("/a", "x"), 3},
		"limits.tokens":     {paddock.Limits{Tokens: 250}, write("/a", "x"), 3},
		"same call 4 times": {paddock.Limits{}, read("/missing"), 4},
	} {
		t.Run(phrase, func(t *testing.T) {
			f := newFixture(t, paddock.Config{Limits: test.limits, Model: modelFunc{generate: func(context.Context, *llm.Request, func(llm.Delta)) (*llm.Message, error) {
				reply := calling(test.call)
				reply.Usage = llm.Usage{Input: 90, Output: 10}
				return reply, nil
			}}})
			for turn := 1; turn <= 2; turn++ {
				_, err := f.start(paddock.Request{Prompt: "go"}).Wait()
				if wantError(t, err, phrase); !errors.Is(err, paddock.ErrLimit) || len(f.results()) != turn*test.steps {
					t.Fatalf("%v after %d calls", err, len(f.results()))
				}
			}
			if thread := f.thread(); thread.Status != paddock.ThreadFailed || !strings.Contains(thread.Error, phrase) {
				t.Errorf("the thread is %s: %s", thread.Status, thread.Error)
			}
		})
	}
}

func TestTokenLimitAppliesToAModelThatReportsNoUsage(t *testing.T) {
	f := newFixture(t, paddock.Config{Limits: paddock.Limits{Tokens: 1000}, Model: script.New(calls(write("/a", strings.Repeat("word ", 1000))), done)})
	_, err := f.start(paddock.Request{Prompt: "go"}).Wait()
	wantError(t, err, "limits.tokens")
}

// stallingModel returns a model whose first call streams half a reply, closes
// the channel, and blocks until it is cancelled.
func stallingModel() (llm.Model, <-chan struct{}) {
	stalled, first := make(chan struct{}), true
	return modelFunc{generate: func(ctx context.Context, req *llm.Request, emit func(llm.Delta)) (*llm.Message, error) {
		if req.Messages[len(req.Messages)-1].Role == llm.Assistant {
			return nil, errors.New("the request ends in an assistant message")
		}
		if !first {
			return say("whole"), nil
		}
		first = false
		emit(llm.Delta{Text: "half "}) // a last letter is held back if a key in the environment begins with it
		close(stalled)
		<-ctx.Done()
		return nil, ctx.Err()
	}}, stalled
}

func TestCancelKeepsThePartialReply(t *testing.T) {
	model, stalled := stallingModel()
	f := newFixture(t, paddock.Config{Model: model})
	run := f.start(paddock.Request{Prompt: "go"})
	<-stalled
	if _, err := f.agent().Start(t.Context(), paddock.Request{Thread: threadID, Prompt: "me too"}); !errors.Is(err, paddock.ErrBusy) {
		t.Errorf("a second run got %v", err)
	}
	run.Cancel()
	f.wait(run, paddock.Cancelled)
	thread := f.thread()
	if last := thread.Messages[1]; last.Text() != "half " || last.Stop != llm.StopCancelled || !thread.Unfinished || thread.Status != paddock.ThreadIdle {
		t.Fatalf("the thread is %+v, ending in %+v", thread, last)
	}
	if result := f.prompt("", paddock.Finished); result.Text != "whole" {
		t.Errorf("continuing gave %q", result.Text)
	}
}

func TestARunIDMakesARequestSafeToRepeat(t *testing.T) {
	model, stalled := stallingModel()
	f := newFixture(t, paddock.Config{Model: model})
	req := paddock.Request{Prompt: "go", RunID: "r1"}
	run := f.start(req)
	<-stalled
	run.Suspend()
	f.wait(run, paddock.Suspended)
	for range 2 {
		if result := f.wait(f.start(req), paddock.Finished); result.Text != "whole" {
			t.Errorf("got %q", result.Text)
		}
	}
	if got := transcript(f.thread().Messages); got != "go\nwhole\n" {
		t.Errorf("the thread holds %q", got)
	}
}

func TestMemoryIsFreshOnEveryRun(t *testing.T) {
	dir, mounts := disk(t, map[string]string{"AGENTS.md": "indent: 2", "api/AGENTS.md": "NESTED-RULE", "api/a.go": "package api"})
	seen := new(spy)
	f := newFixture(t, paddock.Config{
		Mounts: mounts, Memory: []string{"/ws/AGENTS.md", "/ws/gone.md"}, Middleware: seen.middleware(),
		Model: script.New(calls(read("/ws/api/a.go")), done),
	})
	warnings := ""
	for event := range f.start(paddock.Request{Prompt: "one"}).Events(t.Context()) {
		warnings += event.Text
	}
	first := seen.last().System
	f.prompt("two", paddock.Finished)
	if seen.last().System != first || !strings.Contains(first, "indent: 2") || !strings.Contains(warnings, "/ws/gone.md") {
		t.Fatalf("the prompts differ, or lack the memory or the warning %q:\n%s", warnings, first)
	}
	if got := transcript(seen.last().Messages); strings.Count(got, "NESTED-RULE") != 1 || strings.Contains(got, "indent") {
		t.Errorf("want the folder's instructions once, and no others:\n%s", got)
	}
	put(t, filepath.Join(dir, "AGENTS.md"), "indent: 4")
	f.prompt("three", paddock.Finished)
	if !strings.Contains(seen.last().System, "indent: 4") || f.thread().Loaded.Memory[0].Content != "indent: 4" {
		t.Errorf("the change was missed:\n%s", seen.last().System)
	}
}

func TestTheStoreIsHiddenInsideAMount(t *testing.T) {
	dir, mounts := disk(t, nil)
	f := newFixture(t, paddock.Config{
		Mounts: mounts, Store: openSQLite(t, filepath.Join(dir, "paddock.db")),
		Model: script.New(calls(read("/ws/paddock.db"), write("/ws/paddock.db-wal", "x")), done),
	})
	f.prompt("go", paddock.Finished)
	f.wantAudit("call read_file deny", "call write_file deny")
}

func TestBadConfigurationsAreRefused(t *testing.T) {
	bump, _ := counter()
	nameless := tool.Func("no spaces", "", func(context.Context, struct{}) (string, error) { return "", nil })
	for phrase, cfg := range map[string]paddock.Config{
		`did you mean "write_file"`: {InterruptOn: map[string]paddock.Review{"writefile": {}}},
		`"maybe"`:                   {InterruptOn: map[string]paddock.Review{"ls": {Decisions: []paddock.DecisionType{"maybe"}}}},
		`did you mean "grep"`:       {DisableTools: []string{"grap"}},
		"two tools":                 {Tools: []tool.Tool{bump, bump}},
		"1 to 64":                   {Tools: []tool.Tool{nameless}},
		"relative":                  {Permissions: []policy.Rule{rule(policy.Read, policy.Deny, "relative/**")}},
		"negative":                  {Limits: paddock.Limits{Steps: -1}},
		"no description":            {Subagents: []paddock.Subagent{{Name: "s"}}},
		`"teleport"`:                {Subagents: []paddock.Subagent{{Name: "s", Description: "d", OnlyTools: []string{"teleport"}}}},
		`"type": "object"`:          {OutputSchema: json.RawMessage(`{"type":"array"}`)},
	} {
		cfg.Model = script.New()
		_, err := paddock.New(cfg)
		wantError(t, err, phrase)
	}
}

func TestBuiltInsCanBeSwitchedOffOrReplaced(t *testing.T) {
	seen, base := new(spy), "OUR BASE"
	ls := tool.Func("ls", "Ours.", func(context.Context, struct{}) (string, error) { return "replaced", nil })
	f := newFixture(t, paddock.Config{
		BasePrompt: &base, Tools: []tool.Tool{ls}, DisableGeneralPurpose: true, Middleware: seen.middleware(),
		DisableTools: []string{"delete", "glob", "grep", "write_todos", "edit_file"},
		Model:        script.New(calls(script.Call{Name: "ls"}, script.Call{Name: "delete"}), done),
	})
	f.prompt("go", paddock.Finished)
	f.wantResults("replaced", "!no tool")
	if tools := f.agent().Info().Tools; !slices.Equal(tools, []string{"ls", "read_file", "write_file"}) || strings.TrimSpace(seen.last().System) != base {
		t.Errorf("the tools are %q, and the prompt %q", tools, seen.last().System)
	}
}

func TestStructuredOutputIsValidatedWithABoundedRetry(t *testing.T) {
	type runway struct {
		Feet int `json:"feet"`
	}
	schema, err := paddock.SchemaFor[runway]()
	check(t, err)
	answer := func(feet any) script.Step { return calls(script.Call{Name: "final_answer", Args: args{"feet": feet}}) }

	f := newFixture(t, paddock.Config{OutputSchema: schema, Model: script.New(script.Step{Text: "It is long."}, answer("long"), answer(8006))})
	var got runway
	check(t, json.Unmarshal(f.prompt("go", paddock.Finished).Output, &got))
	if got.Feet != 8006 {
		t.Errorf("got %+v", got)
	}

	f = newFixture(t, paddock.Config{OutputSchema: schema, Model: script.New(answer("a"), answer("b"), answer("c"), answer(1))})
	result, err := f.start(paddock.Request{Prompt: "go"}).Wait()
	if wantError(t, err, "3 tries", "feet"); result.Output != nil {
		t.Errorf("a failed run gave %s", result.Output)
	}
}

func TestErrorsQuoteFilesToTheModelButNotToTheAuditLog(t *testing.T) {
	_, mounts := disk(t, map[string]string{"a": "one\n  MARK\n"})
	f := newFixture(t, paddock.Config{Mounts: mounts, Model: modelFunc{generate: func(_ context.Context, req *llm.Request, _ func(llm.Delta)) (*llm.Message, error) {
		if len(req.Messages) > 1 {
			return say("done"), nil
		}
		reply := calling(edit("/ws/a", "one\ntwo", "x"), edit("/ws/a", "one MARK", "x"), write("/ws/b", ""))
		reply.Calls[2].Malformed = `{"content": "MARK is not JSON`
		return reply, nil
	}}})
	f.prompt("go", paddock.Finished)
	f.wantResults("!MARK", "!MARK", "!MARK")
	for _, record := range f.audit() {
		if record.Detail == "" || strings.Contains(record.Detail, "MARK") {
			t.Errorf("the audit log says %q", record.Detail)
		}
	}
}

func TestNoListingNamesAHardLinkToADeniedFile(t *testing.T) {
	dir, mounts := disk(t, map[string]string{"vault/key": "x", "open": "x"})
	check(t, os.Link(filepath.Join(dir, "vault", "key"), filepath.Join(dir, "MARK")))
	f := newFixture(t, paddock.Config{Mounts: mounts, Permissions: []policy.Rule{rule(policy.Read, policy.Deny, "/ws/vault/**")}, Model: script.New(calls(
		script.Call{Name: "ls", Args: args{"path": "/ws"}},
		script.Call{Name: "glob", Args: args{"pattern": "*"}},
		script.Call{Name: "grep", Args: args{"pattern": "x"}},
	), done)})
	f.prompt("go", paddock.Finished)
	f.wantResults("/ws/open", "/ws/open", "/ws/open")
	if results := strings.Join(f.results(), "\n"); strings.Contains(results, "MARK") {
		t.Errorf("the results are %q", results)
	}
}

func TestOnlyANewSuccessResetsTheRepeatLimit(t *testing.T) {
	for want, content := range map[paddock.RunStatus]string{paddock.Failed: "aaaaaaaa", paddock.Finished: "abcdefgh"} {
		var steps []script.Step
		for _, letter := range content {
			steps = append(steps, calls(read("/missing"), write("/a", string(letter))))
		}
		newFixture(t, paddock.Config{Model: script.New(append(steps, done)...)}).prompt("go", want)
	}
}

func TestACallOfAnUnknownToolIsAuditedAsDenied(t *testing.T) {
	t.Parallel()
	f := newFixture(t, paddock.Config{Model: script.New(calls(script.Call{Name: "launch"}), done)})
	f.prompt("go", paddock.Finished)
	f.wantResults("!no tool named")
	f.wantAudit("call launch deny")
}
