package server

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/llm/script"
)

var everyMode = []string{"values", "updates", "messages-tuple", "messages", "custom", "tasks", "checkpoints", "tools"}

func TestStreamModes(t *testing.T) {
	t.Parallel()
	r := newTestServer(t, onSQLite(t))
	all := r.stream("POST /threads/t/runs/stream", promptRequest("plan", "stream_mode", everyMode))
	stored := r.values("t")

	r.equal("the last values", all.of("values").str(-1), stored.String())
	r.equal("the first values", all.of("values").at(0, "messages").each("content"), "plan")
	r.equal("an update", all.of("updates").str(1, "tools", "todos"), `[{"content":"look","status":"pending"}]`)
	r.equal("custom", all.of("custom").String(), `[{"data":1,"name":"app.shout"}]`)
	r.equal("tools", all.of("tools").each("event"), "on_tool_start,on_tool_end,on_tool_start,on_tool_end")
	r.equal("tasks", all.of("tasks").each("name"), "model,model,tools,tools,model,model,tools,tools,model,model")
	r.equal("whole messages", all.of("messages/complete").each(0, "type"), "ai,tool,ai,tool,ai")
	r.equal("a partial message", all.of("messages/partial").str(-2, 0, "content"), "All is ")
	at := all.of("checkpoints").at(2)
	r.equal("a checkpoint", r.ok("GET /threads/t/state/"+at.str("checkpoint", "checkpoint_id"), nil).str("values"), at.str("values"))

	text := ""
	for _, f := range all {
		if f.event == "messages" && f.data.str(0, "id") == stored.str("messages", -1, "id") {
			text += f.data.str(0, "content")
		}
	}
	r.equal("the chunks of the reply", text, "All is done.")
	r.equal("the default mode", r.stream("POST /threads/u/runs/stream", promptRequest("plan")).of("messages").String(), "null")
}

func TestSubagentsStreamUnderNamespaces(t *testing.T) {
	t.Parallel()
	r := newTestServer(t, onSQLite(t))
	all := r.stream("POST /threads/t/runs/stream", promptRequest("delegate", "stream_subgraphs", true, "stream_mode", everyMode))
	namespace := "tools:" + r.values("t").str("messages", 1, "tool_calls", 0, "id")
	child, root := all.of("values|"+namespace), all.of("values").at(-1)
	r.equal("the child's first message", child.str(0, "messages", 0, "content"), "report")
	r.equal("the child's interrupt", child.str(-1, "__interrupt__", 0, "id"), root.str("__interrupt__", 0, "id"))
	r.equal("the child's note at the root", root.str("files", "/notes/a.md", "content"), "note")
	r.equal("the root's messages", root.at("messages").each("type"), "human,ai")
	task := r.ok("GET /threads/t/state", nil).at("tasks", -1)
	r.equal("its task", task.str("name")+":"+task.str("id")+task.str("path")+task.str("interrupts"), namespace+`["__pregel_push",0]`+root.str("__interrupt__"))

	for _, f := range r.stream("POST /threads/t/runs/stream", resumeRequest(decision("approve"), "stream_mode", everyMode)) {
		if strings.Contains(f.event, "|") {
			t.Errorf("%s came without stream_subgraphs", f.event)
		}
	}
	history := r.ok("POST /threads/t/history", obj{"limit": 1, "checkpoint": obj{"checkpoint_ns": namespace}})
	r.equal("the child's transcript", history.at(0, "values", "messages").each("type"), "human,ai,tool,ai,tool,ai")
}

func TestAnyInstanceReplaysFromAnyEvent(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, open opener) {
		a, b := newTestServer(t, open), newTestServer(t, open)
		live := a.listen("POST /threads/t/runs/stream", promptRequest("hold", "stream_mode", everyMode))
		<-a.held
		run := "/threads/t/runs/" + b.ok("GET /threads/t/runs", nil).str(0, "run_id")
		var remote frames
		for f := range b.listen("GET "+run+"/stream", nil) {
			if f.event == "heartbeat" && len(remote) > 0 {
				a.release()
			} else if f.event != "heartbeat" {
				remote = append(remote, f)
			}
		}
		all := collect(live, nil)
		a.equal("another instance's stream", fmt.Sprint(remote), fmt.Sprint(all))
		for i := 0; i < len(all)-1; i += 3 {
			rest := b.with("Last-Event-ID", strconv.FormatInt(all[i].id, 10)).stream("GET "+run+"/stream", nil)
			a.equal(fmt.Sprint("after event ", i), fmt.Sprint(rest), fmt.Sprint(all[i+1:]))
		}
		a.equal("an ended run without the header", fmt.Sprint(b.stream("GET "+run+"/stream", nil)), fmt.Sprint(all[len(all)-1:]))
		for _, query := range []string{`stream_mode=["updates","tools"]`, "stream_mode=updates&stream_mode=tools"} {
			some := b.with("Last-Event-ID", "-1").stream("GET "+run+"/stream?"+strings.ReplaceAll(query, `"`, "%22"), nil)
			a.equal(query, some.of("tools").String()+some.of("values").String(), all.of("tools").String()+"null")
		}
		b.with("Last-Event-ID", "x").expect(http.StatusUnprocessableEntity, "GET "+run+"/stream", nil)
	})
}

