//go:build unix

package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
)

// A folder is a project in which a test runs the command.
type folder struct {
	*testing.T
	dir string
	env []string
}

func newFolder(t *testing.T, files map[string]string) *folder {
	f := &folder{t, t.TempDir(), []string{"PATH=" + os.Getenv("PATH"), "TERM=xterm", "PADDOCK_DATA=" + t.TempDir(), "XDG_CONFIG_HOME=" + t.TempDir()}}
	for name, content := range files {
		name = filepath.Join(f.dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(content), 0o755)); err != nil {
			t.Fatal(err)
		}
	}
	return f
}

func (f *folder) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(f.Context(), "paddock", args...)
	cmd.Dir, cmd.Env = f.dir, f.env
	return cmd
}

func (f *folder) output(args ...string) string {
	f.Helper()
	out, err := f.command(args...).Output()
	if err != nil {
		f.Fatalf("paddock %q: %v", args, err)
	}
	return string(out)
}

// wantFile checks a file's content. An empty want also matches a missing file.
func (f *folder) wantFile(name, want string) {
	f.Helper()
	if got, _ := os.ReadFile(filepath.Join(f.dir, name)); string(got) != want {
		f.Errorf("%s holds %q, want %q", name, got, want)
	}
}

// A screen is the command on a pseudo-terminal.
type screen struct {
	*testing.T
	cmd         *exec.Cmd
	tty         *os.File
	chunks      chan string
	all, unseen string
}

func (f *folder) onTerminal(args ...string) *screen {
	s := &screen{T: f.T, cmd: f.command(args...), chunks: make(chan string, 4096)}
	var err error
	if s.tty, err = pty.StartWithSize(s.cmd, &pty.Winsize{Rows: 40, Cols: 100}); err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() { s.tty.Close() })
	go func() {
		defer close(s.chunks)
		for buffer := make([]byte, 1<<16); ; {
			n, err := s.tty.Read(buffer)
			if s.chunks <- string(buffer[:n]); err != nil {
				return
			}
		}
	}()
	return s
}

// see waits for text to appear after what was last seen.
func (s *screen) see(text string) {
	s.Helper()
	for deadline := time.After(2 * time.Minute); !strings.Contains(s.unseen, text); {
		select {
		case chunk, open := <-s.chunks:
			if s.all, s.unseen = s.all+chunk, s.unseen+chunk; !open {
				s.Fatalf("the command ended without %q:\n%s", text, s.all)
			}
		case <-deadline:
			s.Fatalf("no %q in:\n%s", text, s.all)
		}
	}
	_, s.unseen, _ = strings.Cut(s.unseen, text)
}

// answer types keys once a prompt has appeared.
func (s *screen) answer(prompt, keys string) {
	s.Helper()
	s.see(prompt)
	if _, err := s.tty.WriteString(keys); err != nil {
		s.Fatal(err)
	}
}

func (s *screen) exits(want int) {
	s.Helper()
	for chunk := range s.chunks {
		s.all += chunk
	}
	if err := s.cmd.Wait(); s.cmd.ProcessState.ExitCode() != want {
		s.Fatalf("got %v, want exit status %d:\n%s", err, want, s.all)
	}
}

const choicePrompt = "[l]ater? "

func approvalFolder(t *testing.T) *folder {
	t.Parallel()
	return newFolder(t, map[string]string{
		"paddock.yaml": "model: script:model.yaml\nmounts: {/w: {disk: .}}\npermissions: [{operations: [write], paths: [/w/**], mode: interrupt}]",
		"model.yaml": `scripts:
  - {when: slow, steps: [{text: Thinking hard, word_delay: 1h}]}
  - when: twice
    steps: [{calls: [{name: write_file, args: {file_path: /w/a.txt, content: new}}, {name: write_file, args: {file_path: /w/b.txt, content: new}}]}]
  - {when: long, steps: [{calls: [{name: write_file, args: {file_path: /w/long.txt, content: "` + strings.Repeat(`line\n`, 300) + `the end\n"}}]}]}
steps:
  - calls: [{name: write_file, args: {file_path: /w/a.txt, content: "new\n"}}]
  - {text: Written., if_failed: {text: Refused.}}`,
		"a.txt":     "old\n",
		"editor.sh": "#!/bin/sh\necho \"$1\" >> \"$2\"\n",
	})
}

