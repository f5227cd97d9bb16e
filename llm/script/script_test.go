package script_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/script"
)

func Example() {
	model := script.New(script.Step{Text: "Looking.", Calls: []script.Call{{Name: "ls", Args: map[string]any{"path": "/"}}}})
	prompt := &llm.Message{Role: llm.User, Parts: []llm.Part{llm.Text("What is here?")}}
	reply, _ := model.Generate(context.Background(), &llm.Request{Messages: []*llm.Message{prompt}}, nil)
	fmt.Println(model.Info().Name, reply.Text(), reply.Calls[0].Name, string(reply.Calls[0].Args))
	// Output: script:inline Looking. ls {"path":"/"}
}

const file = `scripts:
  - when: Review
    steps: [{text: reviewed}]
steps:
  - text: one
    calls:
      - name: write_file
        args:
          content: |
            a <b>
            c
          n: [1, {deep: true}]
  - text: wrote
    if_failed: {text: refused}
  - {text: a b c, delay: 1s, word_delay: 10ms}
`

func parse(t *testing.T, text string) llm.Model {
	t.Helper()
	model, err := script.Parse("dir/demo.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return model
}

func user(id, text string) *llm.Message {
	return &llm.Message{ID: id, Role: llm.User, Parts: []llm.Part{llm.Text(text)}}
}

func ask(t *testing.T, model llm.Model, messages ...*llm.Message) *llm.Message {
	t.Helper()
	reply, err := model.Generate(t.Context(), &llm.Request{Messages: messages}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

func TestNextStep(t *testing.T) {
	prompt, summary := user("1", "go"), user("note-summary-1", "a review of what happened")
	first, reviewed := ask(t, parse(t, file), prompt), ask(t, parse(t, file), user("1", "review"))
	ok, failed := &llm.Message{Role: llm.Tool}, &llm.Message{Role: llm.Tool, Failed: true}
	for _, c := range []struct {
		name, want string
		history    []*llm.Message
	}{
		{"after a result", "wrote", []*llm.Message{prompt, first, ok}},
		{"after any failure", "refused", []*llm.Message{prompt, first, failed, ok, user("note-1", "review")}},
		{"a new prompt", "one", []*llm.Message{prompt, first, failed, user("2", "again")}},
		{"a phrase", "reviewed", []*llm.Message{user("1", "please REVIEW this")}},
		{"after compaction", "wrote", []*llm.Message{summary, first, ok}},
		{"a cancelled reply", "wrote", []*llm.Message{prompt, first, ok, {Role: llm.Assistant, Stop: llm.StopCancelled}}},
		{"a history built by hand", "wrote", []*llm.Message{prompt, {Role: llm.Assistant}, ok}},
		{"past the end", "script has ended", []*llm.Message{prompt, reviewed}},
		{"no prompt", "cannot summarise", []*llm.Message{summary}},
		{"earlier history is not read", "wrote", []*llm.Message{nil, first, ok}},
	} {
		if got := ask(t, parse(t, file), c.history...).Text(); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
	only := script.Choose(script.Script{When: "audit", Steps: []script.Step{{Text: "x"}}})
	if got := ask(t, only, prompt).Text(); !strings.Contains(got, `["audit"]`) {
		t.Errorf("an unknown prompt got %q", got)
	}
}

func TestFileEncodings(t *testing.T) {
	want := llm.ToolCall{ID: "call_1_1", Name: "write_file", Args: []byte(`{"content":"a <b>\nc\n","n":[1,{"deep":true}]}`)}
	asJSON := "{\n\t\"steps\": [{\"calls\": [{\"name\": \"write_file\", \"args\": " + string(want.Args) + "}]}]\n}"
	for _, text := range []string{file, "\uFEFF" + strings.ReplaceAll(file, "\n", "\r\n"), "# A demo.\n---\n" + file + "\n\n", asJSON} {
		model := parse(t, text)
		if got := ask(t, model, user("1", "go")).Calls[0]; !reflect.DeepEqual(got, want) || model.Info().Name != "script:demo.yaml" {
			t.Errorf("%.20q: %s gave %s", text, model.Info().Name, got)
		}
	}
}

func TestMistakesNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"steps:\n  - text: a\n  - txt: b\n":                   `s.yaml:3: unknown field "txt"`,
		"steps:\n  - text: a\n    text: b\n":                  "s.yaml:3: ",
		"steps:\n  - text: a\n  - calls:\n      - args: {}\n": "s.yaml:4: the call needs the name",
		"steps:\n  - calls:\n      - {name: ls, args: [1]}\n": "s.yaml:3: args must map",
		"steps:\n  - text: a\n    delay: soon\n":              "s.yaml:3: ",
		"steps:\n  - text: a\n    delay: 5\n":                 "s.yaml:3: ",
		"steps:\n  - text: a\n    delay: -1s\n":               "s.yaml:2: a delay cannot be negative",
		"scripts:\n  - steps: [{text: a}]\n":                  "s.yaml:2: a script needs a phrase",
		"steps:\n  - &a {text: a}\n  - *a\n":                  "s.yaml:3: aliases",
		"steps: [{text: a}]\n---\nsteps: [{text: b}]\n":       "s.yaml:3: a second document",
		"steps:\n  - text: \"a\n":                             "s.yaml:2: ",
		"# nothing\n":                                         "s.yaml: the file has no steps",
	} {
		if _, err := script.Parse("s.yaml", []byte(text)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
	if _, err := script.New(script.Step{Calls: []script.Call{{}}}).Generate(t.Context(), &llm.Request{}, nil); err == nil {
		t.Error("a call without a name was played")
	}
}

func TestDelays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		req := &llm.Request{Messages: []*llm.Message{user("1", "go"), {Role: llm.Assistant}, {Role: llm.Assistant}}}
		ctx, cancel := context.WithTimeout(t.Context(), 1015*time.Millisecond)
		defer cancel()
		var words []string
		_, err := parse(t, file).Generate(ctx, req, func(d llm.Delta) { words = append(words, d.Text) })
		if !errors.Is(err, context.DeadlineExceeded) || strings.Join(words, "|") != "a |b " {
			t.Errorf("got %q, %v", words, err)
		}
	})
}
