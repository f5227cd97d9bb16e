package server

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/llm/script"
)

func TestWritesShowInValuesOnEveryBackend(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"state", "disk", "store"} {
		t.Run(kind, func(t *testing.T) {
			r := newTestServer(t, onSQLite(t), func(agent *paddock.Config, _ *Config) {
				root := map[string]backend.Backend{"state": backend.State(), "disk": backend.Disk(t.TempDir()), "store": backend.Store(agent.Store, "team")}
				agent.Mounts = []backend.Mount{{Path: "/", Backend: root[kind]}}
			})
			before := r.stream("POST /threads/t/runs/stream", promptRequest("report"))
			paused := before.of("values").at(-1)
			r.equal("first and last events", before[0].event+" "+before[len(before)-1].data.str("status"), "metadata success")
			r.equal("the note", paused.str("files", "/notes/a.md", "content"), "note")
			r.equal("the report before review", paused.str("files", "/reports/a.md"), "null")
			r.equal("what is asked", paused.str("__interrupt__", 0, "value", "action_requests", 0, "args", "file_path"), "/reports/a.md")
			r.equal("the state's interrupt", r.ok("GET /threads/t/state", nil).str("tasks", 0, "interrupts"), paused.str("__interrupt__"))
			r.equal("the status", r.status("/threads/t"), "interrupted")

			last := r.stream("POST /threads/t/runs/stream", resumeRequest(decision("approve"))).of("values").at(-1)
			r.equal("the report", last.str("files", "/reports/a.md", "content"), "first")
			r.equal("streamed and stored messages", last.str("messages"), r.values("t").str("messages"))
			r.contains("the verdict", last.str("messages", -2, "additional_kwargs", "verdict", "rule"), "/reports/**")
			r.equal("the status", r.status("/threads/t"), "idle")
		})
	}
}

var badResumes = []string{
	`[{"type":"approve"}]`, `"approve"`, `true`, `7`, `{}`, `[]`, `{"type":"approve"}`, `{"decisions":[]}`, `{"decisions":null}`,
	`{"decisions":{"type":"approve"}}`, `{"decisions":["approve"]}`, `{"decisions":[null]}`, `{"decisions":[{"type":"accept"}]}`,
	`{"decisions":[{"type":"approve"},{"type":"approve"}]}`, `{"0123456789abcdef0123456789abcdef":{"decisions":[{"type":"approve"}]}}`,
	`{"":{"decisions":[{"type":"approve"}]}}`, `{"interrupt_id":"stale","decisions":[{"type":"approve"}]}`,
	`{"stale":{"decisions":[{"type":"reject"}]},"decisions":[{"type":"approve"}]}`,
}

func TestBadResumeIsRefusedAndTheThreadStaysPaused(t *testing.T) {
	t.Parallel()
	r := newTestServer(t, onSQLite(t))
	id := r.wait("t", promptRequest("report")).str("__interrupt__", 0, "id")
	paused := r.ok("GET /threads/t/state", nil).String()
	for _, resume := range badResumes {
		for _, route := range []string{"runs", "runs/stream", "runs/wait"} {
			detail := r.expect(http.StatusUnprocessableEntity, "POST /threads/t/"+route, resumeRequest(json.RawMessage(resume))).str("detail")
			r.contains(resume, detail, `{"decisions": [{"type": "approve"}]}`)
		}
	}
	for _, command := range []any{decision("approve"), obj{id: decision("approve")}, []obj{{"type": "approve"}}, "approve"} {
		detail := r.expect(http.StatusUnprocessableEntity, "POST /threads/t/runs", request("command", command, nil)).str("detail")
		r.contains("an answer that is not under resume", detail, `{"resume": {"decisions": [{"type": "approve"}]}}`)
	}
	r.equal("the state", r.ok("GET /threads/t/state", nil).String(), paused)

	edit := obj{"type": "edit", "edited_action": obj{"name": "write_file", "args": obj{"file_path": "/reports/a.md", "content": "edited"}}}
	r.equal("the report", r.wait("t", resumeRequest(obj{id: obj{"decisions": []obj{edit}}})).str("files", "/reports/a.md", "content"), "edited")
	r.expect(http.StatusUnprocessableEntity, "POST /threads/t/runs", resumeRequest(obj{id: decision("approve")}))
}

// FuzzResume checks that an answer is either refused with nothing changed, or runs successfully.
func FuzzResume(f *testing.F) {
	for _, seed := range append([]string{
		`{"decisions":[{"type":"approve"}]}`, `{"decisions":[{"type":"reject","message":"no\u0000"}]}`, `{"decisions":[{"type":"respond","message":"x"}]}`,
		`{"decisions":[{"type":"edit","editedAction":{"name":"nothing","args":{}}}]}`, `{"decisions":[{"type":"edit"}]}`,
		`{"decisions":[{"type":"approve","remember":true}]}`, `{"a":{},"b":{}}`, `{"decisions":[{"type":"approve"`, "\xff",
	}, badResumes...) {
		f.Add(seed)
	}
	shared, thread, fresh := newTestServer(f, onSQLite(f)), "", 0
	f.Fuzz(func(t *testing.T, resume string) {
		r := *shared
		if r.t = t; thread == "" {
			fresh++
			thread = fmt.Sprint(fresh)
			r.wait(thread, promptRequest("report"))
		}
		before := r.ok("GET /threads/"+thread+"/state", nil).String()
		switch status, _, answer := r.try("POST /threads/"+thread+"/runs/wait", `{"assistant_id":"desk","command":{"resume":`+resume+`}}`); status {
		case http.StatusOK:
			thread = ""
			r.equal("the run's error", answer.str("__error__"), "null")
		case http.StatusUnprocessableEntity:
			r.equal("the state", r.ok("GET /threads/"+thread+"/state", nil).String(), before)
		default:
			t.Errorf("status %d: %s", status, answer)
		}
	})
}

