package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/store"
	"github.com/paddock/paddock/tool"
	"github.com/paddock/paddock/workspace"
)

func editTo(path, content string) paddock.Decision {
	data, _ := json.Marshal(write(path, content).Args)
	return paddock.Decision{Type: paddock.Edit, Args: data}
}

func TestEachDecision(t *testing.T) {
	for name, test := range map[string]struct {
		decision        paddock.Decision
		content, result string
		audited         string
	}{
		"approve":             {approve, "draft", "/ws/reports/a", "approve"},
		"reject":              {reject, absent, "!not today", "reject"},
		"respond":             {paddock.Decision{Type: paddock.Respond, Message: "I filed it"}, absent, "I filed it", "respond"},
		"edit":                {editTo("/ws/reports/a", "corrected"), "corrected", "corrected", "edit"},
		"edit into the vault": {editTo("/ws/vault/a", "x"), absent, "!/ws/vault/**", "deny"},
	} {
		t.Run(name, func(t *testing.T) {
			dir, mounts := disk(t, nil)
			f := newFixture(t, paddock.Config{
				Mounts: mounts, Permissions: append([]policy.Rule{rule(policy.Write, policy.Deny, "/ws/vault/**")}, reportsNeedApproval...),
				Store: openSQLite(t, filepath.Join(t.TempDir(), "db")), Model: script.New(calls(write("/ws/reports/a", "draft")), done),
			})
			action := f.prompt("go", paddock.Interrupted).Interrupt.Actions[0]
			if entries, _ := os.ReadDir(dir); len(entries) > 0 || !strings.Contains(action.Verdict.Rule, "/ws/reports/**") {
				t.Fatalf("before review the folder holds %v, under %q", entries, action.Verdict.Rule)
			}
			f.answer(paddock.Finished, test.decision)
			f.wantFile("/ws/reports/a", test.content)
			f.wantFile("/ws/vault/a", absent)
			f.wantResults(test.result)
			f.wantAudit("pause write_file interrupt", "review write_file "+string(test.decision.Type), "call write_file "+test.audited)
			if review := f.audit()[1]; review.User != "reviewer" {
				t.Errorf("the review is by %q", review.User)
			}
		})
	}
}

func TestTheInterruptHasDeepAgentsShapeAndADiff(t *testing.T) {
	_, mounts := disk(t, map[string]string{"f": "old\n"})
	f := newFixture(t, paddock.Config{
		Mounts: mounts, Model: script.New(calls(edit("/ws/f", "old", "new"))),
		InterruptOn: map[string]paddock.Review{"edit_file": {Decisions: []paddock.DecisionType{paddock.Approve, paddock.Reject}, Description: "Look."}},
	})
	pending := f.prompt("go", paddock.Interrupted).Interrupt
	data, err := json.Marshal(pending)
	check(t, err)
	for _, want := range []string{
		`{"id":"` + pending.ID + `","value":{"action_requests":[{"name":"edit_file","args":{`, `"description":"Look."`, `"paths":["/ws/f"]`,
		`"review_configs":[{"action_name":"edit_file","allowed_decisions":["approve","reject"]`,
	} {
		if !strings.Contains(string(data), want) || len(pending.ID) != 32 {
			t.Errorf("%s lacks %s", data, want)
		}
	}
	files, err := f.agent().Workspace(t.Context(), threadID, "")
	check(t, err)
	defer files.Close()
	diffs := ""
	for change, err := range files.Changes(t.Context(), pending.Actions[0].Changes.ID) {
		check(t, err)
		diff, err := files.Diff(t.Context(), change)
		check(t, err)
		diffs += diff
	}
	if !strings.Contains(diffs, "-old\n+new\n") {
		t.Errorf("the diff is %q", diffs)
	}
}