func TestLateJoinerGetsEventsThatHaveLeftMemory(t *testing.T) {
	t.Parallel()
	text := strings.Repeat("word ", 3000)
	r := newTestServer(t, onSQLite(t), func(agent *paddock.Config, _ *Config) {
		step := callStep("hold", nil)
		step.Text, step.WordDelay = text, time.Nanosecond
		agent.Model = script.New(step, script.Step{})
	})
	run := r.start("t", promptRequest("go", "stream_mode", "messages-tuple"))
	<-r.held
	r.waitUntil("the events are stored", func() bool {
		var stored bool
		err := r.server.db.SQL().QueryRow(`SELECT count(*) > 0 FROM server_events WHERE data LIKE '%"calls"%'`).Scan(&stored)
		return err == nil && stored
	})
	stream := r.listen("GET "+run+"/stream", nil)
	r.release()
	r.equal("the text", strings.ReplaceAll(collect(stream, nil).of("messages").each(0, "content"), ",", ""), text+"released")
}

func TestStalledReaderIsDroppedAndTheRunGoesOn(t *testing.T) {
	t.Parallel()
	r := newTestServer(t, onSQLite(t), func(agent *paddock.Config, cfg *Config) {
		steps := append([]script.Step{writeStep("/big.txt", strings.Repeat("x", 400<<10))}, slices.Repeat([]script.Step{callStep("shout", nil)}, 30)...)
		agent.Model, cfg.Limits.SlowClient = script.New(steps...), 500*time.Millisecond
	})
	run := r.start("t", promptRequest("go"))
	conn, err := new(net.Dialer).DialContext(context.Background(), "tcp", strings.TrimPrefix(r.url, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	fmt.Fprintf(conn, "GET %s/stream HTTP/1.1\r\nHost: localhost\r\nLast-Event-ID: -1\r\n\r\n", run)
	if _, err := conn.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	r.waitUntil("the run has ended", func() bool { return r.status(run) == "success" })
	r.waitUntil("the reader is dropped", func() bool { return len(r.server.streams) == 0 })
}

func TestThreadStreamFollowsSuccessiveRuns(t *testing.T) {
	t.Parallel()
	r := newTestServer(t, onSQLite(t))
	r.wait("t", promptRequest("before"))
	stream := r.listen("GET /threads/t/stream", nil)
	r.wait("t", promptRequest("one"))
	r.wait("t", promptRequest("two"))
	ends := 0
	all := collect(stream, func(f frame) bool {
		if f.event == "end" {
			ends++
		}
		return ends == 2
	})
	r.equal("the first and last prompts", all.of("values").str(0, "messages", -1, "content")+all.of("values").str(-1, "messages", -2, "content"), "onetwo")
}

func (r *testServer) command(thread, method string, params obj) doc {
	r.t.Helper()
	return r.ok("POST /threads/"+thread+"/commands", obj{"id": 1, "method": method, "params": params})
}

func endsRun(f frame) bool {
	return f.event == "lifecycle" && f.data.str("params", "namespace") == "[]" && f.data.str("params", "data", "event") != "running"
}

func TestCommandsProtocol(t *testing.T) {
	t.Parallel()
	open := onSQLite(t)
	r := newTestServer(t, open)
	channels := obj{"channels": []string{"values", "checkpoints", "lifecycle", "input", "messages", "tools"}}
	early := r.listen("POST /threads/t/stream/events", channels)
	started := r.command("t", "run.start", promptRequest("delegate"))
	all := collect(early, endsRun)
	for i, f := range all {
		if i > 0 && f.id <= all[i-1].id || f.data.at("seq").value.(float64) <= started.at("meta", "applied_through_seq").value.(float64) {
			t.Errorf("%v is out of order", f)
		}
	}
	r.contains("an event's id", all[0].data.str("event_id"), "synth:"+started.str("result", "run_id")+":")
	r.equal("lifecycle", all.of("lifecycle").each("params", "data", "event"), "running,started,interrupted,interrupted")
	r.contains("messages", all.of("messages").each("params", "data", "event"), "message-start,content-block-start,content-block-delta,content-block-finish,message-finish")
	r.equal("a replay", fmt.Sprint(collect(r.listen("POST /threads/t/stream/events", channels), endsRun)), fmt.Sprint(all))
	channels["since"], channels["namespaces"], channels["depth"] = all[0].id, [][]string{{}}, 0
	r.equal("the root since an event", collect(r.listen("POST /threads/t/stream/events", channels), endsRun).of("lifecycle").each("params", "data", "event"), "interrupted")
	id := all.of("input.requested").str(0, "params", "data", "interrupt_id")
	r.stop()

	r = newTestServer(t, open)
	for code, answer := range map[string]doc{
		"no_such_interrupt":  r.command("t", "input.respond", obj{"interrupt_id": "stale", "response": decision("approve")}),
		"invalid_argument":   r.command("t", "input.respond", obj{"interrupt_id": id, "response": []any{}}),
		"no_such_run":        r.command("none", "state.get", nil),
		"no_such_checkpoint": r.command("t", "state.fork", obj{"checkpoint_id": "x"}),
		"not_supported":      r.command("t", "input.inject", nil),
		"unknown_command":    r.command("t", "dance", nil),
	} {
		r.equal("the code", answer.str("error"), code)
	}
	r.equal("the tree", r.command("t", "agent.getTree", nil).at("result", "tree", "children").each("status"), "interrupted")
	r.equal("the answer", r.command("t", "input.respond", obj{"responses": []obj{{"interrupt_id": id, "response": decision("approve")}}}).str("type"), "success")
	all = collect(r.listen("POST /threads/t/stream/events", obj{"channels": []string{"lifecycle", "input"}}), endsRun)
	r.equal("what was answered", all.of("input.answered").str(0, "params", "data", "interrupt_ids", 0), id)
	r.equal("the end", all[len(all)-1].data.str("params", "data", "event"), "completed")
	values := r.command("t", "state.get", obj{"keys": []string{"files"}}).at("result", "values")
	r.equal("the state", values.str("files", "/reports/a.md", "content")+values.str("messages"), "firstnull")

	first := r.command("t", "state.listCheckpoints", obj{"limit": 100}).str("result", "checkpoints", -1, "id")
	run := r.command("t", "state.fork", obj{"checkpoint_id": first, "input": obj{"messages": "anew"}}).str("result", "run_id")
	r.equal("a fork", r.ok("GET /threads/t/runs/"+run+"/join", nil).at("messages").each("content"), "anew,All is done.")
	r.expect(http.StatusUnprocessableEntity, "POST /threads/t/stream/events", obj{"channels": []string{"radio"}})
}

func TestABackgroundTaskOutlastsItsCall(t *testing.T) {
	t.Parallel()
	r := newTestServer(t, onSQLite(t), func(agent *paddock.Config, _ *Config) {
		agent.Subagents = []paddock.Subagent{{Name: "worker", Description: "Works.", Background: true, Model: agent.Model}}
		agent.Model = script.New(callStep("start_async_task", obj{"description": "report", "subagent_type": "worker"}), script.Step{Text: "Waiting."})
	})
	events := r.listen("POST /threads/t/stream/events", obj{"channels": []string{"lifecycle", "input"}})
	r.command("t", "run.start", promptRequest("go"))
	all := collect(events, endsRun)
	r.equal("lifecycle", all.of("lifecycle").each("params", "data", "event"), "running,started,interrupted,interrupted")
	r.equal("the tree", r.command("t", "agent.getTree", nil).at("result", "tree", "children").each("status"), "interrupted")
}

// The values are those of Deep Agents under Python's server: see test/clients/compare.
func TestStreamFieldsAreAsInPython(t *testing.T) {
	t.Parallel()
	r := newTestServer(t, onSQLite(t))
	all := r.stream("POST /threads/t/runs/stream", promptRequest("delegate", "stream_mode", []string{"messages-tuple", "tasks", "checkpoints"}, "stream_subgraphs", true))
	call := all.of("messages").at(0, 0, "tool_calls", 0)
	r.equal("the call in a chunk", call.str("name")+" "+call.str("args", "description"), "task report")
	r.equal("the input of its task", all.of("tasks").str(2, "input", 0), call.String())
	namespace := "tools:" + call.str("id")
	child := all.of("messages|"+namespace).at(0, 1)
	r.equal("a subagent's origin", child.str("checkpoint_ns")+" "+child.str("lc_tool_call_id"), namespace+" "+call.str("id"))
	r.equal("the first checkpoint's parent", all.of("checkpoints").str(0, "parent_config"), "null")
}
