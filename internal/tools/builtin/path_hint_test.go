package builtin_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/policy"
)

func TestErrorSuggestsTheIntendedPath(t *testing.T) {
	f := open(t, at("/ws", backend.Disk(t.TempDir())))
	f.put(files{"/ws/src/main.go": "", "/ws/cafe\u0301.txt": "", "/ws/Shot 1.02\u202fPM.png": "", "/ws/payroll.csv": "", "/ws/vault/key": ""})
	for typed, want := range map[string]string{
		"src/main.go": "/ws/src/main.go", "/ws/src/Mian.go": "/ws/src/main.go",
		"/ws/caf\u00e9.txt": `/ws/cafe\u0301.txt`, "/ws/Shot 1.02 PM.png": `/ws/Shot 1.02\u202fPM.png`,
	} {
		f.wantContains("read_file", object{"file_path": typed}, `does not exist. Did you mean "`+want+`"?`)
	}
	f.wantResult("delete", object{"file_path": "/ws/src/mian.go"}, "error: delete /ws/src/mian.go: file does not exist")

	f.restrict(rule(policy.Deny, both, "/ws/vault"), rule(policy.Interrupt, both, "/ws/payroll.csv"), rule(policy.Allow, both, "/ws/**"), rule(policy.Deny, both, "/**"))
	f.wantContains("write_file", object{"file_path": "src/new.go", "content": "x"}, `/**). Did you mean "/ws/src/new.go"?`)
	f.wantContains("grep", object{"path": "src", "pattern": "x"}, `Did you mean "/ws/src"?`)
	for _, typed := range []string{"vault/key", "/ws/valut", "/ws/payrol.csv", "/etc/passwd"} {
		if result := f.call("read_file", object{"file_path": typed}); strings.Contains(result, "Did you mean") {
			t.Errorf("%s gave %s", typed, result)
		}
	}
}

func TestWriteOutsideTheDiskMountIsPointedOut(t *testing.T) {
	host, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	f := open(t, at("/ws", backend.Disk(host)))
	f.wantResult("write_file", object{"file_path": "src/a.go", "content": "x"}, "Wrote /src/a.go. It is kept with this conversation only: real files are under /ws.")
	f.wantResult("write_file", object{"file_path": "/ws/new/", "content": ""}, "error: /ws/new names a folder: write a file in it, and it is made")
	f.wantResult("write_file", object{"file_path": "/ws/new/a.go", "content": "x"}, "Wrote /ws/new/a.go.")
	if filepath.VolumeName(host) == "" { // a drive letter is refused anyway
		f.wantContains("write_file", object{"file_path": host + "/b.go", "content": "x"}, "nothing was written: here that file is /ws/b.go")
		f.wantContains("read_file", object{"file_path": host + "/b.go"}, `does not exist. Did you mean "/ws/b.go"?`)
	}
}

func TestGrepReportsAGlobThatMatchesNoFile(t *testing.T) {
	f := open(t, at("/ws", backend.State()))
	f.put(files{"/ws/app/[id]/page.tsx": "hit", "/ws/a.go": "hit", "/ws/a.key": "hit"})
	f.wantResult("grep", object{"pattern": "hit", "glob": "*.go,*.tsx"}, "No matches. No file fits the glob. Put choices in braces, as in *.{go,md}.")
	f.wantResult("grep", object{"pattern": "miss", "glob": "*.go"}, "No matches.")
	f.wantContains("glob", object{"pattern": "/ws/app/[id]/*"}, `write it as \[`)
	f.wantResult("glob", object{"pattern": `/ws/app/\[id]/*`}, "/ws/app/[id]/page.tsx")

	f.restrict(rule(policy.Deny, both, "/ws/a.key"))
	f.wantResult("grep", object{"pattern": "miss", "glob": "*.key"}, "No matches. No file fits the glob.")
}
