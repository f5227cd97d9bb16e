package config

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/paddock/paddock/internal/agentfiles"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
)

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
	own := f.restrictions()
	for _, e := range settings.Entries {
		if fix := own.fixFor(e); fix != "" {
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
	own := f.restrictions()
	for _, e := range settings.Entries {
		e.Paths = slices.DeleteFunc(e.Paths, func(pattern string) bool { return listed[fmt.Sprint(e.Mode, e.Ops, pattern)] })
		if own.fixFor(e) != "" {
			warn(fmt.Sprintf("%s does not keep a rule of %s, %s: for each such rule and its fix, run: paddock doctor", f.name, f.shown(file), e.Text))
			return
		}
	}
}

// restrictions are those of a configuration, ready to be compared with many of another agent's.
type restrictions struct {
	disabled, asked []string        // patterns of tools
	sandbox         *sandbox.Config // nil if no command can run
	// lists returns the project's rules, as they are in the loosest mode, and each outer file's.
	lists func() []*rules.Comparer
}

func (f *File) restrictions() restrictions {
	r := restrictions{disabled: f.disabledTools(), asked: slices.Collect(maps.Keys(toReviews(f.doc.InterruptOn, nil)))}
	if !slices.Contains(r.disabled, "execute") {
		r.sandbox = f.Sandbox("")
	}
	r.lists = sync.OnceValue(func() (comparers []*rules.Comparer) {
		own := toRules(f.doc.Permissions)
		for i := range own {
			if own[i].AcceptEdits {
				own[i].Mode, own[i].AcceptEdits = policy.Allow, false
			}
		}
		lists := [][]policy.Rule{own}
		for _, o := range f.outer {
			lists = append(lists, toRules(o.doc.Permissions))
		}
		for _, list := range lists {
			if comparer, err := rules.NewComparer(list); err == nil { // Load has checked the rules
				comparers = append(comparers, comparer)
			}
		}
		return comparers
	})
	return r
}

// fixFor says what to add to the file to keep a restriction, or returns "" if it is kept.
func (r restrictions) fixFor(e agentfiles.Entry) string {
	switch {
	case e.Mode == policy.Allow:
		return ""
	case len(e.Paths) > 0:
		want := policy.Rule{Ops: e.Ops, Paths: e.Paths, Mode: e.Mode}
		if !slices.ContainsFunc(r.lists(), func(list *rules.Comparer) bool { return list.Enforces(want) }) {
			return fmt.Sprintf("add the rule {operations: [%v], paths: [%s], mode: %v} above those that allow it", e.Ops, strings.Join(e.Paths, ", "), e.Mode)
		}
	case e.Command != "":
		if r.sandbox != nil && !slices.ContainsFunc(r.sandbox.DenyCommands, func(words string) bool { return strings.HasPrefix(e.Command+" ", words+" ") }) {
			return "add " + e.Command + " to sandbox.commands.deny"
		}
	}
	for _, name := range e.Tools {
		switch {
		case agentfiles.Matches(r.disabled, name) || name == "execute" && r.sandbox == nil:
		case e.Mode == policy.Deny:
			return "add " + name + " to disable_tools"
		case !agentfiles.Matches(r.asked, name):
			return "add " + name + " to interrupt_on"
		case name == "execute":
			if at := slices.IndexFunc(r.sandbox.AllowCommands, e.Overlaps); at >= 0 {
				return "remove " + r.sandbox.AllowCommands[at] + " from sandbox.commands.allow"
			}
		}
	}
	return ""
}
