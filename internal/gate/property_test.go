//go:build unix

package gate_test

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/gate/gatetest"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/store"
	"github.com/paddock/paddock/workspace"
)

var (
	anyElement = rapid.SampledFrom([]string{"a", "b", ".env", "k.pem"})
	anyName    = rapid.Map(rapid.SliceOfN(anyElement, 1, 3), func(elements []string) string { return strings.Join(elements, "/") })
	anyRule    = rapid.Custom(func(t *rapid.T) policy.Rule {
		shape := rapid.SampledFrom([]string{"/ws/%s", "/ws/%s/**", "/**/%s", "/ws/*/%s", "/alias/%s"}).Draw(t, "shape")
		return policy.Rule{
			Ops:   rapid.SampledFrom([]policy.Op{read, write, both}).Draw(t, "ops"),
			Mode:  rapid.SampledFrom([]policy.Mode{policy.Deny, policy.Deny, policy.Interrupt, policy.Allow}).Draw(t, "mode"),
			Paths: []string{fmt.Sprintf(shape, anyName.Draw(t, "name"))},
		}
	})
	anySpelling = rapid.Custom(func(t *rapid.T) string {
		root := rapid.SampledFrom([]string{"/ws/", "/ws/", "ws//", "/alias/", "/ws/a/../", `\ws\`, "/alias/../ws/./"}).Draw(t, "root")
		return root + anyName.Draw(t, "name")
	})
)

// populate creates random files, symbolic links and hard links in dir, skipping
// paths that are taken.
func populate(t *rapid.T, dir string) {
	var files []string
	for i := range rapid.IntRange(3, 14).Draw(t, "entries") {
		name := anyName.Draw(t, "entry")
		host := filepath.Join(dir, name)
		if os.MkdirAll(filepath.Dir(host), 0o755) != nil {
			continue
		}
		if above, _ := filepath.EvalSymlinks(filepath.Dir(host)); above != filepath.Dir(host) {
			continue
		}
		if _, err := os.Lstat(host); err == nil {
			continue
		}
		switch kind := rapid.IntRange(0, 5).Draw(t, "kind"); {
		case kind == 0 && files != nil:
			must(t, os.Link(rapid.SampledFrom(files).Draw(t, "original"), host))
		case kind == 1 && files != nil:
			to := rapid.SampledFrom(files).Draw(t, "target")
			target, _ := filepath.Rel(filepath.Dir(host), rapid.SampledFrom([]string{to, filepath.Dir(to)}).Draw(t, "to"))
			must(t, os.Symlink(target, host))
		case kind == 2:
			up := strings.Repeat("../", strings.Count(name, "/"))
			must(t, os.Symlink(up+rapid.OneOf(anyName, rapid.SampledFrom([]string{"../outside", "../outside/a"})).Draw(t, "target"), host))
		default:
			must(t, os.WriteFile(host, fmt.Appendf(nil, "<%d>", i), rapid.SampledFrom([]fs.FileMode{0o644, 0o600, 0o755}).Draw(t, "perm")))
			files = append(files, host)
		}
	}
}

func scratch(t *rapid.T) string {
	top, err := os.MkdirTemp("", "gate")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(top) })
	top, err = filepath.EvalSymlinks(tree{"ws/a": "/", "outside/a": "<outside>"}.create(t, top))
	must(t, err)
	return top
}

func openIn(t *rapid.T, cfg gate.Config) (*gate.Workspace, storage.Blobs) {
	g, err := gate.New(cfg)
	must(t, err)
	blobs := storage.MemoryBlobs()
	w, err := g.Open(t.Context(), gate.Session{Blobs: blobs})
	must(t, err)
	t.Cleanup(func() { _ = w.Close() })
	return w, blobs
}

// forbidden returns the contents that have a name that the rules restrict. It
// asks the operating system, not the gate.
func forbidden(t *rapid.T, dir string, list []policy.Rule, op policy.Op) map[string]bool {
	set, err := rules.Compile(list, rules.Options{})
	must(t, err)
	restricted := func(name string) bool {
		rest, aliased := strings.CutPrefix(name, "a/")
		return set.Judge(op, "/ws/"+name).Mode != policy.Allow || aliased && set.Judge(op, "/alias/"+rest).Mode != policy.Allow
	}
	contents := map[string]bool{"<outside>": true}
	for name := range snapshot(t, dir) {
		target, err := filepath.EvalSymlinks(filepath.Join(dir, name))
		if err != nil || strings.HasPrefix(filepath.Join(dir, name), target+"/") {
			continue
		}
		if data, err := os.ReadFile(target); err == nil {
			contents[string(data)] = contents[string(data)] || restricted(name)
		} else if target != filepath.Join(dir, name) {
			for below := range snapshot(t, target) {
				if info, err := os.Lstat(filepath.Join(target, below)); err == nil && info.Mode().IsRegular() {
					data, _ := os.ReadFile(filepath.Join(target, below))
					contents[string(data)] = contents[string(data)] || restricted(name+"/"+below)
				}
			}
		}
	}
	return contents
}

func generated(t *rapid.T) (top string, list []policy.Rule, w *gate.Workspace) {
	top = scratch(t)
	populate(t, top+"/ws")
	list = rapid.SliceOfN(anyRule, 1, 4).Draw(t, "rules")
	w, _ = openIn(t, gate.Config{Mounts: []backend.Mount{onDisk("/ws", top+"/ws"), onDisk("/alias", top+"/ws/a")}, Rules: list})
	return top, list, w
}

func TestNoReadYieldsADeniedFile(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		top, list, w := generated(t)
		secrets := forbidden(t, top+"/ws", list, read)
		paths := rapid.SliceOfN(anySpelling, 5, 20).Draw(t, "paths")
		linked := false
		for name, what := range snapshot(t, top+"/ws") {
			paths, linked = append(paths, "/ws/"+name), linked || what[0] == 'L'
		}
		var mu sync.Mutex
		got := map[string]string{}
		for _, reads := range []gate.Reads{gate.DenyInterrupts, gate.RecordInterrupts} {
			for _, path := range append(paths, "/") {
				v, seen := w.View(reads), map[string]string{}
				if content, err := readAll(v.Open(t.Context(), path)); err == nil {
					seen[content] = path
				}
				_ = v.Walk(t.Context(), path, func(e gate.Entry) error {
					if content, err := readAll(e.Open()); err == nil {
						mu.Lock()
						defer mu.Unlock()
						seen[content] = e.Path()
					}
					return nil
				})
				if reads == gate.DenyInterrupts || v.Verdict().Mode == policy.Allow {
					maps.Copy(got, seen)
				}
			}
		}
		for content, secret := range secrets {
			// Chains of links give a file more names than forbidden finds, so this check
			// holds only without them.
			if path, ok := got[content]; ok && secret || !ok && !secret && !linked {
				t.Fatalf("%s is restricted: %v; it was read as %q", content, secret, path)
			}
		}
	})
}

// stageRandom stages a random write of any kind. Many of these writes are meant
// to fail.
func stageRandom(t *rapid.T, v *gate.View, path string) {
	content := strings.NewReader(rapid.SampledFrom([]string{"", "one", "two\r\n\x00"}).Draw(t, "content"))
	switch rapid.IntRange(0, 5).Draw(t, "write") {
	case 0:
		_ = v.Write(t.Context(), path, content)
	case 1:
		_ = v.Remove(t.Context(), path)
	case 2:
		_ = v.StageWritten(t.Context(), path, gate.Written{Mode: rapid.SampledFrom([]fs.FileMode{0o644, 0o400, 0o755}).Draw(t, "perm"), Content: content})
	case 3:
		_ = v.StageWritten(t.Context(), path, gate.Written{Mode: fs.ModeDir | rapid.SampledFrom([]fs.FileMode{0o755, 0o700}).Draw(t, "perm")})
	case 4:
		_ = v.StageWritten(t.Context(), path, gate.Written{Mode: fs.ModeSymlink, Content: strings.NewReader(anyName.Draw(t, "target"))})
	case 5:
		_ = v.StageRemove(t.Context(), path)
	}
}

func TestNoDeniedFileChanges(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		top, list, w := generated(t)
		for range rapid.IntRange(1, 4).Draw(t, "calls") {
			before, fixed := snapshot(t, top), forbidden(t, top+"/ws", list, write)
			var existing []string
			for _, name := range slices.Sorted(maps.Keys(before)) {
				existing = append(existing, "/"+name)
			}
			v := w.View(gate.DenyInterrupts)
			for _, path := range rapid.SliceOfN(rapid.OneOf(anySpelling, rapid.SampledFrom(existing)), 1, 5).Draw(t, "paths") {
				stageRandom(t, v, path)
			}
			staged, err := v.Finalize(t.Context())
			must(t, err)
			if w.Apply(t.Context(), staged.Set, false, gatetest.Journal{}) != nil {
				wantSnapshot(t, top, before)
			}
			after := snapshot(t, top)
			for name, what := range before {
				if _, content, _ := strings.Cut(what, " "); strings.HasPrefix(content, "<") && fixed[content] && after[name] != what {
					t.Fatalf("%s was %q and is %q", name, what, after[name])
				}
			}
		}
	})
}

// contentsOf describes all that a view shows below /ws.
func contentsOf(t *rapid.T, v *gate.View) map[string]string {
	var mu sync.Mutex
	found := map[string]string{}
	must(t, v.Walk(t.Context(), "/ws", func(e gate.Entry) error {
		content, err := readAll(e.Open())
		if e.Type().IsRegular() && err != nil || e.Type().IsDir() && !errors.Is(err, syscall.EISDIR) {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		found[e.Path()] = fmt.Sprint(e.Type(), content)
		return nil
	}))
	return found
}

func TestWhatIsAppliedIsWhatWasStagedAndCanBeUndone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		top := scratch(t)
		populate(t, top+"/ws")
		files := rapid.SampledFrom([]backend.Backend{backend.Disk(top + "/ws"), backend.State(), backend.Store(store.Memory(), "n")}).Draw(t, "backend")
		w, blobs := openIn(t, gate.Config{Mounts: []backend.Mount{{Path: "/ws", Backend: files}}})
		call := func() workspace.ChangeSet {
			v := w.View(gate.DenyInterrupts)
			for _, name := range rapid.SliceOfN(anyName, 1, 12).Draw(t, "names") {
				stageRandom(t, v, "/ws/"+name)
			}
			staged, err := v.Finalize(t.Context())
			must(t, err)
			want := contentsOf(t, v)
			must(t, w.Apply(t.Context(), staged.Set, true, gatetest.Journal{}))
			if got := contentsOf(t, w.View(gate.DenyInterrupts)); !maps.Equal(got, want) {
				t.Fatalf("applied\n%q\nstaged\n%q", got, want)
			}
			return staged.Set
		}
		call()
		host, shown := snapshot(t, top), contentsOf(t, w.View(gate.DenyInterrupts))
		net, err := gate.Compose(t.Context(), blobs, []workspace.ChangeSet{call(), call()})
		must(t, err)
		undo, err := gate.Invert(t.Context(), blobs, net)
		must(t, errors.Join(err, w.Apply(t.Context(), undo, true, gatetest.Journal{})))
		wantSnapshot(t, top, host)
		if got := contentsOf(t, w.View(gate.DenyInterrupts)); !maps.Equal(got, shown) {
			t.Fatalf("undoing left\n%q\nwant\n%q", got, shown)
		}
	})
}
