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
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/diskfs"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/handle"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/store"
	"github.com/paddock/paddock/tool"
	"github.com/paddock/paddock/workspace"
)

// killIn runs a test again in a child process, which kills itself at a point.
func killIn(t *testing.T, test, dir, point string) {
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+test+"$")
	child.Env = append(os.Environ(), "CRASH_AT="+point, "CRASH_DIR="+dir)
	if output, err := child.CombinedOutput(); err == nil || len(output) > 0 {
		t.Errorf("the child was not killed: %v\n%s", err, output)
	}
}

// warningsOf runs a prompt in a thread to its end, and returns the run's warnings.
func warningsOf(t *testing.T, agent *paddock.Agent, req paddock.Request) (warnings string) {
	t.Helper()
	req.Prompt = "go"
	run, err := agent.Start(t.Context(), req)
	check(t, err)
	for event, err := range run.Events(t.Context()) {
		if check(t, err); event.Type == paddock.EventWarning {
			warnings += event.Text + "\n"
		}
	}
	return warnings
}

func wantText(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q lacks %q", text, phrase)
		}
	}
}

func TestALongLivedAgentSettlesAfterAnotherProcessDies(t *testing.T) {
	for name, touch := range map[string]func(*testing.T, *paddock.Agent) (told string){
		"run": func(t *testing.T, agent *paddock.Agent) string {
			return warningsOf(t, agent, paddock.Request{Thread: "other"})
		},
		"save": func(t *testing.T, agent *paddock.Agent) string {
			_, err := agent.Update(t.Context(), paddock.Update{Thread: "other", Files: map[string][]byte{"/ws/c": []byte("C")}})
			check(t, err)
			other, err := agent.Thread(t.Context(), "other")
			check(t, err)
			return transcript(other.Messages)
		},
		"undo": func(t *testing.T, agent *paddock.Agent) string {
			undone, err := agent.UndoTurn(t.Context(), "other", "", 1)
			check(t, err)
			return strings.Join(undone.Warnings, "\n")
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			put(t, filepath.Join(dir, "ws", "b"), "old")
			f := newCrashFixture(t, dir, "")
			f.cfg.Model = script.New(done)
			agent := f.agent()
			warningsOf(t, agent, paddock.Request{Thread: "other"})

			killIn(t, "TestAKilledRunRecovers", dir, "after a")
			check(t, os.Remove(filepath.Join(dir, "ws", "a"))) // the person takes the half back by hand
			for i := range 40 {
				check(t, handle.DB(f.cfg.Store).CreateThread(t.Context(), storage.Thread{ID: fmt.Sprint("aborted ", i), Status: storage.StatusBusy}))
			}
			wantText(t, touch(t, agent), `thread "t"`, "was cut off", "/ws/a")
			f.wantFile("/ws/a", "A")
			f.wantFile("/ws/b", "B")
			wantText(t, transcript(f.thread().Messages), "was cut off")
			if again := warningsOf(t, agent, paddock.Request{Thread: "other"}); again != "" {
				t.Errorf("the next run warned again: %s", again)
			}
		})
	}
}

func TestARunSettlesWhatWasCutOffSinceItBegan(t *testing.T) {
	dir := t.TempDir()
	put(t, filepath.Join(dir, "ws", "b"), "old")
	f := newCrashFixture(t, dir, "")
	f.cfg.Model = modelFunc{generate: func(_ context.Context, req *llm.Request, _ func(llm.Delta)) (*llm.Message, error) {
		if len(req.Messages) > 1 {
			return say("done"), nil
		}
		killIn(t, "TestAKilledRunRecovers", dir, "after a")
		return calling(write("/ws/c", "C")), nil
	}}
	wantText(t, warningsOf(t, f.agent(), paddock.Request{Thread: "other"}), "was cut off")
	f.wantFile("/ws/b", "B")
	f.wantFile("/ws/c", "C")
}

// A staleDB answers the search for unsettled threads with a row that it read earlier,
// and records the threads that are leased.
type staleDB struct {
	storage.DB
	stale  []storage.Thread
	leased []string
}

func (db *staleDB) Threads(ctx context.Context, query storage.ThreadQuery) ([]storage.Thread, error) {
	if rows := db.stale; query.Unsettled && rows != nil {
		db.stale = nil
		return rows, nil
	}
	return db.DB.Threads(ctx, query)
}

func (db *staleDB) Acquire(ctx context.Context, id string) (*storage.Lease, error) {
	db.leased = append(db.leased, id)
	return db.DB.Acquire(ctx, id)
}

