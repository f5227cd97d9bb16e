// Package backendtest checks that a [backend.Backend] keeps the contract of
// [backend.FS]. Every backend that comes with Paddock passes it.
package backendtest

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/backend"
)

// Run runs the suite as subtests of t. Each calls newBackend for an empty backend.
func Run(t *testing.T, newBackend func(t *testing.T) backend.Backend) {
	for _, check := range []struct {
		name string
		run  func(subject)
	}{
		{"Root", root}, {"Contents", contents}, {"Replace", replace}, {"Names", names}, {"OddNames", oddNames},
		{"Directories", directories}, {"Missing", missing}, {"Kinds", kinds}, {"Remove", remove},
		{"Modes", modes}, {"Links", links}, {"InvalidNames", invalidNames},
		{"FailedWrite", failedWrite}, {"Concurrent", concurrent},
	} {
		t.Run(check.name, func(t *testing.T) {
			files, err := newBackend(t).Open(t.Context(), backend.Session{Thread: "thread", User: "user"})
			if err != nil {
				t.Fatalf("open the backend: %v", err)
			}
			defer func() {
				if err := files.Close(); err != nil {
					t.Errorf("Close: %v", err)
				}
			}()
			check.run(subject{t, files})
		})
	}
}

const (
	fileMode = fs.FileMode(0o644)
	dirMode  = fs.ModeDir | 0o755
	linkMode = fs.ModeSymlink | 0o777
)

// A subject is the tree under test.
type subject struct {
	*testing.T
	files backend.FS
}

func (s subject) tryWrite(name string, mode fs.FileMode, content string) error {
	if mode.IsDir() {
		return s.files.Write(s.Context(), name, mode, nil)
	}
	// The wrapper hides Len and Seek, which a caller's reader need not have.
	return s.files.Write(s.Context(), name, mode, struct{ io.Reader }{strings.NewReader(content)})
}

func (s subject) write(name string, mode fs.FileMode, content string) {
	s.Helper()
	if err := s.tryWrite(name, mode, content); err != nil {
		s.Fatalf("Write(%q, %v): %v", name, mode, err)
	}
}

func (s subject) remove(name string) {
	s.Helper()
	if err := s.files.Remove(s.Context(), name); err != nil {
		s.Fatalf("Remove(%q): %v", name, err)
	}
}

func (s subject) read(name string) (string, error) {
	r, err := s.files.Open(s.Context(), name)
	if err != nil {
		return "", err
	}
	data, err := io.ReadAll(r)
	return string(data), errors.Join(err, r.Close())
}

func (s subject) stat(name string) backend.Info {
	s.Helper()
	info, err := s.files.Stat(s.Context(), name)
	if err != nil {
		s.Fatalf("Stat(%q): %v", name, err)
	}
	return info
}

func (s subject) wantContent(name, want string) {
	s.Helper()
	if got, err := s.read(name); err != nil || got != want {
		s.Errorf("Open(%q) gave %d bytes %.40q, %v; want %d bytes %.40q", name, len(got), got, err, len(want), want)
	}
	if size := s.stat(name).Size; size != int64(len(want)) {
		s.Errorf("Stat(%q).Size = %d, want %d", name, size, len(want))
	}
}

// wantEntries checks a listing, and that it agrees with Stat.
func (s subject) wantEntries(dir string, want ...string) {
	s.Helper()
	infos, err := s.files.ReadDir(s.Context(), dir)
	if err != nil {
		s.Fatalf("ReadDir(%q): %v", dir, err)
	}
	var got []string
	for _, listed := range infos {
		got = append(got, listed.Name)
		info := s.stat(strings.TrimPrefix(dir+"/"+listed.Name, "./"))
		if info.Name != listed.Name || info.Mode != listed.Mode || !info.Mode.IsDir() && info.Size != listed.Size {
			s.Errorf("ReadDir(%q) has %+v, but Stat says %+v", dir, listed, info)
		}
	}
	if !slices.Equal(got, want) {
		s.Errorf("ReadDir(%q) = %q, want %q", dir, got, want)
	}
}

// wantRefused checks that every method fails for name. If target is not nil, each
// error must match it.
func (s subject) wantRefused(name string, target error) {
	s.Helper()
	_, statErr := s.files.Stat(s.Context(), name)
	_, listErr := s.files.ReadDir(s.Context(), name)
	_, openErr := s.read(name)
	for method, err := range map[string]error{
		"Stat": statErr, "ReadDir": listErr, "Open": openErr, "Remove": s.files.Remove(s.Context(), name),
	} {
		if err == nil || target != nil && !errors.Is(err, target) {
			s.Errorf("%s(%q) gave the error %v; want one that wraps %v", method, name, err, target)
		}
	}
}

// wantBlocked checks a name that leads through a file or a link.
func (s subject) wantBlocked(name string) {
	s.Helper()
	s.wantRefused(name, nil)
	if _, err := s.files.Stat(s.Context(), name); !errors.Is(err, fs.ErrNotExist) {
		s.Errorf("Stat(%q) gave %v, want fs.ErrNotExist", name, err)
	}
}

func (s subject) wantError(what string, err error) {
	s.Helper()
	if err == nil {
		s.Errorf("%s succeeded; want an error", what)
	}
}

// noise returns pseudo-random bytes, so that a chunk in the wrong position is
// detected.
func noise(size int) string {
	var b bytes.Buffer
	_, _ = io.CopyN(&b, rand.NewChaCha8([32]byte{}), int64(size)) // neither side can fail
	return b.String()
}
