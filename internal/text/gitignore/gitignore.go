// Package gitignore matches paths against the patterns of a .gitignore file.
package gitignore

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// A File holds the patterns of one .gitignore file. The zero File matches nothing.
type File struct{ patterns []pattern }

type pattern struct {
	glob                       string // in doublestar's syntax
	literal                    string // text that every match contains, which is cheap to test first
	negated, dirOnly, anchored bool
}

// Parse reads a file whose lines end in "\n". Like git, it skips invalid patterns.
func Parse(text string) File {
	var f File
	for line := range strings.SplitSeq(text, "\n") {
		glob := strings.TrimRight(line, " ")
		if strings.HasSuffix(glob, `\`) && len(glob) < len(line) {
			glob += " "
		}
		if glob == "" || glob[0] == '#' {
			continue
		}
		var p pattern
		glob, p.negated = strings.CutPrefix(glob, "!")
		glob, p.dirOnly = strings.CutSuffix(glob, "/")
		p.anchored = strings.Contains(glob, "/")
		if glob = strings.TrimPrefix(glob, "/"); strings.HasSuffix(glob, "/**") {
			glob += "/*" // in git, "a/**" does not match the folder a itself
		}
		if !strings.ContainsAny(glob, `[\`) {
			for part := range strings.FieldsFuncSeq(glob, func(r rune) bool { return r == '*' || r == '?' || r == '/' }) {
				if len(part) > len(p.literal) {
					p.literal = part
				}
			}
		}
		if p.glob = escapeBraces(glob); doublestar.ValidatePattern(p.glob) {
			f.patterns = append(f.patterns, p)
		}
	}
	return f
}

// escapeBraces makes braces match themselves, as they do in git.
func escapeBraces(glob string) string {
	if !strings.ContainsAny(glob, "{}") {
		return glob
	}
	return strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`).Replace(glob)
}

// Match reports whether the file ignores name, a slash-separated path relative
// to the file's folder, and whether any pattern matched. The last matching
// pattern decides. Match does not check the folders above name, so a caller
// that walks a tree must skip the folders that are ignored.
func (f File) Match(name string, isDir bool) (ignored, matched bool) {
	base := path.Base(name)
	for _, p := range slices.Backward(f.patterns) {
		subject := base
		if p.anchored {
			subject = name
		}
		if (isDir || !p.dirOnly) && strings.Contains(subject, p.literal) && doublestar.MatchUnvalidated(p.glob, subject) {
			return !p.negated, true
		}
	}
	return false, false
}
