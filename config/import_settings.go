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

// MissingRestrictions returns the restrictions and hooks in Claude Code's settings.json or
// Codex's config.toml that this configuration does not keep. It returns none for a file
// that settings_files names.
func (f *File) MissingRestrictions(settingsFile string) (lacking []Import) {
	file, err := filepath.Abs(settingsFile)
	if f.applies(file) {
		return nil
	}
	lack := func(what, why string) { lacking = append(lacking, Import{f.shown(file), what, why, true}) }
	var settings *agentfiles.Settings
	if err == nil {
		settings, err = f.translate(file)
	}
	if err != nil {
		lack("", err.Error())
		return lacking
	}
	for _, e := range settings.Entries {
		if fix := f.fixFor(e); e.Mode != policy.Allow && fix != "" {
			lack(e.Text, fix)
		}
	}
	for _, hook := range settings.Hooks {
		if !f.hasHook(hook) {
			lacking = append(lacking, Import{f.shown(file), hook.On + " hook " + hook.Command, "add it to hooks", hook.On == agentfiles.BeforeTool})
		}
	}
	for _, note := range settings.Notes {
		if note.Restriction {
			lack(note.What, note.Why)
		}
	}
	return lacking
}

// applies reports whether settings_files names a file.
func (f *File) applies(file string) bool {
	return slices.ContainsFunc(f.imports.settings, func(s importedSettings) bool { return realPath(s.file) == realPath(file) })
}

// warnOfLackingRule names a rule of Claude Code's project settings that could be kept and is
// not. A team goes on editing that file after init has copied it.
func (f *File) warnOfLackingRule(warn func(string)) {
	file := f.hostPath(".claude/settings.json")
	if isMissing(file) || f.applies(file) {
		return
	}
	settings, err := f.translate(file)
	if err != nil {
		warn(fmt.Sprintf("the restrictions of %s cannot be read: %v", f.shown(file), err))
		return
	}
	// Comparing patterns is too slow for each start, so one that the same kind of rule lists counts as kept.
	listed := map[string]bool{}
	for _, r := range toRules(f.doc.Permissions) {
		for _, pattern := range r.Paths {
			listed[fmt.Sprint(r.Mode, r.Ops, pattern)] = true
		}
	}
	for _, e := range settings.Entries {
		e.Paths = slices.DeleteFunc(e.Paths, func(pattern string) bool { return listed[fmt.Sprint(e.Mode, e.Ops, pattern)] })
		if f.fixFor(e) != "" {
			warn(fmt.Sprintf("%s does not keep a rule of %s, %s: for each such rule and its fix, run: paddock doctor", f.name, f.shown(file), e.Text))
			return
		}
	}
}

// fixFor says what to add to the file to keep a restriction, or returns "" if it is kept.
func (f *File) fixFor(e agentfiles.Entry) string {
	disabled, box := f.disabledTools(), f.Sandbox("")
	noCommands := box == nil || slices.Contains(disabled, "execute")
	switch {
	case e.Mode == policy.Allow:
	case len(e.Paths) > 0:
		if !f.enforces(policy.Rule{Ops: e.Ops, Paths: e.Paths, Mode: e.Mode}) {
			return fmt.Sprintf("add the rule {operations: [%v], paths: [%s], mode: %v} above those that allow it", e.Ops, strings.Join(e.Paths, ", "), e.Mode)
		}
	case e.Command != "":
		if !noCommands && !slices.ContainsFunc(box.DenyCommands, func(words string) bool { return strings.HasPrefix(e.Command+" ", words+" ") }) {
			return "add " + e.Command + " to sandbox.commands.deny"
		}
	}
	for _, name := range e.Tools {
		var asked []string
		for pattern := range toReviews(f.doc.InterruptOn, nil) {
			asked = append(asked, pattern)
		}
		switch {
		case agentfiles.Matches(disabled, name) || name == "execute" && noCommands:
		case e.Mode == policy.Deny:
			return "add " + name + " to disable_tools"
		case !agentfiles.Matches(asked, name):
			return "add " + name + " to interrupt_on"
		case name == "execute":
			if at := slices.IndexFunc(box.AllowCommands, e.Overlaps); at >= 0 {
				return "remove " + box.AllowCommands[at] + " from sandbox.commands.allow"
			}
		}
	}
	return ""
}

// enforces reports whether the project's rules, or one outer file's, are as strict as want in every mode.
func (f *File) enforces(want policy.Rule) bool {
	own := toRules(f.doc.Permissions)
	for i := range own {
		if own[i].AcceptEdits {
			own[i].Mode, own[i].AcceptEdits = policy.Allow, false
		}
	}
	return rules.Enforces(own, want) ||
		slices.ContainsFunc(f.outer, func(o *outerFile) bool { return rules.Enforces(toRules(o.doc.Permissions), want) })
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
