package server

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/webhook/webhooktest"
	"github.com/paddock/paddock/llm/script"
)

func withWebhook(receiver *webhooktest.Receiver) func(*paddock.Config, *Config) {
	return func(agent *paddock.Config, _ *Config) {
		agent.Webhooks, agent.PublicURL = []paddock.Webhook{{URL: receiver.URL, Secret: webhooktest.Secret}}, "https://paddock.example.com/"
	}
}

func (r *testServer) metricsText() string {
	response, err := r.send("GET /metrics", nil)
	if err != nil {
		r.t.Fatal(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return string(text)
}

func TestWebhooksReportEveryEndOfAPause(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, open opener) {
		receiver := webhooktest.Start(t)
		both := script.Step{Calls: append(writeStep("/reports/a.md", "first").Calls, writeStep("/reports/b.md", "second").Calls...)}
		r := newTestServer(t, open, withUsers, withWebhook(receiver), func(agent *paddock.Config, _ *Config) {
			agent.Model = script.Choose(script.Script{When: "report", Steps: []script.Step{both, {Text: "Done."}}}, script.Script{Steps: []script.Step{{Text: "Hi."}}})
		}).as("ann")
		answer := func(first, second string) obj {
			return resumeRequest(obj{"decisions": []obj{{"type": first}, {"type": second}}})
		}
		r.wait("quiet", promptRequest("hello"))
		for outcome, end := range map[string]func(thread string){
			"approved":  func(thread string) { r.wait(thread, answer("approve", "approve")) },
			"rejected":  func(thread string) { r.wait(thread, answer("reject", "reject")) },
			"mixed":     func(thread string) { r.wait(thread, answer("approve", "reject")) },
			"withdrawn": func(thread string) { r.wait(thread, promptRequest("hello")) },
			"deleted":   func(thread string) { r.expect(http.StatusNoContent, "DELETE /threads/"+thread, nil) },
		} {
			thread := outcome + "&"
			interrupt := r.wait(thread, promptRequest("report")).str("__interrupt__", 0, "id")
			end(thread)
			r.waitUntil("the pause is "+outcome, func() bool { return len(receiver.Events(thread)) >= 2 })
			r.equal("the events", receiver.Summary(thread), "requested "+outcome)
			for _, event := range receiver.Events(thread) {
				data := event.Data
				r.equal("the data", fmt.Sprint(data.Interrupt, data.User, data.Tool, data.Calls, data.Paths), interrupt+"annwrite_file2 [/reports/a.md /reports/b.md]")
				r.equal("the link", data.URL, "https://paddock.example.com/?thread="+outcome+"%26&interrupt="+interrupt)
				if r.contains("the rule", data.Rule, "rule 2"); strings.Contains(event.Body, "first") {
					t.Errorf("an event holds a file's contents: %s", event.Body)
				}
			}
		}
		r.equal("the events of a thread that never paused", receiver.Summary("quiet"), "")
	})
}

func TestWebhooksReportAnExpiry(t *testing.T) {
	t.Parallel()
	receiver := webhooktest.Start(t)
	r := newTestServer(t, onSQLite(t), withApprovers(time.Millisecond), withWebhook(receiver))
	r.as("ann").start("t", promptRequest("report"))
	r.waitUntil("the pause has ended", func() bool { return len(receiver.Events("t")) >= 2 })
	r.equal("the events", receiver.Summary("t"), "requested expired")
}

func TestAnotherServerRetriesAWebhook(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, open opener) {
		receiver := webhooktest.Start(t)
		receiver.Down.Store(true)
		r := newTestServer(t, open, withWebhook(receiver))
		r.wait("t", promptRequest("report"))
		r.waitUntil("the delivery has failed", func() bool {
			text := r.metricsText()
			return strings.Contains(text, "paddock_webhooks_failing 1\n") && strings.Contains(text, `paddock_webhook_attempts_total{agent="desk",outcome="failed"}`)
		})
		r.stop()

		// A server that knows no webhook still records the resolution.
		r = newTestServer(t, open)
		r.wait("t", resumeRequest(decision("approve")))
		r.contains("the metrics", r.metricsText(), "paddock_webhooks_waiting 2\n")
		receiver.Down.Store(false)
		newTestServer(t, open, withWebhook(receiver))
		r.waitUntil("the outbox is empty", func() bool { return strings.Contains(r.metricsText(), "paddock_webhooks_waiting 0\n") })
		r.equal("the events", receiver.Summary("t"), "requested approved")
	})
}
