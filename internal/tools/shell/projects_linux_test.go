package shell

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
)

func TestRealProjects(t *testing.T) {
	testenv.SkipIfShort(t, "runs Go, Python and Node builds")
	if os.Geteuid() == 0 {
		t.Skip("it is slow, and TestUnprivileged runs it")
	}
	for name, test := range map[string]struct {
		needs, line, want string
		files             map[string]string
	}{
		"go": {"go version", "go test ./... && go test ./...", "(cached)", map[string]string{
			"go.mod":    "module m\n\ngo 1.22\n",
			"m.go":      "package m\n\nfunc Two() int { return 2 }\n",
			"m_test.go": "package m\n\nimport (\n\"os\"\n\"testing\"\n)\n\nfunc TestTwo(t *testing.T) { if _, err := os.Stat(\".env\"); err == nil || Two() != 2 { t.Fail() } }\n",
		}},
		"python": {"python3 -m pytest --version", "python3 -m pytest -q", "2 passed", map[string]string{
			"m.py":      "def two():\n    return 2\n",
			"test_m.py": "import m, multiprocessing, os\n\ndef test_two(tmp_path):\n    assert m.two() == 2 and not os.path.exists('.env')\n\ndef test_lock():\n    if 'HAS_SHARED_MEMORY' in os.environ:\n        multiprocessing.Lock()\n",
		}},
		"node": {"npm --version", "npm install --offline --no-audit && npm test", "served 2", map[string]string{
			"package.json":     `{"name": "m", "version": "1.0.0", "scripts": {"test": "node test.js"}, "dependencies": {"two": "file:two"}}`,
			"two/package.json": `{"name": "two", "version": "1.0.0"}`,
			"two/index.js":     "module.exports = 2",
			"test.js": `require('assert')(!require('fs').existsSync('.env'))
				const server = require('http').createServer((_, r) => r.end('served ' + require('two'))).listen(0, '127.0.0.1', async () => {
					console.log(await (await fetch('http://127.0.0.1:' + server.address().port)).text()); process.exit() })`,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			if err := exec.Command("sh", "-c", test.needs).Run(); err != nil {
				testenv.Missing(t, "`"+test.needs+"` must work for this user: "+err.Error())
			}
			test.files[".env"], test.files[".gitignore"] = marker, ".env\nnode_modules\n"
			cache := t.TempDir()
			// The tiers share a path, and so a build cache, which spares Go a second cold build.
			dir := filepath.Join(t.TempDir(), "project")
			eachLayout(t, func(t *testing.T, cfg sandbox.Config) {
				must(t, os.RemoveAll(dir))
				git(t, tree(t, dir, test.files), "init -q")
				cfg.CacheDir, cfg.Timeout = cache, 15*time.Minute
				if !isInPlace(cfg) {
					cfg.Env = map[string]string{"HAS_SHARED_MEMORY": "1"}
				}
				b := open(t, project(dir, rule(policy.Deny, both, "/**/.env")), cfg)
				o := b.try(test.line + " && git add -A && git commit -qm works")
				if o.code != 0 || !strings.Contains(o.text, test.want) || o.staged.Verdict.Mode != policy.Allow || o.staged.DroppedCount > 0 {
					t.Fatalf("%s, %v, %+v", o.text, o.err, o.staged)
				}
				if got := git(t, dir, "status --short") + git(t, dir, "log --format=%s"); got != "works" {
					t.Errorf("git shows %q", got)
				}
			})
		})
	}
}

func git(t testing.TB, dir, args string) string {
	t.Helper()
	cmd := exec.Command(testenv.Program(t, "git"), strings.Fields("-c user.name=t -c user.email=t@example.com "+args)...)
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir + "/none"}
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("git %s: %v\n%s", args, err, output)
	}
	return strings.TrimSpace(string(output))
}

func TestGitWithADeniedTrackedFile(t *testing.T) {
	testenv.SkipIfShort(t, "runs dozens of git commands")
	for name, test := range map[string]struct{ mount, prepare string }{
		"in a folder":     {"/ws", "status"},
		"at the root":     {"/", "status"},
		"index version 4": {"/ws", "update-index --index-version 4"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := tree(t, t.TempDir(), map[string]string{".env": marker, "secrets/a": marker, "secrets.md": "", "pkg/a": "old", "gone": ""})
			for _, args := range []string{"init -q", "add -A", "commit -qm first", test.prepare} {
				git(t, dir, args)
			}
			b := open(t, gate.Config{
				Mounts: []backend.Mount{{Path: test.mount, Backend: backend.Disk(dir)}},
				Rules:  []policy.Rule{rule(policy.Deny, both, "/**/.env", "/**/secrets/**")},
			}, eitherLayout())
			if o := b.try("git status --short"); o.output() != "<no output>" || o.staged.Set.Len() > 0 {
				t.Errorf("status gave %s, %v, %+v", o.text, o.err, o.staged)
			}
			b.want("echo new > pkg/a; echo new > b; rm gone; git add -A; git status --short", "A  b\nD  gone\nM  pkg/a")
			b.ok("git commit -qam second && echo newer > b && git stash -q && git stash pop -q && git commit -qam third")
			for args, want := range map[string]string{
				"ls-tree -r --name-only HEAD": ".env\nb\npkg/a\nsecrets.md\nsecrets/a",
				"ls-files -t .env secrets":    "H .env\nH secrets/a",
				"status --short":              "",
				"rev-list --count HEAD":       "3",
				"fsck --no-dangling":          "",
			} {
				if got := git(t, dir, args); got != want {
					t.Errorf("git %s: got %q, want %q", args, got, want)
				}
			}
			b.want("git mv pkg moved; git status --short", "R  pkg/a -> moved/a")
			if o := b.try("rm .git/index; git add -A"); o.staged.Verdict.Mode != policy.Interrupt {
				t.Errorf("staging hidden files as deleted is not held: %+v, %v\n%s", o.staged, o.err, o.text)
			}
			if o := b.try("rm .git/index; git add -A; git commit -qm fourth"); o.staged.Verdict.Mode != policy.Deny {
				t.Errorf("committing denied files as deleted is not refused: %+v, %v\n%s", o.staged, o.err, o.text)
			}
			if o := b.try("git config core.pager less"); o.staged.Verdict.Mode != policy.Interrupt {
				t.Errorf("a change of config is not held: %+v", o.staged)
			}
		})
	}
}
