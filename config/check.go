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
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/internal/text/suggest"
	"github.com/paddock/paddock/internal/tools/shell"
	"github.com/paddock/paddock/sandbox"
)

const maxMistakes = 20

// A checker gathers a file's mistakes, so that one attempt shows them all.
type checker struct {
	*File
	mistakes []*Error
}

func (c *checker) fail(place, format string, args ...any) {
	c.mistakes = append(c.mistakes, c.errorAt(place, format, args...))
}

func (c *checker) err() error {
	slices.SortStableFunc(c.mistakes, func(a, b *Error) int { return cmp.Compare(a.Line, b.Line) })
	var errs []error
	for _, mistake := range c.mistakes[:min(len(c.mistakes), maxMistakes)] {
		errs = append(errs, mistake)
	}
	return errors.Join(errs...)
}

func (f *File) check() error {
	c, doc := &checker{File: f}, f.doc
	c.model("model", doc.Model)
	c.mounts()
	c.paths("memory", doc.Memory)
	c.paths("skills", doc.Skills)
	c.rules("permissions", doc.Permissions)
	c.reviews("interrupt_on", doc.InterruptOn)
	c.subagents()
	c.mcpServers()
	c.toolNames(nil, slices.Collect(maps.Keys(doc.MCPServers)))
	c.server()
	for i, name := range doc.DisableTools {
		c.oneOf(item("disable_tools", i), "built-in tool", name, builtinTools...)
	}
	if doc.Sandbox != nil {
		c.sandbox(*doc.Sandbox)
	}
	if doc.OutputSchema != nil && doc.OutputSchema["type"] != "object" {
		c.fail("output_schema.type", "a turn's output is an object: write type: object")
	}
	return c.err()
}

func item(list string, index int) string { return fmt.Sprintf("%s[%d]", list, index) }

func (c *checker) oneOf(place, what, value string, allowed ...string) {
	if !slices.Contains(allowed, value) {
		c.fail(place, "unknown %s %q: %s", what, value, suggest.From(value, allowed))
	}
}

// path checks a workspace path and returns it clean.
func (c *checker) path(place, typed string) string {
	clean, err := rules.Clean(typed)
	if !strings.HasPrefix(typed, "/") {
		c.fail(place, "%q is not absolute: write the path as the agent sees it, such as /workspace/%s", typed, strings.TrimLeft(typed, "./"))
	} else if err != nil {
		c.fail(place, "%w", err)
	}
	return clean
}

func (c *checker) paths(place string, paths []string) {
	for i, path := range paths {
		c.path(item(place, i), path)
	}
}

func (c *checker) mounts() {
	seen := map[string]string{}
	for _, at := range slices.Sorted(maps.Keys(c.doc.Mounts)) {
		m, place := c.doc.Mounts[at], "mounts."+at
		clean := c.path(place, at)
		if other, twice := seen[clean]; twice && clean != "" {
			c.fail(place, "this is the same path as %s: remove one", other)
		}
		seen[clean] = at
		switch {
		case count(m.State, m.Disk != "", m.Store != "", m.S3 != "") != 1:
			c.fail(place, "a mount is exactly one of %s", mountKinds)
		case m.PerUser && m.Store == "":
			c.fail(place+".per_user", "only a store mount can be per user: use {store: NAMESPACE, per_user: true}")
		case m.S3 == "" && m.Endpoint+m.Region != "":
			c.fail(place, "endpoint and region belong to an s3 mount: remove them")
		case m.Disk != "":
			c.folder(place+".disk", m.Disk)
		case m.S3 != "":
			if _, err := s3.New(m.S3, s3.Options{Endpoint: m.Endpoint, Region: m.Region}); err != nil {
				c.fail(place+".s3", "%w", err)
			}
		}
	}
}

func count(conditions ...bool) int {
	return len(slices.DeleteFunc(conditions, func(holds bool) bool { return !holds }))
}

