package engine_test

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/handle"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/policy"
)

func TestBranchingRewindsOnlyStateMounts(t *testing.T) {
	_, mounts := disk(t, nil)
	f := newFixture(t, paddock.Config{Mounts: mounts, Model: script.Choose(
		script.Script{When: "write", Steps: []script.Step{calls(write("/state", "s"), write("/ws/disk", "d")), done}}, script.Script{Steps: []script.Step{done}},
	)})
	fork := f.prompt("hello", paddock.Finished).Checkpoint
	abandoned := f.prompt("write", paddock.Finished).Checkpoint
	f.wait(f.start(paddock.Request{Prompt: "instead", From: fork}), paddock.Finished)

	f.wantFile("/state", absent)
	f.wantFile("/ws/disk", "d")
	if got := transcript(f.thread().Messages); !strings.Contains(got, "rewound") || strings.Contains(got, "write\n") {
		t.Errorf("the branch holds:\n%s", got)
	}
	history, err := f.agent().History(t.Context(), threadID, 0, 100)
	check(t, err)
	children := 0
	for _, state := range history {
		if state.Parent == fork {
			children++
		}
		if _, kept := state.Files["/state"]; state.Checkpoint == abandoned && !kept {
			t.Error("the abandoned branch lost its file")
		}
	}
	if children != 2 {
		t.Errorf("the fork has %d children", children)
	}
	if _, err := f.agent().Start(t.Context(), paddock.Request{Thread: threadID, From: 999}); !errors.Is(err, paddock.ErrNotFound) {
		t.Errorf("an unknown checkpoint gave %v", err)
	}
}

func TestAPersonsSaveSatisfiesInterruptButNotDeny(t *testing.T) {
	_, mounts := disk(t, map[string]string{"a": "old"})
	f := newFixture(t, paddock.Config{
		Mounts: mounts, Permissions: append([]policy.Rule{rule(policy.Write, policy.Deny, "/ws/vault/**")}, reportsNeedApproval...),
		Model: script.New(calls(write("/reports/agent", "x")), done),
	})
	pending := f.prompt("go", paddock.Interrupted).Interrupt
	save := func(update paddock.Update) error {
		update.Thread = threadID
		checkpoint, err := f.agent().Update(t.Context(), update)
		if now := f.thread(); err == nil && checkpoint != now.Checkpoint || now.Interrupt.ID != pending.ID || now.Status != paddock.ThreadInterrupted {
			t.Fatalf("after a save at %d the thread is %+v", checkpoint, now)
		}
		return err
	}

	err := save(paddock.Update{From: -1, Files: map[string][]byte{"/ws/reports/a": []byte("x"), "/ws/vault/a": []byte("x")}})
	if _, denied := errors.AsType[*paddock.DeniedError](err); !denied || !errors.Is(err, fs.ErrPermission) {
		t.Errorf("a denied save gave %v", err)
	}
	f.wantFile("/ws/reports/a", absent)
	err = save(paddock.Update{Files: map[string][]byte{"/ws/a": []byte("new")}, Expect: map[string]string{"/ws/a": ""}})
	if _, conflict := errors.AsType[*paddock.ConflictError](err); !conflict {
		t.Errorf("a stale save gave %v", err)
	}
	check(t, save(paddock.Update{
		Files:  map[string][]byte{"/ws/reports/a": {}, "/ws/a": nil},
		Expect: map[string]string{"/ws/a": fmt.Sprintf("%x", sha256.Sum256([]byte("old")))},
	}))
	f.wantFile("/ws/reports/a", "")
	f.wantFile("/ws/a", absent)
	f.wantAudit("pause write_file interrupt", "manual save deny", "manual save allow", "manual save allow")
	f.answer(paddock.Finished, approve)
}

func TestStateShowsOnlyReadableFiles(t *testing.T) {
	f := newFixture(t, paddock.Config{
		Permissions: []policy.Rule{rule(policy.Read, policy.Deny, "/drop/**")}, Model: script.New(calls(write("/drop/a", "x"), write("/notes/a", "y")), done),
	})
	f.prompt("go", paddock.Finished)
	if files := f.thread().Files; len(files) != 1 || files["/notes/a"].Size != 1 {
		t.Errorf("the files are %v", files)
	}
}

