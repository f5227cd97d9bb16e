//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/provider/providertest"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/sandbox"
)

// A window runs the chat in an emulated terminal, which holds what a user would see.
type window struct {
	*testing.T
	cmd    *exec.Cmd
	tty    *os.File
	closed chan struct{}

	mu       sync.Mutex
	emulator *vt.Emulator
	raw      []byte
	seen     []string
}

func (f *folder) chat(columns, rows int, args ...string) *window {
	w := &window{T: f.T, cmd: f.command(append([]string{"chat"}, args...)...), closed: make(chan struct{}), emulator: vt.NewEmulator(columns, rows)}
	var err error
	if w.tty, err = pty.StartWithSize(w.cmd, &pty.Winsize{Cols: uint16(columns), Rows: uint16(rows)}); err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { w.tty.Close() })
	go io.Copy(io.Discard, w.emulator) //nolint:errcheck // its answers to queries, which must not block it
	go func() {
		defer close(w.closed)
		_, _ = io.Copy(w, w.tty) // it ends with an error when the command does
	}()
	w.see("Enter sends")
	return w
}

func (w *window) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.raw = append(w.raw, p...)
	return w.emulator.Write(p)
}

// text returns the scrollback and the screen.
func (w *window) text() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	var lines []string
	for _, line := range w.emulator.Scrollback().Lines() {
		lines = append(lines, line.String())
	}
	lines = append(lines, strings.Split(w.emulator.String(), "\n")...)
	for i, line := range lines {
		lines[i] = strings.TrimRight(line, " ")
	}
	return strings.Join(lines, "\n")
}

// shows waits for text to appear after everything in w.seen. It searches from the
// start each time, because a line may first appear in the live area, which moves
// and is redrawn.
func (w *window) shows(want string) {
	w.Helper()
	parts := append(slices.Clip(w.seen), want)
	w.until(fmt.Sprintf("%q", parts), func(text string) bool { return containsInOrder(text, parts) })
}

// until waits for the window's text to meet a condition.
func (w *window) until(what string, met func(text string) bool) {
	w.Helper()
	for deadline := time.Now().Add(time.Minute); !met(w.text()); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.Fatalf("still waiting for %s in:\n%s", what, w.text())
		}
	}
}

func containsInOrder(text string, parts []string) bool {
	for _, part := range parts {
		var found bool
		if _, text, found = strings.Cut(text, part); !found {
			return false
		}
	}
	return true
}

// see is like shows, for lines of the transcript. Later searches must find these lines too.
func (w *window) see(lines ...string) {
	w.Helper()
	for _, line := range lines {
		w.shows(line)
		w.seen = append(w.seen, line)
	}
}

func (w *window) press(keys string) {
	w.Helper()
	if _, err := w.tty.WriteString(keys); err != nil {
		w.Fatal(err)
	}
}

func (w *window) paste(text string) { w.press("\x1b[200~" + text + "\x1b[201~") }

// choose answers the approval that is asked next.
func (w *window) choose(key string) {
	w.Helper()
	w.shows("Type a letter")
	w.press(key + "\r")
	w.see("[l]ater? " + key)
}

func (w *window) leave() {
	w.Helper()
	w.press("/exit\r")
	w.see("> /exit")
	<-w.closed
	if err := w.cmd.Wait(); err != nil {
		w.Fatalf("%v:\n%s", err, w.text())
	}
}

func (f *folder) messages(thread string) []*llm.Message {
	f.Helper()
	var state struct{ Messages []*llm.Message }
	if err := json.Unmarshal([]byte(f.output("threads", "show", "--json", "--", thread)), &state); err != nil {
		f.Fatal(err)
	}
	return state.Messages
}

func (f *folder) prompts(thread string) (prompts []string) {
	f.Helper()
	for _, message := range f.messages(thread) {
		if message.Role == llm.User && !paddock.IsNote(message) {
			prompts = append(prompts, message.Text())
		}
	}
	return prompts
}

func scriptedFolder(t *testing.T, script string) *folder {
	t.Parallel()
	return newFolder(t, map[string]string{
		"paddock.yaml": "model: script:model.yaml\nmounts: {/w: {disk: .}}\nmemory: [/w/AGENTS.md]\npermissions: [{operations: [read], paths: [/**/.env], mode: deny}]",
		"model.yaml":   script,
		"AGENTS.md":    "Be brief.\x1b]0;title\a\n",
	})
}

