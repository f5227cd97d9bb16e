package shell

import (
	"maps"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/gate/gatetest"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/testenv/casefs"
	"github.com/paddock/paddock/internal/tools/call"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
)

// rename is mv as a Mac has it. GNU's refuses two names of one file.
const rename = `rename() { perl -e 'rename $ARGV[0], $ARGV[1] or die $!' "$@"; }; `

// disks holds a project's folder and a cache folder, of which one or both ignore letter case.
type disks struct {
	dir, cache                string
	projectFolds, mirrorFolds bool
}

func eachFoldingDisk(t *testing.T, test func(*testing.T, disks)) {
	testenv.SkipIfShort(t, "mounts a file system")
	if asNobody() {
		return
	}
	for _, name := range []string{"project", "mirror", "both"} {
		t.Run(name, func(t *testing.T) {
			folding := casefs.Dir(t)
			d := disks{t.TempDir(), t.TempDir(), name != "mirror", name != "project"}
			if d.projectFolds {
				d.dir = folding + "/project"
				must(t, os.Mkdir(d.dir, 0o755))
			}
			if d.mirrorFolds {
				d.cache = folding + "/cache"
			}
			test(t, d)
		})
	}
}

func (d disks) want(t *testing.T, files map[string]string) {
	t.Helper()
	if got := contents(t, d.dir); !maps.Equal(got, files) {
		t.Fatalf("the project holds %+q, want %+q", got, files)
	}
}

func (b *fixture) undoOutcome(o *outcome) {
	b.t.Helper()
	inverse, err := gate.Invert(b.t.Context(), b.Blobs, o.staged.Set)
	must(b.t, err)
	must(b.t, b.Undoing().Apply(b.t.Context(), inverse, true, gatetest.Journal{}))
}

func TestANewSpellingIsARename(t *testing.T) {
	eachFoldingDisk(t, func(t *testing.T, d disks) {
		before := map[string]string{"a": "1", "B": "2", "dir/sub/f": "3", "caf\u00e9": "4", "kind": "5"}
		after := map[string]string{"A": "1", "b": "2more", "DIR/SUB/f": "3", "cafe\u0301": "4", "Kind/f": "6"}
		const list, old, now = "LC_ALL=C; echo * */*", "B a caf\u00e9 dir kind dir/sub", "A DIR Kind b cafe\u0301 DIR/SUB Kind/f"
		b := open(t, project(tree(t, d.dir, before)), sandbox.Config{CacheDir: d.cache, Workdir: "/ws"})
		line := rename + "rename a A; rename B b; printf more >> b; rename dir DIR; rename DIR/sub DIR/SUB; rename caf\u00e9 cafe\u0301; rm kind; mkdir Kind; printf 6 > Kind/f"
		for range 2 {
			o := b.try(line)
			must(t, o.err)
			d.want(t, after)
			b.want(list, now)
			b.undoOutcome(o)
			d.want(t, before)
			b.want(list, old)
		}
	})
}

func TestARenameThatIsNotAppliedLeavesTheSpelling(t *testing.T) {
	eachFoldingDisk(t, func(t *testing.T, d disks) {
		files := map[string]string{"a": "1", "B": "2", "dir/f": "3"}
		b := open(t, project(tree(t, d.dir, files), rule(policy.Interrupt, policy.Write, "/ws/**")), sandbox.Config{CacheDir: d.cache, Workdir: "/ws"})
		var held *outcome
		for range 2 {
			held = b.try(rename + "rename a A; rename B b; rename dir Dir")
			b.want("LC_ALL=C; echo * */*; cat a B dir/f", "B a dir dir/f\n123")
			d.want(t, files)
		}
		b.approve(held)
		d.want(t, map[string]string{"A": "1", "b": "2", "Dir/f": "3"})
	})
}

