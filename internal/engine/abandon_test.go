package engine_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/diskfs"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/tool"
	"github.com/paddock/paddock/workspace"
)

// cutOff returns a project whose disk turned read-only after a change had replaced
// a, and before it replaced b. The disk stays so until mend is called.
func cutOff(t *testing.T, more ...backend.Mount) (f *fixture, dir string, mend func()) {
	if runtime.GOOS == "windows" {
		t.Skip("an open folder cannot be moved or removed")
	}
	dir, mounts := disk(t, map[string]string{"a": "old a", "b": "old b"})
	both := tool.Func("both", "Writes two files.", func(ctx context.Context, _ struct{}) (string, error) {
		files := workspace.From(ctx)
		return "written", errors.Join(files.WriteFile(ctx, "/ws/a", []byte("A")), files.WriteFile(ctx, "/ws/b", []byte("B")))
	})
	f = newFixture(t, paddock.Config{Mounts: append(mounts, more...), Tools: []tool.Tool{both}, Model: script.New(calls(script.Call{Name: "both"}), done)})
	broken := false
	diskfs.Hook.Store(new(func(op string) error {
		content, _ := os.ReadFile(filepath.Join(dir, "a"))
		if broken = broken || string(content) == "A"; broken && strings.Contains("create move exchange remove", op) {
			return syscall.EROFS
		}
		return nil
	}))
	mend = func() { diskfs.Hook.Store(nil) }
	t.Cleanup(mend)
	_, err := f.start(paddock.Request{Prompt: "go"}).Wait()
	wantError(t, err, "could not be rolled back", "`paddock abandon t`")
	f.cfg.Model = script.New(done)
	return f, dir, mend
}

func abandon(t *testing.T, agent *paddock.Agent) string {
	t.Helper()
	warnings, err := agent.Abandon(t.Context(), threadID, "ann")
	check(t, err)
	return strings.Join(warnings, "\n")
}

func TestAChangeThatCannotBeFinishedIsAbandonedAndUndone(t *testing.T) {
	f, dir, mend := cutOff(t)
	olds, err := filepath.Glob(filepath.Join(dir, ".paddock-*.old"))
	if err != nil || len(olds) != 1 {
		t.Fatalf("the old versions are %v, %v", olds, err)
	}
	put(t, olds[0], "saved at the last moment")
	_, err = f.agent().Start(t.Context(), paddock.Request{Thread: "other", Prompt: "go"})
	wantError(t, err, "`paddock abandon t`")

	wantText(t, abandon(t, f.agent()), "applied to these: /ws/a.", "replaced: /ws/b.", filepath.Base(olds[0]))
	if again := abandon(t, f.agent()) + warningsOf(t, f.agent(), paddock.Request{Thread: "other"}); again != "" {
		t.Errorf("warned again: %s", again)
	}
	f.wantAudit("call both allow", "manual abandon allow", "call both allow")

	mend()
	_, err = f.agent().Undo(t.Context(), threadID, "")
	check(t, err)
	f.wantFile("/ws/a", "old a")
	f.wantFile("/ws/b", "old b")
	if content, err := os.ReadFile(olds[0]); string(content) != "saved at the last moment" {
		t.Errorf("the user's version holds %q, %v", content, err)
	}
}

func TestAbandonFinishesAChangeIfItCan(t *testing.T) {
	f, _, mend := cutOff(t)
	mend()
	wantText(t, abandon(t, f.agent()), "now settled")
	f.wantFile("/ws/b", "B")
}

func TestAChangeToAFolderThatIsGoneIsAbandoned(t *testing.T) {
	f, dir, mend := cutOff(t)
	agent := f.agent()
	mend()
	check(t, os.RemoveAll(dir))
	wantError(t, agent.DeleteThread(t.Context(), threadID), "`paddock abandon t`")
	wantText(t, abandon(t, agent), "None of it", "/ws/a, /ws/b")
	check(t, agent.DeleteThread(t.Context(), threadID))
}

func TestAMovedProjectIsSettled(t *testing.T) {
	f, dir, mend := cutOff(t)
	mend()
	moved := filepath.Join(t.TempDir(), "moved")
	check(t, os.Rename(dir, moved))
	f.cfg.Mounts = []backend.Mount{{Path: "/ws", Backend: backend.Disk(moved)}}
	wantText(t, warningsOf(t, f.agent(), paddock.Request{}), "now settled")
	f.wantFile("/ws/b", "B")
}

func TestADeletedProjectIsNotTakenForAMovedOne(t *testing.T) {
	for name, shared := range map[string][]backend.Mount{"alone": nil, "with a shared mount": {{Path: "/notes", Backend: backend.Disk(t.TempDir())}}} {
		t.Run(name, func(t *testing.T) {
			f, dir, mend := cutOff(t, shared...)
			mend()
			_, other := disk(t, map[string]string{"a": "old a", "b": "old b"})
			check(t, os.RemoveAll(dir))
			f.cfg.Mounts = append(other, shared...)
			wantError(t, f.agent().DeleteThread(t.Context(), threadID), "`paddock abandon t`")
			wantText(t, abandon(t, f.agent()), "by hand", "/ws/a, /ws/b")
			check(t, f.agent().DeleteThread(t.Context(), threadID))
			f.wantFile("/ws/a", "old a")
			f.wantFile("/ws/b", "old b")
		})
	}
}
