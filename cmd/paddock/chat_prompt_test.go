//go:build unix

package main

import (
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/testenv"
)

func questionFolder(t *testing.T) *folder {
	t.Parallel()
	return newFolder(t, map[string]string{
		"paddock.yaml": "model: script:model.yaml\nask_user: true\n",
		"model.yaml":   `steps: [{calls: [{name: ask_user, args: {question: "Which \e]0;one?", options: [Postgres, SQLite]}}]}, {text: Thanks.}]`,
	})
}

// wantAnswers checks the results of a thread's calls.
func (f *folder) wantAnswers(thread string, want ...string) {
	f.Helper()
	var got []string
	for _, message := range f.messages(thread) {
		if message.CallID != "" {
			got = append(got, message.Text())
		}
	}
	for i := range want {
		if len(got) != len(want) || !strings.Contains(got[i], want[i]) {
			f.Fatalf("the model was told %q, want %q", got, want)
		}
	}
}

func TestChatAsksAQuestion(t *testing.T) {
	testenv.SkipIfShort(t, "waits for the keyboard to be idle before each question")
	f := questionFolder(t)
	w := f.chat(100, 30, "--thread", "t")
	w.press("go\r1")
	w.see(`Which \x1b]0;one?`, "1. Postgres\n  2. SQLite")
	w.shows("Tab answers the question; your text is kept.\n> 1")
	w.press("\x15")
	w.shows("Enter answers")
	w.press("3\r")
	w.see("There is no option 3")
	w.shows("Enter answers")
	w.press("2\r")
	w.see("Answered: SQLite", "Thanks.")
	w.press("again\r")
	w.shows("Enter answers")
	w.paste("Neither, use files")
	w.press("\r")
	w.see("Neither", "Thanks.")
	w.leave()
	f.wantAnswers("t", "SQLite", "Neither, use files")
	if got := strings.Count(string(w.raw), "\x1b]9;Paddock: the agent has a question\a\a"); got != 2 {
		t.Errorf("the terminal got %d notifications, want 2", got)
	}
}

func TestPromptAsksAQuestion(t *testing.T) {
	f := questionFolder(t)
	s := f.onTerminal("run", "--thread", "t", "go")
	s.see("\x1b]9;Paddock: the agent has a question\a\a")
	s.see("2. SQLite")
	s.answer("own answer: ", "\n")
	s.answer("own answer: ", "\x04")
	s.see("--respond")
	s.exits(exitPaused)
	s = f.onTerminal("resume", "t")
	s.answer("own answer: ", "1\n")
	s.exits(0)
	f.wantAnswers("t", "Postgres")
}

func TestChatOffersARequesterNoApproval(t *testing.T) {
	testenv.SkipIfShort(t, "waits for the keyboard to be idle before the approval")
	t.Parallel()
	f := newFolder(t, map[string]string{
		"paddock.yaml": `model: script:model.yaml
mounts: {/w: {disk: .}}
permissions: [{operations: [write], paths: [/w/**], mode: interrupt, approvers: {users: ['` + osUser() + `', ann], groups: [sre], count: 2}}]`,
		"model.yaml": "steps: [{calls: [{name: write_file, args: {file_path: /w/a, content: new}}]}, {text: Written., if_failed: {text: Refused.}}]",
	})
	w := f.chat(100, 30)
	w.press("go\r")
	w.see("Approval needed", "Approvals: 0 of 2, from ", "ann", "the group sre", "Requested by ", osUser(), "who cannot approve")
	w.shows("\n[r]eject, [l]ater?")
	w.choose("a")
	w.see("Type one of")
	w.choose("r")
	w.shows("Why?")
	w.press("\r")
	w.see("Refused.")
	w.leave()
	f.wantFile("a", "")
	if !strings.Contains(string(w.raw), "\x1b]9;Paddock: approval needed for write_file\a\a") {
		t.Errorf("the terminal got no notification: %q", w.raw)
	}
}
