package shell

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/gate/gatetest"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
	"github.com/paddock/paddock/workspace"
)

// history makes a branch "side" that conflicts with main in a, and a branch "clean" that does not.
const history = `seq 50 > a; mkdir lib; echo b > lib/b; git add -A; git commit -qm first
git checkout -qb side; echo side >> a; git commit -qam side
git checkout -qb clean main; echo c > c; git add c; git commit -qm clean
git checkout -q main; echo main >> a; git commit -qam main; git tag -am one v1`

// housekeeping is the most that git does to a repository without changing what it means.
const housekeeping = `touch -c a; git status; git -c gc.reflogExpire=now -c gc.reflogExpireUnreachable=now reflog expire --all
git pack-refs --all; git gc -q --prune=now; git maintenance run --task=commit-graph; git fetch -q . HEAD 2>&1 || true`

var review = rule(policy.Interrupt, policy.Write, "/ws/**")

// A repo is a real repository at /ws, in which a user works at the same time.
type repo struct {
	*fixture
	dir string
}

// shell runs a script on the host.
func shell(t testing.TB, dir, script string) string {
	t.Helper()
	testenv.Program(t, "git")
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir, cmd.Env = dir, []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + dir + "/none", "GIT_EDITOR=true",
		"GIT_AUTHOR_NAME=User", "GIT_AUTHOR_EMAIL=user@example.com", "GIT_COMMITTER_NAME=User", "GIT_COMMITTER_EMAIL=user@example.com",
	}
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

func newRepo(t *testing.T, script string, rules ...policy.Rule) *repo {
	t.Helper()
	dir := t.TempDir()
	shell(t, dir, "git init -qb main\n"+script)
	return &repo{open(t, project(dir, rules...), eitherLayout()), dir}
}

func (r *repo) host(script string) string {
	r.t.Helper()
	return shell(r.t, r.dir, script)
}

// state returns all that a user can see of the repository, and checks that it is whole.
func (r *repo) state() string {
	r.t.Helper()
	if problems := r.host(`git fsck --no-dangling --no-progress 2>&1 | grep -v '^notice' || true; find . -name '*.lock' -o -name '.paddock*'`); problems != "" {
		r.t.Errorf("the repository is damaged:\n%s", problems)
	}
	return r.host(`git for-each-ref; git stash list; git worktree list; git status; git ls-files -sv; git diff`)
}

// hold runs a command whose writes must wait for approval.
func (r *repo) hold(line string) workspace.ChangeSet {
	r.t.Helper()
	o := r.try(line)
	if o.err != nil || o.code != 0 || o.staged.Verdict.Mode != policy.Interrupt || o.staged.DroppedCount > 0 {
		r.t.Fatalf("%s: %v, %+v\n%s", line, o.err, o.staged, o.text)
	}
	return o.staged.Set
}

func (r *repo) apply(set workspace.ChangeSet) error {
	return r.Apply(r.t.Context(), set, true, gatetest.Journal{})
}

func (r *repo) do(line string) workspace.ChangeSet {
	r.t.Helper()
	set := r.hold(line)
	must(r.t, r.apply(set))
	return set
}

func (r *repo) inverse(sets ...workspace.ChangeSet) workspace.ChangeSet {
	r.t.Helper()
	net, err := gate.Compose(r.t.Context(), r.Blobs, sets)
	must(r.t, err)
	inverse, err := gate.Invert(r.t.Context(), r.Blobs, net)
	must(r.t, err)
	return inverse
}

func (r *repo) shows(script, want string) {
	r.t.Helper()
	if got := r.host(script); got != want {
		r.t.Errorf("%s\ngot  %q\nwant %q", script, got, want)
	}
}

func (r *repo) conflicts(set workspace.ChangeSet) {
	r.t.Helper()
	before := r.state()
	if _, ok := errors.AsType[*gate.ConflictError](r.apply(set)); !ok {
		r.t.Error("no conflict was reported")
	}
	if after := r.state(); after != before {
		r.t.Errorf("a conflict changed the repository from\n%s\nto\n%s", before, after)
	}
}