func TestCallsInInputNeverRun(t *testing.T) {
	f := newFixture(t, paddock.Config{Model: script.New(done)})
	call := &llm.Message{Role: llm.Assistant, Calls: []llm.ToolCall{{ID: "c", Name: "write_file", Args: json.RawMessage(`{"file_path":"/a","content":"x"}`)}}}
	result := &llm.Message{Role: llm.Tool, CallID: "c"}
	for _, messages := range [][]*llm.Message{{call}, {result}, {call, {Role: llm.User}, result}, {{Role: "system"}}} {
		if _, err := f.agent().Start(t.Context(), paddock.Request{Thread: threadID, Messages: messages}); !errors.Is(err, paddock.ErrInvalid) {
			t.Fatalf("%+v gave %v", messages, err)
		}
	}
	f.wait(f.start(paddock.Request{Messages: []*llm.Message{call, result}, Prompt: "go"}), paddock.Finished)
	f.wait(f.start(paddock.Request{Messages: f.thread().Messages, Prompt: "again"}), paddock.Finished)
	if f.wantFile("/a", absent); len(f.thread().Messages) != 6 {
		t.Errorf("resending the history left %d messages", len(f.thread().Messages))
	}
}

func TestThreadsBelongToTheirUsers(t *testing.T) {
	f := newFixture(t, paddock.Config{Model: script.New(done)})
	f.wait(f.start(paddock.Request{Prompt: "  My\nsubject ", User: "red"}), paddock.Finished)
	agent := f.agent()
	if _, err := agent.Start(t.Context(), paddock.Request{Thread: threadID, Prompt: "x", User: "redwood"}); !errors.Is(err, paddock.ErrNotFound) {
		t.Errorf("another user got %v", err)
	}
	for _, id := range []string{"a\x00b", strings.Repeat("x", 300), "\xff"} {
		if _, err := agent.Start(t.Context(), paddock.Request{Thread: id, Prompt: "x"}); !errors.Is(err, paddock.ErrInvalid) {
			t.Errorf("the id %q gave %v", id, err)
		}
	}
	threads, err := agent.Threads(t.Context(), paddock.ThreadQuery{Owner: "red"})
	if err != nil || len(threads) != 1 || threads[0].Title != "My subject" {
		t.Fatalf("got %+v, %v", threads, err)
	}

	// An agent that had the old thread in memory must not confuse it with the new one.
	_, err = agent.Thread(t.Context(), threadID)
	check(t, errors.Join(err, f.agent().DeleteThread(t.Context(), threadID)))
	f.prompt("fresh", paddock.Finished)
	again, err := agent.Thread(t.Context(), threadID)
	if err != nil || transcript(again.Messages) != "fresh\ndone\n" {
		t.Errorf("got %+v, %v", again, err)
	}
}

func TestACopiedThreadHasNoInterrupt(t *testing.T) {
	f := newFixture(t, paddock.Config{Permissions: reportsNeedApproval, Model: script.New(calls(write("/notes", "n")), calls(write("/reports/a", "x")), done)})
	f.prompt("go", paddock.Interrupted)
	check(t, thread.Copy(t.Context(), handle.DB(f.cfg.Store), threadID, storage.Thread{ID: "copy", Origin: "o"}))
	copied, err := f.agent().Thread(t.Context(), "copy")
	if err != nil || copied.Interrupt != nil || len(copied.Files) != 1 || !copied.Unfinished || len(copied.Messages) != 4 {
		t.Errorf("got %+v, %v", copied, err)
	}
}

func TestADamagedEntryHarmsOnlyItsThread(t *testing.T) {
	for _, data := range []string{`{"kind":"mess`, `{"kind":"message"}`, `{"kind":"decision","call":"x","decision":{}}`, `{"kind":"branch","parent":99}`, `{"kind":"from the future"}`} {
		f := newFixture(t, paddock.Config{Model: script.New(done), Store: openSQLite(t, filepath.Join(t.TempDir(), "db"))})
		end := f.prompt("go", paddock.Finished).Checkpoint
		db := handle.DB(f.cfg.Store)
		lease, err := db.Acquire(t.Context(), threadID)
		check(t, err)
		check(t, errors.Join(db.Commit(t.Context(), lease, &storage.Batch{Entries: []storage.Entry{{Seq: end + 1, Data: []byte(data)}}}), db.Release(t.Context(), lease)))

		_, err = f.agent().Start(t.Context(), paddock.Request{Thread: threadID, Prompt: "more"})
		wantError(t, err, fmt.Sprintf("entry %d", end+1), "backup")
		run, err := f.agent().Start(t.Context(), paddock.Request{Prompt: "elsewhere"})
		check(t, err)
		_, err = run.Wait()
		check(t, errors.Join(err, f.agent().DeleteThread(t.Context(), threadID)))
	}
}
