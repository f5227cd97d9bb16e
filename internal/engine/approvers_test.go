package engine_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/policy"
)

func approvedBy(count int, path string, users ...string) policy.Rule {
	r := rule(policy.Write, policy.Interrupt, path)
	r.Approvers = &policy.Approvers{Users: users, Count: count}
	return r
}

// deployNeedsTwo also names ann, who asks for everything.
var deployNeedsTwo = approvedBy(2, "/ws/deploy/**", "ann", "bob", "cat")

// newTeam returns a fixture with a disk, and the disk's folder.
func newTeam(t *testing.T, files map[string]string, rules []policy.Rule, steps ...script.Step) (*fixture, string) {
	dir, mounts := disk(t, files)
	return newFixture(t, paddock.Config{Mounts: mounts, Permissions: rules, Model: script.New(append(steps, done)...)}), dir
}

func (f *fixture) annAsks() *paddock.Interrupt {
	f.Helper()
	return f.wait(f.start(paddock.Request{Sender: "ann", Prompt: "go"}), paddock.Interrupted).Interrupt
}

func (f *fixture) resumeAs(user string, decisions ...paddock.Decision) (*paddock.Run, error) {
	return f.agent().Resume(f.Context(), paddock.Answer{Thread: threadID, Interrupt: f.thread().Interrupt.ID, Decisions: decisions, User: user})
}

func (f *fixture) vote(user string, want paddock.RunStatus, decisions ...paddock.Decision) *paddock.Interrupt {
	f.Helper()
	run, err := f.resumeAs(user, decisions...)
	check(f, err)
	return f.wait(run, want).Interrupt
}

// refused checks that an answer is refused, and that nothing of it is stored.
func (f *fixture) refused(user, why string, decisions ...paddock.Decision) {
	f.Helper()
	before := f.thread().Checkpoint
	_, err := f.resumeAs(user, decisions...)
	if wantError(f, err, why); !errors.Is(err, paddock.ErrInvalid) || f.thread().Checkpoint != before {
		f.Errorf("%s's answer gave %v, and moved the thread from %d to %d", user, err, before, f.thread().Checkpoint)
	}
}

func (f *fixture) wantReviews(want ...string) {
	f.Helper()
	var got []string
	for _, record := range f.audit() {
		if record.Event == audit.Review {
			got = append(got, strings.TrimSpace(record.User+" "+record.Decision+" "+record.Outcome))
		}
	}
	if !slices.Equal(got, want) {
		f.Errorf("the reviews are %q, want %q", got, want)
	}
}

func TestAQuorumIsOfDistinctApproversWhoDidNotAsk(t *testing.T) {
	f, _ := newTeam(t, nil, []policy.Rule{deployNeedsTwo}, calls(write("/ws/deploy/a", "new")))
	first := f.annAsks()
	f.refused("ann", "asked for this call", approve)
	for _, stranger := range []string{"eve", "Bob", ""} {
		f.refused(stranger, "not one of this call's approvers", approve)
		f.refused(stranger, "not one of this call's approvers", reject)
	}
	f.refused("bob", "not one of", editTo("/ws/deploy/a", "mine"))
	f.refused("ann", "not one of", paddock.Decision{Type: paddock.Respond, Message: "done"})
	f.refused("bob", "remember", paddock.Decision{Type: paddock.Approve, Remember: true})

	after := f.vote("bob", paddock.Interrupted, approve)
	if after.ID != first.ID || !slices.Equal(after.Quorums[0].Approved, []string{"bob"}) || f.thread().Status != paddock.ThreadInterrupted {
		t.Errorf("after one vote the interrupt is %+v, and was %s", after, first.ID)
	}
	for user, want := range map[string]int{"ann": 1, "bob": 1, "cat": 2, "eve": 0} {
		if allowed := after.For(user, policy.Groups{}).Actions[0].Allowed; len(allowed) != want {
			t.Errorf("%s is offered %v", user, allowed)
		}
	}
	f.refused("bob", "already", approve)
	f.wait(f.start(paddock.Request{}), paddock.Interrupted)
	f.wantFile("/ws/deploy/a", absent)
	f.vote("cat", paddock.Finished, approve)
	f.wantFile("/ws/deploy/a", "new")
	f.wantReviews("bob approve waiting", "cat approve")
}