// summarize puts a description on one line, without its hashes.
func summarize(changes []workspace.GitChange) string {
	var words []string
	files := func(files []workspace.GitFile) (names []string) {
		for _, f := range files {
			names = append(names, strings.TrimPrefix(f.Path, "/ws/")+map[bool]string{true: "!"}[f.Unseen]+map[bool]string{true: "?"}[f.Conflicted])
		}
		return names
	}
	for _, g := range changes {
		for _, ref := range g.Refs {
			words = append(words, filepath.Base(ref.Name))
		}
		for _, c := range g.Commits {
			words = append(words, fmt.Sprint("+", c.Subject, files(c.Files)))
		}
		for _, c := range g.Dropped {
			words = append(words, "-"+c.Subject)
		}
		if g.Staged != nil {
			words = append(words, fmt.Sprint("staged", files(g.Staged)))
		}
		if g.InProgress != "" {
			words = append(words, "in "+g.InProgress)
		}
	}
	return strings.Join(words, " ")
}

func TestGitOperationsSurviveHousekeepingAndUndo(t *testing.T) {
	testenv.SkipIfShort(t, "runs hundreds of git commands")
	const subjects = "git log --format=%s | xargs; git status --short"
	for name, test := range map[string]struct {
		prepare     string
		lines       []string
		shown       string // of all the lines together
		check, want string
	}{
		"commit":         {"echo mine >> a", []string{"git commit -qam mine"}, "main +mine[a]", subjects, "mine main first"},
		"add and commit": {"", []string{"echo n > n; git add n", "git commit -qm n"}, "main +n[n]", subjects, "n main first"},
		"add":            {"echo n > n", []string{"git add n"}, "staged[n]", subjects, "main first\nA  n"},
		"amend":          {"git tag -d v1", []string{"git commit -q --amend -m better"}, "main +better[a] -main", subjects, "better first"},
		"reset":          {"git tag -d v1; echo s > s; git add s", []string{"git reset -q --hard HEAD~"}, "main -main", subjects, "first"},
		"stash": {
			"echo 1 >> a; git stash -qm old; echo 2 >> a; echo u > u", []string{"git stash -qum new"},
			"stash +On main: new[a!]", "git status --short; git stash list --format=%s; git show stash^3:u", "On main: new\nOn main: old\nu",
		},
		"stash pop":     {"echo 1 >> a; git stash -qm old", []string{"git stash pop -q"}, "stash -On main: old", "git stash list; tail -1 a", "1"},
		"stash drop":    {"echo 1 >> a; git stash -qm old; echo 2 >> a; git stash -qm new", []string{"git stash drop -q 1"}, "-On main: old", "git stash list --format=%s", "On main: new"},
		"checkout":      {"", []string{"git checkout -q clean"}, "HEAD", "ls | xargs; " + subjects, "a c lib\nclean first"},
		"branch":        {"git pack-refs --all", []string{"git branch -qD side; git branch -m clean clean/er; git tag -am two v2"}, "clean er side v2 -side", "git branch --format='%(refname:short)' | xargs; git tag | xargs", "clean/er main\nv1 v2"},
		"merge":         {"", []string{"git merge -q -m both clean"}, "main +both[c]", "git rev-list --count HEAD; git status --short", "4"},
		"merge stopped": {"", []string{"! git merge -q side"}, "staged[a?] in merge", "git status --short", "UU a"},
		"merge resumed": {"", []string{"! git merge -q side", "echo both > a; git commit -qam both"}, "main +both[a]", "git rev-list --count HEAD; git status --short", "4"},
		"rebase":        {"git checkout -q clean", []string{"git rebase -q main"}, "clean +clean[c] -clean", subjects, "clean main first"},
		"rebase stopped": {
			"git checkout -q side", []string{"! git rebase -q main"}, "HEAD staged[a?] in rebase", "git status | grep -c 'rebase in progress'", "1",
		},
		"rebase resumed": {
			"git checkout -q side", []string{"! git rebase -q main", "echo both > a; git add a; git rebase --continue"},
			"side +side[a] -side", "test ! -e .git/rebase-merge; " + subjects, "side main first",
		},
		"mv": {"", []string{"git mv lib src; git commit -qm moved"}, "main +moved[lib/b src/b]", "ls src; " + subjects, "b\nmoved main first"},
		"worktree": {
			"echo wt > .git/info/exclude", []string{"cd /ws; git worktree add -q wt", "cd wt; echo w > w; git add w; git commit -qm w"},
			"wt HEAD +w[wt/w]", "cd wt; " + subjects, "w main first",
		},
		"worktree removed": {"echo wt > .git/info/exclude; git worktree add -q wt side", []string{"git worktree remove wt"}, "HEAD", "test ! -e .git/worktrees; git worktree list | wc -l", "1"},
		"gc inside": {
			"git gc -q; echo 1 >> a; git stash -q", []string{"echo n > n; git add n; git commit -qm n; git repack -adq; git gc -q --prune=now --aggressive"},
			"main +n[n]", "git stash list | wc -l; " + subjects, "1\nn main first",
		},
		"hidden in a commit": {"", []string{"echo evil > e; git add e; git commit -qm tidy; rm e"}, "main +tidy[e!]", subjects, "tidy main first\n D e"},
		"submodule": {
			"git clone -q . ../sub$$; git -c protocol.file.allow=always submodule -q add ../sub$$ sub 2>&1; git commit -qm sub",
			[]string{"cd sub; echo s > s; git add s; git commit -qm inner"}, "main +inner[sub/s]", "cd sub; git fsck --no-dangling; " + subjects, "inner main first",
		},
		"sha256": {
			"rm -rf .git; git init -qb main --object-format=sha256; git add -A; git commit -qm first; git gc -q",
			[]string{"echo n >> a; git commit -qam n; git gc -q"}, "main +n[a]", subjects, "n first",
		},
		"sparse": {"git sparse-checkout set --sparse-index none", []string{"echo n >> a; git commit -qam n"}, "main +n[a]", "git ls-tree -r --name-only HEAD", "a\nlib/b"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRepo(t, history+"\n"+test.prepare, review)
			before := r.state()
			var sets []workspace.ChangeSet
			for _, line := range test.lines {
				set := r.hold(line)
				r.host(housekeeping)
				must(t, r.apply(set))
				sets = append(sets, set)
			}
			net, err := gate.Compose(t.Context(), r.Blobs, sets)
			if got := summarize(net.Git); err != nil || got != test.shown {
				t.Errorf("the reviewer sees %q, %v; want %q", got, err, test.shown)
			}
			for _, c := range net.Preview {
				if strings.Contains(c.Path, "/.git/") && !slices.Contains([]string{"git-rebase-todo", "gitdir", "commondir"}, filepath.Base(c.Path)) {
					t.Errorf("%s is listed as a file", c.Path)
				}
			}
			r.shows(test.check, test.want)
			const view = "git for-each-ref; git stash list; git status --short; echo ."
			r.want(view, r.host(view))
			r.state()
			r.host(housekeeping)
			must(t, r.apply(r.inverse(sets...)))
			if after := r.state(); after != before {
				t.Errorf("undo left\n%s\nwant\n%s", after, before)
			}
			r.want(view, r.host(view))
		})
	}
}

