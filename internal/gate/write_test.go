//go:build unix

package gate_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/gate/gatetest"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/store"
	"github.com/paddock/paddock/workspace"
)

func TestAViewReadsBackWhatItStagedAndNothingElseSeesIt(t *testing.T) {
	r := newFixture(t, tree{"run.sh": "old", "gone/a": "x"})
	must(t, os.Chmod(r.dir+"/run.sh", 0o750))
	before := snapshot(t, r.dir)
	v, ctx := r.View(gate.DenyInterrupts), t.Context()
	files := workspace.From(gate.WithView(ctx, v))
	must(t, errors.Join(files.WriteFile(ctx, "/ws/run.sh", []byte("new")), files.WriteFile(ctx, "/ws/d/e", []byte("e")), files.Remove(ctx, "/ws/gone")))
	data, _ := files.ReadFile(ctx, "/ws/d/e")
	entries, _ := files.ReadDir(ctx, "/ws")
	if got := fmt.Sprint(string(data), entries); got != "e[d d/ - run.sh]" {
		t.Errorf("the view shows %s", got)
	}
	wantSnapshot(t, r.dir, before)
	if set := r.Commit(t, v).Set; set.Added != 2 || set.Modified != 1 || set.Deleted != 2 {
		t.Errorf("the set is %+v", set)
	}
	wantSnapshot(t, r.dir, map[string]string{"run.sh": "-rwxr-x--- new", "d": "drwxr-xr-x ", "d/e": "-rw-r--r-- e"})
}

func TestDeleteIsJudgedAsAWrite(t *testing.T) {
	r := newFixture(t, tree{"d/a": "x", "d/sub/private": "x", "d/z": "x", "drop/f": "x", "held/r.md": "x"},
		deny(both, "/**/private"), deny(read, "/ws/drop/**"), ask(write, "/**/*.md"), allow(both, "/ws/**"), deny(both, "/**"))
	must(t, errors.Join(r.write("/ws/t.txt", "x"), r.remove("/ws/t.txt"), r.remove("/ws/drop/f")))
	before := snapshot(t, r.dir)
	err := r.remove("/ws/d")
	wantDenied(t, "deleting a folder with a protected file", err)
	if strings.Contains(err.Error(), "sub") {
		t.Errorf("the error says where the denied file is: %v", err)
	}
	v := r.view()
	must(t, v.Remove(t.Context(), "/ws/held"))
	staged, err := v.Finalize(t.Context())
	if err != nil || staged.Verdict.Mode != policy.Interrupt || staged.Set.Preview[0].Path != "/ws/held/r.md" {
		t.Errorf("finalized %+v, %v; want the file that needs approval first", staged, err)
	}
	wantDenied(t, "applying without approval", r.Apply(t.Context(), staged.Set, false, gatetest.Journal{}))
	wantSnapshot(t, r.dir, before)
}

func TestAnAllowedFileMayHaveItsFoldersMade(t *testing.T) {
	r := newFixture(t, nil, allow(both, "/ws/out/*/*.md"), deny(both, "/**"))
	must(t, r.write("/ws/out/a/r.md", "x"))
	staged := r.stage(tree{"/ws/out/b": "/", "/ws/out/b/r.md": "x", "/ws/out/empty": "/"})
	if staged.DroppedCount != 1 || staged.Dropped[0].Path != "/ws/out/empty" {
		t.Errorf("dropped %+v", staged.Dropped)
	}
	must(t, r.apply(staged))
	undo, err := gate.Invert(t.Context(), r.Blobs, staged.Set)
	must(t, errors.Join(err, r.apply(gate.Staged{Set: undo})))
	r.wantList("/ws/out", "a")
}

