package engine_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/tool"
)

// play makes the model take one step for each call, and run each func between steps.
func (f *fixture) play(steps ...any) {
	f.cfg.Model = modelFunc{generate: func(context.Context, *llm.Request, func(llm.Delta)) (*llm.Message, error) {
		for len(steps) > 0 {
			step := steps[0]
			steps = steps[1:]
			if call, ok := step.(script.Call); ok {
				return calling(call), nil
			}
			step.(func())()
		}
		return say("done"), nil
	}}
}

// turn plays steps as one turn, approving whatever asks.
func (f *fixture) turn(steps ...any) paddock.Result {
	f.Helper()
	f.play(steps...)
	result, err := f.start(paddock.Request{Prompt: "go"}).Wait()
	for err == nil && result.Interrupt != nil {
		var run *paddock.Run
		run, err = f.agent().Resume(f.Context(), paddock.Answer{Thread: threadID, Interrupt: result.Interrupt.ID, Decisions: []paddock.Decision{approve}})
		check(f, err)
		result, err = run.Wait()
	}
	check(f, err)
	return result
}

func (f *fixture) undo(turn int) paddock.Reversal {
	f.Helper()
	undone, err := f.agent().UndoTurn(f.Context(), threadID, "", turn)
	check(f, err)
	return undone
}

func (f *fixture) redo() paddock.Reversal {
	f.Helper()
	redone, err := f.agent().Redo(f.Context(), threadID, "")
	check(f, err)
	return redone
}

// netDiff returns the diff of everything that the thread has changed.
func (f *fixture) netDiff() (all string) {
	f.Helper()
	files, err := f.agent().Workspace(f.Context(), threadID, "")
	check(f, err)
	defer files.Close()
	for change, err := range files.Changes(f.Context(), "") {
		check(f, err)
		diff, err := files.Diff(f.Context(), change)
		check(f, err)
		all += diff
	}
	return all
}

func TestUndoByTurnAndRedo(t *testing.T) {
	dir, mounts := disk(t, nil)
	f := newFixture(t, paddock.Config{Mounts: mounts})
	f.turn(write("/ws/a", "1"), write("/state", "1"))
	f.turn()
	f.turn(write("/ws/b", "3"))
	want := func(files string) {
		t.Helper()
		if got := strings.ReplaceAll(f.file("/ws/a")+f.file("/state")+f.file("/ws/b"), absent, "-"); got != files {
			t.Fatalf("the files are %s, want %s", got, files)
		}
	}
	for _, turn := range []int{-1, 4} {
		if _, err := f.agent().UndoTurn(t.Context(), threadID, "", turn); !errors.Is(err, paddock.ErrInvalid) {
			t.Errorf("turn %d gave %v", turn, err)
		}
	}
	for range 3 {
		if first, again, idle := f.undo(1), f.undo(1), f.undo(2); first.Changes.Deleted != 2 || first.Warnings != nil || !again.Changes.Empty() || !idle.Changes.Empty() {
			t.Fatalf("got %+v, %+v and %+v", first, again, idle)
		}
		want("--3")
		f.undo(0)
		want("---")
		if turn := f.redo().Turn; turn != 3 {
			t.Fatalf("turn %d was redone first", turn)
		}
		f.redo()
		want("113")
	}
	agent := f.agent()
	for range 50 {
		_, undoErr := agent.Undo(t.Context(), threadID, "")
		_, redoErr := agent.Redo(t.Context(), threadID, "")
		check(t, errors.Join(undoErr, redoErr))
	}
	want("113")
	if _, err := f.agent().Redo(t.Context(), threadID, ""); !errors.Is(err, paddock.ErrNothingToRedo) {
		t.Errorf("one redo too many gave %v", err)
	}

	f.undo(0) // takes back the last redo
	want("--3")
	put(t, filepath.Join(dir, "a"), "x")
	if _, err := f.agent().Redo(t.Context(), threadID, ""); !errors.As(err, new(*paddock.ConflictError)) {
		t.Errorf("a redo over a person's file gave %v", err)
	}
	want("x-3")
}