func TestAThreadThatFinishedItsChangeIsNotLeased(t *testing.T) {
	f := newCrashFixture(t, crashAt(t, "after a"), "")
	f.cfg.Model = script.New(done)
	db := &staleDB{DB: handle.DB(f.cfg.Store)}
	f.cfg.Store = (*store.Store)(storage.NewHandle(db))
	row, err := db.Thread(t.Context(), "t")
	check(t, err)
	agent := f.agent()
	wantText(t, warningsOf(t, agent, paddock.Request{Thread: "first"}), "was cut off")

	db.stale, db.leased = []storage.Thread{row}, nil
	warningsOf(t, agent, paddock.Request{Thread: "second"})
	if db.stale != nil || !slices.Equal(db.leased, []string{"second"}) {
		t.Errorf("leased %q with %d stale rows unread, want only the run's own thread", db.leased, len(db.stale))
	}
}

func TestAnotherUserIsToldWithoutTheThreadsDetails(t *testing.T) {
	f := newCrashFixture(t, crashAt(t, "after a"), "")
	f.cfg.Model = script.New(done)
	told := warningsOf(t, f.agent(), paddock.Request{Thread: "other", User: "ann"})
	if wantText(t, told, "another user's thread"); strings.Contains(told, "/ws/") {
		t.Errorf("the warning names paths: %s", told)
	}
	f.wantFile("/ws/b", "B")
}

func TestAChangeIsNotSettledInAnotherProject(t *testing.T) {
	project, mounts := disk(t, nil)
	f := newFixture(t, paddock.Config{Mounts: mounts, Model: script.New(calls(write("/ws/a", "A")), done)})
	broken := false
	diskfs.Hook.Store(new(func(op string) error {
		if broken = broken || op == "move"; broken {
			return syscall.EIO
		}
		return nil
	}))
	_, err := f.start(paddock.Request{Prompt: "go"}).Wait()
	diskfs.Hook.Store(nil)
	wantError(t, err, "could not be rolled back")

	f.cfg.Model = script.New(done)
	namesake := *f
	var elsewhere string
	elsewhere, namesake.cfg.Mounts = disk(t, nil)
	told := warningsOf(t, namesake.agent(), paddock.Request{})
	if written, err := os.ReadDir(elsewhere); told != "" || len(written) > 0 || err != nil {
		t.Errorf("the other project got %v (%v), and was told: %s", written, err, told)
	}
	wantText(t, warningsOf(t, f.agent(), paddock.Request{}), "was cut off")
	if content, err := os.ReadFile(filepath.Join(project, "a")); string(content) != "A" {
		t.Errorf("the project's file holds %q, %v", content, err)
	}
}

func TestDroppingAThreadSettlesItOrIsRefused(t *testing.T) {
	dir := crashAt(t, "after a")
	f := newCrashFixture(t, dir, "")
	if err := handle.DB(f.cfg.Store).DeleteThread(t.Context(), threadID); !errors.Is(err, storage.ErrUnsettled) {
		t.Fatalf("the database gave %v", err)
	}
	busy, err := f.agent().Threads(t.Context(), paddock.ThreadQuery{Status: paddock.ThreadBusy})
	if err != nil || len(busy) != 1 || busy[0].Status != paddock.ThreadBusy {
		t.Errorf("the busy threads are %+v, %v", busy, err)
	}

	stranger := *f
	stranger.cfg.Name, stranger.cfg.Model = "stranger", script.New(done)
	wantError(t, stranger.agent().DeleteThread(t.Context(), threadID), "was not deleted", `only the agent "agent"`)
	_, err = stranger.agent().Start(t.Context(), paddock.Request{Prompt: "go"})
	wantError(t, err, `only the agent "agent"`)
	_, stranger.cfg.Mounts = disk(t, nil)
	if told := warningsOf(t, stranger.agent(), paddock.Request{}); told != "" {
		t.Errorf("an agent with other files was told: %s", told)
	}

	check(t, f.agent().DeleteThread(t.Context(), threadID))
	f.wantFile("/ws/b", "B")
}

// A fillingDisk fails every write once it has no room left.
type fillingDisk struct {
	dir  string
	room *atomic.Int32 // how many more writes succeed
}

func (d fillingDisk) Open(ctx context.Context, session backend.Session) (backend.FS, error) {
	files, err := backend.Disk(d.dir).Open(ctx, session)
	return fillingFS{files, d.room}, err
}

type fillingFS struct {
	backend.FS
	room *atomic.Int32
}

