//go:build unix

package gate_test

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/gate/gatetest"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/store"
	"github.com/paddock/paddock/workspace"
)

func TestEverySpellingGetsOneVerdict(t *testing.T) {
	r := newFixture(t, tree{"vault/a": "x", "pub/b": "y"}, deny(both, "/ws/vault/**"))
	spellings := []string{"ws/vault/a", "//ws//vault/./a", "/ws/pub/../vault/a", `\ws\vault\a`, "/ws/vault/a/"}
	r.wantUnreadable(spellings...)
	r.wantUnwritable(spellings...)
}

func TestLinksNeverLeadOutOfTheMounts(t *testing.T) {
	for name, list := range map[string][]policy.Rule{"no rules": nil, "closed": {allow(both, "/ws/**"), deny(both, "/**")}} {
		t.Run(name, func(t *testing.T) {
			top := t.TempDir()
			tree{"out/a.txt": "MARK", "ws/abs": "-> " + top + "/out", "ws/rel": "-> ../out", "ws/far": "-> ../../../../../../..", "ws/hop": "-> rel"}.create(t, top)
			before := snapshot(t, top)
			r := openFixture(t, top+"/ws", gate.Config{Rules: list})
			r.wantUnreadable("/ws/abs/a.txt", "/ws/rel/a.txt", "/ws/hop/a.txt", "/ws/far"+top+"/out/a.txt")
			r.wantUnwritable("/ws/abs/new.txt", "/ws/rel/new.txt", "/ws/rel/a.txt", "/ws/hop/deep/new.txt")
			wantDenied(t, "deleting", r.remove("/ws/rel/a.txt"))
			wantSnapshot(t, top, before)

			root := fixture{gatetest.Open(t, gate.Config{Mounts: []backend.Mount{onDisk("/", top+"/ws")}}), t, top}
			root.wantUnreadable("/abs/a.txt", "/rel/a.txt")
			root.wantUnwritable("/abs/new.txt", "/rel/new.txt")
			wantSnapshot(t, top, before)
		})
	}
}

func TestLinksInsideTheMountsWork(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	tree{"d/f": "x", "rel": "-> d", "abs": "-> /ws/d/f", "host": "-> " + dir + "/d", "new": "-> d/later", "loop": "-> loop"}.create(t, dir)
	r := openFixture(t, dir, gate.Config{})
	for _, path := range []string{"/ws/rel/f", "/ws/abs", "/ws/host/f"} {
		r.wantContent(path, "x")
	}
	must(t, r.write("/ws/new", "made"))
	r.wantContent("/ws/d/later", "made")
	r.wantWalk("/ws/rel", "/ws/rel /ws/rel/f /ws/rel/later")
	must(t, r.remove("/ws/rel"))
	r.wantContent("/ws/d/f", "x")
	if _, err := r.read("/ws/loop"); err == nil || !strings.Contains(err.Error(), "too many levels") {
		t.Errorf("a loop gave %v", err)
	}
}

func TestAFileGetsTheStrictestVerdictOfItsNames(t *testing.T) {
	r := newFixture(t, tree{
		"vault/a": "MARK", "to-a": "-> vault/a", "to-vault": "-> vault", "to-new": "-> vault/new", "hard": "= vault/a",
		"prod.txt": "MARK", "mid": "-> prod.txt", "app/.env": "-> ../mid",
		"keys/k": "MARK", "vault/keys": "-> ../keys", "vault/up": "-> ..", "free": "ok", "free2": "= free",
	}, deny(both, "/ws/vault/**", "/**/.env"))
	before := snapshot(t, r.dir)
	names := []string{"/ws/to-a", "/ws/to-vault/a", "/ws/to-vault/new", "/ws/to-new", "/ws/hard", "/ws/prod.txt", "/ws/keys/k", "/ws/keys/new"}
	r.wantUnreadable(names...)
	r.wantUnwritable(names...)
	wantSnapshot(t, r.dir, before)
	r.wantContent("/ws/free2", "ok")
	r.wantList("/ws", "app free free2 to-a to-new to-vault")
	if _, err := r.read("/ws/hard"); strings.Contains(err.Error(), "vault/a") {
		t.Errorf("the error names the denied file: %v", err)
	}

	// Names that appear during the run count too.
	tree{"later": "= vault/a", "sub/.env": "-> ../free"}.create(t, r.dir)
	r.wantUnreadable("/ws/later", "/ws/free", "/ws/free2")
}

