package server

import (
	"context"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/llm/script"
)

func playing(steps ...script.Step) func(*paddock.Config, *Config) {
	return func(agent *paddock.Config, _ *Config) { agent.Model = script.New(steps...) }
}

func mounting(path, dir string) func(*paddock.Config, *Config) {
	return func(agent *paddock.Config, _ *Config) {
		agent.Mounts = append(agent.Mounts, backend.Mount{Path: path, Backend: backend.Disk(dir)})
	}
}

func (r *testServer) file(thread, path string) string {
	r.t.Helper()
	_, _, content := r.rawResponse("GET /paddock/download?thread="+thread+"&path="+url.QueryEscape(path), nil)
	return content
}

// outcomes lists the tool and the outcome of a thread's calls and of its owner's own actions.
func (r *testServer) outcomes(thread string) string {
	var outcomes []string
	for _, record := range r.records(thread) {
		if record.Event == audit.Call || record.Event == audit.Manual {
			outcomes = append(outcomes, record.Tool+" "+record.Outcome)
		}
	}
	return strings.Join(outcomes, ", ")
}

func TestUISavesDuringARun(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, open opener) {
		for _, path := range []string{"/disk/a.md", "/state/a.md"} {
			setup := []func(*paddock.Config, *Config){mounting("/disk", t.TempDir()), playing(
				callStep("hold", nil), writeStep(path, "blind"), callStep("read_file", obj{"file_path": path}),
				writeStep(path, "informed"), script.Step{Text: "Done."},
			)}
			holder, thread := newTestServer(t, open, setup...), strings.Split(path, "/")[1]
			holder.start(thread, promptRequest("go"))
			<-holder.held
			other, file := newTestServer(t, open, setup...), "/paddock/file?thread="+thread+"&path="

			holder.expect(http.StatusNoContent, "PUT "+file+path, "here")
			other.expect(http.StatusConflict, "PUT "+file+path, "stale")
			other.expect(http.StatusForbidden, "PUT "+file+"/.env", "denied")
			other.expect(http.StatusNoContent, "PUT "+file+path+"&expect="+other.ok("GET "+file+path, nil).str("sha256"), "relayed")
			other.equal("the saved file", holder.file(thread, path), "relayed")

			holder.release()
			holder.waitUntil("the run ends", func() bool { return holder.ok("GET /threads/"+thread, nil).str("status") == "idle" })
			holder.equal("the records", holder.outcomes(thread),
				"save ok, save error, save error, save ok, hold ok, write_file error, read_file ok, write_file ok")
			holder.equal("the file", holder.file(thread, path), "informed")
			holder.stop()
			other.stop()
		}
	})
}

// In each case the person saves while the tool "hold" runs, and the agent's last write was planned without that save.
func TestUISaveOutlastsAWritePlannedWithoutIt(t *testing.T) {
	t.Parallel()
	for _, path := range []string{"/disk/a.md", "/state/a.md"} {
		hold, read, blind := callStep("hold", nil), callStep("read_file", obj{"file_path": path}), writeStep(path, "blind")
		for name, steps := range map[string][]script.Step{
			"a read in the same reply": {hold, {Calls: slices.Concat(read.Calls, blind.Calls)}},
			"a subagent's read":        {hold, callStep("task", obj{"description": "look", "subagent_type": "general-purpose"}), blind},
			"a deletion":               {hold, callStep("delete", obj{"file_path": path})},
		} {
			t.Run(name+" of "+path, func(t *testing.T) {
				t.Parallel()
				done := script.Step{Text: "Done."}
				r := newTestServer(t, onSQLite(t), mounting("/disk", t.TempDir()), func(agent *paddock.Config, _ *Config) {
					agent.Model = script.Choose(script.Script{When: "look", Steps: []script.Step{read, done}}, script.Script{Steps: append(steps, done)})
				})
				r.start("t", promptRequest("go"))
				<-r.held
				r.expect(http.StatusNoContent, "PUT /paddock/file?thread=t&path="+path, "mine")
				r.release()
				r.waitUntil("the run ends", func() bool { return r.ok("GET /threads/t", nil).str("status") == "idle" })
				r.contains("the last result", r.ok("GET /threads/t/state", nil).String(), "someone else changed "+path)
				r.equal("the file", r.file("t", path), "mine")
			})
		}
	}
}

func TestUIUndoKeepsASaveMadeDuringTheTurn(t *testing.T) {
	t.Parallel()
	for _, dir := range []string{"/disk", "/state"} {
		edit := callStep("edit_file", obj{"file_path": dir + "/edited", "old_string": "mine", "new_string": "mine and theirs"})
		r := newTestServer(t, onSQLite(t), mounting("/disk", t.TempDir()),
			playing(writeStep(dir+"/edited", "theirs"), writeStep(dir+"/last", "theirs"), callStep("hold", nil), edit, script.Step{Text: "Done."}))
		save := func(name, content string) {
			file := "/paddock/file?thread=t&path=" + dir + name
			r.expect(http.StatusNoContent, "PUT "+file+"&expect="+r.ok("GET "+file, nil).str("sha256"), content)
		}
		r.ok("POST /threads", obj{"thread_id": "t"})
		r.expect(http.StatusNoContent, "PUT /paddock/file?thread=t&path="+dir+"/own", "before")
		r.start("t", promptRequest("go"))
		<-r.held
		for _, name := range []string{"/own", "/edited", "/last"} {
			save(name, "mine")
		}
		r.release()
		r.waitUntil("the run ends", func() bool { return r.ok("GET /threads/t", nil).str("status") == "idle" })

		r.contains("the refusal", r.expect(http.StatusConflict, "POST /paddock/undo?thread=t", nil).String(), dir+"/last changed since")
		r.equal("after the refusal", r.file("t", dir+"/edited")+", "+r.file("t", dir+"/last"), "mine and theirs, mine")
		save("/last", "theirs")
		r.contains("the warning", r.ok("POST /paddock/undo?thread=t", nil).str("warnings"), dir+"/edited")
		r.equal("after the undo", r.file("t", dir+"/own")+", "+r.file("t", dir+"/edited"), "mine, mine")
		r.expect(http.StatusNotFound, "GET /paddock/file?thread=t&path="+dir+"/last", nil)
	}
}

