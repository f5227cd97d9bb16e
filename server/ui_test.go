package server

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/llm/script"
)

// rawResponse returns a response without decoding it. For a stream, it returns the first event.
func (r *testServer) rawResponse(route string, body any) (int, http.Header, string) {
	r.t.Helper()
	response, err := r.send(route, body)
	if err != nil {
		r.t.Fatal(err)
	}
	defer response.Body.Close()
	if response.Header.Get("Content-Type") == eventStream {
		return response.StatusCode, response.Header, collect(r.listen(route, body), func(frame) bool { return true })[0].String()
	}
	data, err := io.ReadAll(response.Body)
	if err != nil {
		r.t.Fatal(err)
	}
	return response.StatusCode, response.Header, string(data)
}

// pendingSet returns the id of the change set that a thread waits on.
func (r *testServer) pendingSet(thread string) string {
	r.t.Helper()
	snapshot := collect(r.listen("GET /paddock/events?thread="+thread, nil), func(frame) bool { return true })[0]
	return snapshot.data.str("interrupt", "actions", 0, "changes", "id")
}

func TestUIIsServedWithoutAKey(t *testing.T) {
	t.Parallel()
	r := newTestServer(t, onSQLite(t), withUsers)
	_, header, index := r.rawResponse("GET /?thread=t", nil)
	r.contains("the policy", header.Get("Content-Security-Policy"), "default-src 'none'; script-src 'self';")
	r.equal("the index's caching", header.Get("Cache-Control"), "no-cache")

	asset := "GET " + regexp.MustCompile(`/assets/[^"]+\.js`).FindString(index)
	_, _, plain := r.with("Accept-Encoding", "identity").rawResponse(asset, nil)
	zipping := r.with("Accept-Encoding", "br, gzip")
	_, header, zipped := zipping.rawResponse(asset, nil)
	if header.Get("Content-Encoding") != "gzip" || len(zipped) > len(plain)/2 {
		t.Errorf("%d bytes were sent as %d, with %v", len(plain), len(zipped), header)
	}
	r.contains("an asset's caching", header.Get("Cache-Control"), "immutable")
	zipping.with("If-None-Match", header.Get("ETag")).expect(http.StatusNotModified, asset, nil)
	r.expect(http.StatusNotFound, "GET /assets/none.js", nil)
	for pattern, asset := range uiAssets() {
		if assetTypes[filepath.Ext(asset.name)] == "" {
			t.Errorf("%s has no type", pattern)
		}
	}
}

func TestUIRoutesKeepUsersApart(t *testing.T) {
	t.Parallel()
	r := newTestServer(t, onSQLite(t), withUsers)
	ann, bob, rae := r.as("ann"), r.as("bob"), r.as("rae")
	ann.wait("t", promptRequest("private report"))
	ann.expect(http.StatusNoContent, "PUT /paddock/file?thread=t&path=/mine/private.md", "private")
	query := "?thread=t&path=/notes/a.md&set=" + ann.pendingSet("t")
	aboutNoThread := map[string]bool{"GET /paddock/session": true, "GET /paddock/threads": true, "GET /paddock/check": true}

	for pattern := range r.server.uiRoutes() {
		r.expect(http.StatusUnauthorized, pattern+query, nil)
		ann.with("Sec-Fetch-Site", "cross-site").expect(http.StatusForbidden, pattern+query, nil)
		for _, stranger := range []*testServer{bob, r.as("operator")} {
			status, _, answer := stranger.rawResponse(pattern+query, nil)
			if strings.Contains(answer, "private") || !aboutNoThread[pattern] && (status != http.StatusNotFound || !strings.Contains(answer, "no thread")) {
				t.Errorf("%s shows another user's thread: %d %s", pattern, status, answer)
			}
		}
		if !strings.HasPrefix(pattern, "GET") && pattern != "POST /paddock/preview" { // which only reads
			rae.expect(http.StatusForbidden, pattern+query, nil)
		}
	}
	r.equal("the owner's own files", ann.ok("GET /paddock/tree?path=/mine", nil).at("items").each("name"), "private.md")
	r.equal("another's own files", bob.ok("GET /paddock/tree?path=/mine", nil).at("items").each("name"), "")
	r.equal("a reviewer's inbox", rae.ok("GET /paddock/threads?status=interrupted", nil).at("items").each("owner"), "ann")
	r.contains("a reviewer's diff", rae.ok("GET /paddock/diff?thread=t&path=/reports/a.md&set="+rae.pendingSet("t"), nil).str("diff"), "+first")
	for _, user := range []string{"ann", "rae", "operator"} {
		r.as(user).expect(http.StatusForbidden, "GET /paddock/audit/export", nil)
	}

	// A reviewer's open stream ends when the owner continues the thread.
	watching := rae.listen("GET /paddock/events?thread=t", nil)
	ann.wait("t", promptRequest("afterwards"))
	if seen := fmt.Sprint(collect(watching, nil)); strings.Contains(seen, "afterwards") {
		t.Errorf("the reviewer saw a later turn: %s", seen)
	}

	// Audit records outlive their thread, and are hidden from a new thread with the same id.
	r.contains("the owner's audit", ann.ok("GET /paddock/audit?thread=t", nil).String(), "/notes/a.md")
	ann.expect(http.StatusNoContent, "DELETE /threads/t", nil)
	bob.ok("POST /threads", obj{"thread_id": "t"})
	for _, route := range []string{"audit", "audit/export", "events"} {
		if _, _, answer := bob.rawResponse("GET /paddock/"+route+"?thread=t", nil); strings.Contains(answer, "a.md") {
			t.Errorf("%s shows a deleted thread's records: %s", route, answer)
		}
	}
}

