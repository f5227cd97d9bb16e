package server

import (
	"net/http"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/policy"
)

func TestUITimeline(t *testing.T) {
	t.Parallel()
	done := script.Step{Text: "Done."}
	r := newTestServer(t, onSQLite(t), func(agent *paddock.Config, _ *Config) {
		agent.Permissions = []policy.Rule{{Ops: policy.Read, Paths: []string{"/hidden"}, Mode: policy.Deny}}
		agent.Model = script.Choose(
			script.Script{When: "first", Steps: []script.Step{writeStep("/deep/er/a", "a"), writeStep("/hidden", "h"), writeStep("/b", "b"), done}},
			script.Script{When: "third", Steps: []script.Step{writeStep("/c", "c"), done}},
			script.Script{Steps: []script.Step{done}},
		)
	})
	for _, prompt := range []string{"first", "second", "third"} {
		r.wait("t", promptRequest(prompt))
	}
	r.expect(http.StatusNoContent, "PUT /paddock/file?thread=t&path=/mine", "mine")
	steps := func() doc { return r.ok("GET /paddock/timeline?thread=t", nil).at("items") }
	r.equal("the steps", steps().each("turn")+" "+steps().each("prompt")+" "+steps().each("saved"), "0,3,1 ,third,first true,false,false")
	r.equal("the first turn", steps().str(2, "added")+steps().str(2, "paths"), `2["/b","/deep/er/a"]`)

	first := "?thread=t&set=" + steps().str(2, "set")
	r.equal("its changes", r.ok("GET /paddock/changes"+first, nil).at("items").each("path"), "/b,/deep,/deep/er,/deep/er/a")
	r.contains("its diff", r.ok("GET /paddock/diff"+first+"&path=/b", nil).str("diff"), "+b")
	r.expect(http.StatusNotFound, "GET /paddock/diff"+first+"&path=/hidden", nil)
	r.expect(http.StatusNotFound, "GET /paddock/changes?thread=t&set=step-999", nil)

	r.equal("files undone", r.ok("POST /paddock/undo?thread=t&turn=1", nil).str("deleted"), "2")
	r.ok("POST /paddock/undo?thread=t&turn=3", nil)
	r.equal("what can be redone", steps().each("redoable"), "false,true,true")
	r.equal("the earlier undo is redone", r.ok("POST /paddock/redo?thread=t&turn=1", nil).str("turn"), "1")
	r.expect(http.StatusConflict, "POST /paddock/redo?thread=t&turn=1", nil)
	r.equal("what is undone", steps().each("undone"), "false,true,false")
	r.equal("the redone file", r.file("t", "/b"), "b")
}

func TestUIRedoesARewoundTurnOnlyAsTheLatestUndo(t *testing.T) {
	t.Parallel()
	done := script.Step{Text: "Done."}
	r := newTestServer(t, onSQLite(t), mounting("/ws", t.TempDir()), func(agent *paddock.Config, _ *Config) {
		agent.Model = script.Choose(
			script.Script{When: "first", Steps: []script.Step{writeStep("/ws/a", "a"), done}},
			script.Script{Steps: []script.Step{writeStep("/ws/b", "b"), done}},
		)
	})
	r.wait("t", promptRequest("first"))
	checkpoint := r.ok("GET /threads/t/state", nil).at("checkpoint").value
	r.wait("t", promptRequest("second"))
	r.ok("POST /threads/t/state", obj{"checkpoint": checkpoint, "values": obj{"todos": []obj{}}})
	steps := func() doc { return r.ok("GET /paddock/timeline?thread=t", nil).at("items") }
	r.equal("the turns", steps().each("turn"), "0,1")

	r.ok("POST /paddock/undo?thread=t", nil)
	r.ok("POST /paddock/undo?thread=t&turn=1", nil)
	r.equal("after both undos", steps().each("redoable"), "false,true")
	r.ok("POST /paddock/redo?thread=t&turn=1", nil)
	r.equal("after one redo", steps().each("redoable"), "true,false")
	r.ok("POST /paddock/redo?thread=t", nil)
	r.equal("the rewound turn's file", r.file("t", "/ws/b"), "b")
}
