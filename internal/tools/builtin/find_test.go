package builtin_test

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/store"
)

const ignoredNote = "[What .gitignore excludes was skipped. To search it, name it as the path.]"

func TestGlobPatterns(t *testing.T) {
	onEveryMount(t, func(f *fixture) {
		f.put(files{"/ws/.cfg/plan.md": "", "/ws/a.md": "", "/ws/[id]/b.go": "", "/ws/[id]/c/d.go": "", "/ws/odd\nname": ""})
		f.wantResult("glob", object{"pattern": "**/plan.md"}, "/ws/.cfg/plan.md")
		f.wantResult("glob", object{"pattern": "*.md"}, "/ws/.cfg/plan.md", "/ws/a.md")
		f.wantResult("glob", object{"pattern": "./*.md", "path": "/ws"}, "/ws/a.md")
		f.wantResult("glob", object{"pattern": "/ws/*.{md,txt}", "path": "/ws/"}, "/ws/a.md")
		f.wantResult("glob", object{"pattern": "*/*.go", "path": "/ws/[id]"}, "/ws/[id]/c/d.go")
		f.wantResult("glob", object{"pattern": "c/", "path": "/ws/[id]"}, "/ws/[id]/c/d.go")
		f.wantResult("glob", object{"pattern": "odd*"}, `"/ws/odd\nname"`)
		f.wantResult("glob", object{"pattern": "/ws/gone/*"}, "No files match.")
		f.wantContains("glob", object{"pattern": "*", "path": "/ws/gone"}, "error: ")
		f.wantResult("ls", object{"path": "/ws/[id]"}, "/ws/[id]/b.go (0 bytes)", "/ws/[id]/c/")
		f.restrict(rule(policy.Deny, both, "/**"))
		f.wantContains("read_file", object{"file_path": "/ws/.cfg/plan.md"}, "error: ")
		f.wantVerdict(policy.Deny)
	})
}

func TestGrepModes(t *testing.T) {
	onEveryMount(t, func(f *fixture) {
		f.put(files{"/ws/a.go": "a.b\naxb\na.b a.b", "/ws/b.md": "A.B\na.b\n", "/ws/bin": "a.b\x00"})
		f.wantResult("grep", object{"pattern": "a.b"}, "/ws/a.go", "/ws/b.md")
		f.wantResult("grep", object{"pattern": "a.b", "output_mode": "count"}, "/ws/a.go: 2", "/ws/b.md: 1")
		f.wantResult("grep", object{"pattern": "(?i)a.b", "regex": true, "output_mode": "count"}, "/ws/a.go: 3", "/ws/b.md: 2")
		f.wantResult("grep", object{"pattern": "a.b", "output_mode": "content", "glob": "*.md"}, "/ws/b.md:", "  2: a.b")
		f.wantResult("grep", object{"pattern": "axb", "output_mode": "content", "path": "/ws/a.go"}, "/ws/a.go:", "  2: axb")
		f.wantResult("grep", object{"pattern": "a.b", "output_mode": "content", "max_count": 1}, "/ws/a.go:", "  1: a.b",
			"[There are more results. Narrow the search, or raise max_count.]")
		f.wantContains("grep", object{"pattern": "foo|bar"}, `set "regex" to true`)
	})
}

func TestGrepAgreesWithALineByLineSearch(t *testing.T) {
	f := open(t, gate.Config{})
	piece := rapid.SampledFrom([]string{"a", "b", "Q", "aQb", "\u212aſ", "\n", "\r\n", strings.Repeat("Q", 100), strings.Repeat("-", 65_530)})
	rapid.Check(t, func(t *rapid.T) {
		content := strings.Join(rapid.SliceOfN(piece, 0, 12).Draw(t, "pieces"), "")
		pattern := rapid.SampledFrom([]string{"aQb", "Qb", "a", "^a", "b$", "^$", "aQ+b", "(ab)?Q", "^(a|b)", "aQ|Qb|bb", "(?i)AqB", "(?i)ks|qq", "aa|b?"}).Draw(t, "pattern")
		f.put(files{"/a": content})
		var want, got []string
		number, regex := 0, regexp.MustCompile(pattern)
		for line := range strings.Lines(content) {
			if number++; regex.MatchString(strings.TrimRight(line, "\r\n")) {
				want = append(want, fmt.Sprint(number))
			}
		}
		result := f.call("grep", object{"pattern": pattern, "regex": strings.ContainsAny(pattern, "^$+?|"), "output_mode": "content"})
		for _, line := range strings.Split(result, "\n  ")[1:] {
			got = append(got, line[:strings.Index(line, ":")])
		}
		if !slices.Equal(got, want) {
			t.Fatalf("found lines %v, want %v", got, want)
		}
	})
}