func TestRepeatedAnswerApprovesNothingUnseen(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, open opener) {
		a, b := newTestServer(t, open), newTestServer(t, open)
		first := a.wait("t", promptRequest("twice")).str("__interrupt__", 0, "id")
		seen := a.ok("GET /threads/t/state", nil).at("checkpoint").value

		statuses := make([]int, 6)
		var clicks sync.WaitGroup
		for i := range statuses {
			clicks.Go(func() {
				statuses[i], _, _ = []*testServer{a, b}[i%2].try("POST /threads/t/runs/wait", resumeRequest(decision("approve"), "checkpoint", seen, "multitask_strategy", "rollback"))
			})
		}
		clicks.Wait()
		slices.Sort(statuses)
		a.equal("the statuses", fmt.Sprint(statuses), "[200 422 422 422 422 422]")
		a.expect(http.StatusUnprocessableEntity, "POST /threads/t/runs", resumeRequest(obj{first: decision("approve")}))
		a.equal("the first report", a.values("t").str("files", "/reports/a.md", "content"), "first")
		a.equal("the second report", a.values("t").str("files", "/reports/b.md"), "null")
		a.equal("the status", b.status("/threads/t"), "interrupted")
	})
}

func TestAmbiguousApprovalIsRefused(t *testing.T) {
	t.Parallel()
	r := newTestServer(t, onSQLite(t), func(agent *paddock.Config, _ *Config) {
		agent.Model = script.New(script.Step{Calls: slices.Concat(writeStep("/reports/a.md", "a").Calls, writeStep("/reports/b.md", "b").Calls)})
	})
	for thread, answer := range map[string]func(id string, seen any) obj{
		"named":         func(id string, seen any) obj { return resumeRequest(obj{id: decision("approve")}, "checkpoint", seen) },
		"no-checkpoint": func(string, any) obj { return resumeRequest(decision("approve")) },
	} {
		id := r.wait(thread, promptRequest("go")).str("__interrupt__", 0, "id")
		seen := r.ok("GET /threads/"+thread+"/state", nil).at("checkpoint").value
		refusal := r.expect(http.StatusUnprocessableEntity, "POST /threads/"+thread+"/runs", resumeRequest(decision("approve"), "checkpoint", seen))
		r.contains("the refusal", refusal.str("detail"), "send 2 decisions")
		last := r.wait(thread, answer(id, seen))
		r.equal("the first report", last.str("files", "/reports/a.md", "content"), "a")
		r.equal("what waits", last.at("__interrupt__", 0, "value", "action_requests").each("args", "file_path"), "/reports/b.md")
	}
}

func TestDoubleClickCannotAnswerTheNextInterrupt(t *testing.T) {
	t.Parallel()
	r := newTestServer(t, onSQLite(t))
	r.wait("t", promptRequest("twice"))
	r.wait("t", resumeRequest(decision("approve")))
	runs, err := r.server.queue.Runs(t.Context(), "t", "", 0, 1)
	if err != nil {
		t.Fatal(err)
	}
	if took := runs[0].Updated.Sub(runs[0].Created); took < doubleClick {
		t.Errorf("the next interrupt could be answered %v after the first", took)
	}

	// While any run is unfinished, an answer that names no interrupt has none to apply to.
	r.exec(`UPDATE server_runs SET status = 'running', due = 9000000000000000, worker = '' WHERE interrupt <> ''`)
	r.expect(http.StatusUnprocessableEntity, "POST /threads/t/runs", resumeRequest(decision("approve")))
	r.equal("what shows", r.ok("GET /threads/t/state", nil).str("interrupts"), "[]")
}

func TestPauseSurvivesARestartAndRequestsCannotLoosenRules(t *testing.T) {
	t.Parallel()
	open := onSQLite(t)
	r := newTestServer(t, open)
	loose := obj{"interruptOn": obj{}, "permissions": []any{}}
	r.wait("t", promptRequest("report", "context", loose, "config", obj{"configurable": loose}))
	r.stop()

	r = newTestServer(t, open)
	r.equal("the status", r.status("/threads/t"), "interrupted")
	last := r.wait("t", resumeRequest(decision("reject")))
	r.equal("the report", last.str("files", "/reports/a.md"), "null")
	r.equal("the result", last.str("messages", -2, "status"), "error")
}
