package project

import (
	"embed"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
)

//go:embed *.tmpl
var templates embed.FS

// Config returns a paddock.yaml for the project. The disk argument is the folder
// to mount as the workspace, and gitDisk is the git folder if that is elsewhere.
// Each is absolute, or relative to the file.
func (p *Project) Config(model, disk, gitDisk string) ([]byte, error) {
	pkg := p.Repository.Package
	inPackage := func(name string) string { return scalar(path.Join("/workspace", pkg, name)) }
	pattern := func(glob string) string { return scalar(path.Join(literal(pkg), glob)) }
	file := func(name string) string { return scalar(literal(path.Join(pkg, name))) }
	samples := slices.Concat(each(p.Samples, file), each(p.otherSamples, outside))
	scratch := slices.Concat(each(p.Scratch, pattern), each(p.otherScratch, func(glob string) string { return scalar("/workspace/" + glob) }))
	values := map[string]string{
		"model":    scalar(model),
		"disk":     scalar(disk),
		"mounted":  "# The agent sees this project's folder as /workspace.",
		"workdir":  inPackage(""),
		"memory":   inPackage("AGENTS.md"),
		"skills":   list("\nskills:", "  ", each(p.Skills, inPackage)),
		"samples":  list("\n  - operations: [read] # sample files, which hold no secrets\n    paths:", "      ", samples),
		"secrets":  list("", "      ", slices.Concat([]string{pattern("secrets/**")}, each(p.Secrets, file), each(p.OtherSecrets, outside))),
		"readable": "/workspace/**",
		"writable": pattern("**"),
		"scratch":  list("\n  scratch: # build output, which commands write to a private copy without approval", "    ", slices.Compact(slices.Sorted(slices.Values(scratch)))),
	}
	if gitDisk != "" {
		values["git"] = "\n  /git: # this working tree's git folder, with the history of all its branches\n    disk: " + scalar(gitDisk)
		values["readable"] += ", /git/**"
	}
	if pkg == "" {
		values["writable"] = values["readable"]
	} else {
		values["mounted"] = "# This project is one package of a git repository. Git needs all of it, so the\n" +
			"# agent sees the whole repository as /workspace, and can read the other packages\n" +
			"# and their history. To work without git, mount only the package's folder."
		values["others"] = "\n  - operations: [write] # the other packages, which a checkout or a merge may change, and git's own files\n" +
			"    mode: interrupt\n    paths: [" + values["readable"] + "]"
	}
	return render("paddock.yaml.tmpl", values)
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
func list(heading, indent string, items []string) string {
	if len(items) == 0 {
		return ""
	}
	return heading + "\n" + indent + "- " + strings.Join(items, "\n"+indent+"- ")
}

func each(items []string, format func(string) string) (formatted []string) {
	for _, item := range items {
		formatted = append(formatted, format(item))
	}
	return formatted
}

// scalar quotes text if necessary, so that YAML reads it back unchanged.
func scalar(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-*:"
	if text == "" || strings.Trim(text, plain) != "" || strings.ContainsAny(text[:1], "*-:") || strings.HasSuffix(text, ":") {
		return strconv.Quote(text)
	}
	return text
}

// literal returns the pattern that matches one path in the workspace. A character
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
	return string(pattern)
}
