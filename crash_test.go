package paddock_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/tool"
	"github.com/paddock/paddock/workspace"
)

// A tripwire kills the process when it reaches a named point, as SIGKILL would.
type tripwire string

func (at tripwire) pass(point string) {
	if string(at) == point {
		self, _ := os.FindProcess(os.Getpid())
		_ = self.Kill()
		select {}
	}
}

// trippedDisk is a disk with points before and after each write.
type trippedDisk struct {
	dir  string
	wire tripwire
}

func (d trippedDisk) Open(ctx context.Context, session backend.Session) (backend.FS, error) {
	files, err := backend.Disk(d.dir).Open(ctx, session)
	return trippedFS{files, d.wire}, err
}

type trippedFS struct {
	backend.FS
	wire tripwire
}

func (f trippedFS) Write(ctx context.Context, name string, mode fs.FileMode, content io.Reader) error {
	f.wire.pass("before " + name)
	defer f.wire.pass("after " + name)
	return f.FS.Write(ctx, name, mode, content)
}

// crashRig's agent calls a tool that has an effect and then writes three files.
func crashRig(t *testing.T, dir string, wire tripwire) *rig {
	export := tool.Func("export", "Writes files.", func(ctx context.Context, _ struct{}) (string, error) {
		effects, _ := os.ReadFile(filepath.Join(dir, "effects"))
		put(t, filepath.Join(dir, "effects"), string(effects)+"x")
		wire.pass("after the effect")
		files := workspace.From(ctx)
		return "exported", errors.Join(files.WriteFile(ctx, "/ws/a", []byte("A")), files.WriteFile(ctx, "/ws/b", []byte("B")), files.WriteFile(ctx, "/state", []byte("S")))
	})
	play := script.New(calls(script.Call{Name: "export"}), done)
	return newRig(t, paddock.Config{
		Store: openSQLite(t, filepath.Join(dir, "db")), Tools: []tool.Tool{export},
		Mounts: []backend.Mount{{Path: "/ws", Backend: trippedDisk{dir: filepath.Join(dir, "ws"), wire: wire}}},
		Model: modelFunc{generate: func(ctx context.Context, req *llm.Request, emit func(llm.Delta)) (*llm.Message, error) {
			wire.pass(fmt.Sprintf("thinking on %d messages", len(req.Messages)))
			return play.Generate(ctx, req, emit)
		}},
	})
}

func crashAt(t *testing.T, point string) (dir string) {
	dir = t.TempDir()
	put(t, filepath.Join(dir, "ws", "b"), "old")
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestAKilledRunRecovers$")
	child.Env = append(os.Environ(), "CRASH_AT="+point, "CRASH_DIR="+dir)
	if output, err := child.CombinedOutput(); err == nil || len(output) > 0 {
		t.Fatalf("the child was not killed: %v\n%s", err, output)
	}
	return dir
}

func TestAKilledRunRecovers(t *testing.T) {
	if point := os.Getenv("CRASH_AT"); point != "" {
		crashRig(t, os.Getenv("CRASH_DIR"), tripwire(point)).prompt("go", paddock.Finished)
		return
	}
	for _, point := range []string{"thinking on 1 messages", "after the effect", "before a", "after a", "after b", "thinking on 3 messages"} {
		t.Run(point, func(t *testing.T) {
			dir := crashAt(t, point)
			r := crashRig(t, dir, "")
			r.prompt("", paddock.Finished)
			result, files, outcome := "exported", "ABS", "ok"
			if point == "after the effect" {
				result, files, outcome = "!Outcome unknown", absent+"old"+absent, "unknown"
			}
			r.wantResults(result)
			r.wantAudit("call export allow")
			effects, _ := os.ReadFile(filepath.Join(dir, "effects"))
			if got := r.file("/ws/a") + r.file("/ws/b") + r.file("/state"); got != files || string(effects) != "x" || r.audit()[0].Outcome != outcome {
				t.Errorf("the files hold %q after the effects %q; audited as %+v", got, effects, r.audit()[0])
			}
		})
	}
}

func TestRecoveryLeavesAndReportsAFileChangedSince(t *testing.T) {
	dir := crashAt(t, "after a")
	put(t, filepath.Join(dir, "ws", "b"), "theirs")
	r := crashRig(t, dir, "")
	r.prompt("", paddock.Finished)
	r.wantFile("/ws/b", "theirs")
	if got := transcript(r.thread().Messages); !strings.Contains(got, "left as they are: /ws/b") {
		t.Errorf("the model was told:\n%s", got)
	}
}

func TestWorkInAnotherThreadCompletesAHalfAppliedWrite(t *testing.T) {
	r := crashRig(t, crashAt(t, "after a"), "")
	r.cfg.Model = script.New(calls(read("/ws/b")), done)
	run, err := r.agent().Start(t.Context(), paddock.Request{Thread: "other", Prompt: "go"})
	check(t, err)
	r.wait(run, paddock.Finished)
	other, err := r.agent().Thread(t.Context(), "other")
	check(t, err)
	wantResults(t, resultsOf(other.Messages), "B")
}
