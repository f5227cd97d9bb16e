package main

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/cmd/paddock/internal/project"
	"github.com/paddock/paddock/config"
	"github.com/paddock/paddock/internal/agentfiles"
)

// checkOtherAgents reports what is used of other agents' files, and above all their
// restrictions that are not. It starts nothing, so it needs no trust.
func (d *doctor) checkOtherAgents(ctx context.Context) {
	dir, err := filepath.Abs(filepath.Dir(d.configFlag))
	if err != nil {
		return
	}
	dir = agentfiles.RealPath(dir)
	repo := project.FindRepository(dir)
	if repo.Top != "" && containsHome(repo.Top) {
		repo = project.Repository{}
	}
	others, taken := project.FindOthers(dir, repo), takenImports(d.file)
	for _, kind := range []struct{ key, label string }{{"subagent", "subagents"}, {"MCP server", "MCP servers"}, {"deny and ask", "deny and ask rules of"}} {
		if names := taken[kind.key]; names != nil {
			d.report("import", kind.label+" "+strings.Join(names, ", "), nil)
		}
	}

	notTaken := slices.Concat(d.file.Imports(), others.Unsupported, d.unlisted(ctx, others))
	for _, name := range slices.Concat(others.Settings, others.LiveSettings) {
		if host := filepath.Join(others.Top, name); missing(host) {
			continue
		} else if lacking := d.file.MissingRestrictions(host); lacking != nil {
			notTaken = append(notTaken, lacking...)
		} else if slices.Contains(others.Settings, name) {
			d.report("import", d.configFlag+" keeps the restrictions of "+name, nil)
		}
	}
	for _, line := range describeImports(notTaken) {
		d.print("warn", "import", "not taken: "+line)
	}
}

// unlisted returns the files that the configuration does not name, and reports the others.
func (d *doctor) unlisted(ctx context.Context, others project.Others) (unlisted []config.Import) {
	cfg, stop, err := d.file.Build(ctx, config.Options{Offline: true})
	if err != nil {
		return nil // checkAgent reports it
	}
	d.onClose(stop)
	for _, key := range []struct {
		name          string
		found, listed []string
		mention       bool // no other check does
	}{
		{"memory", others.Memory, cfg.Memory, false}, {"skills", others.Skills, cfg.Skills, true}, {"commands", others.Commands, cfg.Commands, true},
		{"subagent_files", others.Subagents, cfg.ProtectedPaths, false}, {"mcp_files", others.Servers, cfg.ProtectedPaths, false},
	} {
		for _, name := range key.found {
			host := filepath.Join(others.Top, name)
			isListed := slices.ContainsFunc(key.listed, func(listed string) bool {
				return strings.Contains(filepath.ToSlash(listed)+"/", "/"+name+"/") || agentfiles.RealPath(listed) == agentfiles.RealPath(host)
			})
			// Leaving out a file that is no particular agent's is a choice.
			general := (filepath.Base(name) == memoryFile || filepath.Base(name) == "skills") && !strings.Contains("/"+name, "/.")
			switch {
			case isListed && key.mention:
				d.report("import", key.name+" in "+name, nil)
			case isListed || general:
			default:
				unlisted = append(unlisted, config.Import{File: name, NotTaken: "add it to " + key.name})
			}
		}
	}
	return unlisted
}