func TestGitCommandsThatOnlyLookChangeNothing(t *testing.T) {
	r := newRepo(t, history+"; echo 1 >> a; git stash -q; git worktree add -q ../outside$$ side", review)
	before := contents(t, r.dir)
	o := r.try("touch a; GIT_OPTIONAL_LOCKS=1 git status; git diff; git commit -m nothing; git pack-refs --all; git worktree prune; git gc -q --prune=now; rm -rf .git/objects/*")
	if o.err != nil || !o.staged.Set.Empty() || o.staged.DroppedCount > 0 || !maps.Equal(before, contents(t, r.dir)) {
		t.Errorf("%v, %+v\n%s", o.err, o.staged, o.text)
	}
	r.want("git log --format=%s; find .git/objects -type f", "main\nfirst\n.git/objects/info/alternates")
}

func TestGitWhileTheUserWorks(t *testing.T) {
	testenv.SkipIfShort(t, "runs dozens of git commands")
	const commit = "echo $RANDOM > n; git add n; git commit -qm agent"
	r := newRepo(t, history, review)
	for _, theirs := range []string{"git commit -q --allow-empty -m user", "git checkout -qb other", "echo s > s; git add s"} {
		set := r.hold(commit)
		r.host(theirs)
		r.conflicts(set)
	}
	r.host("git commit -qm staged")

	wait := "echo ready; sleep 0.5; "
	o := r.during(t.Context(), wait+commit, func() { r.host("git commit -q --allow-empty -m meanwhile") })
	r.conflicts(o.staged.Set)
	o = r.during(t.Context(), wait+commit, func() { r.host(housekeeping + "; git branch unrelated") })
	must(t, o.err)
	must(t, r.apply(o.staged.Set))

	r.host("git tag kept")
	must(t, r.apply(r.inverse(o.staged.Set)))
	r.shows("git reflog -1 --format=%gs; git gc -q --prune=now; git log -1 --format=%s kept; git log -1 --format=%s", "undo: moving back\nagent\nmeanwhile")

	set := r.do(commit)
	r.host("git commit -q --allow-empty -m later")
	r.conflicts(r.inverse(set))
	set = r.do("git branch mine")
	r.host("git checkout -q mine")
	r.conflicts(r.inverse(set))
	set = r.hold("git branch topic/one")
	r.host("git branch topic; git pack-refs --all")
	r.conflicts(set)

	// The commit builds on one that the user then throws away.
	set = r.hold("git branch next $(git commit-tree -p side -m next side^{tree})")
	r.host("git branch -qD side; " + housekeeping)
	if err := r.apply(set); err == nil || !strings.Contains(err.Error(), "pruned") {
		t.Errorf("got %v", err)
	}
	r.state()
}

