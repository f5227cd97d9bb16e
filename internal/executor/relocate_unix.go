//go:build unix

package executor

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/paddock/paddock/internal/executor/mirror"
)

// maxRelocated is the size of the largest file in which paths are replaced.
const maxRelocated = 8 << 20

// relocatable matches the ends of the paths of the files in which tools record
// where a project is. In place, a mirror's copies name the mirror instead.
var relocatable = [...]string{
	"pyvenv.cfg", "*-packages/*.pth", "*-packages/*.egg-link", "*-packages/__editable__*.py", "*-packages/_*_editable.py", "*.dist-info/direct_url.json",
	"node_modules/.bin/*", "node_modules/.modules.yaml", "node_modules/.pnpm-workspace-state*.json",
	".git", ".git/config", "config.worktree", "worktrees/*/gitdir", "worktrees/*/commondir", "objects/info/alternates",
}

// isRelocatable goes by a file's path alone. A script in bin also needs a virtual environment around it.
func isRelocatable(name string) bool {
	return isScript(name) || slices.ContainsFunc(relocatable[:], func(pattern string) bool {
		start := len(name)
		for range strings.Count(pattern, "/") + 1 {
			start = strings.LastIndexByte(name[:max(start, 0)], '/')
		}
		matched, _ := path.Match(pattern, name[start+1:]) // the patterns are well formed
		return matched
	})
}

func isScript(name string) bool {
	return strings.HasSuffix(name[:strings.LastIndexByte(name, '/')], "/bin")
}

// A relocatedSource shows a source with its links and its relocatable files leading into the mirrors.
type relocatedSource struct {
	mirror.Source
	layout Layout
	tree   *tree
	links  sync.Map // the paths of the links that have been listed
}

// source returns what a mount's mirror is a copy of, before points are added.
func (s *Session) source(m Mount) mirror.Source {
	if !s.layout.InPlace {
		return m.Source
	}
	return &relocatedSource{Source: m.Source, layout: s.layout, tree: s.trees[m.Path]}
}

func (s *relocatedSource) List(ctx context.Context, dir string) ([]mirror.Entry, error) {
	entries, err := s.Source.List(ctx, dir)
	entries = slices.Clone(entries)
	for i := range entries {
		e, name := &entries[i], path.Join(dir, entries[i].Name)
		isLink := e.Mode.Type() == fs.ModeSymlink
		if isLink {
			s.links.Store(name, nil)
		}
		// A mirror may have been moved, or been filled for another tier.
		if isLink || e.Mode.IsRegular() && isRelocatable(name) {
			e.Version = sha256.Sum256(append(e.Version[:], s.tree.home...))
		}
		if size, ok := s.tree.inUse[name]; ok {
			e.Size = size
		}
	}
	return entries, err
}

func (s *relocatedSource) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	_, isLink := s.links.Load(name)
	_, inUse := s.tree.inUse[name]
	if isLink || inUse || isRelocatable(name) && (!isScript(name) || hasFile(ctx, s.Source, path.Join(name, "../../pyvenv.cfg"))) {
		text, err := readSource(ctx, s.Source, name)
		if err != nil {
			return nil, err
		}
		if moved := s.layout.Relocate(text); moved != text {
			return io.NopCloser(strings.NewReader(moved)), nil
		}
	}
	return s.Source.Open(ctx, name) // the file itself, from which the mirror also copies attributes
}

func hasFile(ctx context.Context, source mirror.Source, name string) bool {
	content, err := source.Open(ctx, name)
	return err == nil && content.Close() == nil
}

// readSource returns a file's text, or "" if [readText] does not take it for text.
func readSource(ctx context.Context, source mirror.Source, name string) (string, error) {
	content, err := source.Open(ctx, name)
	if err != nil {
		return "", err
	}
	defer content.Close()
	data, isText, err := readText(content)
	if !isText {
		return "", err
	}
	return string(data), err
}

