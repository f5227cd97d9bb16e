// Package search finds files by name and by content, through a view of the
// workspace. It searches in parallel, but its results are deterministic and in
// path order.
package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"sync/atomic"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/rules"
)

// Limits on a glob. Matching takes time for every combination of alternatives.
const (
	maxGlobSize     = 2_048
	maxCombinations = 10_000
)

// A Scope says which files a search looks at.
type Scope struct {
	// Root is a folder or a file, and "/" if empty. It is searched even if a
	// .gitignore excludes it.
	Root string
	// Glob, if set, selects files. Without a slash it matches names at any depth.
	// Otherwise it matches paths relative to Root, and may have Root as a prefix.
	Glob string
}

// Glob returns the first limit files and links of a scope.
func Glob(ctx context.Context, view *gate.View, scope Scope, limit int) (Result, error) {
	found := collector{limit: limit}
	ignored, err := scope.walk(ctx, view, func(entry gate.Entry) error {
		entry.Use()
		if found.needs(entry.Path()) && !entry.Hidden() {
			found.add(File{Path: entry.Path()})
		}
		return nil
	})
	return found.result(ignored), err
}

// walk calls visit concurrently for every entry in the scope except folders. It
// reports whether a .gitignore excluded anything.
func (s Scope) walk(ctx context.Context, view *gate.View, visit func(gate.Entry) error) (bool, error) {
	root, err := rules.Clean(cmp.Or(s.Root, "/"))
	if err != nil {
		return false, err
	}
	pick, err := newPicker(root, s.Glob)
	if err != nil {
		return false, err
	}
	root, pick.base = view.Unalias(ctx, root), view.Unalias(ctx, pick.base)
	ignores := ignoresAbove(ctx, view.Untracked(), pick.base)
	var ignored, began atomic.Bool
	err = view.Walk(ctx, pick.base, func(entry gate.Entry) error {
		name, isDir := entry.Path(), entry.Type().IsDir()
		var leave error
		if isDir {
			leave = fs.SkipDir
		}
		if name == pick.base {
			began.Store(true)
		}
		if !pick.wants(name, isDir) {
			return leave
		}
		if name != pick.base {
			if strings.HasSuffix(name, "/.git") {
				return leave
			}
			if ignores.excludes(name, isDir) {
				ignored.Store(true)
				return leave
			}
		}
		if isDir {
			ignores.enter(ctx, entry)
			return nil
		}
		return visit(entry)
	})
	if pick.base != root && !began.Load() && errors.Is(err, fs.ErrNotExist) {
		err = nil // the pattern names a folder that isn't there
	}
	return ignored.Load(), err
}

// A picker applies a scope's glob.
type picker struct {
	base    string // the deepest folder that holds every match
	pattern string // from base
	byName  bool
	depth   int // of the deepest possible match below base, or 0 for any
}

func newPicker(root, glob string) (picker, error) {
	if len(glob) > maxGlobSize || combinations(glob) > maxCombinations {
		return picker{}, errors.New("the glob pattern is too long or has too many alternatives: split it up")
	}
	if !doublestar.ValidatePattern(glob) {
		return picker{}, fmt.Errorf(`%q is not a valid glob pattern: close each [ and {, or write it as \[ or \{`, glob)
	}
	if !strings.Contains(glob, "/") {
		return picker{base: root, pattern: glob, byName: true}, nil
	}
	if strings.HasSuffix(glob, "/") {
		glob += "**"
	}
	if rest, ok := strings.CutPrefix(glob, root+"/"); ok {
		glob = rest
	}
	folder, pattern := doublestar.SplitPattern(glob)
	base, err := rules.Clean(strings.TrimSuffix(root, "/") + "/" + folder)
	p := picker{base: base, pattern: pattern}
	if !strings.Contains(pattern, "**") {
		p.depth = 1 + strings.Count(pattern, "/")
	}
	return p, err
}

// combinations returns an upper bound on the number of patterns that the braces in glob expand to.
func combinations(glob string) int {
	total := 1
	for _, group := range strings.Split(glob, "{")[1:] {
		total = min(total*max(2, 1+strings.Count(group, ",")), maxCombinations+1)
	}
	return total
}

// wants reports whether a file matches, or whether a folder may hold a match.
func (p picker) wants(name string, isDir bool) bool {
	relative := below(p.base, name)
	switch {
	case isDir:
		return p.depth == 0 || relative == "" || 1+strings.Count(relative, "/") < p.depth
	case p.byName:
		return p.pattern == "" || doublestar.MatchUnvalidated(p.pattern, path.Base(name))
	}
	return relative != "" && doublestar.MatchUnvalidated(p.pattern, relative)
}

// below returns name relative to dir, which must be name or one of its parents.
func below(dir, name string) string { return strings.TrimPrefix(name[len(dir):], "/") }
