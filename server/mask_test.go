package server

import (
	"testing"

	"github.com/paddock/paddock"
)

func TestStoredRequestsAreMasked(t *testing.T) {
	const value, want = "Zq81mVx0Lr72Tn4bHd73", "use [masked secret: TOKEN]"
	r := newTestServer(t, onSQLite(t), func(agent *paddock.Config, _ *Config) { agent.Secrets = map[string]string{"TOKEN": value} })
	r.ok("POST /threads", obj{"thread_id": "t"})
	created := r.ok("POST /threads/t/runs", promptRequest("use "+value, "after_seconds", 3600))
	r.equal("a new run", created.str("kwargs", "input", "messages", 0, "content"), want)
	r.equal("the list", r.ok("GET /threads/t/runs", nil).each("kwargs", "input", "messages", 0, "content"), want)
	cron := r.ok("POST /runs/crons", promptRequest("use "+value, "schedule", "0 0 1 1 *"))
	r.equal("a cron", cron.str("payload", "input", "messages", 0, "content"), want)
}