func TestOneInterruptCoversATurnAndMayBeAnsweredInPart(t *testing.T) {
	bump, count := counter()
	f := newFixture(t, paddock.Config{Permissions: reportsNeedApproval, Tools: []tool.Tool{bump}, Model: script.New(
		calls(script.Call{Name: "bump"}, write("/reports/a", "A"), write("/reports/b", "B")), done,
	)})
	first := f.prompt("go", paddock.Interrupted).Interrupt
	if again := f.prompt("", paddock.Interrupted).Interrupt; len(first.Actions) != 2 || count.Load() != 0 || again.ID != first.ID {
		t.Fatalf("got %+v, then %+v, after %d calls", first, again, count.Load())
	}
	second := f.answer(paddock.Interrupted, approve).Interrupt
	if second.ID == first.ID || len(second.Actions) != 1 || second.Actions[0].CallID != first.Actions[1].CallID {
		t.Fatalf("the rest paused as %+v", second)
	}
	f.wantFile("/reports/a", "A")
	f.answer(paddock.Finished, reject)
	f.wantResults("1", "/reports/a", "!rejected")
	f.wantFile("/reports/b", absent)
}

func TestABadAnswerLeavesTheThreadPaused(t *testing.T) {
	f := newFixture(t, paddock.Config{Permissions: reportsNeedApproval, Model: script.New(calls(write("/reports/a", "A")), done)})
	pending := f.prompt("go", paddock.Interrupted).Interrupt
	before := f.thread().Checkpoint
	for _, payload := range []string{
		`[{"type":"approve"}]`, `"approve"`, `null`, `{}`, `{"decisions":[]}`, `{"decisions":"approve"}`, `{"decisions":[{}]}`, `{"decisions":[null]}`,
		`{"decisions":[{"type":"accept"}]}`, `{"decisions":[{"type":"approve"},{"type":"approve"}]}`, `{"decisions":[{"type":"edit"}]}`,
		`{"decisions":[{"type":"edit","edited_action":{"args":[]}}]}`, `{"decisions":[{"type":"respond"}]}`,
		`{"decisions":[{"type":"approve","edited_action":{"args":{}}}]}`, `{"decisions":[{"type":"reject","remember":true}]}`,
	} {
		decisions, err := paddock.ParseDecisions([]byte(payload))
		if err == nil {
			_, err = f.agent().Resume(t.Context(), paddock.Answer{Thread: threadID, Interrupt: pending.ID, Decisions: decisions})
		}
		if !errors.Is(err, paddock.ErrInvalid) {
			t.Errorf("%s gave %v", payload, err)
		}
	}
	for _, id := range []string{"", "stale"} {
		_, err := f.agent().Resume(t.Context(), paddock.Answer{Thread: threadID, Interrupt: id, Decisions: []paddock.Decision{approve}})
		wantError(t, err, pending.ID)
	}
	other := *f
	other.cfg.Name = "another"
	_, err := other.agent().Resume(t.Context(), paddock.Answer{Thread: threadID, Interrupt: pending.ID, Decisions: []paddock.Decision{approve}})
	wantError(t, err, "another")

	if thread := f.thread(); thread.Checkpoint != before || thread.Status != paddock.ThreadInterrupted {
		t.Fatalf("the thread moved to %d and is %s", thread.Checkpoint, thread.Status)
	}
	f.answer(paddock.Finished, approve)
}

func TestAnApprovalIsUsedOnce(t *testing.T) {
	bump, count := counter()
	f := newFixture(t, paddock.Config{
		Tools: []tool.Tool{bump}, InterruptOn: map[string]paddock.Review{"bump": {}},
		Model: script.New(calls(script.Call{Name: "bump"}), calls(script.Call{Name: "bump"}), done),
	})
	paused := f.prompt("go", paddock.Interrupted)
	answer := paddock.Answer{Thread: threadID, Interrupt: paused.Interrupt.ID, Decisions: []paddock.Decision{approve}}
	var clicks sync.WaitGroup
	for range 8 {
		agent := f.agent()
		clicks.Go(func() {
			if run, err := agent.Resume(t.Context(), answer); err == nil {
				_, _ = run.Wait()
			}
		})
	}
	clicks.Wait()

	// No checkpoint brings the approval back, not even one just after it was given.
	for from, last := int64(2), f.thread().Checkpoint; from < last; from++ {
		if again := f.wait(f.start(paddock.Request{From: from}), paddock.Interrupted).Interrupt; again.ID == answer.Interrupt {
			t.Fatalf("checkpoint %d shows the answered interrupt", from)
		}
		if _, err := f.agent().Resume(t.Context(), answer); !errors.Is(err, paddock.ErrInvalid) {
			t.Fatalf("from checkpoint %d the old answer gave %v", from, err)
		}
	}
	if count.Load() != 1 {
		t.Errorf("one approval ran %d calls", count.Load())
	}
}

