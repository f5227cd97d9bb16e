package engine_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/provider/providertest"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/anthropic"
	"github.com/paddock/paddock/llm/openai"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/tool"
)

var dump = tool.Func("dump", "Returns many lines.", func(_ context.Context, in struct {
	Lines int `json:"lines"`
}) (string, error) {
	var text strings.Builder
	for i := range in.Lines {
		fmt.Fprintf(&text, "line %d of the dump, é\n", i)
	}
	return text.String(), nil
}, tool.ReadOnly())

func dumping(lines int) script.Call { return script.Call{Name: "dump", Args: args{"lines": lines}} }

// longTask returns a model that takes the given number of steps, with small and
// large results, and writes a summary when asked.
func longTask(t *testing.T, steps int) providertest.Func {
	step := 0
	return func(req *llm.Request) *llm.Message {
		if len(req.Tools) == 0 {
			return say("SUMMARY")
		}
		if view := transcript(req.Messages); !strings.Contains(view, "THE REQUEST") || strings.Contains(view, "SUMMARY") && !strings.Contains(view, "- [completed] plan it\n- [pending] do it\n") {
			t.Errorf("step %d has lost the request or the plan:\n%s", step, view)
		}
		step++
		switch {
		case step > steps:
			return say("finished")
		case step == 1:
			return calling(script.Call{Name: "write_todos", Args: args{"todos": []args{{"content": "plan it", "status": "completed"}, {"content": "do it", "status": "pending"}}}})
		case step%97 == 0:
			return calling(slices.Repeat([]script.Call{dumping(400)}, 10)...)
		case step%41 == 0:
			return calling(dumping(20_000))
		case step%53 == 0:
			return calling(write("/big", strings.Repeat("a long line to write\n", 2_000)), read("/big"))
		case step%2 == 0:
			return calling(write("/notes", fmt.Sprintf("STEP-%d %s", step, strings.Repeat("note ", 100))))
		}
		return calling(read("/notes"))
	}
}

func TestALongTaskNeverOverflows(t *testing.T) {
	for name, test := range map[string]struct {
		api                       providertest.API
		steps, window, configured int
	}{
		"2,000 steps in 16,000 tokens": {providertest.Chat, 2_000, 16_000, 16_000},
		"8,000 tokens":                 {providertest.Responses, 200, 8_000, 8_000},
		"8,000 tokens, not configured": {providertest.Chat, 200, 8_000, 0},
		"signed thinking":              {providertest.Anthropic, 200, 24_000, 24_000},
		"a million tokens":             {providertest.Chat, 100, 1_000_000, 1_000_000},
	} {
		t.Run(name, func(t *testing.T) {
			if test.steps > 200 || test.window > 8_000 {
				testenv.SkipIfShort(t, "thousands of requests, or large ones")
			}
			server := providertest.Start(t, providertest.Config{API: test.api, Window: test.window, Model: longTask(t, test.steps), Thinking: test.api == providertest.Anthropic})
			model, err := openai.Compatible(openai.Config{Model: "local", BaseURL: server.URL, ContextWindow: test.configured})
			switch test.api {
			case providertest.Responses:
				model, err = openai.New(openai.Config{Model: "small", BaseURL: server.URL, APIKey: "test", ContextWindow: test.configured})
			case providertest.Anthropic:
				model, err = anthropic.New(anthropic.Config{Model: "claude-sonnet-4-6", BaseURL: server.URL, APIKey: "test", ContextWindow: test.configured})
			}
			check(t, err)
			f := newFixture(t, paddock.Config{Model: model, Tools: []tool.Tool{dump}})
			if result := f.prompt("THE REQUEST", paddock.Finished); result.Text != "finished" {
				t.Fatalf("it ended with %q", result.Text)
			}
			if overflows := server.Stats().Overflows; (overflows > 0) != (test.configured == 0) || overflows > 10 {
				t.Errorf("%d requests overflowed", overflows)
			}

			thread := f.thread()
			_, compacted := thread.Files["/conversation_history/0001.md"]
			if len(thread.Messages) < 2*test.steps || compacted != (test.window < 1_000_000) {
				t.Fatalf("the thread holds %d messages; compacted: %v", len(thread.Messages), compacted)
			}
			if history := f.file("/conversation_history/0001.md"); compacted && !strings.Contains(history, "STEP-2 note") {
				t.Errorf("the history lacks the first steps:\n%s", history)
			}
		})
	}
}

func TestThePrefixIsStableBetweenCompactions(t *testing.T) {
	seen, play := new(spy), longTask(t, 100)
	f := newFixture(t, paddock.Config{Tools: []tool.Tool{dump}, Middleware: seen.middleware(), Model: modelFunc{16_000, play.Generate}})
	f.prompt("THE REQUEST", paddock.Finished)
	extended := 0
	for i, req := range seen.requests[1:] {
		previous := seen.requests[i]
		if len(req.Tools) == 0 || len(previous.Tools) == 0 {
			continue
		}
		if extended++; req.System != previous.System || !slices.Equal(req.Messages[:len(previous.Messages)], previous.Messages) {
			t.Fatalf("request %d does not extend the one before", i+1)
		}
	}
	if extended < 80 || extended == 100 {
		t.Errorf("%d of 100 requests extended the one before", extended)
	}
}

