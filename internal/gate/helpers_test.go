//go:build unix

package gate_test

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/gate/gatetest"
	"github.com/paddock/paddock/policy"
)

func TestMain(m *testing.M) {
	// Use a fixed seed by default. Pass -rapid.seed=0 for a random one.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

const (
	read  = policy.Read
	write = policy.Write
	both  = read | write
)

func allow(op policy.Op, paths ...string) policy.Rule { return policy.Rule{Ops: op, Paths: paths} }

func deny(op policy.Op, paths ...string) policy.Rule {
	return policy.Rule{Ops: op, Paths: paths, Mode: policy.Deny}
}

func ask(op policy.Op, paths ...string) policy.Rule {
	return policy.Rule{Ops: op, Paths: paths, Mode: policy.Interrupt}
}

type failer interface {
	Helper()
	Fatalf(string, ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// A tree maps names to contents. "/" is a folder, "-> x" a symbolic link and "= x" a hard link.
type tree map[string]string

func (files tree) create(t failer, dir string) string {
	t.Helper()
	for _, hard := range []bool{false, true} {
		for _, name := range slices.Sorted(maps.Keys(files)) {
			content, host := files[name], filepath.Join(dir, name)
			if strings.HasPrefix(content, "= ") != hard {
				continue
			}
			must(t, os.MkdirAll(filepath.Dir(host), 0o755))
			switch {
			case hard:
				must(t, os.Link(filepath.Join(dir, content[2:]), host))
			case content == "/":
				must(t, os.MkdirAll(host, 0o755))
			case strings.HasPrefix(content, "-> "):
				must(t, os.Symlink(content[3:], host))
			default:
				must(t, os.WriteFile(host, []byte(content), 0o644))
			}
		}
	}
	return dir
}

// snapshot describes everything in a host folder: kinds, modes, bytes and link
// targets.
func snapshot(t failer, dir string) map[string]string {
	t.Helper()
	found := map[string]string{}
	must(t, filepath.Walk(dir, func(host string, info fs.FileInfo, err error) error {
		if err != nil || host == dir {
			return err
		}
		var content string
		if info.Mode().IsRegular() {
			var data []byte
			data, err = os.ReadFile(host)
			content = string(data)
		} else if info.Mode().Type() == fs.ModeSymlink {
			content, err = os.Readlink(host)
		}
		found[host[len(dir)+1:]] = fmt.Sprint(info.Mode(), " ", content)
		return err
	}))
	return found
}

func wantSnapshot(t failer, dir string, want map[string]string) {
	t.Helper()
	if got := snapshot(t, dir); !maps.Equal(got, want) {
		t.Fatalf("the folder holds\n%q\nwant\n%q", got, want)
	}
}

func onDisk(path, dir string) backend.Mount {
	return backend.Mount{Path: path, Backend: backend.Disk(dir)}
}

// A fixture is a workspace with a folder mounted at /ws.
type fixture struct {
	*gatetest.Workspace
	t   *testing.T
	dir string
}

func newFixture(t *testing.T, files tree, rules ...policy.Rule) fixture {
	t.Helper()
	return openFixture(t, files.create(t, t.TempDir()), gate.Config{Rules: rules})
}

func openFixture(t *testing.T, dir string, cfg gate.Config) fixture {
	t.Helper()
	cfg.Mounts = append(cfg.Mounts, onDisk("/ws", dir))
	return fixture{gatetest.Open(t, cfg), t, dir}
}

func (r fixture) view() *gate.View { return r.View(gate.RecordInterrupts) }

func (r fixture) read(path string) (string, error) {
	return readAll(r.view().Open(r.t.Context(), path))
}

func readAll(r io.ReadCloser, err error) (string, error) {
	if err != nil {
		return "", err
	}
	defer r.Close()
	data, err := io.ReadAll(r)
	return string(data), err
}

func (r fixture) do(fn func(*gate.View) error) error {
	r.t.Helper()
	v := r.view()
	err := fn(v)
	r.Commit(r.t, v)
	return err
}

func (r fixture) write(path, content string) error {
	r.t.Helper()
	return r.do(func(v *gate.View) error { return v.Write(r.t.Context(), path, strings.NewReader(content)) })
}

func (r fixture) remove(path string) error {
	r.t.Helper()
	return r.do(func(v *gate.View) error { return v.Remove(r.t.Context(), path) })
}

// stage stages files as the sandbox does for a command, and finalizes the view.
// Empty content removes the path.
func (r fixture) stage(files tree) gate.Staged {
	r.t.Helper()
	v := r.View(gate.DenyInterrupts)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		switch content := files[name]; {
		case content == "":
			must(r.t, v.StageRemove(r.t.Context(), name))
		case content == "/":
			must(r.t, v.StageWritten(r.t.Context(), name, gate.Written{Mode: fs.ModeDir | 0o755}))
		case strings.HasPrefix(content, "-> "):
			must(r.t, v.StageWritten(r.t.Context(), name, gate.Written{Mode: fs.ModeSymlink, Content: strings.NewReader(content[3:])}))
		default:
			must(r.t, v.StageWritten(r.t.Context(), name, gate.Written{Mode: 0o644, Content: strings.NewReader(content)}))
		}
	}
	staged, err := v.Finalize(r.t.Context())
	must(r.t, err)
	return staged
}

func (r fixture) apply(staged gate.Staged) error {
	return r.Apply(r.t.Context(), staged.Set, true, gatetest.Journal{})
}

func (r fixture) wantContent(path, want string) {
	r.t.Helper()
	if got, err := r.read(path); got != want || err != nil {
		r.t.Errorf("%s holds %q, %v; want %q", path, got, err, want)
	}
}

func (r fixture) wantMode(op policy.Op, want policy.Mode, paths ...string) {
	r.t.Helper()
	for _, path := range paths {
		if got, err := r.Judge(r.t.Context(), op, path); got.Mode != want || got.Rule == "" || err != nil {
			r.t.Errorf("%v %s: %+v, %v; want %v", op, path, got, err, want)
		}
	}
}

func (r fixture) wantUnreadable(paths ...string) {
	r.t.Helper()
	for _, path := range paths {
		_, err := r.read(path)
		wantDenied(r.t, "reading "+path, err)
	}
}

func (r fixture) wantUnwritable(paths ...string) {
	r.t.Helper()
	for _, path := range paths {
		wantDenied(r.t, "writing "+path, r.write(path, "changed"))
	}
}

func (r fixture) wantList(dir, want string) {
	r.t.Helper()
	infos, err := r.view().ReadDir(r.t.Context(), dir)
	var names []string
	for _, info := range infos {
		names = append(names, info.Name)
	}
	if got := strings.Join(names, " "); got != want || err != nil {
		r.t.Errorf("%s lists %q, %v; want %q", dir, got, err, want)
	}
}

func (r fixture) wantWalk(root, want string) {
	r.t.Helper()
	var mu sync.Mutex
	var paths []string
	err := r.view().Walk(r.t.Context(), root, func(e gate.Entry) error {
		mu.Lock()
		defer mu.Unlock()
		paths = append(paths, e.Path())
		return nil
	})
	slices.Sort(paths)
	if got := strings.Join(paths, " "); got != want || err != nil {
		r.t.Errorf("walking %s gave %q, %v; want %q", root, got, err, want)
	}
}

func wantDenied(t *testing.T, what string, err error) {
	t.Helper()
	if denied, ok := errors.AsType[*gate.DeniedError](err); !ok || denied.Verdict.Rule == "" || !errors.Is(err, fs.ErrPermission) {
		t.Errorf("%s gave %v, want a denial", what, err)
	}
}

func wantConflict(t *testing.T, err error, paths ...string) {
	t.Helper()
	if conflict, ok := errors.AsType[*gate.ConflictError](err); !ok || !slices.Equal(conflict.Paths, paths) {
		t.Errorf("got %v, want a conflict at %v", err, paths)
	}
}
