package agentfiles

import (
	"path"
	"slices"
	"strings"
)

// claudeTools maps each of Claude Code's tools to those that do its work here.
var claudeTools = map[string][]string{
	"Read": {"read_file"}, "NotebookRead": {"read_file"}, "LS": {"ls"}, "Glob": {"glob"}, "Grep": {"grep"},
	"Write": {"write_file"}, "Edit": {"edit_file"}, "MultiEdit": {"edit_file"}, "NotebookEdit": {"edit_file"},
	"Bash": {"execute", "job"}, "BashOutput": {"job"}, "KillShell": {"job"}, "KillBash": {"job"},
	"WebFetch": {"web_fetch"}, "AskUserQuestion": {"ask_user"}, "Task": {"task"}, "Agent": {"task"},
	"TodoWrite": {"write_todos"}, "TaskCreate": {"write_todos"}, "TaskUpdate": {"write_todos"},
}

const mcpPrefix = "mcp__"

// splitRule splits "Bash(git *)" into a tool, spelled as in claudeTools if it is there, and a
// specifier, which is empty if the rule covers every use of the tool.
func splitRule(rule string) (tool, specifier string, ok bool) {
	tool, specifier, opened := strings.Cut(strings.TrimSpace(rule), "(")
	specifier, closed := strings.CutSuffix(specifier, ")")
	tool, specifier = strings.TrimSpace(tool), strings.TrimSpace(specifier)
	for known := range claudeTools {
		if strings.EqualFold(known, tool) {
			tool = known
		}
	}
	if specifier == "*" || specifier == ":*" || specifier == "domain:*" {
		specifier = ""
	}
	return tool, specifier, opened == closed && tool != "" && !strings.ContainsAny(tool, " ,)")
}

// safeName replaces the characters that a tool's name cannot have, apart from those in keep.
func safeName(name, keep string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' || strings.ContainsRune(keep, r) {
			return r
		}
		return '_'
	}, name)
}

// mcpTools translates mcp__SERVER or mcp__SERVER__TOOL, either of which may have stars,
// into a pattern for each of the servers that it names.
func mcpTools(name string, servers []string) (patterns []string) {
	server, tool, _ := strings.Cut(safeName(strings.TrimPrefix(name, mcpPrefix), "*"), "__")
	if tool == "" {
		tool = "*"
	}
	for _, known := range servers {
		if Matches([]string{server}, known) {
			patterns = append(patterns, known+"_"+tool)
		}
	}
	return patterns
}

// Matches reports whether one of the patterns, in which a star is any text, matches a tool's name.
func Matches(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, _ := path.Match(pattern, name) // names and stars are always well formed
		return matches
	})
}

// add appends the items that a list lacks.
func add(list *[]string, items ...string) {
	for _, item := range items {
		if !slices.Contains(*list, item) {
			*list = append(*list, item)
		}
	}
}
