package project

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/config"
	"github.com/paddock/paddock/internal/agentfiles"
	"github.com/paddock/paddock/policy"
)

// Others holds the files of other agents, each list in rising order of precedence.
// Paths are relative to Top, with slashes.
type Others struct {
	// Top is the host path of the repository or, if the project is no package in one, of the project.
	Top                      string
	Memory, Skills, Commands []string
	Subagents, Servers       []string
	// Settings are translated into the configuration. LiveSettings are personal, or belong
	// to a folder above the package, so the configuration only names them.
	Settings, LiveSettings []string
	// Unsupported are the files that Paddock cannot use.
	Unsupported []config.Import
	// NotTaken is what [Project.Adopt] could not translate.
	NotTaken []config.Import

	shared  agentfiles.Settings // of all of Settings
	guarded []string            // what the agent must not change unasked in any mode
}

// unsupported lists the other agents' files that have no equivalent.
var unsupported = []config.Import{
	{File: ".claude/output-styles", NotTaken: "put the style that you want in system_prompt"},
	{File: ".codex/agents", NotTaken: "Codex's subagents are not read: declare them under subagents"},
	{File: ".codex/hooks.json", NotTaken: "Codex's hooks get other input: write them under hooks", Restriction: true},
	{File: ".codex/rules", NotTaken: "list the commands that these forbid under sandbox.commands.deny", Restriction: true},
	{File: ".deepagents/hooks.json", NotTaken: "Deep Agents' hooks get other input: write them under hooks", Restriction: true},
}

// FindOthers finds other agents' files in a project's folder, whose path has no links, and
// in those above it in the repository. It reads none of them.
func FindOthers(dir string, r Repository) Others {
	o := Others{Top: cmp.Or(r.Top, dir)}
	folders := []string{"."}
	for name := range strings.FieldsFuncSeq(r.Package, func(r rune) bool { return r == '/' }) {
		folders = append(folders, path.Join(folders[len(folders)-1], name))
	}
	for i, folder := range folders {
		own := i == len(folders)-1
		// Init writes the project's own AGENTS.md, and an override is loaded in place of one.
		if !o.add(&o.Memory, folder, "AGENTS.md") && (own || folderAt(o.Top, folder).has("AGENTS.override.md")) {
			o.Memory = append(o.Memory, path.Join(folder, "AGENTS.md"))
		}
		o.add(&o.Memory, folder, ".deepagents/AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", ".claude/rules", "CLAUDE.local.md")
		for _, name := range []string{".codex/skills", ".deepagents/skills", ".agents/skills", ".claude/skills", "skills"} {
			if skills := folderAt(o.Top, folder, name); skills.has("*/SKILL.md") || name != "skills" && skills.has("*") {
				o.add(&o.Skills, folder, name)
			}
		}
		o.add(&o.Commands, folder, ".claude/commands")
		o.add(&o.Subagents, folder, ".deepagents/agents", ".claude/agents")
		o.add(&o.Servers, folder, ".codex/config.toml", ".deepagents/.mcp.json", ".mcp.json")
		o.guardSettings(folder)
		if own {
			o.add(&o.Settings, folder, ".claude/settings.json", ".codex/config.toml")
		} else {
			o.add(&o.LiveSettings, folder, ".claude/settings.json", ".codex/config.toml")
		}
		if folderAt(o.Top, folder).has(".claude") { // whether or not this user has one, a colleague may
			o.LiveSettings = append(o.LiveSettings, path.Join(folder, ".claude/settings.local.json"))
		}
		for _, file := range unsupported {
			if folderAt(o.Top, folder).has(file.File) {
				file.File = path.Join(folder, file.File)
				o.Unsupported = append(o.Unsupported, file)
			}
		}
	}
	return o
}

func folderAt(parts ...string) folder { return folder{os.DirFS(filepath.Join(parts...))} }

// add appends the files that exist in a folder, and reports whether any does. Projects often
// link one agent's file to another's, and such a file is listed once.
func (o *Others) add(list *[]string, folder string, names ...string) (found bool) {
	top := os.DirFS(o.Top)
	for _, name := range names {
		name = path.Join(folder, name)
		info, err := fs.Stat(top, name)
		if err != nil {
			continue
		}
		found = true
		if !slices.ContainsFunc(*list, func(listed string) bool {
			other, err := fs.Stat(top, listed)
			return err == nil && os.SameFile(info, other)
		}) {
			*list = append(*list, name)
		}
	}
	return found
}

// Adopt finds other agents' files, and translates their settings. It follows [Project.Mount].
func (p *Project) Adopt(dir string) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	dir = agentfiles.RealPath(dir)
	o := FindOthers(dir, p.Repository)
	place := agentfiles.Place{Project: dir, Mounts: []agentfiles.Mount{{Host: o.Top, Path: "/workspace"}}}
	for _, name := range o.Servers {
		servers, _, _ := agentfiles.ReadServers(filepath.Join(o.Top, name)) // loading the configuration reports its mistakes
		for _, server := range servers {
			place.Servers = append(place.Servers, server.Name)
			o.guardServer(server)
		}
	}
	o.Settings = slices.DeleteFunc(o.Settings, func(name string) bool {
		settings, err := agentfiles.ReadSettings(filepath.Join(o.Top, name), place)
		if err != nil {
			o.NotTaken = append(o.NotTaken, config.Import{File: name, NotTaken: err.Error(), Restriction: true})
			return true
		}
		for _, note := range settings.Notes {
			o.NotTaken = append(o.NotTaken, config.Import{File: name, What: note.What, NotTaken: note.Why, Restriction: note.Restriction})
		}
		// One agent's permission must not undo another's restriction.
		o.shared.Entries = slices.DeleteFunc(o.shared.Entries, func(earlier agentfiles.Entry) bool {
			return earlier.Mode == policy.Allow && earlier.Command != "" && slices.ContainsFunc(settings.Entries, func(e agentfiles.Entry) bool { return e.Overlaps(earlier.Command) })
		})
		o.shared.Entries, o.shared.Hooks = append(o.shared.Entries, settings.Entries...), append(o.shared.Hooks, settings.Hooks...)
		return len(settings.Entries)+len(settings.Hooks) == 0
	})
	for _, hook := range o.shared.Hooks {
		if hook.On == agentfiles.BeforeTool {
			o.guardCommand(dir, hook.Command)
		}
	}
	p.Others = o
	return nil
}