func TestPromptShowsTheRuleAndAColouredDiff(t *testing.T) {
	f := approvalFolder(t)
	s := f.onTerminal("run", "go")
	s.see("rule 1 (interrupt write /w/**)")
	s.see("\x1b[31m-old\x1b[0m")
	s.see("\x1b[32m+new\x1b[0m")
	s.answer(choicePrompt, "\n") // Enter alone approves nothing
	s.see("Type one of")
	f.wantFile("a.txt", "old\n")
	s.answer(choicePrompt, "A\n")
	s.exits(0)
	f.wantFile("a.txt", "new\n")
	if strings.Count(s.all, "Written.") != 1 {
		t.Errorf("want the answer once:\n%s", s.all)
	}
}

func TestKeysTypedAheadAnswerNoPrompt(t *testing.T) {
	f := approvalFolder(t)
	s := f.onTerminal("run", "twice")
	s.answer(choicePrompt, "a\na\n")
	s.see("(2 of 2)")
	s.answer(choicePrompt, "r\nNot this one\n")
	s.exits(0)
	f.wantFile("a.txt", "new")
	f.wantFile("b.txt", "")
}

func TestPromptRejectsAndResponds(t *testing.T) {
	f := approvalFolder(t)
	f.env = append(f.env, "NO_COLOR=1")
	for key, words := range map[string]string{"r": "Keep the old text", "s": "I did it myself"} {
		s := f.onTerminal("run", "--thread", key, "go")
		s.answer(choicePrompt, key+"\n"+words+"\n")
		s.exits(0)
		f.wantFile("a.txt", "old\n")
		if strings.Contains(s.all, "\x1b") {
			t.Errorf("colour under NO_COLOR: %q", s.all)
		}
		if !strings.Contains(f.output("threads", "show", key, "--json"), words) {
			t.Errorf("the model was not told %q", words)
		}
	}
}

func TestPromptEdits(t *testing.T) {
	f := approvalFolder(t)
	f.env = append(f.env, "EDITOR=false")
	s := f.onTerminal("run", "--thread", "t", "go")
	s.answer(choicePrompt, "e\n")
	s.see("the editor failed")
	s.answer(choicePrompt, "\x03")
	s.see("paddock resume t --approve")
	s.exits(exitPaused)

	f.env = append(f.env, "EDITOR=./editor.sh 'and more'")
	s = f.onTerminal("resume", "t")
	s.answer(choicePrompt, "e\n")
	s.exits(0)
	f.wantFile("a.txt", "new\nand more\n")
}

func TestPromptGrantsUntilRevoked(t *testing.T) {
	f := approvalFolder(t)
	s := f.onTerminal("run", "--thread", "t", "go")
	s.answer(choicePrompt, "t\n")
	s.exits(0)
	f.output("undo", "t")
	f.output("run", "--thread", "t", "go")
	f.wantFile("a.txt", "new\n")

	grant := regexp.MustCompile(`"id":"([^"]+)"`).FindStringSubmatch(f.output("threads", "grants", "t", "--json"))
	f.output("threads", "revoke", "t", grant[1])
	f.output("undo", "t")
	s = f.onTerminal("run", "--thread", "t", "go")
	s.answer(choicePrompt, "\x04")
	s.exits(exitPaused)
	f.wantFile("a.txt", "old\n")
}

func TestPromptOffersTheRestOfALongDiff(t *testing.T) {
	s := approvalFolder(t).onTerminal("run", "long")
	s.see("there is more")
	s.see("End of:")
	s.see("write_file /w/long.txt")
	s.answer("[v]iew all", "v\n")
	s.see("+the end")
	s.answer(choicePrompt, "l\n")
	s.exits(exitPaused)
}

func TestInterruptCancelsAndKeepsTheThread(t *testing.T) {
	f := approvalFolder(t)
	s := f.onTerminal("run", "--thread", "t", "slow")
	s.answer("Thinking", "\x03")
	s.see("paddock resume t")
	s.exits(exitFailed)
	if shown := f.output("threads", "show", "t"); !strings.Contains(shown, "Thinking") {
		t.Errorf("the partial reply is gone:\n%s", shown)
	}

	s = f.onTerminal("run", "--json", "slow")
	s.answer("Thinking", "\x03")
	s.see(`"status":"error"`)
	s.exits(exitFailed)
}

func TestResumeContinuesAKilledRun(t *testing.T) {
	f := approvalFolder(t)
	s := f.onTerminal("run", "--thread", "t", "slow")
	s.see("Thinking")
	if err := s.cmd.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	s.exits(-1)
	quick := newFolder(t, map[string]string{"model.yaml": "steps: [{text: Finished.}]"})
	if got := f.output("resume", "t", "--model", "script:"+filepath.Join(quick.dir, "model.yaml")); got != "Finished.\n" {
		t.Errorf("got %q", got)
	}
}
