//go:build unix

package main

import (
	"bytes"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/provider/providertest"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/llm"
)

// A puppet is a model whose every reply the test gives.
type puppet struct {
	*testing.T
	requests chan *llm.Request
	replies  chan *llm.Message
}

// puppetFolder returns a project with a puppet for its model. Its writes need approval.
func puppetFolder(t *testing.T, files map[string]string) (*folder, puppet) {
	t.Parallel()
	p := puppet{t, make(chan *llm.Request, 1), make(chan *llm.Message, 1)}
	server := providertest.Start(t, providertest.Config{API: providertest.Chat, Model: providertest.Func(func(req *llm.Request) *llm.Message {
		p.requests <- req
		select {
		case reply := <-p.replies:
			return reply
		case <-t.Context().Done():
			return &llm.Message{Role: llm.Assistant}
		}
	})})
	files["paddock.yaml"] = "model: {name: 'ollama:m', images: true, base_url: '" + server.URL + `'}
mounts: {/w: {disk: .}}
commands: [/w/commands]
skills: [/w/skills]
permissions: [{operations: [read], paths: [/**/.env], mode: deny}, {operations: [write], paths: [/w/**], mode: interrupt}]`
	f := newFolder(t, files)
	f.output("trust")
	return f, p
}

// gets waits for a request, and checks that its last message contains each of want.
func (p puppet) gets(want ...string) *llm.Message {
	p.Helper()
	messages := (<-p.requests).Messages
	last := messages[len(messages)-1]
	for _, text := range want {
		if !strings.Contains(last.Text(), text) {
			p.Fatalf("the model got %q, want %q in it", last.Text(), text)
		}
	}
	return last
}

func (p puppet) says(text string) {
	p.replies <- &llm.Message{Role: llm.Assistant, Parts: []llm.Part{llm.Text(text)}}
}

func (p puppet) calls(id, tool, args string) {
	p.replies <- &llm.Message{Role: llm.Assistant, Calls: []llm.ToolCall{{ID: id, Name: tool, Args: []byte(args)}}}
}

func TestChatSendsAMessageDuringARun(t *testing.T) {
	testenv.SkipIfShort(t, "waits for the keyboard to be idle before the approval")
	f, model := puppetFolder(t, map[string]string{})
	w := f.chat(100, 30, "--thread", "t")
	send := func(text string) {
		w.Helper()
		w.press(text + "\r")
		w.shows("Next: " + text)
		w.until("the message to be stored", func(string) bool { return strings.Contains(f.output("threads", "show", "t"), text) })
	}
	w.press("go\r")
	model.gets("go")
	send("before a step")
	model.calls("1", "ls", `{"path": "/w"}`)
	model.gets("before a step")
	w.see("✓ ls /w", "> before a step")

	send("before a pause")
	model.calls("2", "write_file", `{"file_path": "/w/a", "content": "new"}`)
	w.shows("Type a letter")
	w.press("a sentence at the prompt\r")
	w.shows("Next: before a pause\nNext: a sentence at the prompt")
	f.wantFile("a", "")
	w.choose("a")
	// The run may take its next step before the second message is passed on.
	if !strings.Contains(model.gets().Text(), "a sentence") {
		model.says("One moment.")
		model.gets("a sentence")
	}
	w.see("> before a pause", "> a sentence at the prompt")

	send("before the end")
	model.says("Finished.")
	model.gets("before the end")
	send("before a stop")
	w.press("/cost\rbehind a command\r\x03")
	w.see("Finished.", "> before the end", "> before a stop", "Stopped")
	w.shows("> /cost\n  behind a command")
	want := []string{"go", "before a step", "before a pause", "a sentence at the prompt", "before the end", "before a stop"}
	if got := f.prompts("t"); !slices.Equal(got, want) || strings.Contains(w.text(), "Next:") {
		t.Errorf("the thread holds %q, and the window:\n%s", got, w.text())
	}
}

