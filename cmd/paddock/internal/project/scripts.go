package project

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/agentfiles"
)

// guardServer guards the project's files that an MCP server is started with, since it runs outside the sandbox.
func (o *Others) guardServer(server agentfiles.Server) {
	for _, word := range append([]string{server.Command}, server.Args...) {
		o.guardFile(server.Dir, word)
		o.guardCommand(server.Dir, word) // as in sh -c
	}
}

// guardCommand guards the project's files that a command line names. It cannot know which others they load.
func (o *Others) guardCommand(dir, command string) {
	command = strings.NewReplacer(`"`, "", "'", "", "${CLAUDE_PROJECT_DIR:-.}", ".", "${CLAUDE_PROJECT_DIR}", ".", "$CLAUDE_PROJECT_DIR", ".",
		"$(git rev-parse --show-toplevel)", ".").Replace(command)
	for word := range strings.FieldsFuncSeq(command, func(r rune) bool { return strings.ContainsRune(" \t\r\n;&|()<>=`", r) }) {
		o.guardFile(dir, word)
	}
}

func (o *Others) guardFile(dir, name string) {
	if !filepath.IsAbs(name) {
		name = filepath.Join(dir, name)
	}
	relative, err := filepath.Rel(o.Top, name)
	if relative = filepath.ToSlash(relative); err != nil || !filepath.IsLocal(relative) || slices.Contains(o.guarded, relative) {
		return
	}
	if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() {
		o.guarded = append(o.guarded, relative)
	}
}
