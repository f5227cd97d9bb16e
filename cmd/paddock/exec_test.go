//go:build unix

package main

import (
	"testing"

	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/sandbox"
)

func TestExecOnATerminal(t *testing.T) {
	testenv.SkipIfShort(t, "starts sandboxes")
	if _, err := sandbox.Probe(t.Context(), sandbox.Config{}); err != nil {
		testenv.Missing(t, err.Error())
	}
	t.Parallel()
	f := newFolder(t, map[string]string{"paddock.yaml": `model: anthropic:claude-sonnet-4-5
mounts: {/w: {disk: .}}
sandbox: {enabled: true}
permissions: [{operations: [write], paths: [/w/**], mode: interrupt}]`})

	s := f.onTerminal("exec", "--", "sh", "-c", "echo Name:; head -1 > name; exit 5")
	s.answer("Name:", "Ada\n")
	s.answer(choicePrompt, "a\n")
	s.exits(5)
	f.wantFile("name", "Ada\n")

	s = f.onTerminal("exec", "--", "rm", "name")
	s.answer(choicePrompt, "r\n")
	s.answer("? ", "no\n")
	s.exits(exitFailed)

	s = f.onTerminal("exec", "--", "sh", "-c", "rm name; echo Started; sleep 600")
	s.answer("Started", "\x03")
	s.exits(exitCancelled)
	f.wantFile("name", "Ada\n")
}
