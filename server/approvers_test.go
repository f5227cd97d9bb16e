package server

import (
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/policy"
)

// withApprovers makes /reports/a.md and a shared file wait for two of bob and the group sre, to which ann and cat belong.
func withApprovers(expires time.Duration) func(*paddock.Config, *Config) {
	return func(agent *paddock.Config, cfg *Config) {
		withUsers(agent, cfg)
		sre := policy.GroupsOf("sre", "staff")
		cfg.Keys[0].Groups = sre
		cfg.Keys = append(cfg.Keys, Key{Secret: secretOf("cat"), User: "cat", Groups: sre}, Key{Secret: secretOf("eve"), User: "eve", Groups: policy.GroupsOf("staff")})
		agent.Permissions = slices.Insert(agent.Permissions, 0, policy.Rule{
			Ops: policy.Write, Paths: []string{"/reports/a.md", "/team/deploy/**"}, Mode: policy.Interrupt,
			Approvers: &policy.Approvers{Users: []string{"bob"}, Groups: []string{"sre"}, Count: 2, Expires: expires},
		})
	}
}

func (r *testServer) reviews(thread string) (users []string) {
	for _, record := range r.records(thread) {
		if record.Event == audit.Review {
			users = append(users, record.User+" "+record.Decision)
		}
	}
	return users
}

func TestApproversVoteAcrossARestart(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, open opener) {
		r := newTestServer(t, open, withApprovers(time.Hour))
		approve, inbox := resumeRequest(decision("approve")), obj{"status": "interrupted"}
		request := r.as("ann").wait("t", promptRequest("twice")).at("__interrupt__", 0, "value", "action_requests", 0)
		r.contains("the description", request.str("description"), "Approvals: 0 of 2, from bob, the group sre")
		for user, want := range map[string]string{"bob": "t", "cat": "t", "rae": "t", "eve": "", "operator": ""} {
			r.equal(user+"'s inbox", r.as(user).ok("POST /threads/search", inbox).each("thread_id"), want)
			r.equal(user+"'s list", r.as(user).ok("GET /paddock/threads", nil).at("items").each("thread_id"), want)
		}
		diff := "GET /paddock/diff?thread=t&path=/reports/a.md&set=" + request.str("changes", "id")
		r.contains("the diff", r.as("cat").ok(diff, nil).String(), "first")
		r.as("eve").expect(http.StatusNotFound, diff, nil)
		for user, status := range map[string]int{"ann": http.StatusForbidden, "rae": http.StatusForbidden, "eve": http.StatusNotFound} {
			r.as(user).expect(status, "POST /threads/t/runs", approve)
		}
		r.as("rae").expect(http.StatusForbidden, "POST /threads/t/runs", resumeRequest(decision("reject")))
		r.as("cat").expect(http.StatusForbidden, "POST /threads/t/runs", promptRequest("hello"))
		r.equal("the votes", r.as("cat").wait("t", approve).str("__interrupt__", 0, "value", "action_requests", 0, "approvers", 0, "approved", 0), "cat")
		r.stop()

		r = newTestServer(t, open, withApprovers(time.Hour))
		r.as("cat").expect(http.StatusUnprocessableEntity, "POST /threads/t/runs", approve)
		r.equal("the file", r.as("bob").wait("t", approve).str("files", "/reports/a.md", "content"), "first")
		// The next call names no approvers, so it is the owner's to answer.
		r.as("bob").expect(http.StatusForbidden, "POST /threads/t/runs", approve)
		r.as("cat").expect(http.StatusNotFound, "GET /threads/t", nil)
		if got := r.reviews("t"); !slices.Equal(got, []string{"cat approve", "bob approve"}) {
			t.Errorf("the reviews are %q", got)
		}
	})
}

