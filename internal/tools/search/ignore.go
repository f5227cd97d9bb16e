package search

import (
	"context"
	"io"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/text/textfile"
)

const maxIgnoreSize = 1 << 20

// An ignoreFile is one .gitignore, with those in the folders above it.
type ignoreFile struct {
	dir      string
	patterns []ignorePattern
	above    *ignoreFile
}

type ignorePattern struct {
	glob                       string
	literal                    string // a part that every match holds: a cheap first test
	negated, dirOnly, anchored bool
}

// ignores knows which .gitignore files govern each folder of a walk.
type ignores struct {
	view  *gate.View // one whose reads do not count toward the call's verdict
	base  string
	above *ignoreFile

	mu    sync.RWMutex
	byDir map[string]*ignoreFile // only folders that some file governs
}

// ignoresAbove reads the files that govern base from above, up to the top of
// its repository. If they exclude base or all in it, the caller plainly wants
// what they exclude, and they are dropped.
func ignoresAbove(ctx context.Context, view *gate.View, base string) *ignores {
	dirs := []string{base}
	for dir := base; dir != "/"; {
		if _, err := view.Stat(ctx, path.Join(dir, ".git")); err == nil {
			break
		}
		dir = path.Dir(dir)
		dirs = append(dirs, dir)
	}
	ig := &ignores{view: view, base: base, byDir: map[string]*ignoreFile{}}
	for i := len(dirs) - 1; i > 0; i-- {
		if ig.above = ig.read(ctx, dirs[i], ig.above); ig.above.excludes(dirs[i-1], true) {
			ig.above = nil
		}
	}
	const anyName = "\x00"
	if ig.above.excludes(path.Join(base, anyName), false) {
		ig.above = nil
	}
	return ig
}

// enter must be called for a folder before excludes is for anything in it.
func (ig *ignores) enter(ctx context.Context, dir gate.Entry) {
	governing := ig.above
	if dir.Path() != ig.base {
		governing = ig.governing(dir.Path())
	}
	if listed, ok := dir.(interface{ Holds(name string) bool }); !ok || listed.Holds(".gitignore") {
		governing = ig.read(ctx, dir.Path(), governing)
	}
	if governing != nil {
		ig.mu.Lock()
		defer ig.mu.Unlock()
		ig.byDir[dir.Path()] = governing
	}
}

func (ig *ignores) governing(name string) *ignoreFile {
	ig.mu.RLock()
	defer ig.mu.RUnlock()
	return ig.byDir[name[:max(1, strings.LastIndexByte(name, '/'))]]
}

func (ig *ignores) excludes(name string, isDir bool) bool {
	return ig.governing(name).excludes(name, isDir)
}

// read puts dir's own file before above. One that can't be read excludes nothing.
func (ig *ignores) read(ctx context.Context, dir string, above *ignoreFile) *ignoreFile {
	file, err := ig.view.Open(ctx, path.Join(dir, ".gitignore"))
	if err != nil {
		return above
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxIgnoreSize+1))
	if err != nil || len(data) > maxIgnoreSize {
		return above
	}
	text, err := textfile.Decode(data)
	if err != nil { // git takes any bytes, such as a comment in Latin-1
		text = strings.ReplaceAll(string(data), "\r\n", "\n")
	}
	return &ignoreFile{dir: dir, patterns: parseIgnore(text), above: above}
}

// parseIgnore turns git's patterns into doublestar's.
func parseIgnore(text string) (patterns []ignorePattern) {
	for line := range strings.SplitSeq(text, "\n") {
		glob := strings.TrimRight(line, " ")
		if strings.HasSuffix(glob, `\`) && len(glob) < len(line) {
			glob += " "
		}
		if glob == "" || glob[0] == '#' {
			continue
		}
		var p ignorePattern
		glob, p.negated = strings.CutPrefix(glob, "!")
		glob, p.dirOnly = strings.CutSuffix(glob, "/")
		p.anchored = strings.Contains(glob, "/")
		if glob = strings.TrimPrefix(glob, "/"); strings.HasSuffix(glob, "/**") {
			glob += "/*" // what is inside, not the folder itself
		}
		if !strings.ContainsAny(glob, `[\`) {
			for part := range strings.FieldsFuncSeq(glob, func(r rune) bool { return r == '*' || r == '?' || r == '/' }) {
				if len(part) > len(p.literal) {
					p.literal = part
				}
			}
		}
		if p.glob = escapeBraces(glob); doublestar.ValidatePattern(p.glob) {
			patterns = append(patterns, p)
		}
	}
	return patterns
}

func escapeBraces(glob string) string {
	if !strings.ContainsAny(glob, "{}") {
		return glob
	}
	return strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`).Replace(glob)
}

// excludes judges name alone, not its folders: the nearest file's last match decides.
func (f *ignoreFile) excludes(name string, isDir bool) bool {
	for ; f != nil; f = f.above {
		relative, last := below(f.dir, name), path.Base(name)
		for _, p := range slices.Backward(f.patterns) {
			subject := last
			if p.anchored {
				subject = relative
			}
			if (isDir || !p.dirOnly) && strings.Contains(subject, p.literal) && doublestar.MatchUnvalidated(p.glob, subject) {
				return !p.negated
			}
		}
	}
	return false
}