func TestGrepInALineLongerThanItsBuffer(t *testing.T) {
	f := open(t, gate.Config{})
	gap := strings.Repeat("-", 4<<20-3)
	f.put(files{"/a": gap + "needle" + gap + "needle\nneedle\n"})
	f.wantResult("grep", object{"pattern": "needle", "output_mode": "count"}, "/a: 2")
	f.wantContains("grep", object{"pattern": "needle", "output_mode": "content"}, "-…\n  2: needle")
}

func TestResultsAreFilteredThenSortedThenCapped(t *testing.T) {
	onEveryMount(t, func(f *fixture) {
		tree := files{}
		for i := range 40 {
			tree[fmt.Sprintf("/ws/%d/a%02d.key", i%4, i)], tree[fmt.Sprintf("/ws/%d/a-rather-long-name-%02d", i%4, i)] = "x", "x"
		}
		f.put(tree)
		f.restrict(rule(policy.Deny, both, "/**/*.key"))
		for range 10 {
			f.wantContains("grep", object{"pattern": "x", "max_count": 2}, "/ws/0/a-rather-long-name-00\n/ws/0/a-rather-long-name-04\n[There are more")
		}
		if got := f.call("grep", object{"pattern": "x", "max_count": 40}); strings.Count(got, "\n") != 39 {
			f.Errorf("denied files were counted:\n%s", got)
		}
		f.model.budget = 1000
		f.wantContains("glob", object{"pattern": "*"}, "[There are more")
	})
}

func TestASearchIsNotBlockedByWhatItLeavesOut(t *testing.T) {
	onEveryMount(t, func(f *fixture) {
		f.put(files{"/ws/a.md": "x", "/ws/.env": "x", "/ws/review.txt": "x", "/top.md": "x"})
		f.restrict(rule(policy.Deny, both, "/ws/.env"), rule(policy.Interrupt, policy.Read, "/ws/review.txt"),
			rule(policy.Allow, both, "/ws/**"), rule(policy.Deny, both, "/**"))
		f.wantResult("glob", object{"pattern": "/ws/*.md"}, "/ws/a.md")
		f.wantVerdict(policy.Allow)
		f.wantResult("grep", object{"pattern": "x", "glob": "*.{md,env}"}, "/ws/a.md")
		f.wantVerdict(policy.Allow)
		f.wantResult("ls", object{}, "/ws/")
		f.wantVerdict(policy.Allow)
		f.wantContains("grep", object{"pattern": "absent", "path": "/ws"}, "No matches.")
		f.wantVerdict(policy.Interrupt)
		f.wantResult("glob", object{"pattern": "*.txt"}, "/ws/review.txt")
		f.wantVerdict(policy.Interrupt)
	})
}

type brokenBackend struct{}

func (brokenBackend) Open(context.Context, backend.Session) (backend.FS, error) {
	return nil, errors.New("the mount is down")
}

