package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/cmd/paddock/internal/project"
	"github.com/paddock/paddock/cmd/paddock/internal/term"
	"github.com/paddock/paddock/config"
	"github.com/paddock/paddock/internal/secret"
)

// takenImports returns the names of the subagents, the servers and the settings files that are used, by kind.
func takenImports(file *config.File) map[string][]string {
	taken := map[string][]string{}
	for _, i := range file.Imports() {
		if at := strings.LastIndex(i.What, " "); i.NotTaken == "" && strings.HasSuffix(i.What, "ask rules") {
			taken[i.What[:at]] = append(taken[i.What[:at]], i.File)
		} else if i.NotTaken == "" {
			taken[i.What[:at]] = append(taken[i.What[:at]], i.What[at+1:])
		}
	}
	return taken
}

// personalFiles are the other agents' files in a user's home folder, each with the way to use it.
var personalFiles = []struct{ name, fix string }{
	{".claude/settings.json", "to apply its deny and ask rules, list it under settings_files in your personal file"},
	{".claude/agents", "list it under subagent_files in your personal file"},
	{".claude/CLAUDE.md .claude/rules .claude/skills .claude/commands .claude.json .agents/skills .codex/AGENTS.md .codex/config.toml .codex/skills .deepagents", "only a project's memory, skills, commands and MCP servers are read"},
}

// personalNotTaken lists the user's own files for other agents that Paddock does not read.
func personalNotTaken(file *config.File) (notTaken []config.Import) {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil
	}
	for _, group := range personalFiles {
		var names []string
		for name := range strings.FieldsSeq(group.name) {
			host := filepath.Join(home, name)
			if _, err := os.Stat(host); err == nil && !slices.ContainsFunc(file.Imports(), func(i config.Import) bool { return strings.HasPrefix(i.File, host) }) {
				names = append(names, "~/"+name)
			}
		}
		if names != nil {
			notTaken = append(notTaken, config.Import{File: strings.Join(names, ", "), NotTaken: group.fix})
		}
	}
	return notTaken
}

// describeImports returns a line for each thing that was not taken, with the restrictions first.
// Other things share a line if they differ only in their files, or only in what they are.
func describeImports(imports []config.Import) (lines []string) {
	var restrictions, others []config.Import
	for _, i := range imports {
		if i.Restriction {
			restrictions = append(restrictions, i)
		} else if i.NotTaken != "" {
			others = append(others, i)
		}
	}
	others = mergeImports(others, func(i *config.Import) *string { return &i.What })
	others = mergeImports(others, func(i *config.Import) *string { return &i.File })
	for _, i := range append(restrictions, others...) {
		i.What = term.Clip(secret.Redact(i.What), 400)
		line := term.Line(term.Clip(secret.Redact(i.String()), 1000))
		if i.Restriction {
			line = "restriction: " + line
		}
		lines = append(lines, line)
	}
	return lines
}

// mergeImports joins the imports that differ only in one field.
func mergeImports(imports []config.Import, field func(*config.Import) *string) (merged []config.Import) {
	const most = 10
	values := map[config.Import][]string{}
	for _, i := range imports {
		value := *field(&i)
		if *field(&i) = ""; values[i] == nil {
			merged = append(merged, i)
		}
		values[i] = append(values[i], value)
	}
	for at, i := range merged {
		text := strings.Join(values[i][:min(len(values[i]), most)], ", ")
		if len(values[i]) > most {
			text += fmt.Sprintf(" and %d more", len(values[i])-most)
		}
		*field(&merged[at]) = text
	}
	return merged
}

// reportNotTaken lists what init could not take, on the terminal and at the end of the
// configuration file. That file is shared, so nothing from a personal file goes into it.
func (a *app) reportNotTaken(others project.Others, file *config.File) error {
	shared := slices.Concat(others.NotTaken, others.Unsupported)
	var personal []config.Import
	for _, i := range file.Imports() {
		if strings.HasSuffix(i.File, ".local.json") || filepath.IsAbs(i.File) {
			personal = append(personal, i)
		} else {
			shared = append(shared, i)
		}
	}
	if lines := describeImports(slices.Concat(shared, personal, personalNotTaken(file))); lines != nil {
		fmt.Fprintf(a.stdout, "Not taken from other agents' files:\n  %s\n", strings.Join(lines, "\n  "))
	}
	lines := describeImports(shared)
	if lines == nil {
		return nil
	}
	out, err := os.OpenFile(a.configFlag, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	if len(lines) > maxComments {
		lines = append(lines[:maxComments], "and more")
	}
	_, err = fmt.Fprintf(out, "\n# Not taken from other agents' files:\n# - %s\n", strings.Join(lines, "\n# - "))
	return errors.Join(err, out.Close())
}

// maxComments keeps the configuration file within its size limit.
const maxComments = 300
