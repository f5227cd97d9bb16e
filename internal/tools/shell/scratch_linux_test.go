package shell

import (
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
)

func TestScratchPersistsBetweenCommands(t *testing.T) {
	testenv.SkipIfShort(t, "starts many sandboxes")
	eachLayout(t, func(t *testing.T, cfg sandbox.Config) {
		for _, data := range []string{"apart", "in the mount"} {
			t.Run(data, func(t *testing.T) {
				original := map[string]string{"build/old": "old", "build/sub/old": "old", "build/.env": marker, "out/key": marker, "src/a": "a"}
				dir := tree(t, t.TempDir(), original)
				files := project(dir, rule(policy.Deny, both, "/**/.env", "/ws/out/**"))
				cfg.Scratch, cfg.CacheDir = []string{"/ws/build/**", "/ws/out/**", "/ws/**/*.o"}, t.TempDir()
				if data == "in the mount" {
					files.Hidden, cfg.CacheDir = []string{dir + "/.data"}, dir+"/.data/cache"
				}
				b := open(t, files, cfg)
				o := b.try("echo 'echo built' > build/app; chmod +x build/app; touch -d @1000 src/a.o; mkdir out; ln -s ../build/app out/app; rm build/old")
				if o.err != nil || o.staged.Set.Len() > 0 || !strings.Contains(o.text, `: ["/ws/build" "/ws/out" "/ws/src/a.o"]`) {
					t.Fatalf("got %s, %v, %+v", o.text, o.err, o.staged)
				}
				must(t, b.tool.Close())
				b = open(t, files, cfg) // as after a restart
				const list = "echo $(find . ! -type d | sort)"
				b.want("out/app; stat -c %Y src/a.o; "+list, "built\n1000\n./build/app ./build/sub/old ./out/app ./src/a ./src/a.o")
				b.ok("rm -r build out")
				b.want(list+"; mkdir -p build/sub; touch build/sub/new", "./src/a ./src/a.o")
				b.want(list, "./build/sub/new ./src/a ./src/a.o")

				got := contents(t, dir)
				maps.DeleteFunc(got, func(name, _ string) bool { return strings.HasPrefix(name, ".data/") })
				if !maps.Equal(got, original) {
					t.Errorf("the folder holds %v", got)
				}
			})
		}
	})
}

func TestNewerRealFilesOverrideScratch(t *testing.T) {
	dir := tree(t, t.TempDir(), map[string]string{"build/sub/deep/f": "old", "gone/f": "", "file/f": "", "link/f": "", "mode/f": "", "moved/f": ""})
	cfg := sandbox.Config{Scratch: []string{"/ws/build/**", "/ws/**/*.o", "/ws/*.log"}, CacheDir: t.TempDir()}
	b := open(t, project(dir), cfg)
	b.ok("printf ours | tee build/a build/b x.log {gone,file,link,mode,moved}/a.o; rm -r build/sub")
	b.ok("mv moved renamed; mkdir moved")

	b.write("/ws/build/a", "theirs")
	b.write("/ws/build/sub/deep/f", "theirs")
	for _, name := range []string{"gone", "file", "link"} {
		must(t, os.RemoveAll(dir+"/"+name))
	}
	tree(t, dir, map[string]string{"file": "theirs", "link": "-> mode", "x.log": "theirs"})
	must(t, os.Chmod(dir+"/mode", 0o750))
	b.want("test ! -e build/b && cat build/a build/sub/deep/f file x.log; echo; readlink link; stat -c %a mode; test ! -e gone; find . -name a.o | sort",
		"theirstheirstheirstheirs\nmode\n750\n./mode/a.o\n./renamed/a.o")

	must(t, b.tool.Close())
	cfg.Scratch = []string{"/ws/*.log"}
	open(t, project(dir), cfg).want("find . -name a.o -o -name b | wc -l", "0")
}

func TestScratchIsPrivateAndNeedsACommandThatEnds(t *testing.T) {
	testenv.SkipIfShort(t, "starts many sandboxes")
	dir := tree(t, t.TempDir(), map[string]string{"private": marker})
	cfg := sandbox.Config{Scratch: []string{"/ws/build/**"}, CacheDir: t.TempDir()}
	b := open(t, project(dir), cfg)
	b.ok("mkdir build; cp private build")
	if o := b.call(t.Context(), b.Workspace.Workspace, &outcome{}, map[string]any{"command": "touch build/late; sleep 600", "timeout": 0.3}); o.err == nil {
		t.Fatal(o.text)
	}
	b.want("ls build", "private")
	open(t, project(dir, rule(policy.Deny, both, "/ws/private")), cfg).ok("test ! -e build") // as after the rules are tightened
	open(t, project(t.TempDir()), cfg).ok("test ! -e build")

	narrow, err := rules.Compile([]policy.Rule{rule(policy.Deny, both, "/ws/private")}, rules.Options{})
	must(t, err)
	other, err := b.Gate.Open(t.Context(), gate.Session{User: "other", Blobs: storage.MemoryBlobs()})
	must(t, err)
	defer other.Close()
	for _, w := range []*gate.Workspace{b.Narrow(narrow), other} {
		if o := b.call(t.Context(), w, &outcome{}, map[string]any{"command": "test ! -e build && mkdir build && touch build/theirs"}); o.code != 0 || o.err != nil {
			t.Errorf("%s, %v", o.text, o.err)
		}
	}
	b.want("ls build", "private")
}