func TestSearchAcrossMounts(t *testing.T) {
	f := open(t, at("/mem", backend.Store(store.Memory(), "team")))
	f.put(files{"/docs/a.md": "x", "/mem/b.md": "x"})
	f.wantResult("glob", object{"pattern": "*.md", "path": "/docs"}, "/docs/a.md")
	f.wantResult("grep", object{"pattern": "x", "glob": "mem/*.md"}, "/mem/b.md")
	f.wantResult("grep", object{"pattern": "x"}, "/docs/a.md", "/mem/b.md")

	f = open(t, at("/mem", brokenBackend{}))
	f.put(files{"/docs/a.md": "x"})
	f.wantResult("glob", object{"pattern": "*.md", "path": "/docs"}, "/docs/a.md")
	f.wantContains("grep", object{"pattern": "x", "glob": "mem/*.md"}, "the mount is down")
	f.wantContains("glob", object{"pattern": "*.md"}, "the mount is down")
}

func TestGitignore(t *testing.T) {
	onEveryMount(t, func(f *fixture) {
		f.put(files{
			"/.gitignore": "*.go\n", "/ws/.git/HEAD": "hit",
			"/ws/.gitignore": "\uFEFF*.log\r\n\r\nbuild/\r\nout/**\r\n", "/ws/src/.gitignore": "# caf\xe9\r\n!keep.log\r\n",
			"/ws/src/a.go": "hit", "/ws/src/a.log": "hit", "/ws/src/keep.log": "hit", "/ws/build/x/b.log": "hit", "/ws/out/c": "hit",
		})
		for path, want := range map[string]string{
			"/ws": "/ws/src/a.go\n/ws/src/keep.log", "/ws/src": "/ws/src/a.go\n/ws/src/keep.log", "/ws/src/a.log": "/ws/src/a.log",
			"/ws/build": "/ws/build/x/b.log", "/ws/build/x": "/ws/build/x/b.log", "/ws/out": "/ws/out/c", "/ws/.git": "/ws/.git/HEAD",
		} {
			f.wantResult("grep", object{"pattern": "hit", "path": path}, want)
		}
		f.wantResult("glob", object{"pattern": "a.log", "path": "/ws"}, "No files match.", ignoredNote)
		for _, mode := range []policy.Mode{policy.Deny, policy.Interrupt} {
			f.restrict(rule(mode, policy.Read, "/ws/.gitignore"))
			f.wantResult("glob", object{"pattern": "a.log", "path": "/ws"}, "/ws/src/a.log")
			f.wantVerdict(policy.Allow)
		}
	})
}

func TestGitignoreAgreesWithGit(t *testing.T) {
	git, dir := testenv.Program(t, "git"), t.TempDir()
	f := open(t, at("/ws", backend.Disk(dir)))
	f.check(exec.Command(git, "init", "-q", dir).Run())
	tree := files{}
	for _, name := range []string{"a/a/a", "a/b/c.o", "a/c.o", "b/a", "b/b/b", "c.o", "{a,b}", "#c", "!c", "c d", "a/.c"} {
		tree["/ws/"+name] = ""
	}
	f.put(tree)
	lines := rapid.SliceOfN(rapid.SampledFrom([]string{
		"a", "a/", "/a", "!a", "!a/", "a/*", "a/**", "**/b", "a/**/c.o", "*.o", "!*.o", "!/c.o", "*", "!*/", "b/b", "?", "[ab]", "[!a]",
		"{a,b}", "#c", `\#c`, `\!c`, "c.o  ", `c\ d`, "[", "", "/", "**", "**/", "a**", "/*", "*/*.o", "b/**/",
	}), 0, 4)
	rapid.Check(t, func(t *rapid.T) {
		f.put(files{"/ws/.gitignore": strings.Join(lines.Draw(t, "top"), "\n"), "/ws/a/.gitignore": strings.Join(lines.Draw(t, "nested"), "\n")})
		listed, err := exec.Command(git, "-C", dir, "ls-files", "-z", "--others", "--exclude-per-directory=.gitignore").Output()
		f.check(err)
		got := f.call("glob", object{"pattern": "*", "path": "/ws"})
		got = strings.TrimPrefix(strings.ReplaceAll(got, "/ws/", ""), "No files match.\n"+ignoredNote)
		if want := strings.ReplaceAll(strings.TrimSuffix(string(listed), "\x00"), "\x00", "\n"); got != want {
			t.Fatalf("glob found %q, and git %q", got, want)
		}
	})
}