func TestUIFilesOfARunsInputCanBeOverwritten(t *testing.T) {
	t.Parallel()
	r := newTestServer(t, onSQLite(t), playing(writeStep("/a", "theirs"), script.Step{Text: "Done."}))
	r.ok("POST /threads", obj{"thread_id": "t"})
	r.wait("t", obj{"assistant_id": "desk", "input": obj{"messages": []obj{{"type": "human", "content": "go"}}, "files": obj{"/a": "mine"}}})
	r.equal("the file", r.file("t", "/a"), "theirs")
}

func TestUISavesDuringAPause(t *testing.T) {
	t.Parallel()
	r := newTestServer(t, onSQLite(t), playing(writeStep("/reports/a.md", "theirs"), writeStep("/b.md", "theirs"), script.Step{Text: "Done."}))
	r.wait("t", promptRequest("go"))
	for _, path := range []string{"/reports/a.md", "/b.md"} {
		r.expect(http.StatusNoContent, "PUT /paddock/file?thread=t&path="+path, "mine")
	}
	r.wait("t", obj{"assistant_id": "desk", "command": obj{"resume": obj{"decisions": []obj{{"type": "approve"}}}}})
	r.equal("the files", r.file("t", "/reports/a.md")+" "+r.file("t", "/b.md"), "mine mine")
}

func TestUIRevokesDuringARun(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, open opener) {
		model := playing(writeStep("/reports/a.md", "1"), writeStep("/reports/a.md", "2"), callStep("hold", nil), writeStep("/reports/a.md", "3"))
		holder := newTestServer(t, open, model)
		holder.wait("t", promptRequest("go"))
		holder.start("t", obj{"assistant_id": "desk", "command": obj{"resume": obj{"decisions": []obj{{"type": "approve", "remember": true}}}}})
		<-holder.held
		other := newTestServer(t, open, model)
		revoke := "POST /paddock/revoke?thread=t&grant=" + other.ok("GET /paddock/grants?thread=t", nil).str(0, "id")
		other.expect(http.StatusNoContent, revoke, nil)
		other.expect(http.StatusNotFound, revoke, nil)
		holder.equal("the grants", holder.ok("GET /paddock/grants?thread=t", nil).String(), "[]")

		holder.release()
		holder.waitUntil("the run asks again", func() bool { return holder.ok("GET /threads/t", nil).str("status") == "interrupted" })
		holder.equal("the file", holder.file("t", "/reports/a.md"), "2")
		hits := other.ok("GET /paddock/audit?path=/reports/a.md", nil).at("hits")
		holder.equal("who allowed the approved write and the granted one", hits.each("allowed_by"), `["operator"],["operator"]`)
	})
}

func TestUISaveSaysWhenAnotherProgramHasTheThread(t *testing.T) {
	t.Parallel()
	r := newTestServer(t, onSQLite(t))
	r.ok("POST /threads", obj{"thread_id": "t"})
	lease, err := r.server.db.Acquire(t.Context(), "t")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = r.server.db.Release(context.Background(), lease) }()
	r.contains("the refusal", r.expect(http.StatusConflict, "PUT /paddock/file?thread=t&path=/a", "a").String(), "command line")
}

func TestUIOpensWhatItLists(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	err := os.CopyFS(dir, fstest.MapFS{"real/a": {Data: []byte("a")}})
	for _, name := range []string{`back\slash`, "caf\xe9", "\U0010FFE9", `x\.env`} {
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name), []byte(name), 0o600)
		}
	}
	if err != nil || os.Symlink("real", filepath.Join(dir, "link")) != nil {
		t.Skip("this file system does not take such names")
	}
	r := newTestServer(t, onSQLite(t), mounting("/ws", dir))
	r.ok("POST /threads", obj{"thread_id": "t"})
	items := r.ok("GET /paddock/tree?path=/ws", nil).at("items")
	r.equal("the kinds", items.each("kind"), "dir,dir,file,file,file,file")
	r.equal("the linked folder", r.ok("GET /paddock/tree?path=/ws/link", nil).at("items").each("path"), "/ws/link/a")
	for _, path := range strings.Split(items.each("path"), ",")[2:] {
		r.equal(path, "/ws/"+r.file("t", path), unescapeName(path))
	}
	const file = "/paddock/file?thread=t&path=/ws/back%5Cslash"
	r.expect(http.StatusNoContent, "PUT "+file+"&expect="+r.ok("GET "+file, nil).str("sha256"), "saved")
	r.equal("the saved file", r.file("t", `/ws/back\slash`), "saved")
	r.expect(http.StatusUnprocessableEntity, "PUT /paddock/file?thread=t&path="+url.QueryEscape(escapeName("/ws/caf\xe9")), "")
}