func (c *checker) folder(place, typed string) {
	path := c.hostPath(typed)
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		c.fail(place, "the folder %s does not exist: %s", path, mendFolder(path))
	case err != nil:
		c.fail(place, "%w", err)
	case !info.IsDir():
		c.fail(place, "%s is a file: name the folder that holds it", path)
	}
}

func mendFolder(path string) string {
	entries, _ := os.ReadDir(filepath.Dir(path)) // without them there is only no suggestion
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

func (c *checker) rules(place string, list []rule) {
	_, err := rules.Compile(publicRules(list), rules.Options{})
	bad, ok := errors.AsType[*rules.RuleError](err)
	if !ok {
		return
	}
	place = item(place, bad.Index) + "." + bad.Field
	if bad.Field == "paths" && c.patterns(place, list[bad.Index].Paths) {
		return
	}
	c.fail(place, "%w", bad.Err)
}

// patterns reports whether it found a bad pattern.
func (c *checker) patterns(place string, patterns []string) (found bool) {
	for i, pattern := range patterns {
		if _, err := rules.Match([]string{pattern}); err != nil {
			c.fail(item(place, i), "%w", err)
			found = true
		}
	}
	return found
}

func (c *checker) reviews(place string, reviews map[string]review) {
	for name, r := range reviews {
		list := place + "." + name + ".allowed_decisions"
		if r.AllowedDecisions != nil && len(r.AllowedDecisions) == 0 {
			c.fail(list, "nobody could answer: name at least one decision, such as approve")
		}
		for i, decision := range r.AllowedDecisions {
			c.oneOf(item(list, i), "decision", strings.ToLower(decision),
				string(paddock.Approve), string(paddock.Edit), string(paddock.Reject), string(paddock.Respond))
		}
	}
}

func (c *checker) subagents() {
	seen := map[string]bool{}
	for i, sub := range c.doc.Subagents {
		place := item("subagents", i)
		switch {
		case sub.Name == "":
			c.fail(place, "the subagent needs a name: add name: reviewer, say")
		case !isName(sub.Name):
			c.fail(place+".name", "use only letters, digits, _ and -, and at most 64")
		case seen[sub.Name]:
			c.fail(place+".name", "there is a subagent %q already: rename one", sub.Name)
		case sub.Description == "":
			c.fail(place, "the subagent needs a description, which tells the agent what to use it for")
		}
		seen[sub.Name] = true
		if sub.Model != nil {
			c.model(place+".model", *sub.Model)
		}
		c.paths(place+".skills", sub.Skills)
		c.rules(place+".permissions", sub.Permissions)
		c.reviews(place+".interrupt_on", sub.InterruptOn)
	}
}

func (c *checker) sandbox(s sandboxSection) {
	if s.Workdir != "" {
		c.path("sandbox.workdir", s.Workdir)
	}
	if s.Launcher != "" {
		c.oneOf("sandbox.launcher", "launcher", s.Launcher, sandbox.Namespaces, sandbox.Bubblewrap)
	}
	c.patterns("sandbox.scratch", s.Scratch)
	// Each setting is checked alone, for its own line.
	alone := func(place string, cfg sandbox.Config) {
		if err := shell.Check(cfg); err != nil {
			c.fail(place, "%w", cmp.Or(errors.Unwrap(err), err))
		}
	}
	for i := range s.Network {
		alone(item("sandbox.network", i), sandbox.Config{Network: s.Network[i : i+1]})
	}
	for i := range s.Commands.Allow {
		alone(item("sandbox.commands.allow", i), sandbox.Config{AllowCommands: s.Commands.Allow[i : i+1]})
	}
	for i := range s.Commands.Deny {
		alone(item("sandbox.commands.deny", i), sandbox.Config{DenyCommands: s.Commands.Deny[i : i+1]})
	}
	for name, value := range s.Env {
		alone("sandbox.env."+name, sandbox.Config{Env: map[string]string{name: value}})
	}
}