func TestGitOperationIsRefusedWhole(t *testing.T) {
	testenv.SkipIfShort(t, "runs git many times")
	const secrets = history + "; echo old > .env; git add .env; git commit -qm env; git branch same; git checkout -qb differs; echo new > .env; echo d > d; git add -A; git commit -qm d; git checkout -q main; echo unsaved >> .env; echo unsaved >> a"
	for name, test := range map[string]struct {
		rule       policy.Rule
		line, says string
	}{
		"git is denied":           {rule(policy.Deny, policy.Write, "/ws/.git/**"), "git stash", "remove the rule"},
		"a file is denied":        {rule(policy.Deny, policy.Write, "/ws/a"), "git stash", ""},
		"a hidden file differs":   {noEnv, "git checkout differs", ""},
		"it may even be written":  {rule(policy.Deny, policy.Read, "/**/.env"), "git merge differs", ""},
		"something else is wrong": {noEnv, "git commit -qam x; echo > lib/.env", ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRepo(t, secrets, test.rule)
			before := contents(t, r.dir)
			if o := r.try(test.line); o.staged.Verdict.Mode != policy.Deny || !o.staged.Set.Empty() || !strings.Contains(o.text, test.says) || !maps.Equal(before, contents(t, r.dir)) {
				t.Errorf("%v, %+v\n%s", o.err, o.staged, o.text)
			}
		})
	}
	r := newRepo(t, secrets, noEnv, review)
	r.do("git stash -q; git checkout -q same")
	r.shows("cat .env; git status --short", "old\nunsaved\n M .env")
	r.do("git stash pop -q")
	r.shows("tail -qn1 .env a; git ls-files -t .env", "unsaved\nunsaved\nH .env")
}

func TestGitRefusesWhatWouldDamageARepository(t *testing.T) {
	r := newRepo(t, history)
	before := contents(t, r.dir)
	for line, want := range map[string]string{
		`f() { echo .git/objects/${1:0:2}/${1:2}; }; good=$(echo good | git hash-object -w --stdin); evil=$(echo evil | git hash-object -w --stdin); mv -f $(f $evil) $(f $good)`: "does not match its hash",
		"printf %040d 1 > .git/refs/heads/main":                         "is missing",
		"echo $(git rev-parse HEAD:a) > .git/refs/heads/main":           "is not one",
		"git update-index --add --cacheinfo 100644,$(printf %040d 1),x": "is missing",
		"rm .git/HEAD":                   "without a HEAD",
		"echo junk > .git/index":         "index is damaged",
		"ln -sf ../a .git/index":         "other than a file",
		"git update-index --split-index": "index is split",
		"git clone -q . copy":            "--no-local",
		"mv .git lib/":                   "--no-local",
	} {
		if o := r.try(line); o.err == nil || !strings.Contains(o.err.Error(), want) || !maps.Equal(before, contents(t, r.dir)) {
			t.Errorf("%s: got %v, want %q\n%s", line, o.err, want, o.text)
		}
	}
	r.host("git update-index --split-index")
	r.want("git log -1 --format=%s", "main")
	if o := r.try("git commit --allow-empty -m x"); o.err == nil || !strings.Contains(o.err.Error(), "--no-split-index") {
		t.Errorf("got %v", o.err)
	}
}

func TestGitDoesNotTrustTheIndexOfACommand(t *testing.T) {
	testenv.SkipIfShort(t, "runs git many times")
	r := newRepo(t, history, review)
	// Git cannot tell by size or time that this file changed again after it was added.
	r.do("echo one > n; git add n; echo two > n; touch -r .git/index n; sleep 1.1")
	r.want("git status --short", "AM n")
	r.do("git commit -qm n")
	if index, _ := os.ReadFile(r.dir + "/.git/index"); strings.Contains(string(index), "TREE") {
		t.Error("the index keeps cached trees, which nobody has checked")
	}
}