func TestOneRejectionEndsAVote(t *testing.T) {
	for _, user := range []string{"ann", "bob", "cat"} {
		f, _ := newTeam(t, nil, []policy.Rule{deployNeedsTwo}, calls(write("/ws/deploy/a", "new")))
		f.annAsks()
		f.vote("bob", paddock.Interrupted, approve)
		f.vote(user, paddock.Finished, reject)
		f.wantFile("/ws/deploy/a", absent)
	}
}

func TestEveryRuleNeedsItsOwnQuorum(t *testing.T) {
	byBob, byCat := approvedBy(1, "/ws/d/bob/**", "bob"), approvedBy(1, "/ws/d/cat/**", "cat")
	files := map[string]string{"d/a": "plain", "d/bob/f": "old", "d/cat/g": "old"}
	for name, arrange := range map[string]func(f *fixture, dir string) script.Call{
		"two paths": func(*fixture, string) script.Call {
			return script.Call{Name: "delete", Args: args{"file_path": "/ws/d"}}
		},
		"a symbolic link": func(f *fixture, dir string) script.Call {
			check(f, os.Symlink("../bob/f", filepath.Join(dir, "d/cat/link")))
			return write("/ws/d/cat/link", "new")
		},
		"a hard link": func(f *fixture, dir string) script.Call {
			check(f, os.Link(filepath.Join(dir, "d/bob/f"), filepath.Join(dir, "d/cat/same")))
			return write("/ws/d/bob/f", "new")
		},
		"a layer": func(f *fixture, _ string) script.Call {
			f.cfg.Layers = []paddock.Layer{{Name: "managed.yaml", Permissions: []policy.Rule{approvedBy(1, "/**/bob/**", "cat")}}}
			return write("/ws/d/bob/f", "new")
		},
		"a subagent": func(f *fixture, _ string) script.Call {
			f.cfg.Subagents = []paddock.Subagent{{
				Name: "helper", Description: "Helps.", Model: script.New(calls(write("/ws/d/bob/f", "new")), done),
				Permissions: []policy.Rule{approvedBy(1, "/ws/**", "cat")},
			}}
			return task("helper", "go")
		},
	} {
		t.Run(name, func(t *testing.T) {
			f, dir := newTeam(t, files, []policy.Rule{rule(policy.Write, policy.Interrupt, "/ws/d/a"), byBob, byCat})
			f.cfg.InterruptOn = map[string]paddock.Review{"write_file": {}, "delete": {}}
			f.cfg.Model = script.New(calls(arrange(f, dir)), done)
			if quorums := f.annAsks().Quorums; len(quorums) != 2 {
				t.Fatalf("the quorums are %+v", quorums)
			}
			f.vote("bob", paddock.Interrupted, approve)
			f.wantFile("/ws/d/bob/f", "old")
			f.vote("cat", paddock.Finished, approve)
			if f.file("/ws/d/bob/f") == "old" {
				t.Errorf("nothing changed: %q", f.results())
			}
		})
	}
}

func TestCallsWithDifferentApproversWaitSeparately(t *testing.T) {
	f, _ := newTeam(t, nil, append([]policy.Rule{deployNeedsTwo}, reportsNeedApproval...),
		calls(write("/ws/deploy/a", "a"), write("/ws/deploy/b", "b"), write("/ws/reports/c", "c")))
	if actions := f.annAsks().Actions; len(actions) != 2 {
		t.Fatalf("the first interrupt has %d actions", len(actions))
	}
	f.refused("bob", "all at once", approve)
	if rest := f.vote("bob", paddock.Interrupted, approve, reject); len(rest.Actions) != 1 || len(rest.Quorums[0].Approved) != 1 {
		t.Fatalf("after a vote and a rejection, the interrupt is %+v", rest)
	}
	f.vote("cat", paddock.Interrupted, approve)
	f.vote("ann", paddock.Finished, approve)
	f.wantFile("/ws/deploy/a", "a")
	f.wantFile("/ws/deploy/b", absent)
	f.wantFile("/ws/reports/c", "c")
}