func TestALinkThatOnlyACatchAllRuleDeniesLocksNothing(t *testing.T) {
	r := newFixture(t, tree{"src/pkg/a": "x", "node_modules/pkg": "-> ../src/pkg"}, allow(both, "/ws/src/**"), deny(both, "/**"))
	r.wantContent("/ws/src/pkg/a", "x")
	r.wantUnreadable("/ws/node_modules/pkg/a")
}

func TestTwoMountsOverOneFolder(t *testing.T) {
	dir := tree{"a": "x", "sub/b": "x", "sub/c": "x", "skills/s": "x"}.create(t, t.TempDir())
	db := store.Memory()
	r := openFixture(t, dir, gate.Config{
		Mounts: []backend.Mount{
			onDisk("/same", dir), onDisk("/inner", dir+"/sub"), {Path: "/skills", Backend: backend.Disk(dir + "/skills"), ReadOnly: true},
			{Path: "/one", Backend: backend.Store(db, "team")}, {Path: "/two", Backend: backend.Store(db, "team")},
		},
		Rules: []policy.Rule{deny(both, "/same/a", "/ws/sub/b", "/inner/c", "/one/x")},
	})
	r.wantUnreadable("/ws/a", "/inner/b", "/same/sub/b", "/ws/sub/c", "/same/sub/c", "/two/x")
	r.wantUnwritable("/skills/s", "/ws/skills/s", "/ws/skills/new")
	r.wantContent("/ws/skills/s", "x")
	// One set over both takes their common lock once.
	must(t, r.apply(r.stage(tree{"/inner/n": "1", "/ws/n": "2", "/same/m": "3", "/one/n": "4", "/two/m": "5"})))
	r.wantContent("/same/sub/n", "1")
}

func TestRulesFoldCaseWhereTheDiskDoes(t *testing.T) {
	dir := t.TempDir()
	r := openFixture(t, dir, gate.Config{Rules: []policy.Rule{deny(both, "/**/.env", "/ws/caf\u00e9/**")}, Hidden: []string{dir + "/data"}})
	names := []string{"/ws/.ENV", "/ws/CAFE\u0301/a", "/ws/DATA/db"}
	if runtime.GOOS == "linux" {
		r.wantMode(read, policy.Allow, names...)
	}
	r.Gate.FoldCase()
	r.wantMode(read, policy.Deny, names...)
	r.wantMode(read, policy.Allow, "/.ENV")
}

func TestAncestorsShowOnlyWhatLeadsToSomethingReadable(t *testing.T) {
	r := newFixture(t, tree{"a.md": "x", "a.go": "x", ".cfg/plan.md": "x", "bin/tool": "x", "doc/deep/b.md": "x", "doc/c": "x"},
		allow(read, "/ws/**/*.md"), deny(both, "/**"))
	r.wantList("/", "ws")
	r.wantList("/ws", ".cfg a.md doc")
	r.wantWalk("/", "/ /ws /ws/.cfg /ws/.cfg/plan.md /ws/a.md /ws/doc /ws/doc/deep /ws/doc/deep/b.md")
	_, err := r.view().ReadDir(t.Context(), "/ws/bin")
	wantDenied(t, "listing a folder with nothing readable", err)
	newFixture(t, tree{".cfg/plan.md": "x"}, deny(both, "/**")).wantUnreadable("/ws/.cfg/plan.md")
}

