package shell

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/gate/gatetest"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
	"github.com/paddock/paddock/store"
)

func TestOnePathIsOneFileOnEveryMount(t *testing.T) {
	eachTier(t, func(t *testing.T, cfg sandbox.Config) {
		db := store.Memory()
		cfg.Workdir = "/ws"
		b := open(t, gate.Config{Mounts: []backend.Mount{
			{Path: "/ws", Backend: backend.Disk(tree(t, t.TempDir(), map[string]string{"team/covered": marker}))},
			{Path: "/ws/team", Backend: backend.Store(db, "team")},
			{Path: "/ws/team/deep/disk", Backend: backend.Disk(t.TempDir())},
			{Path: "/ws/state", Backend: backend.State()},
			{Path: "/mine", Backend: backend.UserStore(db, "mine")},
			{Path: "/usr/src/app", Backend: backend.Disk(t.TempDir())},
		}}, cfg)
		dirs := []string{"/notes", "/tmp", "/ws", "/ws/team", "/ws/team/deep/disk", "/ws/state", "/mine", "/usr/src/app"}
		if cfg.Isolation != sandbox.Container { // whose image has these folders for itself
			dirs = append(dirs, "/etc", "/lib", "/dev")
		}
		for _, dir := range dirs {
			b.write(dir+"/by-tool.sh", "echo "+dir)
			b.write(dir+"/doomed", "x")
		}
		b.want(`test . -ef /ws && test team -ef /ws/team && test ! -e /ws/team/covered && echo /ws; for f in `+strings.Join(dirs, "/doomed ")+`/doomed; do
			d=${f%/*}; test -e $f && mkdir $d/new && sh $d/by-tool.sh > $d/new/out && echo '#' >> $d/by-tool.sh && rm $d/doomed || exit; done`, "/ws")
		for _, dir := range dirs {
			b.holds(dir+"/new/out", dir+"\n")
			b.holds(dir+"/by-tool.sh", "echo "+dir+"#\n")
			b.lacks(dir + "/doomed")
		}
		must(t, b.WriteInternal(t.Context(), gate.ResultsDir+"/1", []byte("long"), gatetest.Journal{}))
		b.want("cat /large_tool_results/1", "long")
	})
}

func TestDiskAtTheRoot(t *testing.T) {
	eachLayout(t, func(t *testing.T, cfg sandbox.Config) {
		files := map[string]string{"bin/run": "#!/bin/sh\ncat /lib/data /dev/notes", "lib/data": "a", "dev/notes": "b", "proc/x": "c", ".env": marker}
		dir := tree(t, t.TempDir(), files)
		b := open(t, gate.Config{
			Mounts: []backend.Mount{{Path: "/", Backend: backend.Disk(dir)}},
			Rules:  []policy.Rule{rule(policy.Deny, both, "/**/.env")},
		}, cfg)
		if isInPlace(cfg) {
			b.ok("test ! -e .env && cat /lib/data /dev/notes > /lib/out")
		} else if o := b.try("test ! -e /.env && test $PWD = / && bin/run > lib/out"); !strings.Contains(o.text, `the workspace's, at: ["/proc"]`) {
			t.Errorf("the model is not told that /proc is covered: %s, %v", o.text, o.err)
		}
		files["lib/out"] = "ab"
		list, _ := os.ReadDir(dir)
		if got := contents(t, dir); !maps.Equal(got, files) || len(list) != 5 {
			t.Errorf("the folder holds %v, %v", got, list)
		}
	})
}

func TestTwoMountsOverOneFolder(t *testing.T) {
	dir := tree(t, t.TempDir(), map[string]string{"sub/secret": marker, "sub/frozen": "old", "sub/f": "old"})
	b := open(t, gate.Config{
		Mounts: []backend.Mount{{Path: "/a", Backend: backend.Disk(dir)}, {Path: "/b", Backend: backend.Disk(dir + "/sub")}},
		Rules:  []policy.Rule{rule(policy.Deny, policy.Read, "/a/sub/secret"), rule(policy.Deny, policy.Write, "/a/sub/frozen")},
	}, eitherLayout())
	b.want("ls /b; echo new > /b/frozen; echo new > /b/f", "f\nfrozen")
	b.holds("/a/sub/frozen", "old")
	b.holds("/a/sub/f", "new\n")
	if o := b.try("echo 1 > /b/f; echo 2 > /a/sub/f"); o.err == nil || !strings.Contains(o.err.Error(), "two names") {
		t.Errorf("got %v", o.err)
	}
	b.holds("/b/f", "new\n")
}