func TestSimultaneousVotesEachCountOnce(t *testing.T) {
	t.Parallel()
	r := newTestServer(t, onSQLite(t), withApprovers(0))
	id := r.as("ann").wait("t", promptRequest("report")).str("__interrupt__", 0, "id")
	var voters sync.WaitGroup
	for _, user := range slices.Repeat([]string{"bob", "cat"}, 5) {
		voters.Go(func() { r.as(user).try("POST /threads/t/runs/wait", resumeRequest(obj{id: decision("approve")})) })
	}
	voters.Wait()
	r.equal("the file", r.as("ann").values("t").str("files", "/reports/a.md", "content"), "first")
	if got := slices.Sorted(slices.Values(r.reviews("t"))); !slices.Equal(got, []string{"bob approve", "cat approve"}) {
		t.Errorf("the reviews are %q", got)
	}
}

func TestTheOwnerOfACopyOrACronCannotApprove(t *testing.T) {
	t.Parallel()
	r := newTestServer(t, onSQLite(t), withApprovers(0))
	ann, approve := r.as("ann"), resumeRequest(decision("approve"))
	ann.ok("POST /threads", obj{"thread_id": "t"})
	ann.ok("POST /threads/t/runs/crons", promptRequest("report", "schedule", "0 9 29 2 *"))
	r.exec(`UPDATE server_crons SET due = 1`)
	r.waitUntil("the cron's run has paused", func() bool { return ann.ok("GET /threads/t", nil).str("status") == "interrupted" })
	ann.expect(http.StatusForbidden, "POST /threads/t/runs", approve)
	r.as("bob").wait("t", approve)

	copied := ann.ok("POST /threads/t/copy", nil).str("thread_id")
	ann.wait(copied, obj{"assistant_id": "desk"})
	ann.expect(http.StatusForbidden, "POST /threads/"+copied+"/runs", approve)
	r.contains("the copy after one vote", r.as("cat").wait(copied, approve).str("__interrupt__"), "Approvals: 1 of 2")
}

func TestNoRouteSavesAPathThatHasApprovers(t *testing.T) {
	t.Parallel()
	r := newTestServer(t, onSQLite(t), withApprovers(0), func(agent *paddock.Config, _ *Config) {
		agent.Mounts = append(agent.Mounts, backend.Mount{Path: "/team/deploy/also", Backend: backend.UserStore(agent.Store, "mine")})
	})
	ann, files := r.as("ann"), obj{"files": obj{"/team/deploy/a": "x"}}
	ann.ok("POST /threads", obj{"thread_id": "t"})
	item := func(namespace, key string) obj {
		return obj{"namespace": []string{namespace}, "key": key, "value": obj{"content": "x"}}
	}
	ann.expect(http.StatusForbidden, "POST /threads/t/state", obj{"values": files})
	ann.expect(http.StatusForbidden, "PUT /paddock/file?thread=t&path=/team/deploy/a", "x")
	ann.expect(http.StatusForbidden, "PUT /store/items", item("team", "deploy/a"))
	ann.expect(http.StatusForbidden, "PUT /store/items", item("mine", "a"))
	run := ann.start("t", request("input", files, nil))
	ann.try("GET "+run+"/join", nil)
	r.contains("the run's error", ann.ok("GET "+run, nil).str("error"), "names approvers")
	ann.expect(http.StatusNotFound, "GET /paddock/file?path=/team/deploy/a", nil)
}

func TestTheServerRejectsExpiredCalls(t *testing.T) {
	t.Parallel()
	open := onSQLite(t)
	r := newTestServer(t, open, withApprovers(time.Millisecond))
	newTestServer(t, open, withApprovers(time.Millisecond))
	ann := r.as("ann")
	ann.start("t", promptRequest("report"))
	r.waitUntil("the call is rejected", func() bool { return len(r.reviews("t")) > 0 && ann.ok("GET /threads/t", nil).str("status") == "idle" })
	r.contains("the result", ann.values("t").str("messages"), "not approved in time")
	if got := r.reviews("t"); !slices.Equal(got, []string{"paddock reject"}) {
		t.Errorf("the reviews are %q", got)
	}
}