func TestNobodyIsAskedAboutACallThatCannotRun(t *testing.T) {
	f := newFixture(t, paddock.Config{
		Permissions: []policy.Rule{rule(policy.Read|policy.Write, policy.Deny, "/vault/**")},
		InterruptOn: map[string]paddock.Review{"write_file": {}, "read_file": {}, "edit_file": {}, "ls": {When: func(json.RawMessage) bool { return false }}},
		Model: script.New(
			calls(write("/vault/a", "x")), calls(read("/vault/a"), edit("/missing", "a", "b"), script.Call{Name: "ls", Args: args{"path": "/"}}), done),
	})
	f.prompt("go", paddock.Finished)
	f.wantAudit("call write_file deny", "call read_file deny", "call edit_file allow", "call ls allow")
}

func TestAReadIsWithheldUntilApproved(t *testing.T) {
	grep := script.Call{Name: "grep", Args: args{"pattern": "MARK", "path": "/ws", "output_mode": "content"}}
	for _, call := range []script.Call{read("/ws/hr/pay"), grep, edit("/ws/hr/pay", "guess", "x")} {
		_, mounts := disk(t, map[string]string{"hr/pay": "MARK-1"})
		f := newFixture(t, paddock.Config{
			Mounts: mounts, Permissions: []policy.Rule{rule(policy.Read, policy.Interrupt, "/ws/hr/**")}, Model: script.New(calls(call), done),
		})
		f.prompt("go", paddock.Interrupted)
		f.answer(paddock.Finished, reject)
		if stored, _ := json.Marshal(f.thread()); strings.Contains(string(stored), "MARK-1") {
			t.Fatalf("%s leaked: %s", call.Name, stored)
		}
		f.prompt("again", paddock.Interrupted)
		f.answer(paddock.Finished, approve)
		f.wantResults("!rejected", map[bool]string{true: "!old_string", false: "MARK-1"}[call.Name == "edit_file"])
	}
}

func TestAFileChangedDuringThePauseIsAConflict(t *testing.T) {
	for name, test := range map[string]struct {
		call    script.Call
		touched string
	}{
		"overwritten":        {write("/ws/reports/a", "ours"), "a"},
		"created":            {write("/ws/reports/new", "ours"), "new"},
		"edited":             {edit("/ws/reports/a", "old", "ours"), "a"},
		"added to a folder":  {script.Call{Name: "delete", Args: args{"file_path": "/ws/reports"}}, "new"},
		"no longer the same": {write("/ws/reports/a", "old"), "a"},
	} {
		t.Run(name, func(t *testing.T) {
			dir, mounts := disk(t, map[string]string{"reports/a": "old"})
			f := newFixture(t, paddock.Config{Mounts: mounts, Permissions: reportsNeedApproval, Model: script.New(calls(test.call), done)})
			f.prompt("go", paddock.Interrupted)
			put(t, filepath.Join(dir, "reports", test.touched), "old and theirs")
			f.answer(paddock.Finished, approve)
			f.wantResults("!/ws/reports/" + test.touched)
			f.wantFile("/ws/reports/"+test.touched, "old and theirs")
		})
	}
}

func TestATurnsOwnEditsAreNoConflict(t *testing.T) {
	_, mounts := disk(t, map[string]string{"reports/a": "a=0 b=0 c=0"})
	f := newFixture(t, paddock.Config{Mounts: mounts, Permissions: reportsNeedApproval, Model: script.New(
		calls(edit("/ws/reports/a", "a=0", "a=1"), edit("/ws/reports/a", "b=0", "b=1"), edit("/ws/reports/a", "c=0", "c=1"), edit("/ws/reports/a", "c=1", "c=2")), done,
	)})
	f.prompt("go", paddock.Interrupted)
	// The last edit only makes sense after the third, so it is asked about then.
	f.answer(paddock.Interrupted, approve, reject, approve)
	f.answer(paddock.Finished, approve)
	f.wantFile("/ws/reports/a", "a=1 b=0 c=2")
}