func TestUndoSaysWhatItLeaves(t *testing.T) {
	dir, mounts := disk(t, map[string]string{"a": "one\ntwo\nthree\n"})
	bump, _ := counter()
	f := newFixture(t, paddock.Config{Mounts: mounts, Tools: []tool.Tool{bump}})
	f.turn(edit("/ws/a", "one", "ONE"), write("/ws/new/b", "agent"), func() {
		put(t, filepath.Join(dir, "a"), "ONE\nmine\nthree\n")
		put(t, filepath.Join(dir, "new/b"), "mine")
	}, read("/ws/a"), read("/ws/new/b"), edit("/ws/a", "three", "THREE"), write("/ws/new/b", "agent again"))
	wantText(t, f.netDiff(), "+ONE", "+THREE")
	f.turn(script.Call{Name: "bump", Args: args{}})

	wantText(t, strings.Join(f.undo(0).Warnings, "\n"), "Not fully undone", "/ws/a, /ws/new/b", "in turn 2", "bump")
	f.wantFile("/ws/a", "ONE\nmine\nthree\n")
	f.wantFile("/ws/new/b", "mine")
	wantText(t, f.netDiff(), "+ONE")
	wantText(t, transcript(f.thread().Messages), "Not fully undone")
}

func TestRewindingLeavesDiskChangesUndoable(t *testing.T) {
	_, mounts := disk(t, map[string]string{"thesis": "years"})
	f := newFixture(t, paddock.Config{Mounts: mounts})
	rewind := func(to int64) {
		_, err := f.agent().Update(t.Context(), paddock.Update{Thread: threadID, From: to})
		check(t, err)
	}
	first := f.turn(write("/ws/a", "1")).Checkpoint
	second := f.turn(script.Call{Name: "delete", Args: args{"file_path": "/ws/thesis"}}, write("/state", "2")).Checkpoint
	rewind(first)
	f.turn(write("/ws/b", "another 2"))
	wantText(t, f.netDiff(), "-years", "+another 2")

	f.undo(2)
	f.wantFile("/ws/b", absent)
	f.wantFile("/ws/thesis", absent)
	f.undo(0)
	f.wantFile("/ws/thesis", "years")

	// Going back past an undo neither repeats it nor loses its redo.
	rewind(second)
	rewind(-1)
	f.redo()
	f.wantFile("/ws/thesis", absent)
	f.undo(0)
	f.undo(0)
	f.wantFile("/ws/thesis", "years")
	f.wantFile("/ws/a", absent)
	if _, err := f.agent().Undo(t.Context(), threadID, ""); !errors.Is(err, paddock.ErrNothingToUndo) {
		t.Errorf("one undo too many gave %v", err)
	}
}

func TestACommitIsUndoneAndRedoneBesideAPersonsTag(t *testing.T) {
	testenv.SkipIfShort(t, "starts sandboxes")
	dir, mounts := disk(t, map[string]string{"a": "one\n"})
	git := func(arguments ...string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), testenv.Program(t, "git"), arguments...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("git %v: %v\n%s", arguments, err, output)
		}
		return strings.TrimSpace(string(output))
	}
	git("init", "-q")
	git("config", "user.name", "Test")
	git("config", "user.email", "test@example.com")
	git("add", ".")
	git("commit", "-qm", "first")
	f := newFixture(t, paddock.Config{Mounts: mounts, Sandbox: needSandbox(t)})
	f.turn(execute("echo two > a"), execute("git commit -qam second"))
	git("tag", "mine")
	want := func(subject string) {
		t.Helper()
		git("fsck", "--full")
		if got := git("log", "-1", "--format=%s") + git("status", "--porcelain") + " " + git("show", "mine:a"); got != subject+" two" {
			t.Fatalf("got %q, want the commit %s; results: %q", got, subject, f.results())
		}
	}
	for range 2 {
		want("second")
		if undone := f.undo(1); undone.Warnings != nil {
			t.Errorf("undo warned: %q", undone.Warnings)
		}
		want("first")
		f.redo()
	}
	want("second")

	f.turn(execute("git init -q sub && cd sub && git -c user.name=T -c user.email=t@example.com commit -q --allow-empty -m new"))
	wantText(t, strings.Join(f.undo(0).Warnings, "\n"), "Not removed", "/ws/sub/.git")
	check(t, os.RemoveAll(filepath.Join(dir, "sub")))
	f.undo(0)
	want("first")
}
