//go:build unix

package executor

import (
	"context"
	"crypto/sha256"
	"io"
	"io/fs"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/executor/mirror"
)

func mountOf(mounts []Mount, p string) (found Mount) {
	for _, m := range mounts {
		if Within(p, m.Path) && len(m.Path) > len(found.Path) {
			found = m
		}
	}
	return found
}

// A lookup finds paths in a workspace, listing each directory once.
type lookup struct {
	ctx    context.Context
	mounts []Mount
	listed map[string][]mirror.Entry
	err    error // the first
}

// find implements [Spec.Lookup].
func (l *lookup) find(p string) (fs.FileMode, bool) {
	m := mountOf(l.mounts, p)
	if p == m.Path {
		return fs.ModeDir, true
	}
	dir, name := path.Dir(p), path.Base(p)
	if mode, exists := l.find(dir); !exists || !mode.IsDir() {
		return 0, false
	}
	entries := l.list(dir)
	if i := slices.IndexFunc(entries, func(e mirror.Entry) bool { return e.Name == name }); i >= 0 {
		return entries[i].Mode.Type(), true
	}
	return 0, false
}

// list implements [Spec.List].
func (l *lookup) list(dir string) []mirror.Entry {
	entries, known := l.listed[dir]
	if !known && l.err == nil {
		if l.listed == nil {
			l.listed = map[string][]mirror.Entry{}
		}
		entries, l.err = mountOf(l.mounts, dir).Source.List(l.ctx, dir)
		l.listed[dir] = entries
	}
	return entries
}

// A pointSource is a mount's source with a layout's points added.
type pointSource struct {
	mirror.Source
	byDir map[string]map[string]Point
	moved []string // the directories whose points differ from the previous sync's
}

func withPoints(m Mount, mounts []Mount, points []Point, previous *pointSource) *pointSource {
	s := &pointSource{Source: m.Source, byDir: map[string]map[string]Point{}}
	for _, p := range points {
		if mountOf(mounts, path.Dir(p.Path)).Path != m.Path {
			continue
		}
		for at := p; at.Path != m.Path; at = (Point{Path: path.Dir(at.Path), Mode: fs.ModeDir, Optional: true}) {
			dir, name := path.Dir(at.Path), path.Base(at.Path)
			if s.byDir[dir] == nil {
				s.byDir[dir] = map[string]Point{}
			}
			if _, taken := s.byDir[dir][name]; !taken || !at.Optional {
				s.byDir[dir][name] = at
			}
		}
	}
	if previous != nil && !reflect.DeepEqual(s.byDir, previous.byDir) {
		s.moved = slices.AppendSeq(slices.Collect(maps.Keys(s.byDir)), maps.Keys(previous.byDir))
	}
	return s
}

func (s *pointSource) Changed() ([]string, bool) {
	dirs, all := s.Source.Changed()
	return append(dirs, s.moved...), all
}

func (s *pointSource) List(ctx context.Context, dir string) ([]mirror.Entry, error) {
	if above, ok := s.byDir[path.Dir(dir)][path.Base(dir)]; ok && !above.Optional && s.byDir[dir] == nil {
		return nil, nil // whatever the source has there is covered
	}
	entries, err := s.Source.List(ctx, dir)
	points := s.byDir[dir]
	if err != nil || points == nil {
		return entries, err
	}
	own := map[string]bool{}
	entries = slices.DeleteFunc(slices.Clone(entries), func(e mirror.Entry) bool {
		p, ok := points[e.Name]
		own[e.Name] = !ok || p.Optional && e.Mode.IsDir()
		return !own[e.Name]
	})
	for name, p := range points {
		if !own[name] {
			e := mirror.Entry{Name: name, Mode: p.Mode | 0o755, Synthetic: true}
			if p.Link != "" {
				e.Version = sha256.Sum256([]byte(p.Link))
			}
			entries = append(entries, e)
		}
	}
	return entries, nil
}

func (s *pointSource) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	if p, ok := s.byDir[path.Dir(name)][path.Base(name)]; ok {
		return io.NopCloser(strings.NewReader(p.Link)), nil
	}
	return s.Source.Open(ctx, name)
}
