package project

import (
	"embed"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/agentfiles"
	"github.com/paddock/paddock/policy"
)

//go:embed *.tmpl
var templates embed.FS

// Config returns a paddock.yaml for the project. The disk argument is the folder
// to mount as the workspace, and gitDisk is the git folder if that is elsewhere.
// Each is absolute, or relative to the file.
func (p *Project) Config(model, disk, gitDisk string) ([]byte, error) {
	pkg, others := p.Repository.Package, p.Others
	inWorkspace := func(name string) string { return scalar(path.Join("/workspace", name)) }
	onHost := func(name string) string { return scalar(path.Join(disk, name)) }
	scratch := slices.Concat(each(p.Scratch, p.pattern), each(p.otherScratch, func(glob string) string { return "/workspace/" + glob }))
	permissions, err := p.permissions(gitDisk != "")
	if err != nil {
		return nil, err
	}
	values := map[string]string{
		"model":       scalar(model),
		"disk":        scalar(disk),
		"mounted":     "# The agent sees this project's folder as /workspace.",
		"workdir":     inWorkspace(pkg),
		"memory":      strings.Join(each(others.Memory, inWorkspace), ", "),
		"skills":      list("\nskills:", "  ", each(others.Skills, inWorkspace)) + list("\ncommands:", "  ", each(others.Commands, inWorkspace)),
		"permissions": permissions,
		"scratch":     list("\n  scratch: # build output, which commands write to a private copy without approval", "    ", each(slices.Compact(slices.Sorted(slices.Values(scratch))), scalar)),
		"commands":    others.commandLists(),
		"tools":       others.toolLists() + others.hookList(),
	}
	if files := list("\nsubagent_files:", "  ", each(others.Subagents, onHost)) + list("\nmcp_files:", "  ", each(others.Servers, onHost)) +
		list("\nsettings_files: # only their deny and ask rules apply", "  ", each(others.LiveSettings, onHost)); files != "" {
		values["files"] = "\n\n# Other agents' files, which are read at each start. The agent cannot edit them." + files
	}
	if gitDisk != "" {
		values["git"] = "\n  /git: # this working tree's git folder, with the history of all its branches\n    disk: " + scalar(gitDisk)
	}
	if pkg != "" {
		values["mounted"] = "# This project is one package of a git repository. Git needs all of it, so the\n" +
			"# agent sees the whole repository as /workspace, and can read the other packages\n" +
			"# and their history. To work without git, mount only the package's folder."
	}
	return render("paddock.yaml.tmpl", values)
}

func (o Others) commandLists() string {
	lists := list("\n    deny:", "      ", each(o.shared.Commands(policy.Deny), scalar)) +
		list("\n    allow: # these run without approval even if execute is under interrupt_on", "      ", each(o.shared.Commands(policy.Allow), scalar))
	if lists == "" {
		return ""
	}
	return "\n  commands:" + lists
}

func (o Others) toolLists() string {
	text := list("\n\ndisable_tools:", "  ", each(o.shared.Tools(policy.Deny), scalar))
	for i, name := range o.shared.Tools(policy.Interrupt) {
		if i == 0 {
			text += "\n\ninterrupt_on:"
		}
		if text += "\n  " + scalar(name) + ": true"; name == "execute" {
			text += " # some commands must be approved, so all are, apart from the allowed ones"
		}
	}
	return text
}

func (o Others) hookList() string {
	var hooks []string
	for _, hook := range o.shared.Hooks {
		text := `"on": ` + hook.On // to older YAML parsers, a bare on is true
		if hook.Tools != nil {
			text += "\n    tools: [" + strings.Join(each(hook.Tools, scalar), ", ") + "]"
		}
		if text += "\n    command: " + scalar(hook.Command); hook.Timeout >= time.Second {
			text += fmt.Sprintf("\n    timeout: %ds", hook.Timeout/time.Second)
		}
		hooks = append(hooks, text+"\n    from: .claude/settings.json")
	}
	return list("\n\n# Hooks run in the sandbox, once you have run \"paddock trust\".\nhooks:", "  ", hooks)
}

// Instructions returns a first AGENTS.md.
func (p *Project) Instructions() ([]byte, error) {
	findings := ""
	if len(p.Languages) > 0 {
		findings = "- It is built with " + strings.Join(p.Languages, " and ") + ".\n"
	}
	for _, command := range p.Tests {
		findings += "- Run the tests with `" + command + "`.\n"
	}
	return render("AGENTS.md.tmpl", map[string]string{"findings": findings})
}

// render replaces each ${name} in a template. It avoids text/template, which
// can call any method by name and so stops the linker from removing unused ones.
func render(name string, values map[string]string) ([]byte, error) {
	text, err := templates.ReadFile(name)
	return []byte(os.Expand(string(text), func(key string) string { return values[key] })), err
}

// list returns heading followed by a YAML list, or "" if there are no items.
func list(heading, indent string, items []string) string {
	if len(items) == 0 {
		return ""
	}
	return heading + "\n" + indent + "- " + strings.Join(items, "\n"+indent+"- ")
}

func each(items []string, format func(string) string) (formatted []string) {
	for _, item := range items {
		formatted = append(formatted, format(item))
	}
	return formatted
}

// scalar quotes text if necessary, so that YAML reads it back unchanged.
func scalar(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-*:"
	if text == "" || strings.Trim(text, plain) != "" || strings.ContainsAny(text[:1], "*-:") || strings.HasSuffix(text, ":") || strings.EqualFold(text, "null") {
		return strconv.Quote(text)
	}
	return text
}

// literal returns the pattern that matches one path in the workspace.
func literal(name string) string { return "/workspace/" + agentfiles.Literal(name) }

// pattern returns the pattern for a glob that is relative to the package.
func (p *Project) pattern(glob string) string { return path.Join(literal(p.Repository.Package), glob) }
