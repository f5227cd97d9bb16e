package engine_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/tool"
	"github.com/paddock/paddock/workspace"
)

const stale = "!read it again"

func remove(path string) script.Call {
	return script.Call{Name: "delete", Args: args{"file_path": path}}
}

// do sends a prompt on which the model makes one call, and checks its result.
func (f *fixture) do(call script.Call, phrase string) paddock.Result {
	f.Helper()
	f.cfg.Model = script.New(calls(call), done)
	result := f.prompt("go", paddock.Finished)
	results := f.results()
	wantResults(f, results[len(results)-1:], phrase)
	return result
}

// fileWriter is a custom tool that writes files, or appends to them.
var fileWriter = tool.Func("export", "Writes files.", func(ctx context.Context, in struct {
	Paths  []string `json:"paths"`
	Append bool     `json:"append,omitempty"`
},
) (_ string, err error) {
	files := workspace.From(ctx)
	for _, path := range in.Paths {
		var old []byte
		if in.Append {
			old, _ = files.ReadFile(ctx, path)
		}
		err = errors.Join(err, files.WriteFile(ctx, path, append(old, "exported"...)))
	}
	return "exported", err
})

func export(paths ...string) script.Call {
	return script.Call{Name: "export", Args: args{"paths": paths}}
}

func TestASaveSinceTheLastReadIsNotOverwritten(t *testing.T) {
	long := strings.Repeat("line\n", 50_000)
	for name, content := range map[string]string{"whole": "one\n", "partial": long, "large": strings.Repeat(long, 20), "binary": "\x00" + long} {
		for _, call := range []script.Call{write("/ws/d/a", "ours"), remove("/ws/d/a"), remove("/ws/d"), export("/ws/d/a")} {
			t.Run(name+"/"+call.Name, func(t *testing.T) {
				dir, mounts := disk(t, map[string]string{"d/a": content})
				f := newFixture(t, paddock.Config{Mounts: mounts, Tools: []tool.Tool{fileWriter}, Model: script.New(calls(read("/ws/d/a")), done)})
				f.prompt("go", paddock.Finished)
				put(t, filepath.Join(dir, "d/a"), content+"theirs")
				f.do(call, stale)
				f.do(call, stale)
				f.wantFile("/ws/d/a", content+"theirs")
				f.cfg.Model = script.New(calls(read("/ws/d/a")), done)
				f.prompt("go", paddock.Finished)
				f.do(call, "")
			})
		}
	}
}

func TestAThreadKnowsItsOwnWritesAndUndos(t *testing.T) {
	dir, mounts := disk(t, map[string]string{"unseen": "theirs"})
	f := newFixture(t, paddock.Config{Mounts: append(mounts, backend.Mount{Path: "/again", Backend: backend.Disk(dir)}), Tools: []tool.Tool{fileWriter}})
	f.do(write("/ws/unseen", "ours"), "Wrote")
	f.do(write("/ws/a", "1"), "Wrote")
	f.do(write("/again/a", "2"), "Wrote")
	f.do(write("/ws/a", "3"), "Wrote")
	_, err := f.agent().Undo(t.Context(), threadID, "ada")
	check(t, err)
	f.do(write("/ws/a", "4"), "Wrote")

	_, err = f.agent().Update(t.Context(), paddock.Update{Thread: threadID, Files: map[string][]byte{"/ws/a": []byte("saved in the page")}})
	check(t, err)
	f.do(write("/again/a", "5"), stale)
	check(t, os.Remove(filepath.Join(dir, "a")))
	f.do(write("/ws/a", "nothing is lost"), "Wrote")
	f.do(remove("/ws/a"), "Deleted")
	put(t, filepath.Join(dir, "a"), "made again")
	f.do(write("/ws/a", "6"), stale)

	var many []string
	for i := range 30 {
		many = append(many, fmt.Sprintf("/ws/%02d", i))
	}
	f.do(export(many...), "exported")
	put(t, filepath.Join(dir, "29"), "theirs")
	f.do(write("/ws/28", "ours"), "Wrote")
	f.do(write("/ws/29", "ours"), stale)
}

func TestAnEditKeepsASaveWithoutSeeingIt(t *testing.T) {
	dir, mounts := disk(t, map[string]string{"a": "one\n"})
	f := newFixture(t, paddock.Config{Mounts: mounts, Tools: []tool.Tool{fileWriter}})
	f.do(read("/ws/a"), "one")
	put(t, filepath.Join(dir, "a"), "one\ntheirs\n")
	f.do(edit("/ws/a", "one", "two"), "Made")
	f.do(script.Call{Name: "export", Args: args{"paths": []string{"/ws/a"}, "append": true}}, "exported")
	f.do(write("/ws/a", "three\n"), stale)
	f.wantFile("/ws/a", "two\ntheirs\nexported")
	f.do(read("/ws/a"), "theirs")
	f.do(edit("/ws/a", "two", "three"), "Made")
	f.do(write("/ws/a", "four\n"), "Wrote")
}

func TestABranchKnowsOnlyWhatItSaw(t *testing.T) {
	dir, mounts := disk(t, map[string]string{"reports/a": "one"})
	f := newFixture(t, paddock.Config{Mounts: mounts, Permissions: reportsNeedApproval})
	first := f.do(read("/ws/reports/a"), "one")
	put(t, filepath.Join(dir, "reports/a"), "theirs")
	f.do(read("/ws/reports/a"), "theirs")
	f.cfg.Model = script.New(calls(write("/ws/reports/a", "ours")), done)
	f.wait(f.start(paddock.Request{Prompt: "go", From: first.Checkpoint}), paddock.Finished) // and nobody is asked
	f.wantResults("one", stale)
}
