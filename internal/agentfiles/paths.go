package agentfiles

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/rules"
)

// A Mount is a host folder, and the path at which the agent sees it.
type Mount struct{ Host, Path string }

// Literal returns the pattern that matches one path. A character that a rule
// cannot name is matched by a wildcard.
func Literal(name string) string {
	var pattern []byte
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

// patterns translates the path of a Read or Edit rule into patterns for the agent's paths.
// There are none if it names nothing in the mounts.
func (p Place) patterns(specifier string, restricts bool) (patterns []string, err error) {
	host, err := p.hostPattern(specifier, restricts)
	if err != nil {
		return nil, err
	}
	if _, err := rules.Match([]string{host}); err != nil {
		return nil, err
	}
	for _, mount := range p.Mounts {
		for _, rest := range below(names(host), names(filepath.ToSlash(mount.Host))) {
			add(&patterns, path.Join(Literal(mount.Path), rest))
		}
	}
	return patterns, nil
}

// hostPattern makes a rule's path absolute.
func (p Place) hostPattern(specifier string, restricts bool) (string, error) {
	from := p.Project
	if folder, isFolder := strings.CutSuffix(specifier, "/"); isFolder && folder != "" {
		specifier = folder + "/**"
		if !strings.Contains(folder, "/") && folder != "~" && folder != "." && folder != ".." {
			specifier = "**/" + specifier
		}
	}
	switch first, rest, nested := strings.Cut(specifier, "/"); {
	case strings.HasPrefix(specifier, "//"):
		from = ""
	case first == "~":
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		from, specifier = RealPath(home), rest
	case first == "" || first == "." || first == ".." || first == "**":
	case !nested || restricts && rest == "**": // Claude Code restricts such a folder at any depth
		specifier = "**/" + specifier
	}
	return path.Join("/", Literal(filepath.ToSlash(from)), specifier), nil
}

func names(slashed string) []string {
	return strings.FieldsFunc(slashed, func(r rune) bool { return r == '/' })
}

// below returns what remains of a pattern once it has matched a folder, in each way that it can.
func below(pattern, folder []string) (rests []string) {
	at := []int{0} // the positions in pattern that the names so far lead to
	for _, name := range folder {
		var next []int
		for i := 0; i < len(at); i++ {
			switch position := at[i]; {
			case position == len(pattern): // the pattern names a folder above
				return []string{"**"}
			case pattern[position] == "**":
				next, at = append(next, position), append(at, position+1)
			case matchesName(pattern[position], name):
				next = append(next, position+1)
			}
		}
		at = slices.Compact(slices.Sorted(slices.Values(next)))
	}
	for _, position := range at {
		if position == len(pattern) {
			return []string{"**"}
		}
		rests = append(rests, path.Join(pattern[position:]...))
	}
	return rests
}

func matchesName(pattern, name string) bool {
	matches, err := rules.Match([]string{"/" + pattern})
	return err == nil && matches("/"+name)
}

// RealPath resolves the links in an absolute path, if it exists.
func RealPath(name string) string {
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		return resolved
	}
	return name
}

// Within reports whether a host path is a folder or lies below it.
func Within(folder, name string) bool {
	relative, err := filepath.Rel(folder, name)
	return err == nil && filepath.IsLocal(relative)
}
