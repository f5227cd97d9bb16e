package prompt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/paddock/paddock/internal/gate"
)

const (
	maxCommands = 1_000
	maxSummary  = 120 // characters of a first line that stands in for a description
)

// A Command is a prompt that a person runs as /NAME: a file in a folder of
// commands, or a skill.
type Command struct {
	Name, Description, ArgumentHint string
	Path                            string
	Skill                           bool
	// Err says why the command's file cannot be used.
	Err  error
	body string
}

// Commands returns the commands in folders and the skills that people may run,
// sorted by name. A skill replaces a command of the same name, and a later folder's
// command an earlier one's. The warnings are about the folders of commands.
func Commands(ctx context.Context, view *gate.View, folders, skills []string) (commands []Command, warnings []string) {
	r := newReader(view)
	skip := func(name string, why error) {
		warnings = append(warnings, fmt.Sprintf("the commands in %s were skipped: %v", name, why))
	}
	byName := map[string]Command{}
	for _, folder := range folders {
		folder = path.Clean(folder)
		files := findMarkdown(ctx, r, folder, skip)
		if len(files) > maxCommands {
			files = files[:maxCommands]
			warnings = append(warnings, fmt.Sprintf("only the first %d commands in %s were loaded", maxCommands, folder))
		}
		for _, file := range files {
			if command := readCommand(ctx, r, folder, file); !errors.Is(command.Err, fs.ErrNotExist) {
				byName[strings.ToLower(command.Name)] = command
			}
		}
	}
	for _, skill := range new(Prompt).loadSkills(ctx, newReader(view), skills) {
		if name := commandName(skill.Name); !skill.notForPeople {
			command := skill.command(name, skill.Path)
			command.Skill = true
			byName[strings.ToLower(name)] = command
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		commands = append(commands, byName[name])
	}
	return commands, warnings
}

// commandName makes one word of a name, with a colon for each slash.
func commandName(name string) string {
	return strings.Join(strings.Fields(inline(strings.ReplaceAll(name, "/", ":"))), "-")
}

func readCommand(ctx context.Context, view *reader, folder, file string) Command {
	relative := strings.TrimPrefix(strings.TrimPrefix(file, folder), "/")
	text, err := view.readText(ctx, file)
	doc, _ := parseDocument(text) // the front matter only describes a command, so it works without
	command := doc.command(commandName(strings.TrimSuffix(relative, path.Ext(file))), file)
	if command.Err = err; err == nil && strings.TrimSpace(doc.body) == "" {
		command.Err = errors.New("it has no text: write the prompt below any front matter")
	}
	return command
}

func (d document) command(name, file string) Command {
	clip := func(text string, most int) string { return inline(fmt.Sprintf("%.*s", most, text)) }
	first, _, _ := strings.Cut(strings.TrimLeft(d.body, "# \t\n"), "\n")
	return Command{
		Name: name, Path: file, body: d.body,
		Description: cmp.Or(clip(d.Description, maxDescription), clip(first, maxSummary)), ArgumentHint: clip(d.argumentHint, maxSummary),
	}
}

// Invocation splits text of the form "/name arguments". A path such as
// /workspace/a.go is not a name.
func Invocation(text string) (name, arguments string, ok bool) {
	name, ok = strings.CutPrefix(strings.TrimSpace(text), "/")
	if end := strings.IndexFunc(name, unicode.IsSpace); end >= 0 {
		name, arguments = name[:end], strings.TrimSpace(name[end:])
	}
	return name, arguments, ok && name != "" && !strings.Contains(name, "/")
}

// Find returns the command that has a name, in any letter case. If none does, it
// returns those in subfolders whose name ends in it.
func Find(commands []Command, name string) (found []Command) {
	for _, command := range commands {
		if strings.EqualFold(command.Name, name) {
			return []Command{command}
		}
		if strings.HasSuffix(strings.ToLower(command.Name), ":"+strings.ToLower(name)) {
			found = append(found, command)
		}
	}
	return found
}