func TestChatApprovesShowsAndUndoes(t *testing.T) {
	f := approvalFolder(t)
	w := f.chat(100, 30, "--thread", "t")
	w.press("go\r")
	w.see("> go", "rule 1 (interrupt write /w/**)", "-old", "+new")
	w.shows("Type a letter")
	w.press("\r")
	w.see("Type one of")
	f.wantFile("a.txt", "old\n")
	w.choose("a")
	w.see("✓ write_file /w/a.txt  reviewed", "Written.", "Files changed")
	f.wantFile("a.txt", "new\n")

	w.press("/di\t\r")
	w.see("> /diff", "-old\n+new")
	write := func(text string) {
		if err := os.WriteFile(filepath.Join(f.dir, "a.txt"), []byte(text), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	write("mine\n")
	w.press("/undo\r")
	w.see("nothing was undone", "/w/a.txt")
	write("new\n")
	w.press("/undo\r/undo\r/dif\r")
	w.see("Undone: 1 restored, 0 removed. That was turn 1.\n  restored /w/a.txt", "nothing to undo", "did you mean /diff?")
	f.wantFile("a.txt", "old\n")
	w.press("/redo\r/redo\r")
	w.see("Redone: 1 restored", "nothing to redo")
	w.press("/undo 1\r/undo 1\r")
	w.see("turn 1 has no changes left")
	w.press("/undo one\r")
	w.see(`"one" is not a turn`)
	f.wantFile("a.txt", "old\n")
	w.leave()
	w.see("paddock chat --thread t")
	if raw := string(w.raw); strings.Contains(raw, "\x1b[?1049h") || !strings.Contains(raw, "\x1b[31m-old") {
		t.Errorf("want colour, and no alternate screen: %q", raw)
	}
}

func TestChatShowsAWebhooksWarning(t *testing.T) {
	testenv.SkipIfShort(t, "waits for the keyboard to be idle before the approval")
	f := approvalFolder(t)
	receiver := httptest.NewServer(http.NotFoundHandler())
	defer receiver.Close()
	managed := filepath.Join(f.dir, "managed.yaml")
	if err := os.WriteFile(managed, []byte("webhooks: [{url_env: HOOK, format: slack}]"), 0o644); err != nil {
		t.Fatal(err)
	}
	f.env = append(f.env, "HOOK="+receiver.URL, "PADDOCK_MANAGED_CONFIG="+managed)
	w := f.chat(100, 30, "--thread", "t")
	w.press("go\r")
	w.shows("status 404; paddock serve\nwould try again") // the terminal itself would break the line within a word
	w.choose("a")
	w.see("Written.")
	w.leave()
}

func TestChatRejectsRespondsAndEdits(t *testing.T) {
	testenv.SkipIfShort(t, "waits for the keyboard to be idle before each approval")
	f := approvalFolder(t)
	f.env = append(f.env, `EDITOR=sh -c 'echo Editing; read line; echo "$line" >> "$0"'`)
	w := f.chat(100, 30, "--thread", "t")
	for key, prompt := range map[string]string{"r": "Why?", "s": "Your answer"} {
		w.press("go\r")
		w.choose(key)
		w.shows(prompt)
		w.paste("reason " + key)
		w.press("\r")
		w.see("write_file /w/a.txt")
		f.wantFile("a.txt", "old\n")
		if !strings.Contains(f.output("threads", "show", "t", "--json"), "reason "+key) {
			t.Errorf("the model was not told reason %s", key)
		}
	}
	w.press("go\r")
	w.choose("e")
	w.see("Editing")
	w.press("typed in the editor\r")
	w.see("Files changed")
	f.wantFile("a.txt", "new\ntyped in the editor\n")
	w.leave()
}

func TestChatGrantsUntilRevoked(t *testing.T) {
	testenv.SkipIfShort(t, "waits for the keyboard to be idle before each approval")
	f := approvalFolder(t)
	w := f.chat(100, 30, "--thread", "t")
	w.press("go\r")
	w.see("allows: write_file on /w/a.txt")
	w.choose("t")
	w.press("/undo\rgo\r/grants\r")
	w.see("Undone", "Written.", "1  write_file on /w/a.txt")
	f.wantFile("a.txt", "new\n")
	w.press("/undo\r/revoke 1\rgo\r")
	w.see("Revoked")
	w.choose("l")
	w.see("Paused")
	f.wantFile("a.txt", "old\n")
	w.leave()
	if log := f.output("audit", "--json"); !strings.Contains(log, "granted for the rest") || !strings.Contains(log, `"revoke"`) {
		t.Errorf("the grant was not audited:\n%s", log)
	}

	w = f.chat(100, 30, "--continue")
	w.see("Thread t", "> go", "Approval needed")
	w.choose("a")
	w.see("✓ write_file /w/a.txt")
	f.wantFile("a.txt", "new\n")
	w.leave()
}

func TestChatKeysTypedAheadOrPastedAnswerNothing(t *testing.T) {
	f := approvalFolder(t)
	w := f.chat(100, 30)
	w.press("go\ra\r\ta\r")
	w.shows("Type a letter")

	w.paste("a\r")
	w.shows("Tab answers")
	w.press("t\r") // the draft has the keys, however long the pause
	w.shows("Next: a …")
	w.press("half a thought")
	w.shows("Tab answers the approval; your text is kept.\n> half a thought")
	w.press("\t")
	w.choose("l")
	w.see("Paused")
	w.shows(" a\n  t\n  half a thought")
	// Depending on when the run paused, each "a" was delivered, is waiting, or is in the draft.
	w.until("all three to be kept", func(text string) bool {
		return len(regexp.MustCompile(`(?m)^(> |Next: |  )a$`).FindAllString(text, -1)) == 3
	})
	f.wantFile("a.txt", "old\n")
}

func TestChatInterruptStopsTheRunAndKeepsTheThread(t *testing.T) {
	testenv.SkipIfShort(t, "waits for the keyboard to be idle before each approval")
	f := approvalFolder(t)
	w := f.chat(100, 30, "--thread", "-t")
	w.press("slow\r")
	w.shows("Thinking") // the line has no end yet
	w.press("\x03")
	w.see("Thinking", "Stopped. The thread is kept")
	w.press("go\r")
	w.shows("Type a letter")
	w.press("\x03")
	w.see("Paused")
	w.press("/resume\r")
	w.choose("a")
	w.see("Files changed")
	w.press("\x03")
	w.shows("Ctrl-C again")
	w.press("\x03")
	w.see("paddock chat --thread -t")
	if got := fmt.Sprint(f.prompts("-t")); got != "[slow go]" {
		t.Errorf("the thread holds %s", got)
	}
}

func TestChatShowsARefusalAsAnError(t *testing.T) {
	t.Parallel()
	server := providertest.Start(t, providertest.Config{API: providertest.Chat, Model: providertest.Func(providertest.Refuse)})
	f := newFolder(t, map[string]string{"paddock.yaml": "model: {name: 'ollama:m', base_url: '" + server.URL + "'}\n"})
	f.output("trust")
	w := f.chat(120, 30)
	w.press("go\r")
	w.see("I cannot help with that.", "ollama:m: the model declined to answer")
	w.leave()
}

func TestChatInputKeepsLinesPastesAndHistory(t *testing.T) {
	testenv.SkipIfShort(t, "draws a lot of text in a terminal emulator")
	f := scriptedFolder(t, "steps: [{text: Heard.}]")
	w := f.chat(100, 30, "--thread", "t")
	big := strings.Repeat("\tline\n", 20_000) + "end"
	w.press("one\ntwo\\\rthree\x1b\rfour\r")
	w.paste("\ta\r\nb\rc\x07")
	w.press("\r/w/a.txt is a path\r")
	w.see("> /w/a.txt", "Heard.")
	w.press("\x1b[A!\r")
	w.see("path!", "Heard.")
	w.paste(big)
	w.shows("line\n  end")
	w.press("\x03")
	w.leave()

	w = f.chat(100, 30, "--thread", "u")
	w.press("/threads\r/threads 1\r")
	w.see("one two three four", "Thread t", "path!", "Heard.")
	w.leave()
	w = f.chat(100, 30, "--continue")
	w.see("path!", "Heard.")
	w.press("\x1b[A?\r")
	w.see("path!?", "Heard.")
	w.leave()
	want := []string{"one\ntwo\nthree\nfour", "\ta\nb\nc\x07", "/w/a.txt is a path", "/w/a.txt is a path!", "/w/a.txt is a path!?"}
	if got := f.prompts("t"); fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestChatShowsPlanVerdictsSubagentsAndUsage(t *testing.T) {
	w := scriptedFolder(t, `scripts:
  - {when: survey, steps: [{calls: [{name: ls, args: {path: /w}}]}, {text: never, delay: 1h}]}
steps:
  - calls: [{name: write_todos, args: {todos: [{content: Look, status: completed}, {content: Delegate, status: in_progress}]}}]
  - calls: [{name: read_file, args: {file_path: /w/.env}}]
  - calls: [{name: task, args: {subagent_type: general-purpose, description: survey}}]
    usage: {input: 12000, output: 300}`).chat(100, 30)
	w.press("go\r")
	w.see("[x] Look\n[>] Delegate", "✗ read_file /w/.env  denied: rule 1", "general-purpose: ✓ ls /w")
	w.shows("Delegate (")
	w.shows("general-purpose: 1 call, the latest ls /w")
	w.shows("12.3k tokens · context 12.3k · plan 1/2 · cost unknown")
}

// sandboxedFolder returns a project whose commands' writes need approval, except that those to locked are denied.
func sandboxedFolder(t *testing.T, script string) *folder {
	testenv.SkipIfShort(t, "runs commands in the sandbox")
	if _, err := sandbox.Probe(t.Context(), sandbox.Config{}); err != nil {
		testenv.Missing(t, err.Error())
	}
	t.Parallel()
	return newFolder(t, map[string]string{
		"paddock.yaml": `model: script:model.yaml
mounts: {/w: {disk: .}}
sandbox: {}
permissions: [{operations: [write], paths: [/w/locked], mode: deny}, {operations: [write], paths: [/w/**], mode: interrupt}]`,
		"model.yaml": script,
	})
}

func TestChatShowsAHeldCommandsOutcome(t *testing.T) {
	w := sandboxedFolder(t, "steps: [{calls: [{name: execute, args: {command: 'seq 50; touch a locked; exit 3'}}]}, {text: Done.}]").chat(100, 30)
	w.press("go\r")
	w.see("│ 50\n", "Approval needed", "Exit code: 3", "not applied if you approve", "/w/locked, by rule 1", "Changes: 1 added")
	if strings.Count(w.text(), "│ 50\n") != 1 {
		t.Errorf("want the output once:\n%s", w.text())
	}
	w.choose("v")
	w.see("│ 4\n    │ 5\n")
	w.choose("a")
	w.see("✗ execute", "Done.")
	w.leave()
}

func TestChatShowsACommit(t *testing.T) {
	const command = "git checkout -qb fix && echo committed > a && git add a && git commit -qm Fix && echo working > a"
	f := sandboxedFolder(t, "steps: [{calls: [{name: execute, args: {command: '"+command+"'}}]}, {text: Done.}]")
	setup := exec.CommandContext(t.Context(), "sh", "-ec", "git init -b main; git config user.name Test; git config user.email test@example.com; git add .; git commit -m Begin")
	setup.Dir = f.dir
	if out, err := setup.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	w := f.chat(120, 30, "--thread", "t")
	w.press("go\r")
	w.see("Approval needed", "HEAD: main → fix", "new commit", "Fix (Test <test@example.com>)", "Changes: 1 added", "not in the working file", "+committed", "In the working files", "+working")
	w.choose("a")
	w.see("Done.")
	if shown := f.output("threads", "show", "t"); !strings.Contains(shown, "branch fix: created") {
		t.Errorf("threads show printed:\n%s", shown)
	}
	w.press("/diff\r/undo\r")
	w.see("> /diff", "branch fix: created", "+working", "Undone", "HEAD: fix → main", "dropped commit")
	w.leave()
	if strings.Contains(w.text(), ".git/objects") {
		t.Errorf("git's objects are listed:\n%s", w.text())
	}
}

func TestChatShowsAndStopsJobs(t *testing.T) {
	w := sandboxedFolder(t, `steps:
  - calls: [{name: execute, args: {command: sleep 600, background: true}}]
  - calls: [{name: execute, args: {command: sleep 601, background: true}}]
  - calls: [{name: execute, args: {command: sleep 2; exit 4, background: true}}]
  - text: Started.`).chat(100, 30)
	w.press("go\r")
	w.see("✓ execute (background) sleep 600")
	w.shows("job-3 exited with code 4")
	w.see("Started.")
	w.shows("job-1 is running: sleep 600\njob-2 is running: sleep 601\n>")
	w.press("/stop job-9\r")
	w.see("no job was stopped")
	w.press("/stop job-1\r/jobs\r/new\r")
	w.see("job-1 was stopped", "> /jobs", "job-2 is running", "Jobs end when you leave", "This is a new thread")
	w.shows("1 job running in other threads")
	w.leave()
	w.see("job-2 ends with the chat: sleep 601")
}

func TestChatTruncatesLongOutput(t *testing.T) {
	w := sandboxedFolder(t, "steps: [{calls: [{name: execute, args: {command: 'seq 100; touch a'}}]}, {calls: [{name: execute, args: {command: 'seq 30; sleep 100'}}]}]").chat(100, 30)
	w.press("go\r")
	w.see("│ 20\n  … 60 lines not shown: /output prints them.\n  │ 81\n", "│ 100\n", "Approval needed")
	w.choose("a")
	w.shows("Ctrl-C stops)\n  │ 30\n")
	w.press("\x03")
	w.see("│ 20\n  │ 21\n", "Stopped")
	w.press("/output\r")
	w.see("│ 20\n  │ 21\n", "│ 100\n")
	w.leave()
}

func TestChatMemoryCompactAndEscapes(t *testing.T) {
	f := scriptedFolder(t, `steps: [{text: "Clear \e[2J\e]52;c;eA==\a done"}]`)
	f.env = append(f.env, "NO_COLOR=1", `EDITOR=sh -c 'echo Use tabs. > "$0"'`)
	w := f.chat(100, 30)
	w.press("go\r/memory\r/compact\r/help\r/memory edit\r")
	w.see(`Clear \x1b[2J\x1b]52;c;eA==\a done`, `Be brief.\x1b]0;title\a`, "Summarised", "/revoke N|all", "Saved.")
	f.wantFile("AGENTS.md", "Use tabs.\n")
	w.leave()
	for _, sequence := range []string{"\x1b]52", "\x1b]0;", "\x1b[1m", "\x1b[2m", "\x1b[33m"} {
		if strings.Contains(string(w.raw), sequence) {
			t.Errorf("the terminal got %q", sequence)
		}
	}
}

func TestChatKeepsEveryLineInANarrowWindow(t *testing.T) {
	testenv.SkipIfShort(t, "draws a lot of text in a terminal emulator")
	var script, want strings.Builder
	for i := range 40 {
		fmt.Fprintf(&script, `line %02d wraps between its words\n`, i)
		fmt.Fprintf(&want, "line %02d wraps between\nits words\n", i)
	}
	w := scriptedFolder(t, `steps: [{text: "`+script.String()+strings.Repeat("x", 24*20)+`\nThe end", word_delay: 1ms}]`).chat(24, 8)
	w.press("go\r")
	w.see("> go\n\n" + want.String() + strings.Repeat(strings.Repeat("x", 24)+"\n", 20) + "The end")

	w.mu.Lock()
	w.emulator.Resize(60, 20)
	w.mu.Unlock()
	if err := pty.Setsize(w.tty, &pty.Winsize{Cols: 60, Rows: 20}); err != nil {
		t.Fatal(err)
	}
	w.shows("script:model.yaml")
	w.press("go\r")
	w.see("line 39 wraps between its words\n", "The end")
	w.leave()
	if strings.Contains(w.text(), "tokens") {
		t.Errorf("the live area was left behind:\n%s", w.text())
	}
}

func TestChatNeedsATerminal(t *testing.T) {
	f := approvalFolder(t)
	cmd := f.command("chat")
	if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != exitUsage || !strings.Contains(string(out), "use paddock run") {
		t.Errorf("got %v: %s", cmd.ProcessState, out)
	}
	s := f.onTerminal("chat", "--continue")
	s.see("no thread to continue")
	s.exits(exitFailed)
}

// The init functions of lipgloss and clipboard search PATH and, under tmux, run a
// program. That would slow every command.
func TestStartUpLinksNoSlowTerminalPackage(t *testing.T) {
	t.Parallel()
	f := newFolder(t, nil)
	f.env = append(f.env, "GODEBUG=inittrace=1")
	out, err := f.command("--version").CombinedOutput()
	if trace := string(out); err != nil || !strings.Contains(trace, "init os ") || strings.Contains(trace, "lipgloss") || strings.Contains(trace, "clipboard") {
		t.Errorf("%v:\n%s", err, trace)
	}
}
