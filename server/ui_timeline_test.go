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
	r.equal("the earlier undo is redone", r.ok("POST /paddock/redo"+first, nil).str("turn"), "1")
	r.expect(http.StatusConflict, "POST /paddock/redo"+first, nil)
	r.expect(http.StatusNotFound, "POST /paddock/undo?thread=t&set="+steps().str(0, "set"), nil) // a save
	r.equal("what is undone", steps().each("undone"), "false,true,false")
	r.equal("the redone file", r.file("t", "/b"), "b")
}

func TestUIReversesTheStepThatItNames(t *testing.T) {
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

	rewound, first := "?thread=t&set="+steps().str(0, "set"), "?thread=t&set="+steps().str(1, "set")
	r.ok("POST /paddock/undo"+first, nil)
	r.ok("POST /paddock/redo"+first, nil) // now the first turn has written last
	r.equal("the undone file", r.ok("POST /paddock/undo"+rewound, nil).str("paths"), `["/ws/b"]`)
	r.ok("POST /paddock/undo"+first, nil)
	r.equal("after both undos", steps().each("redoable"), "true,true")
	r.equal("the redone file", r.ok("POST /paddock/redo"+rewound, nil).str("paths"), `["/ws/b"]`)
	r.equal("what is undone", steps().each("undone"), "false,true")
}

func TestUIRefusesToUndoMoreThanItListed(t *testing.T) {
	t.Parallel()
	r := newTestServer(t, onSQLite(t), playing(writeStep("/a", "a"), writeStep("/asks", "b"), script.Step{Text: "Done."}), func(agent *paddock.Config, _ *Config) {
		agent.Permissions = []policy.Rule{{Ops: policy.Write, Paths: []string{"/asks"}, Mode: policy.Interrupt}}
	})
	r.wait("t", promptRequest("go"))
	listed := r.ok("GET /paddock/timeline?thread=t", nil).str("items", 0, "set")
	r.wait("t", resumeRequest(obj{"decisions": []obj{{"type": "approve"}}}))
	r.expect(http.StatusNotFound, "POST /paddock/undo?thread=t&set="+listed, nil)
	r.equal("the files", r.file("t", "/a")+r.file("t", "/asks"), "ab")
}