func TestNothingRevealsWhetherADeniedPathExists(t *testing.T) {
	outcomes := func(files tree) (all []any) {
		r := newFixture(t, files, allow(read, "/ws/x/**/*.md"), deny(both, "/ws/x/**"))
		for _, path := range []string{"/ws/x", "/ws/x/y", "/ws/link", "/ws/link/y"} {
			v, ctx := r.view(), t.Context()
			_, stat := v.Stat(ctx, path)
			_, list := v.ReadDir(ctx, path)
			_, open := v.Open(ctx, path)
			for _, err := range []error{stat, list, open, v.Write(ctx, path, nil), v.Walk(ctx, path, nil)} {
				wantDenied(t, path, err)
				all = append(all, err.Error())
			}
		}
		for _, content := range []string{"", "/", "same"} {
			staged := r.stage(tree{"/ws/x": content})
			all = append(all, staged.DroppedCount, staged.Set.Len(), staged.Dropped[0])
		}
		r.wantList("/ws", "link")
		return append(all, r.remove("/ws/x").Error())
	}
	want := outcomes(tree{"link": "-> x"})
	for _, files := range []tree{{"x": "same"}, {"x/y": "same"}, {"x/y/z": "/"}, {"x": "-> /etc"}} {
		files["link"] = "-> x"
		for i, got := range outcomes(files) {
			if got != want[i] {
				t.Errorf("with %v: %v; with nothing there: %v", files, got, want[i])
			}
		}
	}
}

func TestReadsThatNeedApproval(t *testing.T) {
	r := newFixture(t, tree{"hr/pay.csv": "x", "src/a": "x", "alias": "= hr/pay.csv"}, ask(read, "/**/*.csv"))
	ctx := t.Context()
	walk := func(use func(gate.Entry)) func(*gate.View) error {
		return func(v *gate.View) error { return v.Walk(ctx, "/ws", func(e gate.Entry) error { use(e); return nil }) }
	}
	list := func(dir string) func(*gate.View) error {
		return func(v *gate.View) error { _, err := v.ReadDir(ctx, dir); return err }
	}
	for name, test := range map[string]struct {
		call func(*gate.View) error
		want policy.Mode
	}{
		"list elsewhere": {list("/ws/src"), policy.Allow},
		"list there":     {list("/ws/hr"), policy.Interrupt},
		"walk past":      {walk(func(gate.Entry) {}), policy.Allow},
		"walk and use":   {walk(gate.Entry.Use), policy.Interrupt},
		"open an alias":  {func(v *gate.View) error { _, err := readAll(v.Open(ctx, "/ws/alias")); return err }, policy.Interrupt},
	} {
		v := r.view()
		if err := test.call(v); err != nil || v.Verdict().Mode != test.want {
			t.Errorf("%s: %+v, %v; want %v", name, v.Verdict(), err, test.want)
		}
	}
	files := workspace.From(gate.WithView(ctx, r.View(gate.DenyInterrupts)))
	_, err := files.ReadFile(ctx, "/ws/hr/pay.csv")
	wantDenied(t, "a custom tool's read that needs approval", err)
	if entries, err := files.ReadDir(ctx, "/ws/hr"); len(entries) != 0 || err != nil {
		t.Errorf("a custom tool lists %v, %v", entries, err)
	}
	if !r.MayAsk(read) || newFixture(t, nil, deny(read, "/a")).MayAsk(read) {
		t.Error("MayAsk does not follow the rules")
	}
}

func TestSpecialFilesAreNeverOpened(t *testing.T) {
	r := newFixture(t, nil)
	must(t, syscall.Mkfifo(r.dir+"/pipe", 0o644))
	_, err := r.read("/ws/pipe")
	walked := r.view().Walk(t.Context(), "/ws", func(e gate.Entry) (err error) {
		if !e.Type().IsDir() {
			_, err = e.Open()
		}
		return err
	})
	for _, err := range []error{err, walked, r.write("/ws/pipe", "x"), r.remove("/ws/pipe")} {
		if err == nil || !strings.Contains(err.Error(), "/ws/pipe: not a regular file") || strings.Contains(err.Error(), r.dir) {
			t.Errorf("got %v", err)
		}
	}
}

