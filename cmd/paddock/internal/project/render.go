package project

import (
	"embed"
	"os"
	"strconv"
	"strings"
)

//go:embed *.tmpl
var templates embed.FS

// Config returns a paddock.yaml for the project. The disk argument is the
// project's folder, relative to that file.
func (p *Project) Config(model, disk string) ([]byte, error) {
	return render("paddock.yaml.tmpl", map[string]string{
		"model":   scalar(model),
		"disk":    scalar(disk),
		"skills":  list("\nskills:", "  ", p.Skills, inWorkspace),
		"samples": list("\n  - operations: [read] # sample files, which hold no secrets\n    paths:", "      ", p.Samples, literal),
		"secrets": list("", "      ", p.Secrets, literal),
		"scratch": list("\n  scratch: # build output, which commands write to a private copy without approval", "    ", p.Scratch, inWorkspace),
	})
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
func list(heading, indent string, items []string, format func(string) string) string {
	if len(items) == 0 {
		return ""
	}
	lines := []string{heading}
	for _, item := range items {
		lines = append(lines, indent+"- "+format(item))
	}
	return strings.Join(lines, "\n")
}

func inWorkspace(pattern string) string { return "/workspace/" + pattern }

// scalar quotes text if necessary, so that YAML reads it back unchanged.
func scalar(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-*:"
	if text == "" || strings.Trim(text, plain) != "" || strings.ContainsAny(text[:1], "*-:") || strings.HasSuffix(text, ":") {
		return strconv.Quote(text)
	}
	return text
}

// literal returns the pattern that matches one file of the project. A character
// that a rule cannot name is matched by a wildcard.
func literal(name string) string {
	pattern := []byte("/workspace/")
	for _, r := range name {
		switch {
		case strings.ContainsRune(`*?[]{}(`, r):
			pattern = append(pattern, '\\', byte(r))
		case r == '\\' || r == '\ufffd' || !strconv.IsPrint(r):
			pattern = append(pattern, '?')
		default:
			pattern = append(pattern, string(r)...)
		}
	}
	return scalar(string(pattern))
}
