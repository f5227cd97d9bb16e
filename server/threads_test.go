package server

import (
	"encoding/base64"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/server/internal/wire"
)

func TestThreads(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, open opener) {
		r := newTestServer(t, open)
		r.ok("POST /threads", obj{"thread_id": "a", "metadata": obj{"team": "red"}})
		r.expect(http.StatusConflict, "POST /threads", obj{"thread_id": "a"})
		r.expect(http.StatusUnprocessableEntity, "POST /threads", obj{"thread_id": "a\n"})
		r.equal("an existing thread", r.ok("POST /threads", obj{"thread_id": "a", "if_exists": "do_nothing"}).str("metadata"), `{"team":"red"}`)
		r.equal("an unused thread", r.values("a").String()+r.ok("POST /threads/a/history", nil).String(), "{}[]")
		r.equal("a patch", r.ok("PATCH /threads/a", obj{"metadata": obj{"pin": true}}).str("metadata"), `{"pin":true,"team":"red"}`)
		r.wait("a", promptRequest("plan"))
		r.wait("b", promptRequest("Report on KASE"))
		r.ok("POST /threads", obj{"thread_id": "c", "supersteps": []obj{{"updates": []obj{{"values": obj{"messages": "seeded"}}}}}})
		r.equal("supersteps", r.prompts("c"), "seeded")

		for want, search := range map[string]obj{
			"c,b,a": {}, "b,a": {"metadata": obj{"graph_id": "desk"}}, "b": {"status": "interrupted", "title": "kase"},
			"b,c": {"sort_by": "thread_id", "sort_order": "asc", "offset": 1}, "c": {"ids": []string{"a", "c"}, "limit": 1},
			"a": {"values": obj{"todos": []obj{{"content": "look", "status": "pending"}}}},
		} {
			r.equal(doc{search}.String(), r.ok("POST /threads/search", search).each("thread_id"), want)
		}
		r.equal("a selection", r.ok("POST /threads/search", obj{"ids": []string{"b"}, "select": []string{"status"}}).String(), `[{"status":"interrupted"}]`)
		r.expect(http.StatusUnprocessableEntity, "POST /threads/search", obj{"sort_by": "colour"})

		copied := r.ok("POST /threads/b/copy", nil)
		r.equal("a copy", copied.str("values", "files", "/notes/a.md", "content")+" "+copied.str("status"), "note idle")
		r.equal("pruning", r.ok("POST /threads/prune", obj{"thread_ids": []string{"a", "b", "none"}}).str("pruned_count"), "2")
		r.equal("pruning none", r.ok("POST /threads/prune", obj{}).str("pruned_count"), "0")
		r.equal("the count", r.ok("POST /threads/count", nil).String(), "2")
	})
}

func TestHistoryBranches(t *testing.T) {
	t.Parallel()
	r := newTestServer(t, onSQLite(t))
	r.wait("t", promptRequest("one"))
	fork := r.ok("GET /threads/t/state", nil).at("checkpoint")
	r.wait("t", promptRequest("two", "checkpoint", fork.value))
	abandoned := r.ok("GET /threads/t/state", nil).str("checkpoint_id")
	streamed := r.stream("POST /threads/t/runs/stream", promptRequest("three", "checkpoint", fork.value)).of("values").at(-1)
	r.equal("the branch", r.prompts("t"), "one,three")
	r.equal("its stream", streamed.String(), r.values("t").String())
	r.equal("the other branch", r.ok("POST /threads/t/state/checkpoint", obj{"checkpoint": obj{"checkpoint_id": abandoned}}).str("values", "messages", 2, "content"), "two")

	history := r.ok("POST /threads/t/history", obj{"limit": 100})
	if children := strings.Count(history.each("parent_checkpoint_id"), fork.str("checkpoint_id")); children != 2 {
		t.Errorf("the fork has %d children, want 2", children)
	}
	page := r.ok("POST /threads/t/history", obj{"limit": 1, "before": obj{"configurable": history.at(2, "checkpoint").value}})
	r.equal("a later page", page.each("checkpoint_id"), history.str(3, "checkpoint_id"))

	known := history.at(0, "checkpoint").value
	r.ok("POST /threads/t/state", obj{"values": obj{"files": obj{"/saved.md": "saved"}}})
	r.equal("a file saved since", r.wait("t", promptRequest("four", "checkpoint", known)).str("files", "/saved.md", "content"), "saved")
	r.expect(http.StatusNotFound, "POST /threads/t/runs", promptRequest("x", "checkpoint_id", wire.CheckpointID(9999)))
	r.expect(http.StatusNotFound, "GET /threads/t/state/nonsense", nil)
}