func TestARejectedCallIsNotAskedAgain(t *testing.T) {
	f := newFixture(t, paddock.Config{Permissions: reportsNeedApproval, Model: modelFunc{generate: func(_ context.Context, req *llm.Request, _ func(llm.Delta)) (*llm.Message, error) {
		if len(req.Messages)%4 == 3 { // a success in between does not make it a new call
			return calling(script.Call{Name: "ls", Args: args{"path": "/"}}), nil
		}
		return calling(write("/reports/a", "x")), nil
	}}})
	f.prompt("go", paddock.Interrupted)
	f.answer(paddock.Failed, reject)
	f.wantResults("!not today", "", "!already rejected", "", "!already rejected", "", "!already rejected")
}

func TestANewPromptWithdrawsPendingCalls(t *testing.T) {
	f := newFixture(t, paddock.Config{Permissions: reportsNeedApproval, Model: script.Choose(
		script.Script{When: "file", Steps: []script.Step{calls(write("/reports/a", "x"))}}, script.Script{Steps: []script.Step{done}},
	)})
	pending := f.prompt("file it", paddock.Interrupted).Interrupt
	f.prompt("never mind", paddock.Finished)
	f.wantResults("!withdrawn")
	_, err := f.agent().Resume(t.Context(), paddock.Answer{Thread: threadID, Interrupt: pending.ID, Decisions: []paddock.Decision{approve}})
	wantError(t, err, "not waiting")
}

func TestACustomToolsWritesAreHeldAndItNeverReruns(t *testing.T) {
	for _, decision := range []paddock.Decision{approve, reject} {
		var runs atomic.Int32
		export := tool.Func("export", "Writes files.", func(ctx context.Context, _ struct{}) (string, error) {
			runs.Add(1)
			files := workspace.From(ctx)
			if _, err := files.ReadFile(ctx, "/ws/hr/pay"); err == nil {
				return "", errors.New("a read that cannot pause went through")
			}
			return "EXPORTED", errors.Join(files.WriteFile(ctx, "/ws/free", []byte("1")), files.WriteFile(ctx, "/ws/reports/a", []byte("2")))
		})
		_, mounts := disk(t, map[string]string{"hr/pay": "x"})
		f := newFixture(t, paddock.Config{
			Mounts: mounts, Permissions: append([]policy.Rule{rule(policy.Read, policy.Interrupt, "/ws/hr/**")}, reportsNeedApproval...),
			Tools: []tool.Tool{export}, Model: script.New(calls(script.Call{Name: "export"}), done),
		})
		if action := f.prompt("go", paddock.Interrupted).Interrupt.Actions[0]; !action.Held || !strings.Contains(action.Description, "/ws/reports/a") {
			t.Fatalf("got %+v", action)
		}
		f.wantFile("/ws/free", absent)
		f.answer(paddock.Finished, decision)
		approved := decision.Type == paddock.Approve
		if runs.Load() != 1 || (f.file("/ws/free")+f.file("/ws/reports/a") == "12") != approved || strings.Contains(f.results()[0], "EXPORTED") != approved {
			t.Errorf("after %s it ran %d times, with the result %q", decision.Type, runs.Load(), f.results())
		}
		if !approved {
			f.wantResults("!This call ran")
		}
		f.wantAudit("pause export interrupt", "review export "+string(decision.Type), "call export "+string(decision.Type))
	}
}

func TestAGrantCoversOnlyWhatWasShown(t *testing.T) {
	f := newFixture(t, paddock.Config{Permissions: reportsNeedApproval, Model: script.New(
		calls(write("/reports/a", "1")), calls(write("/reports//a", "2")), calls(write("/reports/b", "3")), done,
	)})
	if grant := f.prompt("go", paddock.Interrupted).Interrupt.Actions[0].Grant; grant != "write_file on /reports/a" {
		t.Fatalf("the grant offered is %q", grant)
	}
	f.answer(paddock.Interrupted, paddock.Decision{Type: paddock.Approve, Remember: true})
	f.wantFile("/reports/a", "2")
	f.answer(paddock.Finished, reject)

	strict := *f
	strict.cfg.Permissions = []policy.Rule{rule(policy.Write, policy.Deny, "/reports/**")}
	strict.prompt("under a deny", paddock.Finished)
	f.wantFile("/reports/a", "2")

	grant := f.thread().Grants[0]
	if used := f.audit()[3]; !strings.Contains(used.Rule, grant.ID) || grant.User != "reviewer" {
		t.Errorf("the grant %+v was audited as %+v", grant, used)
	}
	check(t, f.agent().Revoke(t.Context(), threadID, grant.ID, "reviewer"))
	f.prompt("after revoking", paddock.Interrupted)
	f.wantFile("/reports/a", "2")
}