func TestFinalizeJudgesACommandsChangesTogether(t *testing.T) {
	r := newFixture(t, tree{"a": "a", "lock": "same", "d/.env": "MARK", "d/b": "b"}, deny(both, "/**/.env"), deny(write, "/ws/lock", "/ws/etc/conf"))
	for _, test := range []struct {
		name             string
		files            tree
		mode             policy.Mode
		changes, dropped int
	}{
		{"a denied write is dropped", tree{"/ws/new": "x", "/ws/lock": "x"}, policy.Allow, 1, 1},
		{"half a move is refused", tree{"/ws/a": "", "/ws/.env": "a"}, policy.Deny, 0, 1},
		{"unchanged copies are nothing", tree{"/ws/a": "a", "/ws/lock": "same", "/ws/d": "/"}, policy.Allow, 0, 0},
		{"hidden files stay", tree{"/ws/d": ""}, policy.Allow, 1, 0},
		{"and so does their folder", tree{"/ws/d": "file"}, policy.Deny, 0, 1},
		{"a link inside", tree{"/ws/d/l": "-> ../a", "/ws/m": "-> /ws/a"}, policy.Allow, 2, 0},
		{"a link out", tree{"/ws/l": "-> /usr/bin/python3"}, policy.Interrupt, 1, 0},
		{"a link up and out", tree{"/ws/l": "-> ../x"}, policy.Interrupt, 1, 0},
		{"a link out by another", tree{"/ws/here": "-> .", "/ws/l": "-> here/../x"}, policy.Interrupt, 2, 0},
		{"a link to a denied path", tree{"/ws/l": "-> d/.env"}, policy.Interrupt, 1, 0},
		{"a link in the way of one", tree{"/ws/etc": "-> d"}, policy.Interrupt, 1, 0},
		{"a .git that points elsewhere", tree{"/ws/d/.git": "gitdir: ../x"}, policy.Interrupt, 1, 0},
	} {
		if got := r.stage(test.files); got.Verdict.Mode != test.mode || got.Set.Len() != test.changes || got.DroppedCount != test.dropped {
			t.Errorf("%s: %+v", test.name, got)
		}
	}
	must(t, r.do(func(v *gate.View) error {
		return errors.Join(v.StageWritten(t.Context(), "/ws/suid", gate.Written{Mode: fs.ModeSetuid | 0o755}), v.StageWritten(t.Context(), "/ws/pipe", gate.Written{Mode: fs.ModeNamedPipe}))
	}))
	if got := snapshot(t, r.dir); got["suid"] != "-rwxr-xr-x " || got["pipe"] != "" {
		t.Errorf("the folder holds %q", got)
	}
}

func TestWhatMakesGitRunCodeWaitsForApproval(t *testing.T) {
	files := tree{".git/hooks/pre-push": "-> ../../scripts/check"}
	r := newFixture(t, files, allow(both, "/ws/**"))
	r.wantMode(write, policy.Interrupt, "/ws/.git/config", "/ws/.git/hooks/pre-commit", "/ws/a/.GIT/Config", "/ws/scripts/check",
		"/ws/.git/modules/m/hooks/x", "/ws/.git/worktrees/w/config.worktree", "/ws/.git/commondir")
	r.wantMode(write, policy.Allow, "/ws/.git/index", "/ws/.git/refs/heads/config", "/ws/hooks/x", "/ws/.github/config")
	r.wantMode(read, policy.Allow, "/ws/.git/config")
	newFixture(t, nil, allow(write, "/ws/.git/**")).wantMode(write, policy.Allow, "/ws/.git/config")
	newFixture(t, nil, deny(write, "/**")).wantMode(write, policy.Deny, "/ws/.git/config")
}

func TestMemoryRejectsNewCredentials(t *testing.T) {
	key := func(c string) string { return "token: gh" + "p_" + strings.Repeat(c+"b3Zq9X", 5) + "k\n" }
	dir := tree{"notes.md": key("A"), "CLAUDE.md": "x", "AGENTS.md": "-> CLAUDE.md"}.create(t, t.TempDir())
	r := openFixture(t, dir, gate.Config{Memory: []string{"/ws/notes.md"}})
	for _, path := range []string{"/ws/notes.md", "/ws/sub/AGENTS.md", "/ws/CLAUDE.md", "/AGENTS.md"} {
		err := r.write(path, key("A")+key("B"))
		if wantDenied(t, path, err); err == nil || !strings.Contains(err.Error(), "credential") {
			t.Errorf("%s: no reason in %v", path, err)
		}
		if staged := r.stage(tree{path: key("B")}); staged.DroppedCount != 1 || staged.Set.Len() != 0 {
			t.Errorf("%s: staged %+v", path, staged)
		}
	}
	if staged := r.stage(tree{"/ws/k": key("B"), "/ws/d/AGENTS.md": "-> ../k"}); staged.DroppedCount != 1 {
		t.Errorf("by a link: staged %+v", staged)
	}
	must(t, errors.Join(r.write("/ws/notes.md", "tabs\n"+key("A")), r.write("/ws/other.md", key("B"))))
}