func TestALinkSwappedInDuringAReadIsNotFollowed(t *testing.T) {
	r := newFixture(t, tree{"vault/f": "MARK", "real/f": "fine"}, deny(both, "/ws/vault/**"))
	must(t, os.Symlink("vault", r.dir+"/link"))
	ctx, stop := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	wg.Go(func() {
		for ctx.Err() == nil {
			for _, name := range []string{"/real", "/link"} {
				_ = os.Rename(r.dir+name, r.dir+"/d")
				_ = os.Rename(r.dir+"/d", r.dir+name)
			}
		}
	})
	reads := 3000
	if testing.Short() {
		reads = 500
	}
	for range reads {
		if got, _ := r.read("/ws/d/f"); got == "MARK" {
			t.Error("read the denied file")
		}
	}
	stop()
	wg.Wait()
}

func TestMountsShadowFilesAndCannotBeRemoved(t *testing.T) {
	dir := tree{"a": "x", "sub/under": "x", "deep": "a file in the way"}.create(t, t.TempDir())
	r := openFixture(t, dir, gate.Config{Mounts: []backend.Mount{
		{Path: "/ws/sub", Backend: backend.State()}, {Path: "/ws/deep/er", Backend: backend.State()}, {Path: "/ws/via/m", Backend: backend.State()},
	}})
	must(t, errors.Join(r.write("/ws/sub/over", "y"), r.write("/ws/via/beside", "y")))
	r.wantWalk("/ws", "/ws /ws/a /ws/deep /ws/deep/er /ws/sub /ws/sub/over /ws/via /ws/via/beside /ws/via/m")
	for _, path := range []string{"/", "/ws", "/ws/sub", "/ws/via"} {
		wantDenied(t, "deleting "+path, r.remove(path))
	}
	r.wantContent("/ws/a", "x")
}

type brokenBackend struct{}

func (brokenBackend) Open(context.Context, backend.Session) (backend.FS, error) {
	return nil, fs.ErrNotExist
}

func TestAWalkKeepsToItsRootAndReportsAFailingMount(t *testing.T) {
	r := openFixture(t, tree{"docs/a.md": "x"}.create(t, t.TempDir()), gate.Config{Mounts: []backend.Mount{{Path: "/mem", Backend: brokenBackend{}}}})
	r.wantWalk("/ws/docs", "/ws/docs /ws/docs/a.md")
	r.wantList("/", "mem ws")
	err := r.view().Walk(t.Context(), "/", func(gate.Entry) error { return nil })
	if err == nil || errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "mount /mem") {
		t.Errorf("got %v, want the mount's failure", err)
	}
	must(t, r.view().Walk(t.Context(), "/", func(e gate.Entry) error {
		if e.Path() == "/mem" {
			return fs.SkipDir
		}
		return nil
	}))
	must(t, r.view().Walk(t.Context(), "/", func(gate.Entry) error { return fs.SkipAll }))
	if err := r.view().Walk(t.Context(), "/ws", func(gate.Entry) error { panic("oops") }); err == nil || !strings.Contains(err.Error(), "oops") {
		t.Errorf("a panic gave %v", err)
	}
}

func TestNamesThatShareAPrefixShareNothing(t *testing.T) {
	db := store.Memory()
	g, err := gate.New(gate.Config{Mounts: []backend.Mount{
		{Path: "/red", Backend: backend.Store(db, "red")}, {Path: "/redwood", Backend: backend.Store(db, "redwood")},
		{Path: "/own", Backend: backend.UserStore(db, "notes")},
	}})
	must(t, err)
	as := func(user string) fixture {
		w, err := g.Open(t.Context(), gate.Session{User: user, Blobs: storage.MemoryBlobs()})
		must(t, err)
		return fixture{Workspace: &gatetest.Workspace{Workspace: w}, t: t}
	}
	must(t, errors.Join(as("redwood").write("/redwood/f", "x"), as("redwood").write("/own/f", "x")))
	as("red").wantWalk("/", "/ /own /red /redwood /redwood/f")
}