func TestStateUpdatesGoThroughTheGate(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	r := newTestServer(t, onSQLite(t), func(agent *paddock.Config, _ *Config) {
		agent.Mounts = []backend.Mount{{Path: "/notes", Backend: backend.Disk(dir)}}
		agent.Permissions = append(agent.Permissions, policy.Rule{Ops: policy.Read, Paths: []string{"/dropbox/**"}, Mode: policy.Deny})
	})
	update := func(status int, files any) {
		r.expect(status, "POST /threads/t/state", obj{"values": obj{"files": files}})
	}
	r.wait("t", promptRequest("report"))
	update(http.StatusForbidden, obj{"/a.txt": "x", "/sub/../.env": "x"})
	update(http.StatusUnprocessableEntity, obj{"/a.txt": 1})
	r.equal("after a refusal", r.values("t").str("files", "/a.txt"), "null")

	binary := base64.StdEncoding.EncodeToString([]byte{0xff, 0})
	update(http.StatusOK, obj{
		"/reports/mine.md": obj{"content": []string{"a", "b"}}, "/a.bin": obj{"content": binary, "encoding": "base64"},
		"/empty": "", "/big": strings.Repeat("x", wire.MaxFileContent+1),
	})
	files := r.values("t").at("files")
	r.equal("contents", files.str("/reports/mine.md", "content")+files.str("/a.bin", "content")+files.str("/empty", "content"), "a\nb"+binary)
	r.equal("a large file", files.str("/big", "omitted")+files.str("/big", "content"), "truenull")
	r.equal("the pause", r.status("/threads/t"), "interrupted")

	// A client sends the whole map back, with one change.
	if err := os.WriteFile(filepath.Join(dir, "a.md"), []byte("newer"), 0o644); err != nil {
		t.Fatal(err)
	}
	files.value.(obj)["/empty"] = nil
	update(http.StatusOK, files.value)
	onDisk, _ := os.ReadFile(filepath.Join(dir, "a.md"))
	r.equal("what was not changed", string(onDisk)+r.values("t").str("files", "/big", "size")+r.values("t").str("files", "/empty"), "newer524289null")

	input := func(path string) obj {
		return request("input", obj{"messages": "hello", "files": obj{path: "given"}}, []any{"if_not_exists", "create"})
	}
	r.equal("a run's files", r.stream("POST /threads/u/runs/stream", input("/in.txt")).of("values").str(0, "files", "/in.txt", "content"), "given")
	r.contains("a run's denied file", r.wait("u", input("/.env")).str("__error__", "message"), "rule 1")
}

func TestUnreadableWritesStayOutOfStreams(t *testing.T) {
	t.Parallel()
	r := newTestServer(t, onSQLite(t), func(agent *paddock.Config, _ *Config) {
		agent.Permissions = append(agent.Permissions, policy.Rule{Ops: policy.Read, Paths: []string{"/notes/**"}, Mode: policy.Deny})
	})
	all := r.stream("POST /threads/t/runs/stream", promptRequest("report", "stream_mode", []string{"values", "updates"}))
	r.equal("the write", all.of("updates").str(1, "tools", "messages", 0, "status"), "success")
	r.equal("files", all.of("updates").str(1, "tools", "files")+all.of("values").str(-1, "files")+r.values("t").str("files"), "null{}{}")
}

func TestMessageForms(t *testing.T) {
	t.Parallel()
	r := newTestServer(t, onSQLite(t))
	image := obj{"type": "image_url", "image_url": obj{"url": "data:image/png;base64,AAAA"}}
	r.wait("t", request("input", obj{"messages": []any{
		"a", []string{"user", "b"}, obj{"role": "assistant", "content": "c", "tool_calls": []obj{{"id": "1", "function": obj{"name": "ls", "arguments": "{}"}}}},
		obj{"type": "tool", "tool_call_id": "1", "content": "d"}, obj{"lc": 1, "id": []string{"messages", "HumanMessage"}, "kwargs": obj{"content": "e"}},
		obj{"type": "human", "id": "mine", "content": []obj{image}},
	}}, []any{"if_not_exists", "create"}))
	messages := r.values("t").at("messages")
	r.equal("types", messages.each("type"), "human,human,ai,tool,human,human,ai")
	r.equal("an image and its id", messages.str(5, "content", 0)+messages.str(5, "id"), doc{image}.String()+"mine")
}

