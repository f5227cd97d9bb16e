package term

import (
	"context"
	"encoding/json"
	"flag"
	"iter"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/workspace"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // a default: -rapid.seed=0 is random
	m.Run()
}

func TestEscape(t *testing.T) {
	for text, want := range map[string]string{
		"a\x1b[2Jb\r\n\t": `a\x1b[2Jb\r` + "\n\t", "\u202egnp.exe": `\u202egnp.exe`, "\x9b\u009b\x7f": `\x9b\u009b\x7f`,
		"a\u200bb": `a\u200bb`, "naïve 日本語 \"q\" \\ 👩\u200d💻": "naïve 日本語 \"q\" \\ 👩\u200d💻",
	} {
		if got := Escape(text); got != want {
			t.Errorf("Escape(%q) = %q, want %q", text, got, want)
		}
	}
	if got := Line("a\n\tb"); got != `a\n\tb` {
		t.Errorf("Line gave %q", got)
	}
}

func hasControls(text string) bool {
	return !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool {
		return r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control)
	})
}

// oneDiff is a change set of one file.
type oneDiff string

func (d oneDiff) Changes(context.Context, string) iter.Seq2[workspace.Change, error] {
	return func(yield func(workspace.Change, error) bool) { yield(workspace.Change{}, nil) }
}

func (d oneDiff) Diff(context.Context, workspace.Change) (string, error) { return string(d), nil }

func TestAllTextIsEscaped(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"\x1b[2J", "\r", "\n", "\x9b", "\u009b", "\u202e", "\u2066", "\U000e0041", "\x00", "\b", "a", "é", "@@", "+"})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(pieces).Draw(t, "pieces"), "")
		args, _ := json.Marshal(map[string]any{"command": text, text: []string{text}})
		verdict := policy.Verdict{Mode: policy.Mode(rapid.IntRange(0, 2).Draw(t, "mode")), Rule: text}
		parts, call := []llm.Part{llm.Text(text)}, llm.ToolCall{ID: "1", Name: text, Args: args}

		var screen strings.Builder
		printer := Printer{Out: &screen, Stream: rapid.Bool().Draw(t, "stream")}
		for _, event := range []paddock.Event{
			{Type: paddock.EventDelta, Delta: &llm.Delta{Text: text}},
			{Type: paddock.EventMessage, Message: &llm.Message{Role: llm.Assistant, Parts: parts, Calls: []llm.ToolCall{call}}},
			{Type: paddock.EventOutput, Text: text},
			{Type: paddock.EventMessage, Subagent: text, Verdict: &verdict, Message: &llm.Message{Role: llm.Tool, CallID: "1", ToolName: text, Parts: parts, Failed: true}},
			{Type: paddock.EventTodos, Todos: []paddock.Todo{{Content: text}}},
			{Type: paddock.EventWarning, Text: text},
			{Type: paddock.EventJob, Job: &paddock.Job{ID: text, Command: text}},
			{Type: paddock.EventCustom, Value: args},
		} {
			printer.Print(event)
		}
		action := paddock.Action{Tool: text, Args: args, Description: text + ".", Verdict: verdict, Changes: new(workspace.ChangeSet)}
		action.Held, action.Output = rapid.Bool().Draw(t, "held"), text
		action.Dropped, action.DroppedCount = []policy.Verdict{{Path: text, Rule: text}}, 1
		commits := []workspace.GitCommit{{Hash: text, Subject: text, Author: text, Files: []workspace.GitFile{{Change: workspace.Change{Path: text}, Unseen: true}}}}
		action.Changes.Git = []workspace.GitChange{{Repository: text, Refs: []workspace.GitRef{{Name: text, From: text, To: text}}, Commits: commits, InProgress: text}}
		Card{Interrupt: &paddock.Interrupt{Subagent: text, Actions: []paddock.Action{action}}, Files: oneDiff(text)}.Write(t.Context(), &screen, Style{}, 0)

		var line strings.Builder
		var back string
		valid := strings.ToValidUTF8(text, "")
		if err := WriteJSON(&line, valid); err != nil || json.Unmarshal([]byte(line.String()), &back) != nil || back != valid {
			t.Fatalf("%q became the JSON %q (%v)", valid, &line, err)
		}
		if all := screen.String() + line.String(); hasControls(all) {
			t.Fatalf("a terminal would act on %q", all)
		}
	})
}

func TestCardShowsTheContentThatItsDiffDoesNot(t *testing.T) {
	action := paddock.Action{
		Tool: "write_file", Args: json.RawMessage(`{"content":"proposed"}`), Changes: &workspace.ChangeSet{Preview: make([]workspace.Change, 1)},
	}
	for diff, want := range map[oneDiff]bool{"The diff is withheld.\n": true, "--- a\n+++ b\n@@ -1 +1 @@\n+line\n": false} {
		var screen strings.Builder
		Card{Interrupt: &paddock.Interrupt{Actions: []paddock.Action{action}}, Files: diff}.Write(t.Context(), &screen, Style{}, 0)
		if strings.Contains(screen.String(), "\n  content: proposed") != want {
			t.Errorf("want the content shown = %v:\n%s", want, &screen)
		}
	}
}

func TestAFailedCommandIsMarked(t *testing.T) {
	for text, want := range map[string]string{
		"[Command failed with exit code 2]\n[a note]\nFAIL":                       "✗ execute  exit code 2",
		"[Command succeeded with exit code 0]\n[Command failed with exit code 2]": "✓ execute",
	} {
		if got := (Style{}).Result(llm.ToolCall{}, &llm.Message{ToolName: "execute", Parts: []llm.Part{llm.Text(text)}}, nil); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAFailureShowsItsReasonAndNotTheOutput(t *testing.T) {
	for text, want := range map[string]string{
		"Error: timed out\n[Command failed with exit code 124]\nError: the command's own": "✗ execute  Error: timed out",
		"A person rejected this call.\nDo not repeat it.":                                 "✗ execute  A person rejected this call.",
	} {
		result := &llm.Message{ToolName: "execute", Parts: []llm.Part{llm.Text(text)}, Failed: true}
		if got := (Style{}).Result(llm.ToolCall{}, result, nil); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
