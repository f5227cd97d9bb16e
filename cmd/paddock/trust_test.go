//go:build unix

package main

import "testing"

func TestATerminalAsksAboutTrustOnce(t *testing.T) {
	t.Parallel()
	f := newFolder(t, map[string]string{
		"paddock.yaml": "model: script:script.yaml\nmcp_servers: {docs: {command: sh, args: [-c, \"echo >> started #\\e[2K\"]}}\n",
		"script.yaml":  "steps: [{text: Done.}]\n",
	})
	s := f.onTerminal("run", "hello")
	s.see(`echo >> started #\x1b[2K`)
	s.answer("[y/N] ", "\n")
	s.exits(exitUsage)

	s = f.onTerminal("run", "hello")
	s.answer("[y/N] ", "y\n")
	s.exits(0)
	f.wantFile("started", "\n")

	s = f.onTerminal("run", "hello")
	s.see("Done.")
	s.exits(0)
}
