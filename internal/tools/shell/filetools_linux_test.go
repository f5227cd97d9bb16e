package shell

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/executor/mirror"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/gate/gatetest"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/tools/builtin"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
	"github.com/paddock/paddock/tool"
)

// useFileTool calls a file tool with pairs of argument names and values. It
// returns the result or the error's text, and what the call staged.
func useFileTool(t testing.TB, w *gate.Workspace, name string, pairs ...string) (string, gate.Staged) {
	t.Helper()
	args := map[string]string{}
	for pair := range slices.Chunk(pairs, 2) {
		args[pair[0]] = pair[1]
	}
	raw, _ := json.Marshal(args)
	all, view := builtin.FileTools(), w.View(gate.RecordInterrupts)
	at := slices.IndexFunc(all, func(t tool.Tool) bool { return t.Spec().Name == name })
	parts, err := all[at].Call(gate.WithView(t.Context(), view), raw)
	if err != nil {
		return "Error: " + err.Error(), gate.Staged{}
	}
	staged, err := view.Finalize(t.Context())
	must(t, err)
	return parts[0].Text, staged
}

func wantFromTool(t *testing.T, w *gate.Workspace, want, name string, pairs ...string) {
	t.Helper()
	if got, _ := useFileTool(t, w, name, pairs...); !strings.Contains(got, want) || strings.Contains(got, marker) {
		t.Errorf("%s %q: got %q, want %q", name, pairs, got, want)
	}
}

func TestFileToolsReadScratch(t *testing.T) {
	outside := tree(t, t.TempDir(), map[string]string{"key": marker})
	dir := tree(t, t.TempDir(), map[string]string{"build/old": "old", "build/same": "same", "src/a": "a", ".env": marker})
	files := project(dir, rule(policy.Deny, both, "/**/.env"))
	cfg := sandbox.Config{Isolation: eitherLayout().Isolation, Scratch: []string{"/ws/build/**", "/ws/out/**", "/ws/**/*.o"}, CacheDir: t.TempDir()}
	b := open(t, files, cfg)
	time.Sleep(mirror.ClockTick) // so that the command's files are newer than the real ones
	b.ok("mkdir -p out/sub; echo built | tee out/sub/app build/old src/a.o out/.env; mkfifo out/pipe; " +
		"ln -s $PWD/out/sub out/in; ln -s ../.env out/env; ln -s " + outside + " out/away")
	must(t, b.tool.Close())
	b = open(t, files, cfg) // as after a restart
	w := b.Workspace.Workspace

	for _, name := range []string{"/ws/out/sub/app", "/ws/out/in/app", "/ws/build/old", dir + "/src/a.o"} {
		wantFromTool(t, w, "built\n[This is a scratch file", "read_file", "file_path", name)
		wantFromTool(t, w, "only commands can change", "edit_file", "file_path", name, "old_string", "built", "new_string", "x")
		wantFromTool(t, w, "only commands can change", "write_file", "file_path", name, "content", "x")
		wantFromTool(t, w, "only commands can change", "delete", "file_path", name)
	}
	for _, name := range []string{"/ws/out/.env", "/ws/out/env", "/ws/out/away/key"} {
		wantFromTool(t, w, "permission denied", "read_file", "file_path", name)
	}
	wantFromTool(t, w, "does not exist", "read_file", "file_path", "/ws/out/pipe")
	wantFromTool(t, w, "/ws/build/\n/ws/out/ (scratch)\n/ws/src/", "ls", "path", "/ws")
	wantFromTool(t, w, "/ws/build/old (6 bytes) (scratch)\n/ws/build/same (4 bytes)", "ls", "path", "/ws/build")
	wantFromTool(t, w, "/ws/src/a.o", "glob", "pattern", "*.o")
	wantFromTool(t, w, "/ws/build/old\n/ws/out/sub/app\n/ws/src/a.o", "grep", "pattern", "built")
	wantFromTool(t, w, "No matches", "grep", "pattern", marker)
	wantFromTool(t, w, "Made 1 replacement", "edit_file", "file_path", "/ws/build/same", "old_string", "same", "new_string", "x")

	narrow, err := rules.Compile([]policy.Rule{rule(policy.Deny, both, "/ws/src/a")}, rules.Options{})
	must(t, err)
	others := []*gate.Workspace{b.Narrow(narrow)}
	for _, session := range []gate.Session{{User: "other", Thread: w.View(gate.DenyInterrupts).Thread()}, {Thread: "other"}} {
		session.Blobs = storage.MemoryBlobs()
		other, err := b.Gate.Open(t.Context(), session)
		must(t, err)
		defer other.Close()
		others = append(others, other)
	}
	for _, other := range others {
		wantFromTool(t, other, "does not exist", "read_file", "file_path", "/ws/out/sub/app")
	}

	// Later changes to the real files win before any command has synced the mirror.
	time.Sleep(mirror.ClockTick)
	tree(t, dir, map[string]string{"build/old": "theirs"})
	must(t, os.Remove(dir+"/build/same"))
	wantFromTool(t, w, "theirs", "read_file", "file_path", "/ws/build/old")
	wantFromTool(t, w, "does not exist", "read_file", "file_path", "/ws/build/same")
	wantFromTool(t, w, "No files match", "glob", "pattern", "same")
}

func TestFileToolsAcceptHostPaths(t *testing.T) {
	dir := tree(t, t.TempDir(), map[string]string{"src/a": "text", ".env": marker})
	files := project(dir, rule(policy.Deny, both, "/ws/.env"), rule(policy.Interrupt, policy.Write, "/ws/**"))
	b := open(t, files, sandbox.Config{})
	w := b.Workspace.Workspace
	b.want("pwd", dir)
	wantFromTool(t, w, "text", "read_file", "file_path", dir+"/src/a")
	wantFromTool(t, w, "permission denied: read /ws/.env", "read_file", "file_path", dir+"/src/../.env")
	wantFromTool(t, w, "/ws/src/", "ls", "path", dir)
	wantFromTool(t, w, "/ws/src/a", "glob", "pattern", dir+"/**/a")
	wantFromTool(t, w, "/ws/src/a", "grep", "pattern", "text", "path", dir)
	wantFromTool(t, w, "does not exist", "read_file", "file_path", dir+"x/src/a")
	if text, staged := useFileTool(t, w, "write_file", "file_path", dir+"/new", "content", "x"); staged.Verdict.Mode != policy.Interrupt || staged.Verdict.Path != "/ws/new" {
		t.Errorf("got %q, %+v", text, staged)
	}

	b.write(dir+"/src/a", "the thread's own")
	wantFromTool(t, w, "the thread's own", "read_file", "file_path", dir+"/src/a")
	wantFromTool(t, gatetest.Open(t, files).Workspace, "does not exist", "read_file", "file_path", dir+"/src/a") // without a sandbox
}

func BenchmarkGrepBesideScratch(b *testing.B) {
	sources := map[string]string{}
	for i := range 10_000 {
		sources[fmt.Sprintf("src/%d/%d/%d.go", i/100, i/10, i)] = strings.Repeat("a line of source code\n", 200)
	}
	dir := tree(b, b.TempDir(), sources)
	for name, scratch := range map[string][]string{"none": nil, "folder": {"/ws/build/**"}, "anywhere": {"/ws/**/*.o"}} {
		b.Run(name, func(b *testing.B) {
			f := open(b, project(dir), sandbox.Config{Scratch: scratch, CacheDir: b.TempDir()})
			f.ok("true")
			for b.Loop() {
				useFileTool(b, f.Workspace.Workspace, "grep", "pattern", "absent")
			}
		})
	}
}