func TestUIRoutesKeepADeniedFileOutOfReach(t *testing.T) {
	t.Parallel()
	const secret, encoded = "MARK-MARK", "TUFSSy1NQVJL"
	dir, database := t.TempDir(), onSQLite(t)
	if err := os.CopyFS(dir, fstest.MapFS{"open.txt": {Data: []byte("open")}}); err != nil {
		t.Fatal(err)
	}
	onDisk := func(agent *paddock.Config, _ *Config) {
		agent.Mounts = []backend.Mount{{Path: "/ws", Backend: backend.Disk(dir)}}
	}
	// The thread wrote the files before there was a rule against them.
	earlier := newTestServer(t, database, onDisk, func(agent *paddock.Config, _ *Config) { agent.Permissions = nil })
	earlier.wait("t", promptRequest("hello"))
	for _, path := range []string{"/ws/.env", "/state/.env"} {
		earlier.expect(http.StatusNoContent, "PUT /paddock/file?thread=t&path="+path, secret)
	}
	allowed := earlier.ok("GET /paddock/file?thread=t&path=/ws/.env", nil)
	earlier.equal("the content while it is allowed", allowed.str("base64"), encoded)
	earlier.stop()
	if err := os.Symlink(".env", filepath.Join(dir, "link")); err != nil {
		t.Fatal(err)
	}

	r := newTestServer(t, database, onDisk, func(agent *paddock.Config, cfg *Config) {
		loose, err := paddock.New(paddock.Config{Name: "loose", Model: script.New(), Store: agent.Store, Mounts: agent.Mounts})
		if err != nil {
			t.Fatal(err)
		}
		cfg.Agents = append(cfg.Agents, loose)
	})
	sets := []string{""}
	for _, record := range r.records("t") {
		if record.Changes != nil {
			sets = append(sets, record.Changes.ID)
		}
	}
	for pattern := range r.server.uiRoutes() {
		for _, path := range []string{"/ws/.env", "/state/.env", "/ws/link", "/ws/x/../.env", "ws//.env/"} {
			for _, set := range sets {
				query := url.Values{"thread": {"t"}, "agent": {"loose"}, "path": {path}, "set": {set}, "expect": {allowed.str("sha256")}}
				status, _, answer := r.rawResponse(pattern+"?"+query.Encode(), "changed")
				aboutTheFile := regexp.MustCompile("/(file|download|diff|tree)$").MatchString(pattern)
				if strings.Contains(answer, secret) || strings.Contains(answer, encoded) || aboutTheFile && status < 400 || status >= 500 {
					t.Errorf("%s %v: %d %s", pattern, query, status, answer)
				}
			}
		}
	}
	if content, _ := os.ReadFile(filepath.Join(dir, ".env")); string(content) != secret {
		t.Errorf("the file now holds %q", content)
	}
	for _, route := range []string{"tree?path=/ws", "changes?set="} {
		if listed := r.ok("GET /paddock/"+route+"&thread=t", nil).String(); strings.Contains(listed, `.env"`) {
			t.Errorf("%s names the file: %s", route, listed)
		}
	}
	r.expect(http.StatusForbidden, "GET /paddock/file?thread=t&path=/ws/absent/.env", nil)
	for _, path := range []string{"/ws/.env", "/ws/link"} {
		r.expect(http.StatusForbidden, "POST /paddock/preview?thread=t&path="+path, obj{"content": ""})
	}
}

func TestUIPreviewsAnEditedCall(t *testing.T) {
	t.Parallel()
	r := newTestServer(t, onSQLite(t))
	r.ok("POST /threads", obj{"thread_id": "t"})
	r.expect(http.StatusNoContent, "PUT /paddock/file?thread=t&path=/a.txt", "one\r\ntwo\r\ntwo\r\n")
	for want, args := range map[string]obj{
		"-one\r\n":         {"content": "new\n"},
		"+both\r\n":        {"old_string": "one\ntwo", "new_string": "both"},
		"+2\r\n+2\r\n":     {"old_string": "two", "new_string": "2", "replace_all": true},
		"more than once":   {"old_string": "two", "new_string": "2"},
		"not in this file": {"old_string": "three", "new_string": "3"},
	} {
		r.contains(fmt.Sprint(args), r.ok("POST /paddock/preview?thread=t&path=/a.txt", args).str("diff"), want)
	}
	r.contains("a new file", r.ok("POST /paddock/preview?thread=t&path=/b.txt", obj{"content": "new\n"}).str("diff"), "+new")
}

