package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/backend/s3"
	"github.com/paddock/paddock/internal/provider"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/internal/text/suggest"
	"github.com/paddock/paddock/internal/tools/shell"
	"github.com/paddock/paddock/sandbox"
)

const maxMistakes = 20

// A validator collects a file's errors, so that one attempt reports them all.
type validator struct {
	*File
	mistakes []*Error
}

func (v *validator) fail(place, format string, args ...any) {
	v.mistakes = append(v.mistakes, v.errorAt(place, format, args...))
}

func (v *validator) err() error {
	slices.SortStableFunc(v.mistakes, func(a, b *Error) int { return cmp.Compare(a.Line, b.Line) })
	var errs []error
	for _, mistake := range v.mistakes[:min(len(v.mistakes), maxMistakes)] {
		errs = append(errs, mistake)
	}
	return errors.Join(errs...)
}

func (f *File) validate() error {
	v, doc := &validator{File: f}, f.doc
	v.model("model", doc.Model)
	v.mounts()
	v.paths("memory", doc.Memory)
	v.paths("skills", doc.Skills)
	v.paths("commands", doc.Commands)
	v.rules("permissions", doc.Permissions)
	v.reviews("interrupt_on", doc.InterruptOn)
	v.subagents()
	v.mcpServers()
	v.toolNames(nil, slices.Collect(maps.Keys(doc.MCPServers)))
	v.server()
	v.webhooks()
	v.hooks(doc.Hooks, f.mayOffer)
	v.rubric(doc.Rubric)
	for i, name := range doc.DisableTools {
		if !f.mayOffer(name) || strings.HasPrefix(name, "*") {
			v.oneOf(item("disable_tools", i), "built-in tool", name, builtinTools...)
		}
	}
	if _, given := f.lines["limits.cost"]; given && doc.Limits.Cost <= 0 {
		v.fail("limits.cost", "give an amount above zero, such as 0.50, or remove the key for no limit")
	}
	if doc.Sandbox != nil {
		v.sandbox(*doc.Sandbox)
	}
	if doc.OutputSchema != nil && doc.OutputSchema["type"] != "object" {
		v.fail("output_schema.type", "a turn's output is an object: write type: object")
	}
	if v.mistakes == nil {
		for _, o := range f.outer {
			v.withinCeilings(o)
		}
	}
	return v.err()
}

func item(list string, index int) string { return fmt.Sprintf("%s[%d]", list, index) }

func (v *validator) oneOf(place, what, value string, allowed ...string) {
	if !slices.Contains(allowed, value) {
		v.fail(place, "unknown %s %q: %s", what, value, suggest.From(value, allowed))
	}
}

// path validates a workspace path and returns it cleaned.
func (v *validator) path(place, typed string) string {
	clean, err := rules.Clean(typed)
	if !strings.HasPrefix(typed, "/") {
		v.fail(place, "%q is not absolute: write the path as the agent sees it, such as /workspace/%s", typed, strings.TrimLeft(typed, "./"))
	} else if err != nil {
		v.fail(place, "%w", err)
	}
	return clean
}

func (v *validator) paths(place string, paths []string) {
	for i, path := range paths {
		v.path(item(place, i), path)
	}
}

func (v *validator) headers(place string, headers map[string]string) {
	if err := provider.ValidateHeaders(headers); err != nil {
		v.fail(place, "%w", err)
	}
}

func (v *validator) mounts() {
	seen := map[string]string{}
	for _, at := range slices.Sorted(maps.Keys(v.doc.Mounts)) {
		m, place := v.doc.Mounts[at], "mounts."+at
		clean := v.path(place, at)
		if other, twice := seen[clean]; twice && clean != "" {
			v.fail(place, "this is the same path as %s: remove one", other)
		}
		seen[clean] = at
		switch {
		case count(m.State, m.Disk != "", m.Store != "", m.S3 != "") != 1:
			v.fail(place, "a mount is exactly one of %s", mountKinds)
		case m.PerUser && m.Store == "":
			v.fail(place+".per_user", "only a store mount can be per user: use {store: NAMESPACE, per_user: true}")
		case m.S3 == "" && m.Endpoint+m.Region != "":
			v.fail(place, "endpoint and region belong to an s3 mount: remove them")
		case m.Disk != "":
			v.folder(place+".disk", m.Disk)
		case m.S3 != "":
			if _, err := s3.New(m.S3, s3.Options{Endpoint: m.Endpoint, Region: m.Region}); err != nil {
				v.fail(place+".s3", "%w", err)
			}
		}
	}
}

func count(conditions ...bool) int {
	return len(slices.DeleteFunc(conditions, func(ok bool) bool { return !ok }))
}

func (v *validator) folder(place, typed string) {
	path := v.hostPath(typed)
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		v.fail(place, "the folder %s does not exist: %s", path, folderHint(path))
	case err != nil:
		v.fail(place, "%w", err)
	case !info.IsDir():
		v.fail(place, "%s is a file: name the folder that holds it", path)
	}
}