func TestAWriteDoesNotRevealUnreadableContent(t *testing.T) {
	r := newFixture(t, tree{"pin": "1234"}, deny(read, "/ws/pin"))
	for _, guess := range []string{"0000", "1234"} {
		if staged := r.stage(tree{"/ws/pin": guess}); staged.Set.Modified != 1 {
			t.Errorf("guessing %s: %+v", guess, staged)
		}
	}
}

func TestRemovingALinkDoesNotExposeItsFile(t *testing.T) {
	r := newFixture(t, tree{"vault/a": "MARK", "hard": "= vault/a", "prod": "MARK", "vault/l": "-> ../prod"}, deny(read, "/ws/vault/**"))
	for _, path := range []string{"/ws/vault/a", "/ws/vault/l", "/ws/vault"} {
		wantDenied(t, "deleting "+path, r.remove(path))
		must(t, r.apply(r.stage(tree{path: "replaced"})))
	}
	r.wantUnreadable("/ws/hard", "/ws/prod")
}

func TestAHeldSetNeverOverwrites(t *testing.T) {
	for name, test := range map[string]struct {
		meanwhile func(dir string) error
		at        string
	}{
		"edited":        {func(dir string) error { return os.WriteFile(dir+"/a", []byte("b"), 0o644) }, "/ws/a"},
		"deleted":       {func(dir string) error { return os.Remove(dir + "/a") }, "/ws/a"},
		"made private":  {func(dir string) error { return os.Chmod(dir+"/a", 0o600) }, "/ws/a"},
		"created":       {func(dir string) error { return os.WriteFile(dir+"/in/new", nil, 0o644) }, "/ws/in/new"},
		"filled":        {func(dir string) error { return os.WriteFile(dir+"/old/more", nil, 0o644) }, "/ws/old"},
		"folder linked": {func(dir string) error { return errors.Join(os.Remove(dir+"/in"), os.Symlink("old", dir+"/in")) }, "/ws/in/new"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newFixture(t, tree{"a": "a", "in": "/", "old/f": "f"})
			staged := r.stage(tree{"/ws/a": "mine", "/ws/in/new": "x", "/ws/old": ""})
			must(t, test.meanwhile(r.dir))
			before := snapshot(t, r.dir)
			wantConflict(t, r.apply(staged), test.at)
			wantSnapshot(t, r.dir, before)
		})
	}
}

func TestApplyJudgesAgain(t *testing.T) {
	r := newFixture(t, tree{"a": "a", "b": "b"})
	staged, folder := r.stage(tree{"/ws/a": "x"}), r.stage(tree{"/ws/d": "/", "/ws/e": "x"})
	later := openFixture(t, r.dir, gate.Config{Rules: []policy.Rule{deny(write, "/ws/d", "/ws/vault/**")}})
	wantDenied(t, "a folder", later.apply(folder))
	tree{"vault/a": "= a"}.create(t, r.dir)
	wantDenied(t, "a file with a new name", later.apply(staged))
}

func TestRacingEditsLoseNothing(t *testing.T) {
	dir, db := t.TempDir(), store.Memory()
	mounts := []backend.Mount{{Path: "/db", Backend: backend.Store(db, "team")}}
	r := openFixture(t, dir, gate.Config{Mounts: mounts})
	for path, second := range map[string]fixture{"/n": r, "/db/n": r, "/ws/n": openFixture(t, dir, gate.Config{})} {
		must(t, r.write(path, "0"))
		increment := func(w fixture) error {
			v := w.view()
			text, err := readAll(v.Open(t.Context(), path))
			n, _ := strconv.Atoi(text)
			if err := errors.Join(err, v.Write(t.Context(), path, strings.NewReader(strconv.Itoa(n+1)))); err != nil {
				return err
			}
			staged, err := v.Finalize(t.Context())
			return errors.Join(err, w.apply(staged))
		}
		var wg sync.WaitGroup
		for _, w := range []fixture{r, second, r, second} {
			wg.Go(func() {
				for done := 0; done < 10; {
					if err := increment(w); err == nil {
						done++
					} else if _, ok := errors.AsType[*gate.ConflictError](err); !ok {
						t.Error(err)
						return
					}
				}
			})
		}
		wg.Wait()
		r.wantContent(path, "40")
	}
}

