package server

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/paddock/paddock"
)

func TestCronsPauseWhileTheirOwnerIsAbsent(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, open opener) {
		signIn := func(_ *paddock.Config, cfg *Config) {
			cfg.Authenticate = func(r *http.Request) (User, error) { return User{Name: r.Header.Get("User")}, nil }
		}
		r := newTestServer(t, open, signIn)
		for _, user := range []string{"left", "away", "unrecorded"} {
			r.with("User", user).ok("POST /threads", obj{"thread_id": user})
			r.with("User", user).ok("POST /threads/"+user+"/runs/crons", promptRequest("hello", "schedule", "0 9 29 2 *"))
		}
		_, header, _ := r.try("GET /paddock/session", nil)
		r.equal("the challenge", header.Get("WWW-Authenticate"), `Bearer realm="sign-in"`)
		r.stop()

		r = newTestServer(t, open, signIn)
		fired := func(thread string) bool {
			runs, err := r.server.queue.Runs(t.Context(), thread, "", 0, 1)
			return err == nil && len(runs) > 0
		}
		daysAgo := func(days int) int64 { return time.Now().AddDate(0, 0, -days).UnixMicro() }
		r.exec(fmt.Sprintf(`UPDATE server_users SET seen = CASE name WHEN 'left' THEN %d ELSE %d END`, daysAgo(31), daysAgo(29)))
		r.exec(`DELETE FROM server_users WHERE name = 'unrecorded'`)
		r.exec(`UPDATE server_crons SET due = CASE owner WHEN 'left' THEN 1 ELSE 2 END`)
		r.waitUntil("the later crons have fired", func() bool { return fired("away") && fired("unrecorded") })
		if fired("left") {
			t.Error("the cron of an absent user fired")
		}

		r.with("User", "left").ok("GET /paddock/session", nil)
		r.exec(`UPDATE server_crons SET due = 3 WHERE owner = 'left'`)
		r.waitUntil("the cron fires again", func() bool { return fired("left") })
	})
}