func TestUISavesAndListsFiles(t *testing.T) {
	t.Parallel()
	r := newTestServer(t, onSQLite(t))
	r.ok("POST /threads", obj{"thread_id": "t"})
	const file = "/paddock/file?thread=t&path="
	for _, path := range []string{"/a.html", "/b", "/z/c"} {
		r.expect(http.StatusNoContent, "PUT "+file+path, nil)
	}
	empty := r.ok("GET "+file+"/a.html", nil)
	r.equal("an empty file", empty.str("base64"), "")
	r.expect(http.StatusConflict, "PUT "+file+"/a.html", "taken")
	large := strings.Repeat("<", maxShownFile+1)
	r.expect(http.StatusNoContent, "PUT "+file+"/a.html&expect="+empty.str("sha256"), large)
	r.expect(http.StatusConflict, "PUT "+file+"/a.html&expect="+empty.str("sha256"), "stale")
	r.equal("a large file", r.ok("GET "+file+"/a.html", nil).str("base64"), "null")
	_, header, content := r.rawResponse("GET /paddock/download?thread=t&path=/a.html", nil)
	if content != large || header.Get("Content-Disposition") != "attachment; filename=a.html" || header.Get("Content-Type") != "application/octet-stream" {
		t.Errorf("downloaded %d bytes with %v", len(content), header)
	}

	for offset, want := range map[int]string{0: "z,a.html true", 2: "b false", 9: " false"} {
		page := r.ok(fmt.Sprint("GET /paddock/tree?thread=t&path=/&limit=2&offset=", offset), nil)
		r.equal("a page", page.at("items").each("name")+" "+page.str("more"), want)
	}
	for _, route := range []string{"/paddock/download?thread=t&path=/z", file + "/a%00", "/paddock/tree?path=/&offset=-1"} {
		r.expect(http.StatusUnprocessableEntity, "GET "+route, nil)
	}
	r.expect(http.StatusConflict, "POST /paddock/undo?thread=t", nil)

	_, _, export := r.rawResponse("GET /paddock/audit/export", nil)
	if report, err := audit.VerifyExport(strings.NewReader(export)); err != nil || !report.OK() || report.Records == 0 {
		t.Errorf("the export: %v, %v", report, err)
	}
	r.exec(`DELETE FROM links WHERE seq = 2`)
	r.contains("a broken chain", r.ok("GET /paddock/audit/verify?thread=t", nil).str("problems", 0, "message"), "removed")
}

func TestUIEventsAddUpToTheThread(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, open opener) {
		r := newTestServer(t, open)
		r.wait("t", promptRequest("hello"))
		r.start("t", promptRequest("hold"))
		<-r.held
		events := r.listen("GET /paddock/events?thread=t", nil)
		r.start("t", promptRequest("report"))
		r.release()

		var ids []string
		for _, f := range collect(events, func(f frame) bool { return f.event == "snapshot" && f.data.str("interrupt") != "null" }) {
			if keep, isSnapshot := f.data.at("keep").value.(float64); isSnapshot {
				if len(ids) > 0 && keep == 0 {
					t.Errorf("a later snapshot repeats the conversation: %s", f)
				}
				ids = append(ids[:int(keep)], strings.FieldsFunc(f.data.at("messages").each("id"), func(r rune) bool { return r == ',' })...)
			} else if id := f.data.str("message", "id"); f.data.str("type") == "message" {
				if strings.Contains(strings.Join(ids, ","), id) {
					t.Errorf("a message came twice: %s", f)
				}
				ids = append(ids, id)
			}
		}
		r.equal("the messages", strings.Join(ids, ","), r.values("t").at("messages").each("id"))
	})
}

func TestUIGivesBackAPromptThatWasRefused(t *testing.T) {
	t.Parallel()
	r := newTestServer(t, onSQLite(t), func(agent *paddock.Config, _ *Config) { agent.Commands = []string{"/commands"} })
	r.wait("t", promptRequest("hello"))
	for _, path := range []string{"/commands/a/fix.md", "/commands/b/fix.md"} {
		r.expect(http.StatusNoContent, "PUT /paddock/file?thread=t&path="+path, "Fix it.")
	}
	const ambiguous = "/fix all that I typed"
	start := sync.OnceFunc(func() { r.start("t", promptRequest(ambiguous)) })
	frames := collect(r.listen("GET /paddock/events?thread=t", nil), func(f frame) bool {
		start()
		return f.event == "snapshot" && f.data.str("error") != ""
	})
	r.equal("the prompt", frames[len(frames)-1].data.str("unsent"), ambiguous)
}