func TestGitObjectsThatRulesHideAreNotBorrowed(t *testing.T) {
	testenv.SkipIfShort(t, "runs git many times")
	r := newRepo(t, history+"; echo "+marker+" > .env", noEnv, review)
	const search = "grep -rl " + marker + " .git/objects $(cat .git/objects/info/alternates 2>/dev/null); git log -1 --format=%s"
	r.want(search, "main")
	r.host("ln .env .git/objects/linked")
	r.want(search, "main")
	r.do("git commit -q --allow-empty -m copied; git gc -q --prune=now")
	r.host("rm .git/objects/linked")
	r.want(search+"; ls .git/objects", "copied\ninfo\npack")
	r.state()
}

func TestNewRepositories(t *testing.T) {
	testenv.SkipIfShort(t, "runs git many times")
	r := newRepo(t, history, review)
	sets := []workspace.ChangeSet{r.do("git clone -q --no-local . copy"), r.do("cd copy; echo n > n; git add n; git commit -qm n")}
	r.shows("cd copy; git fsck --no-dangling; git status --short; git log --format=%s | xargs", "n main first")
	must(t, r.apply(r.inverse(sets...)))
	r.shows("cd copy; ls; git for-each-ref; git rev-parse --git-dir", ".git")

	r.do("git init -q fresh; cd fresh; git commit -q --allow-empty -m kept")
	removal := r.do("rm -rf fresh")
	r.shows("test ! -e fresh", "")
	must(t, r.apply(r.inverse(removal)))
	r.shows("cd fresh; git fsck; git log --format=%s", "kept")
}

func TestLinkedWorktreeWithItsCommonFolder(t *testing.T) {
	testenv.SkipIfShort(t, "runs git many times")
	top := t.TempDir()
	shell(t, top, "git init -qb main main; cd main; echo secret > .env\n"+history+"; git worktree add -q ../linked clean")
	r := &repo{open(t, gate.Config{
		Mounts: []backend.Mount{{Path: "/ws", Backend: backend.Disk(top + "/linked")}, {Path: "/git", Backend: backend.Disk(top + "/main/.git")}},
		Rules:  []policy.Rule{noEnv, review},
	}, sandbox.Config{Isolation: eitherLayout().Isolation, Workdir: "/ws"}), top + "/linked"}
	before := r.state()
	set := r.hold("echo n > n; git add -A; git commit -qm n")
	if got := summarize(set.Git); got != "clean +n[n]" || set.Git[0].Repository != "/ws" {
		t.Errorf("the reviewer sees %+v", set.Git)
	}
	r.host(housekeeping)
	must(t, r.apply(set))
	r.shows("git status --short; git ls-tree --name-only HEAD | xargs", ".env a c lib n")
	must(t, r.apply(r.inverse(set)))
	if after := r.state(); after != before {
		t.Errorf("undo left\n%s\nwant\n%s", after, before)
	}
	r.hold("git config core.pager x")
}

func TestWhatMakesGitRunAProgramIsHeld(t *testing.T) {
	r := newRepo(t, history+`; mkdir -p .husky/_ scripts; ln -s ../../scripts/check .husky/_/pre-push
git config core.hooksPath .husky/_; git config include.path ../shared.cfg; git config -f shared.cfg diff.x.textconv 'sh scripts/conv.sh'`)
	for _, line := range []string{
		"echo > .husky/pre-commit", "echo > .husky/_/post-merge", "echo > scripts/check", "echo >> shared.cfg", "echo > scripts/conv.sh",
		"echo > .pre-commit-config.yaml", "echo > .git/hooks/post-merge", "git config alias.x '!x'", "git init -q --bare data", "git worktree add -q wt",
		"! git rebase -qi --exec false --exec true HEAD~", "git replace main side", "ln -s ../a .git/description2",
	} {
		r.hold(line)
	}
	for _, line := range []string{"echo > scripts/other", "mkdir docs; echo > docs/config", "git checkout -qb hooks/config", "git checkout -q side; ! git rebase -q main"} {
		if o := r.try(line); o.err != nil || o.staged.Verdict.Mode != policy.Allow || o.staged.Set.Empty() {
			t.Errorf("%s: %v, %+v\n%s", line, o.err, o.staged, o.text)
		}
	}
	for name, want := range map[string]policy.Mode{".husky/pre-commit": policy.Interrupt, ".git/objects/info/alternates": policy.Interrupt, ".git/objects/ab/cdef": policy.Deny} {
		view := r.View(gate.DenyInterrupts)
		must(t, view.Write(t.Context(), "/ws/"+name, strings.NewReader("x")))
		staged, err := view.Finalize(t.Context())
		if must(t, err); staged.Verdict.Mode != want && (want != policy.Deny || staged.DroppedCount == 0) {
			t.Errorf("a file tool's write to %s: %+v", name, staged)
		}
	}
}