// hooks is a journal made of functions, either of which may be nil.
type hooks struct {
	intend  func() error
	applied func([]workspace.Change) error
}

func (h hooks) Intend(context.Context, workspace.ChangeSet) error {
	if h.intend == nil {
		return nil
	}
	return h.intend()
}

func (h hooks) Applied(_ context.Context, _ workspace.ChangeSet, files []workspace.Change) error {
	if h.applied == nil {
		return nil
	}
	return h.applied(files)
}

func TestNothingIsWrittenIfTheJournalFails(t *testing.T) {
	r := newFixture(t, tree{"a": "a"})
	full := errors.New("the log is full")
	if err := r.Apply(t.Context(), r.stage(tree{"/ws/a": "x"}).Set, true, hooks{intend: func() error { return full }}); !errors.Is(err, full) {
		t.Errorf("got %v", err)
	}
	if err := r.Apply(t.Context(), r.stage(tree{"/d/s": "x"}).Set, true, hooks{applied: func([]workspace.Change) error { return full }}); !errors.Is(err, full) {
		t.Errorf("got %v", err)
	}
	r.wantContent("/ws/a", "a")
	r.wantList("/", "ws")

	ctx, cancel := context.WithCancel(t.Context())
	must(t, r.Apply(ctx, r.stage(tree{"/ws/a": "x"}).Set, true, hooks{intend: func() error { cancel(); return nil }}))
	r.wantContent("/ws/a", "x")
}

func TestStateIsRestoredFromTheJournal(t *testing.T) {
	r := newFixture(t, nil)
	log := map[string]storage.File{}
	must(t, r.Apply(t.Context(), r.stage(tree{"/notes/a": "kept", "/ws/b": "disk"}).Set, true, hooks{applied: func(files []workspace.Change) error {
		for _, c := range files {
			if c.After.Kind == workspace.File {
				log[c.Path] = storage.File{Mode: c.After.Mode, Size: c.After.Size, Hash: c.After.Hash}
			}
		}
		return nil
	}}))
	w, err := r.Gate.Open(t.Context(), gate.Session{Blobs: r.Blobs, Files: maps.All(log)})
	must(t, err)
	defer w.Close()
	next := fixture{Workspace: &gatetest.Workspace{Workspace: w}, t: t}
	next.wantContent("/notes/a", "kept")
	next.wantWalk("/", "/ /notes /notes/a /ws /ws/b")
}

// failingBlobs cannot read one content.
type failingBlobs struct {
	storage.Blobs
	hash string
}

func (b failingBlobs) Open(ctx context.Context, hash string) (io.ReadCloser, error) {
	if hash == b.hash {
		return io.NopCloser(iotest.ErrReader(errors.New("the disk is failing"))), nil
	}
	return b.Blobs.Open(ctx, hash)
}

func TestAFailurePartWayRollsBack(t *testing.T) {
	r := newFixture(t, mixedBefore)
	before, set := snapshot(t, r.dir), r.stage(mixedChanges).Set
	for _, content := range []string{"edited", "made", "in a former file", "a former folder", "last"} {
		w, err := r.Gate.Open(t.Context(), gate.Session{Blobs: failingBlobs{r.Blobs, storage.Hash([]byte(content))}})
		must(t, err)
		if err := w.Apply(t.Context(), set, true, hooks{}); err == nil || !strings.Contains(err.Error(), "failing") {
			t.Errorf("failing at %q gave %v", content, err)
		}
		must(t, w.Close())
		wantSnapshot(t, r.dir, before)
	}
}

// conflictingFS reports a conflict with an outside writer at one name.
type conflictingFS struct{ backend.FS }

type conflictingBackend struct{ backend.Backend }

func (b conflictingBackend) Open(ctx context.Context, s backend.Session) (backend.FS, error) {
	files, err := b.Backend.Open(ctx, s)
	return conflictingFS{files}, err
}

func (c conflictingFS) Write(ctx context.Context, name string, mode fs.FileMode, content io.Reader) error {
	if err := c.FS.Write(ctx, name, mode, content); err != nil || name != "b" {
		return err
	}
	return backend.ErrConflict
}

