//go:build unix

package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestChatRendersMarkdownAsItArrives(t *testing.T) {
	w := scriptedFolder(t, `scripts: [{when: slow, steps: [{text: "**Early** words", word_delay: 1h}]}]
steps: [{word_delay: 1ms, text: "# Title\n- a [link](https://example.com)\n\n| a | b |\n|---|---|\n| 1 | 日本 |\n\nEnd"}]`).chat(60, 20)
	w.press("go\r/cost\rslow\r")
	w.see("Title\n• a link (https://example.com)\n\na │ b\n──┼─────\n1 │ 日本\n\nEnd\n", "> slow")
	w.shows("\nEarly\n")
	w.press("\x03")
	w.see("\nEarly\n", "Stopped")
	w.leave()
	if strings.Count(w.text(), "Early") != 1 || strings.Contains(w.text(), "|") {
		t.Errorf("the live area was left behind:\n%s", w.text())
	}
}

func TestChatAndRunShowWhyAHookSendsTheAgentBack(t *testing.T) {
	f := sandboxedFolder(t, "steps: [{text: Done.}]")
	config, err := os.OpenFile(filepath.Join(f.dir, "paddock.yaml"), os.O_APPEND|os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	_, err = config.WriteString("\nhooks: [{on: turn_end, command: 'echo $((6*7)) tests fail >&2; exit 2'}]\n")
	if err := errors.Join(err, config.Close()); err != nil {
		t.Fatal(err)
	}
	f.output("trust")
	out, _ := f.command("run", "go").CombinedOutput() // it fails, as the hook never relents
	if first, _, _ := strings.Cut(string(out), "Told the agent: Your turn cannot end yet"); first == string(out) || strings.Contains(first, "42 tests fail") {
		t.Errorf("want the note, and no warning that says the same:\n%s", out)
	}
	w := f.chat(200, 30)
	w.press("go\r")
	w.see("Done.", "Told the agent: Your turn cannot end yet", "42 tests fail")
}

func TestChatDoesNotCallASavedResultAChange(t *testing.T) {
	f := sandboxedFolder(t, "steps: [{calls: [{name: execute, args: {command: seq 20000}}]}, {text: Counted.}]")
	w := f.chat(100, 30, "--thread", "t")
	w.press("go\r")
	w.see("Counted.")
	w.leave()
	f.wantAnswers("t", "/large_tool_results/")
	if strings.Contains(w.text(), "Files changed") {
		t.Errorf("the window holds:\n%s", w.text())
	}
}
