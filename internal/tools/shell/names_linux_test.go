package shell

import (
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
)

// latin is a name that is not UTF-8, and typed is how a command spells it.
const latin, typed = "caf\xe9", `$'caf\xe9'`

func TestNamesThatAreNotUTF8(t *testing.T) {
	eachLayout(t, func(t *testing.T, cfg sandbox.Config) {
		original := map[string]string{latin + ".txt": "fine", latin + ".pem": marker, latin + "/.env": marker, "a": "old"}
		host := t.TempDir()
		dir := tree(t, host+"/"+latin+"/project", original)
		tree(t, host, map[string]string{latin + "/beside": "exposed"})
		must(t, os.Link(dir+"/"+latin+".pem", dir+"/alias"))
		original["alias"] = marker
		cfg.Expose, cfg.Env = []string{host}, map[string]string{"NAME": latin}
		cfg.Scratch, cfg.CacheDir = []string{"/ws/build/**"}, t.TempDir()+"/"+latin
		b := open(t, project(dir, rule(policy.Deny, both, "/**/.env", "/**/*.pem")), cfg)

		b.want("cat $NAME.txt "+host+"/$NAME/beside; ! grep -r MARK .", "fineexposed")
		b.ok("mkdir build; printf kept > build/" + typed)
		b.want("cat build/$NAME", "kept")
		for _, line := range []string{"echo > $NAME.txt", "touch new$NAME", "mkdir new$NAME", "rm $NAME.txt", "mv a $NAME/"} {
			o := b.try("echo > other; " + line)
			if o.err == nil || !strings.Contains(o.err.Error(), "not UTF-8") || !maps.Equal(contents(t, dir), original) {
				t.Fatalf("%s: got %v, and the folder holds %q", line, o.err, contents(t, dir))
			}
		}
	})
}

func TestAPythonProjectWhoseHostPathLiesInItsMount(t *testing.T) {
	dir := tree(t, t.TempDir()+"/project", map[string]string{".venv/pyvenv.cfg": ""})
	files := project(dir)
	files.Mounts[0].Path = strings.TrimSuffix(dir, "/project")
	open(t, files, eitherLayout()).want("ls -A", ".venv")
}