func TestAnEditOntoThePathWaitsForApproversOtherThanItsAuthor(t *testing.T) {
	f, _ := newTeam(t, nil, append([]policy.Rule{approvedBy(1, "/ws/deploy/**", "bob", "cat")}, reportsNeedApproval...), calls(write("/ws/reports/a", "draft")))
	f.annAsks()
	f.vote("bob", paddock.Interrupted, editTo("/ws/deploy/a", "bob's"))
	f.refused("bob", "asked for this call", approve)
	f.wantFile("/ws/deploy/a", absent)
	f.vote("cat", paddock.Finished, approve)
	f.wantFile("/ws/deploy/a", "bob's")
}

func TestAGrantDoesNotCoverApprovers(t *testing.T) {
	f, _ := newTeam(t, nil, reportsNeedApproval, calls(write("/ws/reports/a", "1")), calls(write("/ws/reports/b", "b")), calls(write("/ws/reports/a", "2")))
	f.annAsks()
	f.vote("ann", paddock.Interrupted, paddock.Decision{Type: paddock.Approve, Remember: true})
	f.cfg.Permissions = append([]policy.Rule{approvedBy(1, "/ws/reports/a", "bob")}, reportsNeedApproval...)
	if action := f.vote("ann", paddock.Interrupted, approve).Actions[0]; action.Grant != "" {
		t.Errorf("the grant %q is offered", action.Grant)
	}
	f.wantFile("/ws/reports/a", "1")
}

func TestRulesThatChangeDuringAPauseFailClosed(t *testing.T) {
	for name, call := range map[string]script.Call{"file tool": write("/ws/deploy/a", "new"), "held command": execute("printf new > deploy/a")} {
		t.Run(name, func(t *testing.T) {
			f, _ := newTeam(t, map[string]string{"deploy/a": "old"}, []policy.Rule{rule(policy.Write, policy.Interrupt, "/ws/deploy/**")}, calls(call))
			if call.Name == "execute" {
				f.cfg.Sandbox = needSandbox(t)
			}
			f.annAsks()
			f.cfg.Permissions = []policy.Rule{approvedBy(1, "/ws/deploy/**", "dan")}
			f.vote("ann", paddock.Interrupted, approve)
			f.cfg.Permissions = []policy.Rule{deployNeedsTwo}
			f.vote("dan", paddock.Interrupted, approve)
			f.cfg.Permissions = nil
			f.refused("ann", "asked for this call", approve)
			f.vote("bob", paddock.Interrupted, approve)
			f.wantFile("/ws/deploy/a", "old")
			f.vote("cat", paddock.Finished, approve)
			f.wantFile("/ws/deploy/a", "new")
		})
	}
}

func TestHeldWritesNeedTheirApproversWhateverElseAsks(t *testing.T) {
	for name, command := range map[string]string{
		"a git hook":        "mkdir -p .git/hooks app/deploy; echo x > .git/hooks/pre-push; echo new > app/deploy/a",
		"a link in the way": "mkdir -p other/deploy; echo new > other/deploy/a; ln -s other app",
	} {
		t.Run(name, func(t *testing.T) {
			f, _ := newTeam(t, nil, []policy.Rule{approvedBy(1, "/ws/app/deploy/**", "bob")}, calls(execute(command)))
			f.cfg.Sandbox, f.cfg.InterruptOn = needSandbox(t), map[string]paddock.Review{"execute": {}}
			f.annAsks()
			f.vote("ann", paddock.Interrupted, approve)
			f.refused("ann", "asked for this call", approve)
			f.wantFile("/ws/app/deploy/a", absent)
			f.vote("bob", paddock.Finished, approve)
			f.wantFile("/ws/app/deploy/a", "new\n")
		})
	}
}

func TestABranchDiscardsVotesAndKeepsRequesters(t *testing.T) {
	f, _ := newTeam(t, nil, []policy.Rule{approvedBy(2, "/ws/deploy/**", "ann", "bob", "cat", "dan")}, calls(write("/ws/deploy/a", "new")))
	f.annAsks()
	paused := f.thread().Checkpoint
	f.vote("bob", paddock.Interrupted, approve)
	again := f.wait(f.start(paddock.Request{Sender: "dan", From: paused}), paddock.Interrupted).Interrupt
	if len(again.Quorums[0].Approved) != 0 || !slices.Equal(again.Requesters, []string{"ann", "dan", "operator"}) {
		t.Errorf("after a branch the interrupt is %+v", again)
	}
}