// The user's next checkout would write the hook, and run it at once.
func TestHookThatOnlyGitHoldsIsHeld(t *testing.T) {
	testenv.SkipIfShort(t, "runs git many times")
	r := newRepo(t, "mkdir .githooks; echo old > .githooks/post-checkout\n"+history+"; git config core.hooksPath .githooks")
	const edit, restore = "echo new > .githooks/post-checkout; ", "; echo old > .githooks/post-checkout"
	for _, line := range []string{
		edit + "git add -A" + restore,
		edit + "git checkout -qb other; git commit -qam hook; git checkout -q main",
		"echo new > .githooks/post-merge; git stash -qu",
		edit + "c=$(git stash create)" + restore + "; ! git rebase -q side; echo $c > .git/rebase-merge/autostash",
		edit + "git add -A; c=$(git commit-tree -p HEAD -m hook $(git write-tree)); git reset -q --hard; " +
			"! git rebase -q side; echo pick ${c:0:8} >> .git/rebase-merge/git-rebase-todo",
	} {
		if o := r.try(line); o.err != nil || o.staged.Verdict.Mode != policy.Interrupt {
			t.Errorf("%s: %v, %+v\n%s", line, o.err, o.staged.Verdict, o.text)
		}
	}
	r.host("echo mine > .githooks/post-checkout")
	if o := r.try("git commit -qam mine"); o.err != nil || o.staged.Verdict.Mode != policy.Allow {
		t.Errorf("committing the user's own hook: %v, %+v\n%s", o.err, o.staged.Verdict, o.text)
	}
}

// Git reuses the folder in "modules" when the user initializes a submodule.
func TestNewSubmoduleFolderIsHeld(t *testing.T) {
	top := t.TempDir()
	shell(t, top, "git init -qb main main; cd main\n"+history+"; git worktree add -q ../linked clean; git init -q ../linked/inner")
	shell(t, top, "d=linked/inner/.git/modules/app/logs; mkdir -p $d; echo > $d/config")
	r := &repo{open(t, gate.Config{
		Mounts: []backend.Mount{{Path: "/ws", Backend: backend.Disk(top + "/linked")}, {Path: "/git", Backend: backend.Disk(top + "/main/.git")}},
	}, sandbox.Config{Isolation: eitherLayout().Isolation, Workdir: "/ws"}), top + "/linked"}
	for _, line := range []string{
		"git init -q --bare /git/modules/sub",
		"git init -q --bare inner/.git/modules/lib/logs",
		"d=inner/.git/modules/app/logs; mkdir -p $d; echo 'ref: refs/heads/main' > $d/HEAD",
		"mkdir -p /git/modules/sub; echo > /git/modules/sub/config",
		"ln -s description /git/link",
	} {
		if o := r.try(line); o.err != nil || o.staged.Verdict.Mode != policy.Interrupt {
			t.Errorf("%s: %v, %+v\n%s", line, o.err, o.staged.Verdict, o.text)
		}
	}
}

func TestGitAndShallowHistory(t *testing.T) {
	testenv.SkipIfShort(t, "runs git many times")
	// With so low a limit git keeps what it fetches in a pack, as it does for any real history.
	const fetch = "git -c fetch.unpackLimit=1 fetch -q "
	r := newRepo(t, history+"; echo copy > .git/info/exclude; git clone -q --depth 1 --no-tags file://$PWD copy; git -C copy remote set-url origin ..", review)
	for _, line := range []string{"cd copy; " + fetch + "--unshallow", fetch + "--depth 1 ./copy main"} {
		if o := r.try(line); o.err == nil || !strings.Contains(o.err.Error(), "depth of its history") {
			t.Errorf("%s: %v, %+v\n%s", line, o.err, o.staged.Set.Git, o.text)
		}
	}
	r.host("git commit -q --allow-empty -m second; git commit -q --allow-empty -m third")
	set := r.do("cd copy; " + fetch + "--depth 1; git reset -q --hard origin/main")
	r.shows("cd copy; git fsck --no-dangling; git log --format=%s", "third")
	must(t, r.apply(r.inverse(set)))
	r.shows("cd copy; git fsck --no-dangling; git gc -q; git log --format=%s", "main")
}

