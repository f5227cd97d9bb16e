package format

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/storage/sqlstore"
	"github.com/paddock/paddock/server"
	"github.com/paddock/paddock/store"
)

// populateOutbox pauses the thread "held" under a webhook that fails, which leaves a
// failed request and a held resolution.
func populateOutbox(t *testing.T, s *store.Store) {
	receiver := httptest.NewServer(http.NotFoundHandler())
	defer receiver.Close()
	agent := newAgent(t, s, func() {}, paddock.Webhook{URL: receiver.URL, Slack: true})
	finish(t, paddock.Interrupted)(agent.Start(t.Context(), paddock.Request{Thread: "held", User: "ada", Prompt: "Hold a write."}))
	check(t, agent.Close())
}

// populateUsers makes a request as a user who has signed in.
func populateUsers(t *testing.T, s *store.Store) {
	web := must(server.New(server.Config{
		Agents: []*paddock.Agent{newAgent(t, s, nil)}, Logger: slog.New(slog.DiscardHandler),
		Authenticate: func(*http.Request) (server.User, error) { return server.User{Name: "ada"}, nil },
	}))(t)
	request(t, web, "GET /threads/held", "")
	check(t, web.Shutdown(context.Background()))
}

// checkOutbox checks that approving "held" has released its stored resolution. Version 1
// had neither table, and gets both by migration.
func checkOutbox(t *testing.T, f Fixture, s *store.Store) {
	want := 1
	if f == "1" {
		want = 0
	}
	for _, query := range []string{
		`SELECT count(*) FROM outbox WHERE thread_id = 'held' AND NOT resolution`,
		`SELECT count(*) FROM outbox WHERE thread_id = 'held' AND outcome = 'approved' AND due IS NOT NULL`,
		`SELECT count(*) FROM server_users WHERE name = 'ada'`,
	} {
		if got := must(sqlstore.One(t.Context(), dbOf(s), sqlstore.Column[int], query))(t); got != want {
			t.Errorf("%s: got %d, want %d", query, got, want)
		}
	}
}