func TestDiscardedChangesAreReported(t *testing.T) {
	dir := tree(t, t.TempDir(), map[string]string{"src/old": "x"})
	files := project(dir, rule(policy.Allow, both, "/ws/src/**"), rule(policy.Allow, policy.Read, "/skills/**"), rule(policy.Deny, both, "/**"))
	files.Mounts = append(files.Mounts, backend.Mount{Path: "/skills", Backend: backend.Disk(t.TempDir()), ReadOnly: true})
	shown := t.TempDir()
	b := open(t, files, sandbox.Config{Isolation: eitherLayout().Isolation, Expose: []string{shown}, Scratch: []string{"/ws/build/**"}})

	o := b.try("mkdir build && echo 1 > build/x && cp build/x /tmp/y && cp /tmp/y ~/z && cp ~/z $TMPDIR && cp $TMPDIR/z src/new && rm src/old && mkfifo src/pipe")
	if got := contents(t, dir); !maps.Equal(got, map[string]string{"src/new": "1\n"}) || o.staged.DroppedCount != 0 {
		t.Errorf("the folder holds %v; %+v %v", got, o.staged, o.err)
	}
	if !strings.Contains(o.text, `not kept: ["/tmp" "/ws/build"]`) || !strings.Contains(o.text, `not kept: ["/ws/src/pipe"]`) {
		t.Errorf("the model is told: %s", o.text)
	}
	b.want("find /tmp/y $TMPDIR ~/z build -type f 2>/dev/null | wc -l", "0")
	for _, path := range []string{shown + "/x", "/skills/x"} {
		if o := b.try("echo > " + path); o.code == 0 || !strings.Contains(o.text, "cannot be written") {
			t.Errorf("%s: %s", path, o.text)
		}
	}
	if o := b.try("echo > /dev/tty"); o.code == 0 || o.staged.DroppedCount > 0 {
		t.Errorf("writing to a terminal gave %s, %+v", o.text, o.staged)
	}
	if description := b.tool.Spec().Description; !strings.Contains(description, "/ws/build/**") || strings.Contains(description, "{") {
		t.Errorf("the description is: %s", description)
	}
}

