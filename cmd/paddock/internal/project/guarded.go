package project

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/agentfiles"
)

// guardSettings guards the other agents' settings in a folder that has some, including those that
// do not exist yet, since an agent would load them. Projects often link one folder to another.
func (o *Others) guardSettings(folder string) {
	names := append([]string{".mcp.json"}, agentfiles.Folders...)
	if !slices.ContainsFunc(names, folderAt(o.Top, folder).has) {
		return
	}
	for _, name := range names {
		host := filepath.Join(o.Top, folder, name)
		o.guard(host)
		o.guard(agentfiles.RealPath(host))
	}
}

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
	if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() {
		o.guard(name)
		o.guard(agentfiles.RealPath(name))
	}
}

// guard adds a host path, if it lies below the top.
func (o *Others) guard(host string) {
	relative, err := filepath.Rel(o.Top, host)
	if name := filepath.ToSlash(relative); err == nil && name != "." && filepath.IsLocal(relative) && !slices.Contains(o.guarded, name) {
		o.guarded = append(o.guarded, name)
	}
}