// readText reads to the end, unless it finds that the content is binary or too large to relocate.
func readText(content io.Reader) (data []byte, isText bool, err error) {
	var read bytes.Buffer
	for _, limit := range []int64{4 << 10, maxRelocated + 1} {
		_, err = io.CopyN(&read, content, limit-int64(read.Len()))
		if err != nil || bytes.IndexByte(read.Bytes(), 0) >= 0 {
			break
		}
	}
	if errors.Is(err, io.EOF) {
		return read.Bytes(), bytes.IndexByte(read.Bytes(), 0) < 0, nil
	}
	return read.Bytes(), false, err
}

// Leaks lists the changed files in which commands had put a path of their session's own.
type Leaks struct {
	// Restored files were reported with the path that is right outside the session.
	// Links and relocatable files are not listed, since commands see no difference.
	Restored []string
	// Left files are binary or too large, and were reported as they are.
	Left []string
}

// Leaks describes what the last call of [Session.Changes] read.
func (s *Session) Leaks() Leaks { return s.leaks }

// restoring wraps the function that receives a mount's changes, so that it reads
// them as they would be if commands had seen the mount at its own path.
func (s *Session) restoring(ctx context.Context, m Mount, busy bool, fn func(mirror.Change) (mirror.Disposition, error)) func(mirror.Change) (mirror.Disposition, error) {
	if !s.layout.InPlace {
		return fn
	}
	return func(c mirror.Change) (mirror.Disposition, error) {
		open, finder, t := c.Open, s.layout.Finder(), s.trees[m.Path]
		delete(t.inUse, c.Path)
		if open == nil {
			return fn(c)
		}
		c.Open = func() (io.Reader, error) {
			content, err := open()
			if err != nil {
				return nil, err
			}
			data, isText, err := readText(content)
			if !isText {
				return io.TeeReader(io.MultiReader(bytes.NewReader(data), content), finder), err
			}
			text, relocated := string(data), c.Mode.Type() == fs.ModeSymlink || isRelocatable(c.Path)
			restored := s.layout.restore(text)
			if relocated {
				restored = s.original(ctx, m, c, text, restored)
			} else if restored != text {
				s.leaks.Restored = append(s.leaks.Restored, c.Path)
			}
			if restored != text && busy {
				t.inUse[c.Path] = c.Size
			}
			return strings.NewReader(restored), nil
		}
		disposition, err := fn(c)
		if finder.Flush() {
			s.leaks.Left = append(s.leaks.Left, c.Path)
		}
		return disposition, err
	}
}

// original returns the source's own text for a file that commands only touched or
// moved, and otherwise restored. The source may name a folder in another way.
func (s *Session) original(ctx context.Context, m Mount, c mirror.Change, text, restored string) string {
	for _, name := range []string{c.From, c.Path} {
		if name == "" || !strings.Contains(text, "/") {
			continue
		}
		if was, err := readSource(ctx, m.Source, name); err == nil && s.layout.Relocate(was) == text {
			return was
		}
	}
	return restored
}

// Display returns a writer to w that shows the paths in the mirrors as workspace paths.
func (s *Session) Display(w io.Writer) *Rewriter {
	names := map[string]string{}
	for mount, t := range s.trees {
		if s.layout.InPlace {
			names[t.Dir()] = mount
		}
	}
	return &Rewriter{to: w, list: substitutions(names)}
}

// IsInPlace reports whether an executor's layouts are in place.
func IsInPlace(e Executor) (bool, error) {
	layout, err := e.Plan(Spec{
		Trees: []Tree{{Path: "/", Dir: "/mirror"}}, Private: "/private", Workdir: "/",
		Lookup: func(p string) (fs.FileMode, bool) { return fs.ModeDir, p == "/" },
		List:   func(string) []mirror.Entry { return nil },
	})
	if err != nil {
		return false, fmt.Errorf("planning a sandbox: %w", err)
	}
	return layout.InPlace, nil
}