func TestWritesAreJudged(t *testing.T) {
	files := map[string]string{"a": "old", "frozen/f": "old", "reports/r": "old", "inbox/log": marker, "dir/.env": marker, "dir/f": "old"}
	rules := []policy.Rule{
		rule(policy.Deny, both, "/**/.env"), rule(policy.Deny, policy.Write, "/ws/frozen/**"),
		rule(policy.Interrupt, policy.Write, "/ws/reports/**"), rule(policy.Deny, policy.Read, "/ws/inbox/**"),
	}
	const gone = "(gone)"
	for _, test := range []struct {
		line    string
		mode    policy.Mode
		dropped string // the rule
		changes map[string]string
	}{
		{line: "touch a frozen/f; : >> reports/r"},
		{line: "printf new > a; exit 3", changes: map[string]string{"a": "new"}},
		{line: "printf new | tee a frozen/f", dropped: "rule 2", changes: map[string]string{"a": "new"}},
		{line: "chmod +x frozen/f", dropped: "rule 2"},
		{line: "echo > dir/.env", dropped: "rule 1"},
		{line: "mv a frozen/", mode: policy.Deny, dropped: "rule 2"},
		{line: "mv a .env", mode: policy.Deny, dropped: "rule 1"},
		{line: "rm -r frozen a", mode: policy.Deny, dropped: "rule 2"},
		{line: "rm -r dir", changes: map[string]string{"dir/f": gone}},
		{line: "rm -r dir; mkdir dir; printf new > dir/g", changes: map[string]string{"dir/f": gone, "dir/g": "new"}},
		{line: "mv dir moved", changes: map[string]string{"dir/f": gone, "moved/f": "old"}},
		{line: "rm a; mkdir a; printf new > a/b", changes: map[string]string{"a": gone, "a/b": "new"}},
		{line: "mkdir -p inbox; printf new > inbox/new", changes: map[string]string{"inbox/new": "new"}},
		{line: "ln -s a link", changes: map[string]string{"link": "-> a"}},
		{line: "printf new | tee a reports/r", mode: policy.Interrupt, changes: map[string]string{"a": "new", "reports/r": "new"}},
		{line: "rm -r reports; printf new > reports", mode: policy.Interrupt, changes: map[string]string{"reports/r": gone, "reports": "new"}},
		{line: "mkdir -p inbox; printf new >> inbox/log", mode: policy.Interrupt, changes: map[string]string{"inbox/log": "new"}},
		{line: "ln -s dir/.env link", mode: policy.Interrupt, changes: map[string]string{"link": "-> dir/.env"}},
		{line: "ln -s ../.. link", mode: policy.Interrupt, changes: map[string]string{"link": "-> ../.."}},
		{line: "mkdir -p .git/hooks; printf x > .git/hooks/pre-commit", mode: policy.Interrupt, changes: map[string]string{".git/hooks/pre-commit": "x"}},
	} {
		t.Run(test.line, func(t *testing.T) {
			dir := tree(t, t.TempDir(), files)
			b := open(t, project(dir, rules...), eitherLayout())
			o := b.try(test.line)
			dropped := ""
			if len(o.staged.Dropped) > 0 {
				dropped = o.staged.Dropped[0].Rule[:6]
			}
			if o.err != nil || o.staged.Verdict.Mode != test.mode || dropped != test.dropped {
				t.Fatalf("got %+v, %v\n%s", o.staged, o.err, o.text)
			}
			if test.mode == policy.Interrupt {
				if got := contents(t, dir); !maps.Equal(got, files) {
					t.Errorf("before approval the folder holds %v", got)
				}
				b.approve(o)
			}
			want := maps.Clone(files)
			maps.Copy(want, test.changes)
			maps.DeleteFunc(want, func(_, content string) bool { return content == gone })
			if got := contents(t, dir); !maps.Equal(got, want) {
				t.Errorf("the folder holds %v\nwant %v", got, want)
			}
		})
	}
}

func TestModesAreKeptButNotSetuid(t *testing.T) {
	dir := t.TempDir()
	b := open(t, project(dir), eitherLayout())
	b.ok("echo x > run; chmod 6750 run; mkdir -m 700 private; echo x > private/f; chmod 400 private/f; mkdir -m 0 $TMPDIR/shut")
	for name, want := range map[string]fs.FileMode{"run": 0o750, "private": fs.ModeDir | 0o700, "private/f": 0o400} {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Mode() != want {
			t.Errorf("%s: got %v, %v; want %v", name, info, err, want)
		}
	}
}

func TestRacingEditsConflict(t *testing.T) {
	testenv.SkipIfShort(t, "starts many sandboxes")
	for name, race := range map[string]func(b *fixture, dir string){
		"an edit on disk":       func(_ *fixture, dir string) { _ = os.WriteFile(dir+"/f", []byte("theirs"), 0o644) },
		"a deletion on disk":    func(_ *fixture, dir string) { _ = os.Remove(dir + "/f") },
		"an edit in state":      func(b *fixture, _ string) { b.write("/f", "theirs") },
		"a new file in a state": func(b *fixture, _ string) { b.write("/new", "theirs") },
	} {
		t.Run(name, func(t *testing.T) {
			dir, signals := tree(t, t.TempDir(), map[string]string{"f": "old"}), t.TempDir()
			b := open(t, project(dir), sandbox.Config{Isolation: eitherLayout().Isolation, Expose: []string{signals}})
			b.write("/f", "old")
			o := b.during(t.Context(), "echo ours | tee -a f /f other > /new; "+pause(signals), func() {
				race(b, dir)
				resume(signals)
			})
			if o.err == nil || !strings.Contains(o.err.Error(), "conflict") {
				t.Errorf("got %v\n%s", o.err, o.text)
			}
			b.lacks("/ws/other")
		})
	}
}

// pause has a command say "ready" and wait until resume is called for an exposed folder.
func pause(signals string) string {
	return "echo ready; until test -e '" + signals + "/go'; do sleep 0.02; done"
}

func resume(signals string) { _ = os.WriteFile(signals+"/go", nil, 0o644) }