func TestGitAndScratchSpace(t *testing.T) {
	dir := t.TempDir()
	shell(t, dir, "git init -qb main; mkdir dist; echo 1 > dist/kept\n"+history+"; echo mine > dist/kept; git stash -q")
	r := &repo{open(t, project(dir, review), sandbox.Config{CacheDir: t.TempDir(), Scratch: []string{"/**/dist/**"}}), dir}
	r.do("echo > dist/built; git checkout -qb dist/next")
	r.shows("git branch --show-current; ls dist", "dist/next\nkept")
	if o := r.try("git stash pop"); o.err == nil || !strings.Contains(o.err.Error(), "sandbox.scratch") {
		t.Errorf("got %v, %+v", o.err, o.staged)
	}
}

// crashing fails the nth read of a blob, after calling crash.
type crashing struct {
	storage.Blobs
	countdown int
	crash     func()
}

func (b *crashing) Open(ctx context.Context, hash string) (io.ReadCloser, error) {
	if b.countdown--; b.countdown == 0 {
		b.crash()
		return nil, errors.New("the disk failed")
	}
	return b.Blobs.Open(ctx, hash)
}

func TestGitOperationThatFailsOrCrashesHalfWay(t *testing.T) {
	testenv.SkipIfShort(t, "runs dozens of git commands")
	r := newRepo(t, history+"; git pack-refs --all", review)
	before := r.state()
	set := r.hold("git branch -qD side; echo 1 >> a; git commit -qam one; ! git merge -q --no-commit clean || echo 2 > n")
	var crashed []string
	for n := 1; ; n++ {
		w, err := r.Gate.Open(t.Context(), gate.Session{Blobs: &crashing{r.Blobs, n, func() {
			crashed = append(crashed, t.TempDir())
			r.host("cp -a . " + crashed[len(crashed)-1])
		}}})
		must(t, err)
		err = w.Apply(t.Context(), set, true, gatetest.Journal{})
		if must(t, w.Close()); err == nil {
			break
		}
		if after := r.state(); after != before {
			t.Fatalf("a failure at read %d left\n%s\nwant\n%s", n, after, before)
		}
	}
	want := r.state()
	if len(crashed) < 5 || r.host("ls "+crashed[len(crashed)-1]+"/.git/index.lock") == "" {
		t.Fatalf("only %d crashes were tried", len(crashed))
	}
	for _, dir := range crashed {
		g, err := gate.New(project(dir, review))
		must(t, err)
		w, err := g.Open(t.Context(), gate.Session{Blobs: r.Blobs})
		must(t, err)
		for range 2 { // recovery may itself be cut short
			if recovery, err := w.Recover(t.Context(), set, gatetest.Journal{}); err != nil || recovery.Left != nil {
				t.Fatal(recovery, err)
			}
		}
		must(t, w.Close())
		recovered := &repo{r.fixture, dir}
		if got := strings.ReplaceAll(recovered.state(), dir, r.dir); got != want {
			t.Errorf("recovery left\n%s\nwant\n%s", got, want)
		}
		recovered.shows("git reflog | grep -c 'commit: one'", "1")
	}
}

func TestGitWaitsForTheUsersLock(t *testing.T) {
	testenv.SkipIfShort(t, "waits for a lock")
	r := newRepo(t, history, review)
	set := r.hold("echo 1 >> a; git commit -qam one")
	r.host("touch .git/index.lock")
	before := contents(t, r.dir)
	if err := r.apply(set); err == nil || !strings.Contains(err.Error(), "index.lock exists") || !maps.Equal(before, contents(t, r.dir)) {
		t.Errorf("got %v", err)
	}
	r.want("git add a; git log -1 --format=%s", "main")
	r.host("rm .git/index.lock")
	must(t, r.apply(set))
}

// Earlier releases stored a commit as the files that git wrote.
func TestCommitStoredAsPlainFiles(t *testing.T) {
	r := newRepo(t, history)
	copied := t.TempDir()
	shell(t, copied, "cp -a "+r.dir+"/. .; echo 1 >> a; git commit -qam old")
	var set workspace.ChangeSet
	describe := func(name string) *workspace.Node {
		info, err := os.Stat(name)
		if err != nil {
			return nil
		} else if info.IsDir() {
			return &workspace.Node{Kind: workspace.Dir, Mode: info.Mode().Perm()}
		}
		data, _ := os.ReadFile(name)
		hash, size, err := r.Blobs.Put(t.Context(), bytes.NewReader(data))
		must(t, err)
		return &workspace.Node{Kind: workspace.File, Mode: info.Mode().Perm(), Size: size, Hash: hash}
	}
	must(t, filepath.WalkDir(copied, func(name string, _ fs.DirEntry, err error) error {
		rel := name[len(copied):]
		c := workspace.Change{Path: "/ws" + rel, Before: describe(r.dir + rel), After: describe(name)}
		if c.Before == nil {
			set.Added, set.Preview = set.Added+1, append(set.Preview, c)
		} else if *c.Before != *c.After && rel != "" {
			set.Modified, set.Preview = set.Modified+1, append(set.Preview, c)
		}
		return err
	}))
	r.host("git hash-object -w " + copied + "/a") // an object that exists by now is no conflict
	must(t, r.apply(set))
	r.host("git tag kept")
	must(t, r.apply(r.inverse(set)))
	r.shows("git log -1 --format=%s; git show kept:a | tail -1", "main\n1")
	r.state()
}