func TestAnExpiredCallIsRejected(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		expiring := rule(policy.Write, policy.Interrupt, "/deploy/**")
		expiring.Approvers = &policy.Approvers{Users: []string{"bob", "cat"}, Count: 2, Expires: time.Hour}
		f := newFixture(t, paddock.Config{Permissions: []policy.Rule{expiring}, Model: script.New(calls(write("/deploy/a", "new")), done)})
		f.annAsks()
		time.Sleep(59 * time.Minute)
		f.vote("bob", paddock.Interrupted, approve)
		time.Sleep(time.Minute)
		f.refused("cat", "time to approve this call ended", approve)
		f.wait(f.start(paddock.Request{}), paddock.Finished)
		f.wantFile("/deploy/a", absent)
		f.wantResults("!not approved in time")
		f.wantReviews("bob approve waiting", "paddock reject")
	})
}

func TestAPersonCannotChangeThePathThemselves(t *testing.T) {
	f, dir := newTeam(t, map[string]string{"deploy/a": "old"}, []policy.Rule{approvedBy(1, "/ws/deploy/**", "bob")}, calls(write("/ws/deploy/a", "new")))
	check(t, os.Symlink("deploy", filepath.Join(dir, "link")))
	f.annAsks()
	f.vote("bob", paddock.Finished, approve)
	wantRefusal := func(err error) {
		t.Helper()
		if wantError(t, err, "names approvers"); !errors.Is(err, fs.ErrPermission) {
			t.Errorf("%v is not a denial", err)
		}
	}
	for path, content := range map[string][]byte{"/ws/deploy/a": []byte("x"), "/ws/link/b": []byte("x"), "/ws/deploy": nil} {
		_, err := f.agent().Update(t.Context(), paddock.Update{Thread: threadID, Files: map[string][]byte{path: content, "/ws/free": []byte("x")}})
		wantRefusal(err)
	}
	_, err := f.agent().Undo(t.Context(), threadID, "ann")
	wantRefusal(err)
	f.wantFile("/ws/deploy/a", "new")
	f.wantFile("/ws/free", absent)

	guarded := f.cfg.Permissions
	f.cfg.Permissions = nil
	_, err = f.agent().Undo(t.Context(), threadID, "ann")
	check(t, err)
	f.cfg.Permissions = guarded
	_, err = f.agent().Redo(t.Context(), threadID, "ann")
	wantRefusal(err)
	f.wantFile("/ws/deploy/a", "old")
}

func TestReadsNeedTheirApprovers(t *testing.T) {
	private := approvedBy(1, "/ws/hr/pay", "bob")
	private.Ops = policy.Read
	rules := []policy.Rule{private, rule(policy.Read, policy.Interrupt, "/ws/hr/**")}
	for _, call := range []script.Call{read("/ws/hr/pay"), edit("/ws/hr/pay", "salary", "salary!"), {Name: "grep", Args: args{"pattern": "a", "path": "/ws"}}} {
		f, _ := newTeam(t, map[string]string{"hr/a": "a", "hr/pay": "salary\n"}, rules, calls(call))
		changes := f.annAsks().Actions[0].Changes
		f.refused("ann", "asked for this call", approve)
		for _, user := range []string{"ann", "bob"} {
			files, err := f.agent().Workspace(t.Context(), threadID, "")
			check(t, err)
			files.ShowTo(user, policy.Groups{})
			_, err = files.Open(t.Context(), "/ws/hr/pay")
			if wantError(t, err, "names approvers"); changes != nil {
				if diff, err := files.Diff(t.Context(), changes.Preview[0]); err != nil || strings.Contains(diff, "salary") != (user == "bob") {
					t.Errorf("%s sees %q (%v)", user, diff, err)
				}
			}
			check(t, files.Close())
		}
		f.vote("bob", paddock.Finished, approve)
		if results := f.results(); strings.HasPrefix(results[0], "!") {
			t.Errorf("the approved %s gave %q", call.Name, results)
		}
	}
}