func TestAssistants(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, open opener) {
		r := newTestServer(t, open)
		system := r.ok("POST /assistants/search", obj{"graph_id": "desk"}).at(0)
		r.equal("the built-in one", system.str("metadata", "created_by")+r.ok("GET /assistants/"+system.str("assistant_id"), nil).str("name"), "systemdesk")
		r.expect(http.StatusForbidden, "DELETE /assistants/desk", nil)
		r.expect(http.StatusNotFound, "POST /assistants", obj{"graph_id": "none"})
		r.equal("the graph", r.ok("GET /assistants/desk/graph", nil).str("nodes", 1, "id")+r.ok("GET /assistants/desk/schemas", nil).str("graph_id"), "modeldesk")

		id := r.ok("POST /assistants", obj{"graph_id": "desk", "name": "Mine", "metadata": obj{"a": 1}}).str("assistant_id")
		path := "/assistants/" + id
		r.expect(http.StatusConflict, "POST /assistants", obj{"graph_id": "desk", "assistant_id": id})
		r.equal("a patch", r.ok("PATCH "+path, obj{"name": "Renamed", "metadata": obj{"b": 2}}).str("metadata"), `{"a":1,"b":2}`)
		r.ok("POST "+path+"/latest", obj{"version": 1})
		r.equal("an earlier version", r.ok("POST /assistants/search", obj{"name": "min"}).each("version"), "1")
		r.ok("PATCH "+path, obj{})
		r.equal("versions", r.ok("POST "+path+"/versions", nil).each("name"), "Mine,Renamed,Mine")

		r.wait("t", promptRequest("hello", "assistant_id", id))
		r.expect(http.StatusNoContent, "DELETE "+path+"?delete_threads=true", nil)
		r.equal("what is left", r.ok("POST /assistants/count", nil).String()+r.ok("POST /threads/count", nil).String(), "10")
	})
}

func TestStoreItems(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, open opener) {
		r := newTestServer(t, open)
		for i, namespace := range []string{"red", "red.a", "red.a.b", "redwood"} {
			r.expect(http.StatusNoContent, "PUT /store/items", obj{"namespace": strings.Split(namespace, "."), "key": "k\x00", "value": obj{"n": i, "in": obj{"odd": i%2 == 1}}})
		}
		r.equal("an item", r.ok("GET /store/items?namespace=red.a&key=k%00", nil).str("value", "n"), "1")
		for want, search := range map[string]obj{
			"0,1,2": {"namespace_prefix": []string{"red"}}, "1,2": {"offset": 1, "limit": 2},
			"3": {"filter": obj{"n": obj{"$gt": 1}, "in": obj{"odd": true}}},
		} {
			r.equal(doc{search}.String(), r.ok("POST /store/items/search", search).at("items").each("value", "n"), want)
		}
		r.equal("namespaces", r.ok("POST /store/namespaces", obj{"prefix": []string{"*", "a"}, "max_depth": 2}).str("namespaces"), `[["red","a"]]`)
		r.expect(http.StatusNoContent, "DELETE /store/items", obj{"namespace": []string{"red"}, "key": "k\x00"})
		r.equal("a deleted item", r.ok("GET /store/items?namespace=red&key=k%00", nil).String(), "null")
		r.expect(http.StatusUnprocessableEntity, "PUT /store/items", obj{"namespace": []string{"a.b"}, "key": "k", "value": obj{}})
		r.expect(http.StatusUnprocessableEntity, "POST /store/items/search", obj{"query": "meaning"})
	})
}

func TestPagesOfStatesAreBounded(t *testing.T) {
	usual := maxPageBytes
	t.Cleanup(func() { maxPageBytes = usual })
	maxPageBytes = 1
	r := newTestServer(t, onSQLite(t))
	r.wait("a", promptRequest("hello"))
	id := r.wait("b", promptRequest("report")).str("__interrupt__", 0, "id")
	found := r.ok("POST /threads/search", obj{"sort_by": "thread_id", "sort_order": "asc"})
	r.equal("the threads' prompts", found.each("values", "messages", 0, "content"), "hello,null")
	r.contains("the last one's interrupts", found.str(1, "interrupts"), id)
	r.equal("a page of history", r.ok("POST /threads/b/history", nil).each("interrupts", 0, "id"), id)
}

func TestHistoryIncludesTaskResults(t *testing.T) {
	t.Parallel()
	r := newTestServer(t, onSQLite(t))
	r.wait("t", promptRequest("plan"))
	var paged []string
	for before := ""; ; {
		state := r.ok("POST /threads/t/history", obj{"limit": 1, "before": before}).at(0)
		if state.value == nil {
			break
		}
		before, paged = state.str("checkpoint_id"), append(paged, state.str("tasks", 0, "result", "messages", 0, "type"))
	}
	whole := r.ok("POST /threads/t/history", nil).each("tasks", 0, "result", "messages", 0, "type")
	r.contains("the results, newest first", whole, "ai,tool,ai,tool,ai")
	r.equal("the results in pages of one", strings.Join(paged, ","), whole)
}
