//go:build unix

package main

import (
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