func TestASubagentOnlyNarrows(t *testing.T) {
	r := newFixture(t, tree{"a": "x", "b": "x", "c": "x", "b2": "= b"}, deny(read, "/ws/a"))
	set, err := rules.Compile([]policy.Rule{deny(read, "/ws/b"), allow(both, "/**")}, rules.Options{Label: "subagent reviewer"})
	must(t, err)
	child := fixture{Workspace: &gatetest.Workspace{Workspace: r.Narrow(set)}, t: t}
	child.wantList("/ws", "c")
	r.wantList("/ws", "b b2 c")
}

func TestGuardedPathsUnderAnyName(t *testing.T) {
	top := tree{
		"ws/conf/real.yaml": "config", "ws/paddock.yaml": "-> conf/real.yaml", "ws/hard.yaml": "= ws/conf/real.yaml",
		"ws/var/data/db": "MARK", "ws/peek": "-> var/data", "far/db": "MARK", "ws/hard.db": "= far/db",
	}.create(t, t.TempDir())
	dir := top + "/ws"
	r := openFixture(t, dir, gate.Config{
		Rules:     []policy.Rule{allow(both, "/**")},
		Protected: []string{dir + "/paddock.yaml", dir + "/not/yet.yaml"}, Hidden: []string{dir + "/var/data", top + "/far"},
	})
	before := snapshot(t, top)
	r.wantContent("/ws/paddock.yaml", "config")
	r.wantUnreadable("/ws/var/data/db", "/ws/peek/db", "/ws/hard.db")
	r.wantList("/ws/var", "")
	r.wantUnwritable("/ws/paddock.yaml", "/ws/conf/real.yaml", "/ws/hard.yaml", "/ws/not/yet.yaml", "/ws/not", "/ws/peek/new")
	for _, path := range []string{"/ws/paddock.yaml", "/ws/conf", "/ws/var"} {
		wantDenied(t, "deleting "+path, r.remove(path))
	}
	for _, files := range []tree{{"/ws/not": "-> conf"}, {"/ws/var": ""}, {"/ws/var": "file"}, {"/ws/paddock.yaml": "-> hard.db"}} {
		must(t, r.apply(r.stage(files)))
	}
	wantSnapshot(t, top, before)
}

func TestReservedFoldersAreReadOnly(t *testing.T) {
	r := newFixture(t, nil, allow(read, "/ws/**"), deny(both, "/**"))
	r.wantList("/", "ws")
	must(t, r.WriteInternal(t.Context(), gate.ResultsDir+"/a/b", []byte("kept"), gatetest.Journal{}))
	r.wantList("/", "large_tool_results ws")
	r.wantContent(gate.ResultsDir+"/a/b", "kept")
	newFixture(t, nil).wantUnwritable(gate.ResultsDir+"/x", gate.HistoryDir+"/x")
	if r.WriteInternal(t.Context(), "/ws/x", nil, gatetest.Journal{}) == nil {
		t.Error("WriteInternal wrote outside its folders")
	}
}

func TestBadConfigurationsNameTheCause(t *testing.T) {
	dir := tree{"file": "x", "data/ws": "/"}.create(t, t.TempDir())
	for want, mounts := range map[string][]backend.Mount{
		"must be absolute": {onDisk("ws", dir)}, "mounted twice": {onDisk("/a", dir), onDisk("/a/", dir)},
		"no backend": {{Path: "/a"}}, "create it": {onDisk("/a", dir+"/missing")}, "not a directory": {onDisk("/a", dir+"/file")},
		"Paddock's own": {onDisk(gate.ResultsDir, dir)}, "beyond the agent's reach": {onDisk("/a", dir+"/data/ws")},
	} {
		if _, err := gate.New(gate.Config{Mounts: mounts, Hidden: []string{dir + "/data"}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAPageOfAHugeFileIsNotBuffered(t *testing.T) {
	r := newFixture(t, tree{"huge": "x"})
	must(t, os.Truncate(r.dir+"/huge", 500<<20))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	file, err := r.view().Open(t.Context(), "/ws/huge")
	must(t, err)
	_, err = io.CopyN(io.Discard, file, 1<<20)
	must(t, errors.Join(err, file.Close()))
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > 1<<20 {
		t.Errorf("reading a page allocated %d bytes", used)
	}
}