func TestAnEditedCallOverwritesNothingThatChangedDuringThePause(t *testing.T) {
	for path, want := range map[string]string{"/ws/reports/a": "!/ws/reports/a", "/ws/reports/b": "Wrote"} {
		dir, mounts := disk(t, map[string]string{"reports/a": "old", "reports/b": "old"})
		f := newFixture(t, paddock.Config{Mounts: mounts, Permissions: reportsNeedApproval, Model: script.New(calls(write("/ws/reports/a", "ours")), done)})
		f.prompt("go", paddock.Interrupted)
		put(t, filepath.Join(dir, "reports", "a"), "theirs")
		f.answer(paddock.Finished, paddock.Decision{Type: paddock.Edit, Args: calling(write(path, "edited")).Calls[0].Args})
		f.wantResults(want)
		f.wantFile("/ws/reports/a", "theirs")
	}
}

func TestAnApprovalDoesNotFollowALinkToAnotherFile(t *testing.T) {
	for name, call := range map[string]script.Call{"read": read("/ws/link"), "write": write("/ws/link", "ours")} {
		t.Run(name, func(t *testing.T) {
			dir, mounts := disk(t, map[string]string{"hr/a": "shown", "hr/b": "MARK"})
			point := func(target string) {
				check(t, os.Symlink(target, filepath.Join(dir, "new")))
				check(t, os.Rename(filepath.Join(dir, "new"), filepath.Join(dir, "link")))
			}
			f := newFixture(t, paddock.Config{
				Mounts: mounts, Permissions: []policy.Rule{rule(policy.Read|policy.Write, policy.Interrupt, "/ws/hr/**")}, Model: script.New(calls(call), done),
			})
			point("hr/a")
			first := f.prompt("go", paddock.Interrupted).Interrupt.Actions[0]
			point("hr/b")
			second := f.answer(paddock.Interrupted, paddock.Decision{Type: paddock.Approve, Remember: true}).Interrupt.Actions[0]
			if !strings.Contains(first.Grant, "/ws/hr/a") || !strings.Contains(second.Description, "/ws/hr/b") {
				t.Errorf("asked %+v, then %+v", first, second)
			}
			f.wantResults()
			f.wantFile("/ws/hr/b", "MARK")
			f.answer(paddock.Finished, approve)
		})
	}
}

// A hookedBackend calls its hook whenever a file is looked at.
type hookedBackend struct {
	backend.Backend
	hook func()
}

type hookedFS struct {
	backend.FS
	hook func()
}

func (b *hookedBackend) Open(ctx context.Context, session backend.Session) (backend.FS, error) {
	files, err := b.Backend.Open(ctx, session)
	return hookedFS{files, b.hook}, err
}

func (f hookedFS) Stat(ctx context.Context, name string) (backend.Info, error) {
	f.hook()
	return f.FS.Stat(ctx, name)
}

func TestCancelKeepsApprovedWrites(t *testing.T) {
	export := tool.Func("export", "Writes files.", func(ctx context.Context, _ struct{}) (string, error) {
		files := workspace.From(ctx)
		return "EXPORTED", errors.Join(files.WriteFile(ctx, "/reports/a", []byte("1")), files.WriteFile(ctx, "/reports/b", []byte("2")))
	})
	db := store.Memory()
	reports := &hookedBackend{backend.Store(db, "reports"), func() {}}
	f := newFixture(t, paddock.Config{
		Store: db, Mounts: []backend.Mount{{Path: "/reports", Backend: reports}}, Permissions: reportsNeedApproval,
		Tools: []tool.Tool{export}, Model: script.New(calls(script.Call{Name: "export"}), done),
	})
	pending := f.prompt("go", paddock.Interrupted).Interrupt

	ctx, cancel := context.WithCancel(t.Context())
	reports.hook = cancel
	run, err := f.agent().Resume(ctx, paddock.Answer{Thread: threadID, Interrupt: pending.ID, Decisions: []paddock.Decision{approve}})
	check(t, err)
	f.wait(run, paddock.Cancelled)
	f.wantResults()

	f.prompt("", paddock.Finished)
	f.wantResults("EXPORTED")
	f.wantFile("/reports/b", "2")
}
