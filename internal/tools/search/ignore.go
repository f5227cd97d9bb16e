package search

import (
	"context"
	"io"
	"path"
	"strings"
	"sync"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/text/gitignore"
	"github.com/paddock/paddock/internal/text/textfile"
)

const maxIgnoreSize = 1 << 20

// An ignoreFile is one .gitignore, linked to those in the folders above it.
type ignoreFile struct {
	dir      string
	patterns gitignore.File
	above    *ignoreFile
}

// ignores tracks which .gitignore files apply to each folder of a walk.
type ignores struct {
	view  *gate.View // untracked, so these reads do not affect the call's verdict
	base  string
	above *ignoreFile

	mu    sync.RWMutex
	byDir map[string]*ignoreFile // only folders to which some file applies
}

// ignoresAbove reads the .gitignore files in the folders above base, up to the
// top of its repository. It drops files that exclude base or everything in it,
// because a caller that searches an ignored folder wants its contents.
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

// enter reads a folder's .gitignore. The walk must call enter before it calls
// excludes for anything in that folder.
func (ig *ignores) enter(ctx context.Context, dir gate.Entry) {
	nearest := ig.above
	if dir.Path() != ig.base {
		nearest = ig.fileFor(dir.Path())
	}
	if listed, ok := dir.(interface{ HasChild(name string) bool }); !ok || listed.HasChild(".gitignore") {
		nearest = ig.read(ctx, dir.Path(), nearest)
	}
	if nearest != nil {
		ig.mu.Lock()
		defer ig.mu.Unlock()
		ig.byDir[dir.Path()] = nearest
	}
}

func (ig *ignores) fileFor(name string) *ignoreFile {
	ig.mu.RLock()
	defer ig.mu.RUnlock()
	return ig.byDir[name[:max(1, strings.LastIndexByte(name, '/'))]]
}

func (ig *ignores) excludes(name string, isDir bool) bool {
	return ig.fileFor(name).excludes(name, isDir)
}

// read returns dir's .gitignore linked to above. If that file is missing or
// unreadable, read returns above.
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
	if err != nil { // git accepts any bytes, such as a comment in Latin-1
		text = strings.ReplaceAll(string(data), "\r\n", "\n")
	}
	return &ignoreFile{dir: dir, patterns: gitignore.Parse(text), above: above}
}

// excludes reports whether name is ignored, without checking its parent folders.
// The nearest file with a matching pattern decides.
func (f *ignoreFile) excludes(name string, isDir bool) bool {
	for ; f != nil; f = f.above {
		if ignored, matched := f.patterns.Match(below(f.dir, name), isDir); matched {
			return ignored
		}
	}
	return false
}
