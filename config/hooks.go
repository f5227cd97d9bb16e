package config

import (
	"path"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/text/suggest"
	"github.com/paddock/paddock/internal/text/units"
	"github.com/paddock/paddock/internal/tools"
)

type hook struct {
	On      string         `yaml:"on" doc:"When the hook runs: before_tool, after_tool or turn_end."`
	Tools   []string       `yaml:"tools" doc:"The tools whose calls it runs for. A * in a name matches any text. Default: all."`
	Command string         `yaml:"command" doc:"A shell command, which gets the call as JSON on standard input. Exit status 2 refuses."`
	Timeout units.Duration `yaml:"timeout" doc:"The longest that the command may run. Default: sandbox.timeout."`
	From    string         `yaml:"from" doc:"The file that paddock init copied the hook from. Such a hook never runs in an untrusted project."`
}

// hooks validates a list of hooks. A misspelled tool would switch a guard off, so each
// name must be known, or one that mayExist accepts.
func (v *validator) hooks(hooks []hook, mayExist func(name string) bool) {
	known := slices.Concat(builtinTools, tools.Background, []string{tools.FinalAnswer})
	for i, h := range hooks {
		place, on := item("hooks", i), paddock.HookEvent(strings.ToLower(h.On))
		if on == "" {
			v.fail(place, "the hook needs a moment to run at: add on: before_tool, after_tool or turn_end")
		} else {
			v.oneOf(place+".on", "event", string(on), string(paddock.BeforeTool), string(paddock.AfterTool), string(paddock.TurnEnd))
		}
		switch {
		case strings.TrimSpace(h.Command) == "":
			v.fail(place, "the hook needs a command: add command: make lint, say")
		case on == paddock.TurnEnd && len(h.Tools) > 0:
			v.fail(place+".tools", "a turn_end hook runs for no call: remove tools")
		}
		for j, name := range h.Tools {
			matches := func(tool string) bool { ok, _ := path.Match(name, tool); return ok }
			if !isName(strings.ReplaceAll(name, "*", "x")) {
				v.fail(item(place+".tools", j), "%q is not a tool's name: list each tool by itself, as in [write_file, edit_file]", name)
			} else if !slices.ContainsFunc(known, matches) && !strings.HasPrefix(name, "*") && !mayExist(name) {
				v.fail(item(place+".tools", j), "unknown tool %q: %s", name, suggest.From(name, known))
			}
		}
	}
}

// mayOffer reports whether one of the file's MCP servers may have a tool of this name.
func (f *File) mayOffer(name string) bool {
	start, _, isPattern := strings.Cut(name, "*")
	for server := range f.doc.MCPServers {
		if strings.HasPrefix(name, server+"_") || isPattern && strings.HasPrefix(server, start) {
			return true
		}
	}
	return f.mayBeImported(name)
}

// anyProjectMayOffer is mayOffer for an outer file, whose projects have different servers.
func anyProjectMayOffer(name string) bool {
	near, isNear := suggest.Nearest(name, builtinTools)
	return strings.ContainsAny(name, "_*") && (!isNear || len(name) >= len(near)+len("x_"))
}

// allHooks returns the hooks of the outer files, the outermost first, and then the project's.
func (f *File) allHooks() (all []paddock.Hook) {
	var hooks []hook
	for _, o := range f.outer {
		hooks = append(hooks, o.doc.Hooks...)
	}
	for _, h := range append(hooks, f.doc.Hooks...) {
		all = append(all, paddock.Hook{On: paddock.HookEvent(strings.ToLower(h.On)), Tools: h.Tools, Command: h.Command, Timeout: time.Duration(h.Timeout)})
	}
	return all
}
