//go:build unix

package main

import "testing"

func TestChatShowsAnUnknownCostAsUnknown(t *testing.T) {
	w := scriptedFolder(t, "steps: [{text: Done., usage: {input: 1200, output: 34}}]").chat(100, 30)
	w.press("go\r")
	w.see("Done.")
	w.press("/cost\r")
	w.see("Latest turn: unknown", "This thread: unknown, for 1,200 tokens in (0 cached) and 34 out", "Replies with no known cost: 1.")
}