func TestABackendsConflictLeavesTheOtherWritersFile(t *testing.T) {
	r := openFixture(t, t.TempDir(), gate.Config{Mounts: []backend.Mount{{Path: "/c", Backend: conflictingBackend{backend.State()}}}})
	wantConflict(t, r.apply(r.stage(tree{"/c/a": "x", "/c/b": "x", "/c/c": "x"})), "/c/b")
	r.wantList("/c", "b")
}

func TestAReadOnlyFolderIsFilledAndEmptied(t *testing.T) {
	r := newFixture(t, nil)
	v := r.view()
	must(t, errors.Join(v.StageWritten(t.Context(), "/ws/mod", gate.Written{Mode: fs.ModeDir | 0o555}), v.StageWritten(t.Context(), "/ws/mod/f", gate.Written{Mode: 0o444})))
	r.Commit(t, v)
	wantSnapshot(t, r.dir, map[string]string{"mod": "dr-xr-xr-x ", "mod/f": "-r--r--r-- "})
	must(t, r.remove("/ws/mod"))
	wantSnapshot(t, r.dir, nil)
}

func TestALargeSetIsStoredByID(t *testing.T) {
	testenv.SkipIfShort(t, "writes 1,100 files to disk")
	r := newFixture(t, nil, ask(write, "/ws/z"))
	files := tree{"/ws/z": "x", "/ws/d.txt": "x"}
	for i := range 1100 {
		files[fmt.Sprintf("/ws/d/%04d", i)] = "x"
	}
	set := r.stage(files).Set
	if set.Added != 1103 || len(set.Preview) != 20 || set.Preview[0].Path != "/ws/z" {
		t.Errorf("the set is %+v", set)
	}
	reported := 0
	must(t, r.Apply(t.Context(), set, true, hooks{applied: func(files []workspace.Change) error { reported = len(files); return nil }}))
	if made := len(snapshot(t, r.dir)); made != 1103 || reported != 1000 {
		t.Errorf("%d paths were made, and the journal was told of %d", made, reported)
	}
}

func TestAFileTooLargeToUndoIsRefused(t *testing.T) {
	r := newFixture(t, tree{"huge": "x"})
	must(t, os.Truncate(r.dir+"/huge", gate.MaxFileSize+1))
	if err := r.remove("/ws/huge"); err == nil || !strings.Contains(err.Error(), "1024 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestUndoKeepsWhatAPersonWroteBetweenTwoSets(t *testing.T) {
	r := newFixture(t, tree{"a": "first"})
	one := r.stage(tree{"/ws/a": "agent"})
	must(t, errors.Join(r.apply(one), os.WriteFile(r.dir+"/a", []byte("person"), 0o644)))
	two := r.stage(tree{"/ws/a": "agent again"})
	must(t, r.apply(two))
	undo, err := gate.Revert(t.Context(), r.Blobs, []workspace.ChangeSet{one.Set, two.Set})
	must(t, errors.Join(err, r.apply(gate.Staged{Set: undo.Set})))
	r.wantContent("/ws/a", "person")
}

func TestDiff(t *testing.T) {
	r := newFixture(t, tree{"text": "a\nb\n", "bin": "\x00\x01", "mode": "m", "link": "-> text"})
	must(t, os.Chmod(r.dir+"/mode", 0o755))
	set := r.stage(tree{
		"/ws/text": "a\nc\n", "/ws/bin": "", "/ws/mode": "m", "/ws/link": "-> mode", "/ws/dir/new\n": "n\n",
	}).Set
	var got string
	for c, err := range gate.Changes(t.Context(), r.Blobs, set) {
		must(t, err)
		diff, err := gate.Diff(t.Context(), r.Blobs, c)
		must(t, err)
		got += diff
	}
	const want = `/ws/bin: deleted binary file (2 bytes)
/ws/dir: new folder
--- /dev/null
+++ b"/ws/dir/new\n"
@@ -0,0 +1 @@
+n
/ws/link: link to "text" becomes link to "mode"
/ws/mode: mode 0755 becomes 0644
--- a/ws/text
+++ b/ws/text
@@ -1,2 +1,2 @@
 a
-b
+c
`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
