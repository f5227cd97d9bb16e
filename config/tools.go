package config

import (
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/text/suggest"
	"github.com/paddock/paddock/internal/tools"
)

var builtinTools = tools.Builtin

const wordCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

func isName(name string) bool {
	return name != "" && len(name) <= 64 && strings.Trim(name, wordCharacters+"-") == ""
}

// toolNames validates every tool name in the file. The tools of an absent MCP
// server are unknown, so any name with that server's prefix is accepted.
func (v *validator) toolNames(offered, absent []string) {
	known := slices.Concat(builtinTools, offered)
	check := func(place, name string) {
		isAbsent := func(server string) bool { return strings.HasPrefix(name, server+"_") }
		if !slices.Contains(known, name) && !slices.ContainsFunc(absent, isAbsent) && !v.mayBeImported(name) {
			v.fail(place, "unknown tool %q: %s", name, suggest.From(name, known))
		}
	}
	for name := range v.doc.InterruptOn {
		// An imported subagent may be what brings the background tools, so the engine checks those.
		if !isServerPattern(name, v.serverNames()) && !slices.Contains(tools.Background, name) {
			check("interrupt_on."+name, name)
		}
	}
	for i, name := range v.doc.DisableTools {
		if !isServerPattern(name, v.serverNames()) && v.mayOffer(name) { // validate checks the built-in ones
			check(item("disable_tools", i), name)
		}
	}
	for i, sub := range v.doc.Subagents {
		for name := range sub.InterruptOn {
			check(item("subagents", i)+".interrupt_on."+name, name)
		}
		for j, name := range sub.Tools {
			check(item(item("subagents", i)+".tools", j), name)
		}
	}
}
