package engine_test

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/llm/script"
)

// A subfolder is a program's own backend, which shows one folder of a disk. It
// calls its hook with each operation and name.
type subfolder struct {
	backend.FS
	dir, name string
	hook      func(string)
}

func (s subfolder) Stat(ctx context.Context, name string) (backend.Info, error) {
	s.hook("stat " + name)
	return s.FS.Stat(ctx, s.below(name))
}

func (s subfolder) ReadDir(ctx context.Context, name string) ([]backend.Info, error) {
	s.hook("list " + name)
	return s.FS.ReadDir(ctx, s.below(name))
}

func (s subfolder) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	return s.FS.Open(ctx, s.below(name))
}

func (s subfolder) Write(ctx context.Context, name string, mode fs.FileMode, content io.Reader) error {
	s.hook("write " + name)
	return s.FS.Write(ctx, s.below(name), mode, content)
}

func (s subfolder) Remove(ctx context.Context, name string) error {
	return s.FS.Remove(ctx, s.below(name))
}

func (s subfolder) Close() error {
	defer s.hook("close")
	return s.FS.Close()
}

func (s subfolder) below(name string) string { return strings.TrimSuffix(s.name+"/"+name, "/.") }

type subfolderBackend subfolder

func (b *subfolderBackend) Open(ctx context.Context, session backend.Session) (backend.FS, error) {
	files, err := backend.Disk(b.dir).Open(ctx, session)
	return subfolder{files, b.dir, b.name, b.hook}, err
}

func TestAWrappedDiskKeepsItsGuards(t *testing.T) {
	dir, _ := disk(t, map[string]string{"p/conf/paddock.yaml": "rules", "p/.paddock/db": "SECRET", "p/a": "SECRETS are elsewhere"})
	f := newFixture(t, paddock.Config{
		Mounts:         []backend.Mount{{Path: "/ws", Backend: &subfolderBackend{dir: dir, name: "p", hook: func(string) {}}}},
		ProtectedPaths: []string{filepath.Join(dir, "p/conf/paddock.yaml")}, HiddenPaths: []string{filepath.Join(dir, "p/.paddock")},
	})
	f.do(read("/ws/conf/paddock.yaml"), "rules")
	f.do(write("/ws/conf/paddock.yaml", "none"), "!configuration is beyond")
	f.do(remove("/ws/conf"), "!configuration is beyond")
	f.do(read("/ws/.paddock/db"), "!data folder is beyond")
	f.do(write("/ws/.paddock/new", "x"), "!data folder is beyond")
	f.do(script.Call{Name: "grep", Args: args{"pattern": "SECRET", "path": "/ws"}}, "/ws/a")
	if results := f.results(); strings.Contains(results[len(results)-1], ".paddock") {
		t.Errorf("grep found %q", results[len(results)-1])
	}
	f.do(write("/ws/conf/other", "x"), "Wrote")
	f.wantFile("/ws/conf/paddock.yaml", "rules")
}

func TestABackendsPanicFailsOnlyTheRun(t *testing.T) {
	for at, step := range map[string]script.Step{
		"stat d/AGENTS.md": calls(read("/ws/d/a"), read("/ws/d/b")),
		"list e":           calls(script.Call{Name: "grep", Args: args{"pattern": "x", "path": "/ws"}}),
		"write d/b":        calls(export("/ws/d/a", "/ws/d/b")),
		"close":            calls(read("/ws/d/a")),
	} {
		t.Run(at, func(t *testing.T) {
			dir, _ := disk(t, map[string]string{"p/d/a": "old", "p/d/b": "old", "p/e/c": "old"})
			broken := &subfolderBackend{dir: dir, name: "p"}
			broken.hook = func(operation string) {
				if operation == at {
					panic("broken")
				}
			}
			f := newFixture(t, paddock.Config{Mounts: []backend.Mount{{Path: "/ws", Backend: broken}}, Model: script.New(step, done)})
			f.cfg.Tools = append(f.cfg.Tools, fileWriter)
			if _, err := f.start(paddock.Request{Prompt: "go"}).Wait(); at != "close" {
				wantError(t, err, "mount /ws panicked: broken")
			}
			if data, _ := os.ReadFile(filepath.Join(dir, "p/d/a")); string(data) != "old" {
				t.Errorf("the first file holds %q", data)
			}
			broken.hook = func(string) {}
			f.do(read("/ws/d/b"), "old")
		})
	}
}