func TestOffloadedTextStaysReadableUnderAnyRules(t *testing.T) {
	seen := new(spy)
	prompt := strings.Repeat("a very long prompt\n", 20_000) + "PROMPT-END"
	f := newFixture(t, paddock.Config{
		Permissions: []policy.Rule{rule(policy.Read|policy.Write, policy.Deny, "/**")}, Tools: []tool.Tool{dump}, Middleware: seen.middleware(),
		Model: script.New(calls(dumping(50_000)), calls(
			script.Call{Name: "grep", Args: args{"pattern": "line 25000 ", "path": "/large_tool_results", "output_mode": "content"}},
			write("/large_tool_results/forged", "x"),
		), done),
	})
	f.prompt(prompt, paddock.Finished)
	f.wantResults("line 49999 of the dump", "line 25000 of the dump", "!")
	thread, view := f.thread(), transcript(seen.last().Messages)
	if len(view) > 10_000 || !strings.Contains(view, "PROMPT-END") || thread.Messages[0].Text() != prompt {
		t.Errorf("the model saw %d bytes, and the thread keeps %d", len(view), len(thread.Messages[0].Text()))
	}
	f.wantFile("/conversation_history/prompt-"+thread.Messages[0].ID+".md", prompt)
}

func TestCompactOnRequest(t *testing.T) {
	seen := new(spy)
	f := newFixture(t, paddock.Config{Middleware: seen.middleware(), Model: modelFunc{generate: longTask(t, 4).Generate}})
	f.prompt("THE REQUEST", paddock.Finished)
	check(t, f.agent().Compact(t.Context(), threadID))
	f.prompt("and then?", paddock.Finished)
	if view := seen.last().Messages; len(view) != 2 || !strings.Contains(view[0].Text(), "SUMMARY") {
		t.Errorf("the model saw:\n%s", transcript(view))
	}
}

func TestAWindowTooSmallForThePromptSaysSo(t *testing.T) {
	f := newFixture(t, paddock.Config{Model: modelFunc{window: 1_000}})
	_, err := f.start(paddock.Request{Prompt: "go"}).Wait()
	wantError(t, err, "1000 tokens is too small", "larger window")
}

func TestAConfiguredWindowReplacesALearnedOne(t *testing.T) {
	refused, summaries := false, 0
	model := modelFunc{generate: func(_ context.Context, req *llm.Request, _ func(llm.Delta)) (*llm.Message, error) {
		if len(req.Tools) == 0 {
			summaries++
		} else if !refused {
			refused = true
			return nil, llm.ErrContextOverflow
		}
		return say("ok"), nil
	}}
	f, long := newFixture(t, paddock.Config{Model: model}), strings.Repeat("word ", 4_000)
	f.prompt(long, paddock.Finished)

	model.window, summaries = 200_000, 0
	f.cfg.Model = model
	f.prompt(long+long, paddock.Finished)
	f.prompt(long+long, paddock.Finished)
	for path := range f.thread().Files {
		if summaries > 0 || strings.Contains(path, "prompt-") {
			t.Fatalf("the old window still applies: %d summaries, and %s", summaries, path)
		}
	}
}

func TestFolderInstructionsFitASmallWindow(t *testing.T) {
	_, mounts := disk(t, map[string]string{"pkg/AGENTS.md": strings.Repeat("Keep it simple.\n", 1_500), "pkg/a": "CONTENT"})
	seen, play := new(spy), script.New(calls(read("/ws/pkg/a")), done)
	f := newFixture(t, paddock.Config{Mounts: mounts, Middleware: seen.middleware(), Model: modelFunc{8_000, play.Generate}})
	f.prompt("go", paddock.Finished)
	wantResults(t, resultsOf(seen.last().Messages), "CONTENT")
	f.wantResults("lines were loaded")
}

func TestFolderInstructionsDoNotDisplaceToolResults(t *testing.T) {
	long, tree := strings.Repeat("Keep it simple.\n", 300), map[string]string{"a/b/c/d/e/f/AGENTS.md": "THE SHORT RULE", "a/b/c/d/e/f/file": "CONTENT"}
	var wide []script.Call
	for _, dir := range []string{"a", "a/b", "a/b/c", "a/b/c/d", "a/b/c/d/e", "1", "2", "3", "4", "5", "6"} {
		tree[dir+"/AGENTS.md"], tree[dir+"/file"] = long, "CONTENT"
		wide = append(wide, read("/ws/"+dir+"/file"))
	}
	_, mounts := disk(t, tree)
	for want, step := range map[string]script.Step{"THE SHORT RULE": calls(read("/ws/a/b/c/d/e/f/file")), "Keep it simple.": calls(wide[5:]...)} {
		seen, play := new(spy), script.New(step, done)
		newFixture(t, paddock.Config{Mounts: mounts, Middleware: seen.middleware(), Model: modelFunc{8_000, play.Generate}}).prompt("go", paddock.Finished)
		if view := transcript(seen.last().Messages); len(seen.requests) != 2 || strings.Count(view, "CONTENT") != len(step.Calls) || !strings.Contains(view, want) {
			t.Errorf("after %d requests the model saw:\n%s", len(seen.requests), view)
		}
	}
}
