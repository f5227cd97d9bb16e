package shell

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/tools/call"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
)

// says runs a command whose result must hold a text.
func (b *fixture) says(line, text string) *outcome {
	b.t.Helper()
	o := b.try(line)
	if o.err != nil || !strings.Contains(o.text, text) {
		b.t.Errorf("%s: %v\n%s\nwant %q", line, o.err, o.text, text)
	}
	return o
}

func (b *fixture) startJob(line string) {
	b.t.Helper()
	args, _ := json.Marshal(map[string]any{"command": line, "background": true})
	_, err := b.tool.Call(call.With(gate.WithView(b.t.Context(), b.View(gate.DenyInterrupts)), jobStarter{new(outcome)}), args)
	must(b.t, err)
}

func TestPathsInPlace(t *testing.T) {
	dir := tree(t, t.TempDir(), map[string]string{"a": "text", "script": "#!/bin/sh\ncat /ws/a"})
	files, cfg := project(dir), inPlace
	files.Hidden, cfg.CacheDir, cfg.Env = []string{dir + "/.data"}, dir+"/.data/a cache", map[string]string{"FILE": "/ws/a"}
	b := open(t, files, cfg)
	b.want(`pwd; cat /ws/a `+dir+`/a "$FILE"; cp a /tmp/b; echo; ls /tmp/*; cd /; pwd`, "/ws\ntexttexttext\n/tmp/b\n/")
	b.holds("/tmp/b", "text")
	b.ok("cat > b <<END\n/ws/a\nEND\necho /ws/a >> b")
	b.holds("/ws/b", "/ws/a\n/ws/a\n")

	b.says("./script", "use a relative path")
	b.says("sh -c 'echo > "+t.TempDir()+"/canary'", "Have them use $TMPDIR")
	b.says("echo 'SemLock: Permission denied'; false", "Use threads")
	b.want("mkdir -p "+dir+"-out; echo a > "+dir+"-out/f; cat "+dir+"-out/f", "a")
	if o := b.try("cat /ws/missing"); o.text != "[Command failed with exit code 1]\ncat: '/ws/missing': No such file or directory" {
		t.Errorf("got %s", o.text)
	}
	if description := b.tool.Spec().Description; !strings.Contains(description, "prefer relative paths") {
		t.Errorf("the description is: %s", description)
	}
	mirror := strings.ReplaceAll(b.ok(`pwd | tr / '|'`), "|", "/")
	wantFromTool(t, b.Workspace.Workspace, "text", "read_file", "file_path", mirror+"/a")

	b.says(`echo "$PWD/a $HOME" > text`, `now name the real one, which commands cannot open. Prefer relative paths: ["/ws/text"]`)
	b.holds("/ws/text", dir+"/a /run/paddock/home\n")
	b.says(`printf '\0%s' "$PWD" > binary`, `means nothing outside it: ["/ws/binary"]`)
	b.says(`{ head -c 9M /dev/zero | tr '\0' x; pwd; } > large`, `means nothing outside it: ["/ws/large"]`)
}

func TestRelocatedFilesAreNoChange(t *testing.T) {
	dir := t.TempDir()
	const site = "env/lib/python3/site-packages/"
	files := map[string]string{
		"src/a": "a", "absolute": "-> " + dir + "/src/a", "by-workspace-path": "-> /ws/src/a", "notes": dir, "bin/own": dir,
		"env/pyvenv.cfg": dir + "/src/a", "env/bin/tool": dir + "/src/a", "node_modules/.bin/shim": dir + "/src/a",
		site + "p.pth": dir + "/src/a", site + "__editable___p_finder.py": "/ws/src/a",
	}
	tree(t, dir, files)
	cfg := sandbox.Config{CacheDir: t.TempDir()}
	b := open(t, project(dir), cfg)
	b.ok("true") // fills the mirror for another tier
	must(t, b.tool.Close())
	cfg.Isolation = sandbox.Landlock
	b = open(t, project(dir), cfg)

	const use = "cat absolute by-workspace-path $(for f in env/pyvenv.cfg env/bin/tool node_modules/.bin/shim " + site + "*; do cat $f; echo; done)"
	for range 2 {
		if o := b.try(use + "; chmod u+w env/*.cfg " + site + "*; cat notes bin/own"); o.output() != "aaaaaaa"+dir+dir || !o.staged.Set.Empty() {
			t.Fatalf("%s, %v, %+v", o.text, o.err, o.staged)
		}
	}
	o := b.try(`touch env/bin/tool ` + site + `*; mv by-workspace-path moved; echo >> env/pyvenv.cfg; ln -s "$PWD/src" new`)
	if o.staged.Verdict.Mode == policy.Interrupt {
		b.approve(o)
	}
	want := maps.Clone(files)
	want["moved"], want["env/pyvenv.cfg"], want["new"] = files["by-workspace-path"], dir+"/src/a\n", "-> "+dir+"/src"
	delete(want, "by-workspace-path")
	if got := contents(t, dir); !maps.Equal(got, want) || o.err != nil {
		t.Errorf("%v; the folder holds %v\nwant %v", o.err, got, want)
	}
	b.want("cat new/a moved $(cat env/pyvenv.cfg)", "aaa")
	b.undoSet(o.staged.Set)
	if got := contents(t, dir); !maps.Equal(got, files) {
		t.Errorf("after the undo the folder holds %v", got)
	}
	b.want(use, "aaaaaaa")
}

func TestAJobKeepsItsLogWhenPathsInItAreRestored(t *testing.T) {
	dir := t.TempDir()
	b := open(t, project(dir), inPlace)
	b.startJob(`exec > log; for i in 1 2 3; do until test -e "$TMPDIR/go$i"; do sleep 0.01; done; pwd; : > "$TMPDIR/done$i"; done; sleep 600`)
	for i, n := range []string{"1", "2", "3"} {
		b.ok(`: > "$TMPDIR/go` + n + `"; until test -e "$TMPDIR/done` + n + `"; do sleep 0.01; done`)
		b.holds("/ws/log", strings.Repeat(dir+"\n", i+1))
	}
}

func TestGitRecordsNoPathOfTheMirror(t *testing.T) {
	testenv.SkipIfShort(t, "runs git many times")
	dir := t.TempDir()
	shell(t, dir, "git init -qb main\n"+history)
	files := project(dir)
	files.Mounts = append(files.Mounts, backend.Mount{Path: "/ws/inner", Backend: backend.State()})
	r := &repo{open(t, files, inPlace), dir}
	before := r.state()
	for _, line := range []string{`pwd > p; git add p`, `ln -s "$PWD/a" l; git add l`, `git commit --allow-empty -m "in $PWD"`} {
		if o := r.try(line); o.err == nil || !strings.Contains(o.err.Error(), "Use relative paths") || r.state() != before {
			t.Errorf("%s: %v\n%s", line, o.err, o.text)
		}
	}
	r.ok("echo n | tee n inner/n; git add -A; git commit -qm /ws/n")
	r.shows("git show --name-only --format=%s", "/ws/n\n\nn")
	r.holds("/ws/inner/n", "n\n")
}

func TestAListedNameInPlaceGetsANote(t *testing.T) {
	cfg := inPlace
	cfg.Network = []string{"db.test:5432"}
	open(t, gate.Config{}, cfg).says("cat < /dev/tcp/db.test/5432", "list its IP address and port")
}
