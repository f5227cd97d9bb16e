package config

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/agentfiles"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/policy"
)

type importedSettings struct {
	*agentfiles.Settings
	file string
}

// translate reads a settings file. The paths in a user's own file are relative to each project.
func (f *File) translate(file string) (*agentfiles.Settings, error) {
	project := realPath(agentfiles.ProjectOf(file))
	if home, err := os.UserHomeDir(); err == nil && realPath(home) == project {
		project = realPath(filepath.Dir(f.path))
	}
	return agentfiles.ReadSettings(file, agentfiles.Place{Project: project, Mounts: f.diskMounts(), Servers: f.serverNames()})
}

// readSettings reads the restrictions of settings_files. A file may be missing, since it is often one user's.
func (f *File) readSettings() error {
	for _, file := range f.named(f.doc.SettingsFiles, func(o outerDocument) []string { return o.SettingsFiles }) {
		if isMissing(file) {
			continue
		}
		settings, err := f.translate(file)
		if err != nil {
			return &Error{File: f.shown(file), Err: fmt.Errorf("the restrictions in %s cannot be read, so nothing runs until it is repaired or removed: %w", filepath.Base(file), err)}
		}
		all := len(settings.Entries)
		settings.Entries = slices.DeleteFunc(settings.Entries, func(e agentfiles.Entry) bool { return e.Mode == policy.Allow })
		f.imports.settings = append(f.imports.settings, importedSettings{settings, file})
		f.took(file, "deny and ask rules")
		if all > len(settings.Entries) {
			f.noted(file, agentfiles.Note{What: "allow rules", Why: "a file under settings_files can only restrict"})
		}
		for _, hook := range settings.Hooks {
			if !f.hasHook(hook) {
				f.noted(file, agentfiles.Note{What: hook.On + " hook " + hook.Command, Why: "a file under settings_files starts nothing: put it under hooks in your personal file", Restriction: hook.On == agentfiles.BeforeTool})
			}
		}
		f.noted(file, slices.DeleteFunc(settings.Notes, func(n agentfiles.Note) bool { return strings.HasPrefix(n.What, "allow ") })...)
	}
	return nil
}

// addSettings makes a layer of each settings file that restricts paths or asks about tools.
func (f *File) addSettings(cfg *paddock.Config, servers *mcpSet) {
	for _, s := range f.imports.settings {
		layer := paddock.Layer{Name: f.shown(s.file), InterruptOn: map[string]paddock.Review{}}
		layer.Permissions, _ = rules.Prune(s.Rules()) // the patterns have been checked
		layer.Permissions = slices.DeleteFunc(layer.Permissions, func(r policy.Rule) bool { return r.Paths == nil })
		asked := s.Tools(policy.Interrupt)
		for _, name := range slices.Concat(builtinTools, servers.names) {
			if agentfiles.Matches(asked, name) {
				layer.InterruptOn[name] = paddock.Review{}
			}
		}
		if len(layer.Permissions)+len(layer.InterruptOn) > 0 {
			cfg.Layers = append(cfg.Layers, layer)
		}
		if cfg.Sandbox != nil {
			cfg.Sandbox.DenyCommands = slices.Concat(cfg.Sandbox.DenyCommands, s.Commands(policy.Deny))
		}
	}
}

func (f *File) hasHook(want agentfiles.Hook) bool {
	covered := func(tool string) bool {
		return slices.ContainsFunc(f.allHooks(), func(h paddock.Hook) bool {
			return string(h.On) == want.On && h.Command == want.Command && (len(h.Tools) == 0 || agentfiles.Matches(h.Tools, tool))
		})
	}
	if want.Tools == nil {
		return covered("*")
	}
	return !slices.ContainsFunc(want.Tools, func(tool string) bool { return !covered(tool) })
}

// dropUntrustedHooks leaves out the hooks that init copied, until the project is trusted. Their
// user has not written them. One that checks calls cannot be left out, so it is an error.
func (f *File) dropUntrustedHooks(cfg *paddock.Config, opts Options) error {
	if opts.Offline && !opts.KeepSandbox || !slices.ContainsFunc(f.doc.Hooks, func(h hook) bool { return h.From != "" }) || f.Trusted() {
		return nil
	}
	const fix = "read the file, then run: paddock trust"
	all, outer := cfg.Hooks, len(cfg.Hooks)-len(f.doc.Hooks)
	cfg.Hooks = slices.Clone(all[:outer])
	for i, h := range f.doc.Hooks {
		switch {
		case h.From == "":
			cfg.Hooks = append(cfg.Hooks, all[outer+i])
		case all[outer+i].On == paddock.BeforeTool:
			return f.errorAt(item("hooks", i), "it checks calls, and runs only in a trusted project: %s", fix)
		default:
			opts.Warn(f.errorAt(item("hooks", i), "it runs only in a trusted project: %s", fix).Error())
		}
	}
	return nil
}
