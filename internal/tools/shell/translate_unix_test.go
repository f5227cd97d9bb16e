//go:build unix

package shell

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/executor"
)

func TestTranslate(t *testing.T) {
	root, ws := t.TempDir(), t.TempDir()+"/it's $here"
	for _, dir := range []string{root + "/tmp", root + "/notes", root + "/usr/own", ws + "/a b"} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	layout := executor.Layout{InPlace: true, Places: map[string]string{"/": root, "/ws": ws, "/my project": ws, "/old_": ws, "/usr": "/usr", "/tmp/shown/a": "/tmp/shown/a"}}
	short := strings.NewReplacer("'"+strings.ReplaceAll(ws, "'", `'\''`)+"'", "W", "'"+root+"/'", "R/")
	const same = ""
	for line, want := range map[string]string{
		"cd /ws && /ws/run /ws/*.go >/ws/out 2>&1":        "cd W && W/run W/*.go >W/out 2>&1",
		`cat "/ws/$f" '/ws/a b' /my\ project/a`:           `cat ""W"/$f" ''W'/a b' W/a`,
		`A=/ws/a make --dir="/ws" B=/ws:$B; x=(/ws)`:      `A=W/a make --dir=""W"" B=W:$B; x=(W)`,
		"for f in /ws/*; do [[ -d /ws ]]; done":           "for f in W/*; do [[ -d W ]]; done",
		"cp /notes/a /tmp/b > /new; ls / /usr/own/new":    "cp R/notes/a R/tmp/b > R/new; ls R/ R/usr/own/new",
		"echo $(cat /ws/a) `cat /ws/b` /ws/*":             "echo $(cat W/a) `cat W/b` W/*",
		"grep -A 2 /ws /ws/a | xargs sed /tmp/d /ws/b":    "grep -A 2 /ws W/a | xargs sed /tmp/d W/b",
		"grep -e /ws -e /tmp /ws/a; awk -f /ws/p /ws/a":   "grep -e /ws -e /tmp W/a; awk -f W/p W/a",
		"git -C /ws commit -am /ws/a --message=/ws /ws/b": "git -C W commit -am /ws/a --message=/ws W/b",
		"cat > /ws/a <<END\n/ws/b\nEND":                   "cat > W/a <<END\n/ws/b\nEND",
		"mkdir -p /tmp/shown/out; cat > /tmp/shown/out/f": "mkdir -p R/tmp/shown/out; cat > R/tmp/shown/out/f",
		"mkdir /out; cat > /out/f":                        "mkdir R/out; cat > R/out/f",

		"cat <<< /ws/a; echo /ws/a; printf %s '/ws/*' # /ws":                same,
		`git stash save "/ws/a is done"; git log -S /ws`:                    same,
		"/usr/bin/env /tmp/shown/$x /wsx /ws$x x/ws /api/users > /dev/null": same,
		`tr / _; python3 -c 'open("/ws/a")'; curl http://a/ws`:              same,
		"case $x in /ws/*) ;; esac":                                         same,
		"cat /old$x":                                                        same,
		"cat /ws/a; if":                                                     same,
	} {
		if want == same {
			want = line
		}
		if got := short.Replace(translate(line, layout)); got != want {
			t.Errorf("%s\ngot  %s\nwant %s", line, got, want)
		}
	}
	line := translate(`ls -d /ws "/ws" '/ws' "/my "project`, layout)
	if output, err := exec.Command("sh", "-c", line).CombinedOutput(); string(output) != strings.Repeat(ws+"\n", 4) {
		t.Errorf("%s\ngot %s, %v", line, output, err)
	}
}
