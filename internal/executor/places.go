package executor

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
)

// Place returns the longest folder in [Layout.Places] that text begins with as a
// path, and where commands find that folder. It returns "" if there is none. The
// root does not count, since every path begins with it.
func (l Layout) Place(text string) (dir, place string) {
	for from, to := range l.Places {
		if len(from) > max(len(dir), 1) && strings.HasPrefix(text, from) && (len(text) == len(from) || !continuesName(text[len(from)])) {
			dir, place = from, to
		}
	}
	return dir, place
}

// continuesName reports whether a byte that is next to a file's name is likely to be part of it.
func continuesName(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c >= 0x80 || strings.IndexByte("._-+@~%", c) >= 0
}

// Locate returns the path by which commands reach p, which is a workspace path, a
// mount's host path or a path in the session's private directories.
func (l Layout) Locate(p string) string {
	for dir := p; path.IsAbs(dir); dir = path.Dir(dir) {
		if place, ok := l.Places[dir]; ok {
			return Rebase(p, dir, place)
		}
		if dir == "/" {
			break
		}
	}
	return p
}

// Relocate is [Layout.Locate] for each path in a text, such as a script or the
// value of a variable. It leaves alone the paths that only the root mount holds.
func (l Layout) Relocate(text string) string {
	if len(l.Places) == 0 {
		return text
	}
	var b strings.Builder
	copied := 0
	for i := 0; i < len(text); i++ {
		if text[i] != '/' || !startsPath(text[:i]) {
			continue
		}
		if dir, place := l.Place(text[i:]); dir != "" {
			b.WriteString(text[copied:i])
			b.WriteString(place)
			copied = i + len(dir)
			i = copied - 1
		}
	}
	return b.String() + text[copied:]
}

// startsPath reports whether a slash that follows before is the first of an
// absolute path. That is not so after a name, a variable or a URL's scheme.
func startsPath(before string) bool {
	if before == "" || strings.HasSuffix(before, "file://") {
		return true
	}
	last := before[len(before)-1]
	return !continuesName(last) && strings.IndexByte("/})*", last) < 0
}

// A substitution replaces one text by another.
type substitution struct{ from, to string }

// substitutions returns what replaces each folder by its name in names, the longest folder first.
func substitutions(names map[string]string) (list []substitution) {
	for _, dir := range slices.SortedFunc(maps.Keys(names), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		if names[dir] == "/" {
			list = append(list, substitution{dir + "/", "/"})
		}
		list = append(list, substitution{dir, names[dir]})
	}
	return list
}

// restore undoes [Layout.Relocate], so that a text is right outside the session.
func (l Layout) restore(text string) string {
	var pairs []string
	for _, s := range substitutions(l.Origins) {
		if strings.Contains(text, s.from) {
			pairs = append(pairs, s.from, s.to)
		}
	}
	if pairs == nil {
		return text
	}
	return strings.NewReplacer(pairs...).Replace(text)
}