// A jobStarter is a call that may start one job.
type jobStarter struct{ *outcome }

func (s jobStarter) NewJob(context.Context) (string, JobOwner, error) { return "job-1", s, nil }
func (jobStarter) HadJob(string) bool                                 { return false }
func (jobStarter) SharesWrites([]string)                              {}
func (jobStarter) Changed(Job)                                        {}

func TestGitInABackgroundJob(t *testing.T) {
	testenv.SkipIfShort(t, "runs a job")
	r := newRepo(t, history, review)
	// The job stops in the middle of a commit, where git holds the lock on the index.
	const job = `echo 1 >> a; GIT_EDITOR='touch $TMPDIR/editing; until [ -e $TMPDIR/go ]; do sleep 0.05; done; echo job >' git commit -qa; touch $TMPDIR/done; sleep 600`
	r.startJob("until [ -e $TMPDIR/start ]; do sleep 0.05; done; " + job)
	if o := r.try("touch $TMPDIR/start; until [ -e $TMPDIR/editing ]; do sleep 0.05; done"); o.err != nil || !o.staged.Set.Empty() {
		t.Fatalf("half of a commit was collected: %v, %+v", o.err, o.staged)
	}
	r.do("touch $TMPDIR/go; until [ -e $TMPDIR/done ]; do sleep 0.05; done")
	r.shows("git log -1 --format=%s; git status --short", "job")
	r.want("git log -1 --format=%s; git status --short", "job")
	r.state()
}

func TestRefusedObjectsDoNotComeBackAfterAJob(t *testing.T) {
	testenv.SkipIfShort(t, "runs a job")
	r := newRepo(t, history+"; echo u > untracked", rule(policy.Deny, policy.Write, "/ws/untracked"), review)
	before := contents(t, r.dir)
	r.startJob("until [ -e $TMPDIR/stop ]; do sleep 0.05; done")
	r.hold("git commit -q --allow-empty -m rejected")
	if o := r.try("git stash -qu"); o.staged.Verdict.Mode != policy.Deny {
		t.Fatalf("the stash was not denied: %v, %+v", o.err, o.staged)
	} else if !strings.Contains(o.staged.Refusal, "commit it or have git ignore it") {
		t.Errorf("the refusal names no remedy: %s", o.staged.Refusal)
	}
	// The objects leave the mirror once the job has ended.
	for tries := 0; ; tries++ {
		o := r.try("touch $TMPDIR/stop; sleep 0.05; find .git/objects -type f -path '*/??/*' | sed s/^/left:/")
		if o.err != nil || !o.staged.Set.Empty() || tries == 200 {
			t.Fatalf("%v, %+v\n%s", o.err, o.staged, o.text)
		} else if !strings.Contains(o.text, "left:") {
			break
		}
	}
	if !maps.Equal(before, contents(t, r.dir)) {
		t.Error("the repository has changed")
	}
}

func TestWorktreeOutsideTheProjectIsRefused(t *testing.T) {
	r := newRepo(t, history+"; git worktree add -q wt side", review)
	before := contents(t, r.dir)
	for _, line := range []string{"git worktree add -q /tmp/x", "git worktree add -q --detach $TMPDIR/x"} {
		if o := r.try(line); o.err == nil || !strings.Contains(o.err.Error(), "inside the project") || !maps.Equal(before, contents(t, r.dir)) {
			t.Errorf("%s: %v, %+v\n%s", line, o.err, o.staged, o.text)
		}
	}
	r.do("git worktree add -q .worktrees/x")
	r.shows("git -C .worktrees/x branch --show-current", "x")
}

func TestUndoOfARebaseRestoresItsCommit(t *testing.T) {
	r := newRepo(t, history+"; git checkout -q clean", review)
	set := r.do("git rebase -q main")
	if done, undone := set.Git[0].Commits, r.inverse(set).Git[0].Commits; len(done) != 1 || done[0].Restored || len(undone) != 1 || !undone[0].Restored {
		t.Errorf("the rebase shows %+v, and its undo %+v", done, undone)
	}
}