// folderHint suggests a fix for a folder that does not exist.
func folderHint(path string) string {
	entries, _ := os.ReadDir(filepath.Dir(path)) // an error only means that there is no suggestion
	var siblings []string
	for _, entry := range entries {
		if entry.IsDir() {
			siblings = append(siblings, entry.Name())
		}
	}
	if nearest, ok := suggest.Nearest(filepath.Base(path), siblings); ok {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return "create it, or correct the path, which is relative to this file"
}

func (v *validator) rules(place string, list []rule) {
	for i, r := range list {
		v.approvers(item(place, i)+".approvers", r.Approvers)
	}
	_, err := rules.Compile(toRules(list), rules.Options{})
	bad, ok := errors.AsType[*rules.RuleError](err)
	if !ok {
		return
	}
	place = item(place, bad.Index) + "." + bad.Field
	if bad.Field == "paths" && v.patterns(place, list[bad.Index].Paths) {
		return
	}
	v.fail(place, "%w", bad.Err)
}

// patterns validates glob patterns, and reports whether any was invalid.
func (v *validator) patterns(place string, patterns []string) (found bool) {
	for i, pattern := range patterns {
		if _, err := rules.Match([]string{pattern}); err != nil {
			v.fail(item(place, i), "%w", err)
			found = true
		}
	}
	return found
}

func (v *validator) reviews(place string, reviews map[string]review) {
	for name, r := range reviews {
		list := place + "." + name + ".allowed_decisions"
		if r.AllowedDecisions != nil && len(r.AllowedDecisions) == 0 {
			v.fail(list, "nobody could answer: name at least one decision, such as approve")
		}
		for i, decision := range r.AllowedDecisions {
			v.oneOf(item(list, i), "decision", strings.ToLower(decision),
				string(paddock.Approve), string(paddock.Edit), string(paddock.Reject), string(paddock.Respond))
		}
	}
}

func (v *validator) subagents() {
	seen := map[string]bool{}
	for i, sub := range v.doc.Subagents {
		place := item("subagents", i)
		switch {
		case sub.Name == "":
			v.fail(place, "the subagent needs a name: add name: reviewer, say")
		case !isName(sub.Name):
			v.fail(place+".name", "use only letters, digits, _ and -, and at most 64")
		case seen[sub.Name]:
			v.fail(place+".name", "there is a subagent %q already: rename one", sub.Name)
		case sub.Description == "":
			v.fail(place, "the subagent needs a description, which tells the agent what to use it for")
		}
		seen[sub.Name] = true
		if sub.Model != nil {
			v.model(place+".model", *sub.Model)
		}
		v.paths(place+".skills", sub.Skills)
		v.rules(place+".permissions", sub.Permissions)
		v.reviews(place+".interrupt_on", sub.InterruptOn)
		if sub.OutputSchema != nil && sub.OutputSchema["type"] != "object" {
			v.fail(place+".output_schema.type", "a subagent's output is an object: write type: object")
		}
	}
}

func (v *validator) sandbox(s sandboxSection) {
	if s.Workdir != "" {
		v.path("sandbox.workdir", s.Workdir)
	}
	earlier := len(v.mistakes)
	if s.Isolation != "" {
		v.oneOf("sandbox.isolation", "isolation", s.Isolation, sandbox.Auto, sandbox.Namespaces, sandbox.Landlock, sandbox.Seatbelt, sandbox.Container)
	}
	if s.Launcher != "" {
		v.oneOf("sandbox.launcher", "launcher", s.Launcher, sandbox.Namespaces, sandbox.Bubblewrap)
	}
	namesKnown := len(v.mistakes) == earlier
	v.patterns("sandbox.scratch", s.Scratch)
	// Each setting is validated separately, so that its error has the right line.
	validateOne := func(place string, cfg sandbox.Config) {
		if err := shell.Check(cfg); err != nil {
			v.fail(place, "%w", cmp.Or(errors.Unwrap(err), err))
		}
	}
	if namesKnown { // or else this would report them again
		validateOne("sandbox", sandbox.Config{Unconfined: s.Unconfined, Isolation: s.Isolation, Launcher: s.Launcher, Image: s.Image, Runtime: s.Runtime})
	}
	v.network(s.Network)
	for i := range s.Commands.Allow {
		validateOne(item("sandbox.commands.allow", i), sandbox.Config{AllowCommands: s.Commands.Allow[i : i+1]})
	}
	for i := range s.Commands.Deny {
		validateOne(item("sandbox.commands.deny", i), sandbox.Config{DenyCommands: s.Commands.Deny[i : i+1]})
	}
	for name, value := range s.Env {
		validateOne("sandbox.env."+name, sandbox.Config{Env: map[string]string{name: value}})
	}
}