func TestChatCompletesAndAttachesMentions(t *testing.T) {
	var picture bytes.Buffer
	if err := png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))); err != nil {
		t.Fatal(err)
	}
	f, model := puppetFolder(t, map[string]string{
		"src/my notes.md": "the notes", "src/shot.png": picture.String(), "src/.env": "hidden", "src/built.o": "", ".gitignore": "*.o\n",
	})
	w := f.chat(100, 30)
	w.press("see @src/")
	w.shows("› src/shot.png\n  src/my notes.md\n")
	if text := w.text(); strings.Contains(text, ".env") || strings.Contains(text, "built.o") {
		t.Errorf("a denied or ignored file is offered:\n%s", text)
	}
	w.press("\x1b[B\rand @SHOT\t\r")
	got := model.gets(`see @"src/my notes.md" and @src/shot.png`, "the notes")
	if !slices.ContainsFunc(got.Parts, func(part llm.Part) bool { return part.Kind == llm.ImagePart }) {
		t.Errorf("the model got no image: %v", got.Parts)
	}
	model.says("Seen.")
	w.see("Seen.")
	w.until("the run to end", func(text string) bool { return !strings.Contains(text, "Ctrl-C stops") })

	w.press("and @src/.env too\r")
	w.see("the prompt was not sent")
	w.shows("> and @src/.env too\n")
	if err := os.WriteFile(filepath.Join(f.dir, "later.txt"), nil, 0o644); err != nil {
		t.Fatal(err)
	}
	w.press("\x03@late")
	w.shows("› later.txt")
}

func TestChatRunsCustomCommandsAndSkills(t *testing.T) {
	f, model := puppetFolder(t, map[string]string{
		"commands/fix.md":        "---\ndescription: Fix an issue\nargument-hint: NUMBER\n---\nFix issue $ARGUMENTS.\n",
		"commands/undo.md":       "Hidden by the built-in command.\n",
		"commands/git/push.md":   "Push it.\n",
		"skills/review/SKILL.md": "---\nname: review\ndescription: Review changes\n---\nRead every line.\n",
	})
	w := f.chat(100, 40)
	w.press("/help\r")
	w.see("/fix NUMBER", "Fix an issue", "/git:push", "/review", "skill: Review changes", "Shift-Tab")
	w.press("/f\t12\r/review\r/push\r/undo\r/revew\r")
	for _, want := range []string{"Fix issue 12.", "Read every line.", "Push it."} {
		model.gets(want)
		model.says("Done.")
	}
	w.see("> /fix 12", "nothing to undo", "did you mean /review?")
	w.leave()
}

func TestChatRunsAShellCommand(t *testing.T) {
	f := sandboxedFolder(t, "steps: [{text: The model was called.}]")
	w := f.chat(100, 30)
	w.press("!echo $((6*7)); echo new | tee a locked\r")
	w.see("│ 42", "Approval needed", "/w/locked, by rule 1")
	f.wantFile("a", "")
	w.choose("a")
	w.see("Files changed")
	f.wantFile("a", "new\n")
	f.wantFile("locked", "")
	w.press("/undo\r!\r")
	w.see("Undone", "there is no command")
	f.wantFile("a", "")
	w.leave()
	if strings.Contains(w.text(), "The model was called") {
		t.Errorf("the window holds:\n%s", w.text())
	}
}

func TestChatAttachesMentionsDuringARun(t *testing.T) {
	f, model := puppetFolder(t, map[string]string{"notes.md": "the notes", ".env": "hidden"})
	w := f.chat(200, 30, "--thread", "t")
	send := func(text string) {
		w.Helper()
		w.press(text + "\r")
		w.until("the message to be stored", func(string) bool { return strings.Contains(f.output("threads", "show", "t"), text) })
		model.says("Noted.")
	}
	w.press("go\r")
	model.gets("go")
	send("see @notes.md too")
	model.gets("see @notes.md too", "the notes")
	send("and @.env too")
	if got := model.gets("and @.env too").Text(); strings.Contains(got, "hidden") {
		t.Errorf("the model got a denied file: %q", got)
	}
	model.says("Finished.")
	w.see("warning: Your message was passed on with nothing attached", "Finished.")
	w.leave()
	if got, want := f.prompts("t"), []string{"go", "see @notes.md too", "and @.env too"}; !slices.Equal(got, want) {
		t.Errorf("the thread holds %q, want %q", got, want)
	}
	if log := f.output("audit", "--json"); strings.Count(log, `"mention"`) != 2 {
		t.Errorf("want both mentions in the audit log:\n%s", log)
	}
}