func TestAnotherSpellingNeverReplacesAFile(t *testing.T) {
	eachFoldingDisk(t, func(t *testing.T, d disks) {
		files := map[string]string{".env": marker, "unread": marker, "notes": "1", "dir/f": "2"}
		rules := []policy.Rule{rule(policy.Deny, both, "/ws/.env"), rule(policy.Deny, policy.Read, "/ws/unread")}
		b := open(t, project(tree(t, d.dir, files), rules...), sandbox.Config{CacheDir: d.cache, Workdir: "/ws"})
		if o := b.try("cat .ENV UNREAD; echo > .ENV"); strings.Contains(o.text, marker) {
			t.Errorf("a command read a denied file: %s", o.text)
		}
		if !d.projectFolds { // there the two are different files
			files[".ENV"] = "\n"
			d.want(t, files)
			tree(t, d.dir, map[string]string{"NOTES": "other"})
			if o := b.try("cat notes"); o.err == nil || !strings.Contains(o.err.Error(), `"/ws/NOTES" and "/ws/notes"`) {
				t.Errorf("two names that the mirror cannot hold: %v, %s", o.err, o.text)
			}
			must(t, os.Remove(d.dir+"/notes"))
			b.want("cat NOTES", "other")
			return
		}
		lines := []string{"echo > UNREAD"}
		if !d.mirrorFolds {
			lines = append(lines, "echo > NOTES", "cp notes Notes", "mkdir DIR; echo > DIR/g", "echo > new; echo > NEW", "echo > \u00e9; echo > e\u0301")
		}
		for _, line := range lines {
			if o := b.try(line); o.staged.Verdict.Mode != policy.Deny || !strings.Contains(o.staged.Verdict.Rule, "letter case") {
				t.Errorf("%s: %+v, %v", line, o.staged.Verdict, o.err)
			}
		}
		d.want(t, files)

		// A file tool reaches the file by any spelling, and leaves the spelling alone.
		b.write("/ws/DIR/F", "edited")
		b.write("/ws/Dir/New", "made")
		files["dir/f"], files["dir/New"] = "edited", "made"
		d.want(t, files)
		if text, err := b.read("/ws/.Env"); err == nil {
			t.Errorf("a file tool read %q", text)
		}
	})
}

func TestGitOnDisksThatIgnoreCase(t *testing.T) {
	eachFoldingDisk(t, func(t *testing.T, d disks) {
		host := func(line string) string {
			t.Helper()
			cmd := exec.CommandContext(t.Context(), "sh", "-ec", line)
			cmd.Dir, cmd.Env = d.dir, []string{"PATH=/usr/bin:/bin", "HOME=" + t.TempDir()}
			output, err := cmd.CombinedOutput()
			if err != nil {
				t.Fatalf("%s: %v\n%s", line, err, output)
			}
			return strings.TrimSpace(string(output))
		}
		host("git init -qb main --template=; echo 1 > readme; git add .; git -c user.name=A -c user.email=a@example.com commit -qm one; git branch topic/a; git gc -q")
		const state = "git fsck --no-dangling; git status -s; git ls-files; ls; git log --format=%s; git branch --format='%(refname:short)'"
		before := host(state)
		b := open(t, project(d.dir), sandbox.Config{CacheDir: d.cache, Workdir: "/ws"})
		move := "git mv readme README"
		if !d.projectFolds { // the repository's core.ignoreCase is then wrong for the mirror
			move = "git mv readme other && git mv other README"
		}
		o := b.try(move + " && git commit -qm two && git branch -m topic/a Other")
		if got, want := host(state), "README\nREADME\ntwo\none\nOther\nmain"; got != want {
			t.Fatalf("got %q, want %q: %v, %s", got, want, o.err, o.text)
		}
		b.want("git status -s; git show HEAD~:readme", "1")
		b.undoOutcome(o)
		if got := host(state); got != before {
			t.Fatalf("after the undo: got %q, want %q", got, before)
		}
		if d.mirrorFolds { // git itself then finds the other ref
			return
		}
		for _, line := range []string{"git branch MAIN", "git branch Topic/b"} {
			view := b.View(gate.DenyInterrupts)
			_, err := b.tool.Call(call.With(gate.WithView(t.Context(), view), &outcome{}), []byte(`{"command": "`+line+`"}`))
			must(t, err)
			staged, err := view.Finalize(t.Context())
			must(t, err)
			if err := b.Apply(t.Context(), staged.Set, true, gatetest.Journal{}); err == nil || !strings.Contains(err.Error(), "for one name") || host(state) != before {
				t.Errorf("%s: %v, leaving %q", line, err, host(state))
			}
		}
	})
}
