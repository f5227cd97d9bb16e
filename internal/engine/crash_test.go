package engine_test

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

// A crashPoint names the place at which the process kills itself.
type crashPoint string

func (at crashPoint) reach(point string) {
	if string(at) == point {
		self, _ := os.FindProcess(os.Getpid())
		_ = self.Kill()
		select {}
	}
}

// A crashingDisk is a disk with a crash point before and after each write.
type crashingDisk struct {
	dir   string
	crash crashPoint
}

func (d crashingDisk) Open(ctx context.Context, session backend.Session) (backend.FS, error) {
	files, err := backend.Disk(d.dir).Open(ctx, session)
	return crashingFS{files, d.crash}, err
}

type crashingFS struct {
	backend.FS
	crash crashPoint
}

func (f crashingFS) Write(ctx context.Context, name string, mode fs.FileMode, content io.Reader) error {
	f.crash.reach("before " + name)
	defer f.crash.reach("after " + name)
	return f.FS.Write(ctx, name, mode, content)
}

// newCrashFixture returns a fixture whose agent calls a tool that has a side
// effect and then writes three files.
func newCrashFixture(t *testing.T, dir string, crash crashPoint) *fixture {
	export := tool.Func("export", "Writes files.", func(ctx context.Context, _ struct{}) (string, error) {
		effects, _ := os.ReadFile(filepath.Join(dir, "effects"))
		put(t, filepath.Join(dir, "effects"), string(effects)+"x")
		crash.reach("after the effect")
		files := workspace.From(ctx)
		return "exported", errors.Join(files.WriteFile(ctx, "/ws/a", []byte("A")), files.WriteFile(ctx, "/ws/b", []byte("B")), files.WriteFile(ctx, "/state", []byte("S")))
	})
	play := script.New(calls(script.Call{Name: "export"}), done)
	return newFixture(t, paddock.Config{
		Store: openSQLite(t, filepath.Join(dir, "db")), Tools: []tool.Tool{export},
		Mounts: []backend.Mount{{Path: "/ws", Backend: crashingDisk{dir: filepath.Join(dir, "ws"), crash: crash}}},
		Model: modelFunc{generate: func(ctx context.Context, req *llm.Request, emit func(llm.Delta)) (*llm.Message, error) {
			crash.reach(fmt.Sprintf("thinking on %d messages", len(req.Messages)))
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
		newCrashFixture(t, os.Getenv("CRASH_DIR"), crashPoint(point)).prompt("go", paddock.Finished)
		return
	}
	for _, point := range []string{"thinking on 1 messages", "after the effect", "before a", "after a", "after b", "thinking on 3 messages"} {
		t.Run(point, func(t *testing.T) {
			dir := crashAt(t, point)
			f := newCrashFixture(t, dir, "")
			f.prompt("", paddock.Finished)
			result, files, outcome := "exported", "ABS", "ok"
			if point == "after the effect" {
				result, files, outcome = "!Outcome unknown", absent+"old"+absent, "unknown"
			}
			f.wantResults(result)
			f.wantAudit("call export allow")
			effects, _ := os.ReadFile(filepath.Join(dir, "effects"))
			if got := f.file("/ws/a") + f.file("/ws/b") + f.file("/state"); got != files || string(effects) != "x" || f.audit()[0].Outcome != outcome {
				t.Errorf("the files hold %q after the effects %q; audited as %+v", got, effects, f.audit()[0])
			}
		})
	}
}

func TestRecoveryLeavesAndReportsAFileChangedSince(t *testing.T) {
	dir := crashAt(t, "after a")
	put(t, filepath.Join(dir, "ws", "b"), "theirs")
	f := newCrashFixture(t, dir, "")
	f.prompt("", paddock.Finished)
	f.wantFile("/ws/b", "theirs")
	if got := transcript(f.thread().Messages); !strings.Contains(got, "could not be replaced: /ws/b.") {
		t.Errorf("the model was told:\n%s", got)
	}
}

func TestWorkInAnotherThreadCompletesAHalfAppliedWrite(t *testing.T) {
	f := newCrashFixture(t, crashAt(t, "after a"), "")
	f.cfg.Model = script.New(calls(read("/ws/b")), done)
	run, err := f.agent().Start(t.Context(), paddock.Request{Thread: "other", Prompt: "go"})
	check(t, err)
	f.wait(run, paddock.Finished)
	other, err := f.agent().Thread(t.Context(), "other")
	check(t, err)
	wantResults(t, resultsOf(other.Messages), "B")
}