func (f fillingFS) Write(ctx context.Context, name string, mode fs.FileMode, content io.Reader) error {
	if f.room.Add(-1) < 0 {
		return syscall.ENOSPC
	}
	return f.FS.Write(ctx, name, mode, content)
}

func TestAFailedRollbackIsSettledOnceThereIsRoom(t *testing.T) {
	dir, _ := disk(t, map[string]string{"a": "old a", "b": "old b"})
	room := new(atomic.Int32)
	room.Store(1)
	both := tool.Func("both", "Writes two files.", func(ctx context.Context, _ struct{}) (string, error) {
		files := workspace.From(ctx)
		return "written", errors.Join(files.WriteFile(ctx, "/ws/a", []byte("A")), files.WriteFile(ctx, "/ws/b", []byte("B")))
	})
	f := newFixture(t, paddock.Config{
		Mounts: []backend.Mount{{Path: "/ws", Backend: fillingDisk{dir, room}}},
		Tools:  []tool.Tool{both}, Model: script.New(calls(script.Call{Name: "both"}), done),
	})
	_, runErr := f.start(paddock.Request{Prompt: "go"}).Wait()
	_, otherErr := f.agent().Start(t.Context(), paddock.Request{Thread: "other", Prompt: "go"})
	_, undoErr := f.agent().Undo(t.Context(), threadID, "")
	for _, err := range []error{runErr, otherErr, undoErr, f.agent().DeleteThread(t.Context(), threadID)} {
		if wantError(t, err, "freeing some space"); !errors.Is(err, paddock.ErrUnsettled) {
			t.Errorf("%v does not match ErrUnsettled", err)
		}
	}

	room.Store(100)
	undone, err := f.agent().UndoTurn(t.Context(), threadID, "", 0)
	check(t, err)
	wantText(t, strings.Join(undone.Warnings, "\n"), "was cut off")
	f.wantFile("/ws/a", "old a")
	f.wantFile("/ws/b", "old b")
	f.prompt("", paddock.Finished)
	f.wantResults("written")
}

func TestRetryingAKilledUndoOrRedoMovesOneTurn(t *testing.T) {
	reverse := func(f *fixture, action string) {
		var err error
		if action == "redo" {
			_, err = f.agent().Redo(t.Context(), threadID, "ann")
		} else {
			_, err = f.agent().Undo(t.Context(), threadID, "ann")
		}
		check(t, err)
	}
	if action, point, ok := strings.Cut(os.Getenv("CRASH_AT"), " "); ok {
		reverse(newCrashFixture(t, os.Getenv("CRASH_DIR"), crashPoint(point)), action)
		return
	}
	dir := t.TempDir()
	put(t, filepath.Join(dir, "ws", "a"), "0")
	put(t, filepath.Join(dir, "ws", "b"), "0")
	f := newCrashFixture(t, dir, "")
	for _, version := range []string{"1", "2", "3"} {
		f.turn(write("/ws/a", version), write("/ws/b", version))
	}
	for _, step := range []struct {
		action, want string
		settledFirst bool
	}{{"undo", "2", false}, {"undo", "1", true}, {"redo", "2", false}} {
		killIn(t, t.Name(), dir, step.action+" after a")
		if step.settledFirst {
			f.cfg.Model = script.New(done)
			warningsOf(t, f.agent(), paddock.Request{Thread: "other"})
		}
		reverse(f, step.action)
		f.wantFile("/ws/a", step.want)
		f.wantFile("/ws/b", step.want)
	}
	settled := 0
	for record, err := range audit.Read(t.Context(), f.cfg.Store, audit.Query{Thread: threadID}) {
		if check(t, err); record.Event == audit.Manual {
			settled++
			wantText(t, record.User+" "+string(record.Args), "ann", "/ws/a", "/ws/b")
		}
	}
	if settled != 3 {
		t.Errorf("the audit log has %d undos and redos", settled)
	}
}

func TestATurnIsUndoneAroundWhatSettlingLeft(t *testing.T) {
	dir := crashAt(t, "after a")
	put(t, filepath.Join(dir, "ws", "b"), "mine")
	f := newCrashFixture(t, dir, "")
	undone, err := f.agent().UndoTurn(t.Context(), threadID, "", 0)
	check(t, err)
	redone, err := f.agent().Redo(t.Context(), threadID, "")
	check(t, err)
	if undone.Changes.Len() != 2 || redone.Changes.Len() != 2 { // /ws/a and /state
		t.Errorf("undid %+v, and redid %+v", undone.Changes, redone.Changes)
	}
	f.wantFile("/ws/a", "A")
	f.wantFile("/ws/b", "mine")
}
