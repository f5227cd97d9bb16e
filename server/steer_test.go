package server

import (
	"net/http"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/llm/script"
)

func inMode(mode string) obj { return obj{"configurable": obj{"paddock_mode": mode}} }

func TestARunNamesItsMode(t *testing.T) {
	t.Parallel()
	open := onSQLite(t)
	mark := func(agent *paddock.Config, _ *Config) { agent.Permissions[1].AcceptEdits = true }
	r := newTestServer(t, open, mark)
	r.equal("the files in plan mode", r.wait("t", promptRequest("report", "config", inMode("plan"))).str("files"), "{}")
	r.contains("a typo", r.expect(http.StatusUnprocessableEntity, "POST /threads/t/runs", promptRequest("report", "config", inMode("plna"))).str("detail"), "no mode")
	r.expect(http.StatusUnprocessableEntity, "POST /threads/t/runs", promptRequest("report", "config", inMode("plan"), "context", obj{"paddock_mode": "default"}))
	r.stop()

	r = newTestServer(t, open, mark)
	r.equal("the mode", r.ok("GET /threads/t/state", nil).str("metadata", "mode"), "plan")
	r.equal("the files after a restart", r.wait("t", promptRequest("report", "context", obj{"paddock_mode": 7, "mode": "a client's own"})).str("files"), "{}")
	r.expect(http.StatusNoContent, "POST /paddock/mode?thread=t&mode=default", nil)
	r.equal("what is asked", r.wait("t", promptRequest("twice")).str("__interrupt__", 0, "value", "action_requests", 0, "args", "file_path"), "/reports/a.md")
	last := r.wait("t", resumeRequest(decision("approve"), "context", obj{"paddock_mode": "accept-edits"}))
	r.equal("the second report", last.str("files", "/reports/b.md", "content"), "second")
}

func TestOnlyTheOwnerSteers(t *testing.T) {
	t.Parallel()
	r := newTestServer(t, onSQLite(t), withUsers)
	ann, rev := r.as("ann"), r.as("rae")
	ann.wait("t", promptRequest("twice"))
	rev.expect(http.StatusForbidden, "POST /threads/t/runs", resumeRequest(decision("approve"), "config", inMode("accept-edits")))
	rev.expect(http.StatusForbidden, "POST /paddock/mode?thread=t&mode=accept-edits", nil)
	rev.expect(http.StatusForbidden, "POST /paddock/send?thread=t", obj{"text": "hello"})
}

func TestAMessageAndAModeReachARunFromAnyInstance(t *testing.T) {
	t.Parallel()
	open := onSQLite(t)
	r := newTestServer(t, open)
	run := r.start("t", promptRequest("hold"))
	<-r.held
	other := newTestServer(t, open)
	r.waitUntil("the run takes the message", func() bool {
		status, _, _ := r.try("POST /paddock/send?thread=t", obj{"text": "first"})
		return status < http.StatusMultipleChoices
	})
	other.expect(http.StatusNoContent, "POST /paddock/send?thread=t", obj{"text": "report"})
	other.contains("a refusal", other.expect(http.StatusUnprocessableEntity, "POST /paddock/send?thread=t", obj{"text": " "}).str("detail"), "empty")
	other.expect(http.StatusNoContent, "POST /paddock/mode?thread=t&mode=plan", nil)
	r.release()
	last := r.ok("GET "+run+"/join", nil)
	r.contains("the prompts", r.prompts("t"), "first")
	r.contains("the prompts", r.prompts("t"), "report")
	r.contains("the last call's result", last.str("messages", -2, "content"), "plan mode")
	r.expect(http.StatusConflict, "POST /paddock/send?thread=t", obj{"text": "late"})
}

func TestAClientAnswersAQuestion(t *testing.T) {
	t.Parallel()
	r := newTestServer(t, onSQLite(t), func(agent *paddock.Config, _ *Config) {
		agent.AskUser, agent.Model = true, script.New(callStep("ask_user", obj{"question": "Which?", "options": []string{"red", "blue"}}), script.Step{Text: "Thanks."})
	})
	asked := r.wait("t", promptRequest("go")).at("__interrupt__", 0, "value")
	r.equal("the question", asked.str("action_requests", 0, "description")+asked.str("action_requests", 0, "options"), `Which?["red","blue"]`)
	r.equal("the decisions", asked.str("review_configs", 0, "allowed_decisions"), `["respond","reject"]`)
	r.expect(http.StatusUnprocessableEntity, "POST /threads/t/runs", resumeRequest(decision("approve")))
	r.equal("the result", r.wait("t", resumeRequest(obj{"decisions": []obj{{"type": "respond", "message": "red"}}})).str("messages", -2, "content"), "red")
}
