package server

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/storagetest"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/thread/auditline"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/tool"
	"github.com/paddock/paddock/workspace"
)

// search follows a search of the audit log to its end, and returns the hits and the number of requests.
func (r *testServer) search(query string) (hits doc, requests int) {
	r.t.Helper()
	var all []any
	for from := ""; from != "null"; requests++ {
		page := r.ok("GET /paddock/audit?"+query+"&from="+url.QueryEscape(from), nil)
		all, from = append(all, page.at("hits").value.([]any)...), page.str("next")
	}
	return doc{all}, requests
}

func (r *testServer) found(query string, field ...any) string {
	r.t.Helper()
	hits, _ := r.search(query)
	return hits.each(field...)
}

func TestUIAuditSaysWhoChangedAPath(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, open opener) {
		r := newTestServer(t, open, withUsers)
		ann, bob, rae := r.as("ann"), r.as("bob"), r.as("rae")
		ann.wait("approved", promptRequest("report"))
		rae.wait("approved", obj{"assistant_id": "desk", "command": obj{"resume": obj{"decisions": []obj{{"type": "approve"}}}}})
		ann.ok("POST /threads", obj{"thread_id": "saved"})
		ann.expect(http.StatusNoContent, "PUT /paddock/file?thread=saved&path="+url.QueryEscape(`/reports/"É".md`), "mine")
		bob.wait("waiting", promptRequest("report"))

		r.equal("ann's threads", ann.found("path=/reports", "record", "thread_id"), "saved,approved")
		r.equal("who changed it", ann.found("path=/reports/a.md", "record", "user"), "ann")
		r.equal("who allowed it", ann.found("path=/reports/a.md", "allowed_by"), `["rae"]`)
		r.equal("a relative path", ann.found("path=./a.md", "paths"), `["/reports/a.md"],["/notes/a.md"]`)
		r.equal("a name's end", ann.found("path=.md", "paths"), "")
		r.equal("a name's start", ann.found("path=/report", "paths"), "")
		r.equal("a write that only waits", bob.found("path=/reports", "paths"), "")
		r.equal("a reviewer's threads", rae.found("path=/notes", "record", "thread_id"), "waiting")
		r.equal("a stranger's threads", r.as("operator").found("", "record", "thread_id"), "")

		for _, user := range []*testServer{bob, rae} {
			user.expect(http.StatusNotFound, "GET /paddock/audit?thread=saved", nil)
			from := url.QueryEscape(`{"thread":"saved","before":99}`)
			r.equal("a cursor in another's thread", user.ok("GET /paddock/audit?text=saved&from="+from, nil).str("hits"), "[]")
		}

		r.equal("a thread's id", ann.found("text=saved", "record", "tool"), "save")
		r.equal("text with quotes", ann.found("text="+url.QueryEscape(`"é"`), "record", "tool"), "save")
		r.equal("a decision", ann.found("thread=approved&decision=approve", "record", "event"), "call,review")
		hits, _ := ann.search("path=/reports/a.md")
		r.equal("an id", ann.found("text="+hits.str(0, "record", "call_id"), "record", "event"), "call,review,pause")
		r.equal("a hash", ann.found("text="+hits.str(0, "record", "hash")[:12], "record", "event"), "call")
		ann.expect(http.StatusUnprocessableEntity, "GET /paddock/audit?from=junk", nil)

		ann.expect(http.StatusNoContent, "DELETE /threads/saved", nil)
		bob.ok("POST /threads", obj{"thread_id": "saved"})
		r.equal("a deleted thread's id, used again", bob.found("thread=saved", "record", "tool")+bob.found("text=ann", "record", "tool"), "")
	})
}

func TestUIAuditFindsPathsThatARecordLeavesOut(t *testing.T) {
	t.Parallel()
	r := newTestServer(t, onSQLite(t), mounting("/ws", t.TempDir()), playing(callStep("many", nil), writeStep("/.env", ""), script.Step{Text: "Done."}),
		func(agent *paddock.Config, _ *Config) {
			agent.Permissions = append(agent.Permissions, policy.Rule{Ops: policy.Read, Paths: []string{"/ws/49"}, Mode: policy.Deny})
			agent.Tools = append(agent.Tools, tool.Func("many", "Writes.", func(ctx context.Context, _ struct{}) (_ string, err error) {
				for i := 10; i < 50 && err == nil; i++ {
					err = workspace.From(ctx).WriteFile(ctx, fmt.Sprint("/ws/", i), nil)
				}
				return "", err
			}))
		})
	r.wait("t", promptRequest("go"))
	r.equal("by path", r.found("path=/ws/48", "paths"), `["/ws/48"]`)
	r.equal("by text", r.found("text=WS/48", "paths"), `["/ws/48"]`)
	r.equal("a path that the rules hide", r.found("path=/ws/49", "paths"), "")
	r.equal("a denied path", r.found("decision=deny", "record", "denied"), `["/.env"]`)
	r.exec(`UPDATE links SET body = 'junk' WHERE seq = 1`)
	r.contains("a damaged record", r.found("thread=t", "damaged"), "true")
}

func TestUIAuditPagesThroughALargeLog(t *testing.T) {
	testenv.SkipIfShort(t, "writes 60,000 records")
	onBothDatabases(t, func(t *testing.T, open opener) {
		r := newTestServer(t, open)
		const threads, each = 6, 10_000
		created := storage.Now()
		for n := range threads {
			id := fmt.Sprint("t", n)
			storagetest.OK(t, r.server.db.CreateThread(t.Context(), storage.Thread{ID: id, Created: created}))
			w, batch, link := storagetest.Begin(t, r.server.db, id), new(storage.Batch), storage.Link{}
			for i := range each {
				set := &workspace.ChangeSet{Added: 1, Preview: []workspace.Change{{Path: fmt.Sprintf("/%d/%d", i%100, i)}}}
				body, err := auditline.Encode(audit.Record{Time: time.Now(), Event: audit.Call, Tool: "write_file", Changes: set})
				storagetest.OK(t, err)
				link = link.Next(body)
				batch.Audit = append(batch.Audit, link)
			}
			storagetest.OK(t, w.Commit(t, batch))
			w.End(t)
		}

		began := time.Now()
		hits, requests := r.search("path=/7/7")
		t.Logf("%d records were searched in %v", threads*each, time.Since(began))
		r.equal("a rare path", fmt.Sprint(hits.each("record", "thread_id"), " ", requests), "t5,t4,t3,t2,t1,t0 2")

		hits, _ = r.search("path=/7")
		distinct := map[string]bool{}
		for hash := range strings.SplitSeq(hits.each("record", "hash"), ",") {
			distinct[hash] = true
		}
		r.equal("a common path", fmt.Sprint(len(hits.value.([]any)), len(distinct)), "600 600")
	})
}

func TestTheOperatorHasOneNameInTheAuditLog(t *testing.T) {
	r := newTestServer(t, onSQLite(t))
	r.wait("t", promptRequest("report"))
	r.wait("t", resumeRequest(decision("approve")))
	r.expect(http.StatusNoContent, "PUT /paddock/file?thread=t&path=/mine.md", "mine")
	r.ok("POST /paddock/undo?thread=t", nil)
	r.expect(http.StatusNoContent, "DELETE /threads/t", nil)
	var got []string
	for _, record := range r.records("t") {
		got = append(got, fmt.Sprint(record.Event, " by ", record.User))
	}
	r.equal("records", strings.Join(got, ", "),
		"call by operator, pause by operator, review by operator, call by operator, manual by operator, manual by operator, delete by operator")
}
