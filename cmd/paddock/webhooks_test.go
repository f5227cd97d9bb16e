package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/paddock/paddock/internal/webhook/webhooktest"
)

// TestWebhookScripts runs scripts with a receiver at $HOOK_URL, and a server that has nothing at $NOTHING.
func TestWebhookScripts(t *testing.T) {
	t.Parallel()
	receiver, nothing := webhooktest.Start(t), httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(nothing.Close)
	testscript.Run(t, testscript.Params{
		Dir: "testdata/webhooks",
		Setup: func(e *testscript.Env) error {
			e.Vars = append(e.Vars, "XDG_STATE_HOME="+t.TempDir(), "XDG_CONFIG_HOME="+t.TempDir())
			e.Vars = append(e.Vars, "HOOK_URL="+receiver.URL, "HOOK_SECRET="+webhooktest.Secret, "NOTHING="+nothing.URL)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits,
			// receiver up|down
			"receiver": func(_ *testscript.TestScript, _ bool, args []string) { receiver.Down.Store(args[0] == "down") },
			// received THREAD SUMMARY
			"received": func(ts *testscript.TestScript, _ bool, args []string) {
				if got := receiver.Summary(args[0]); got != args[1] {
					ts.Fatalf("the receiver has %q", got)
				}
			},
			// expand FILE replaces the variables in a file.
			"expand": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv)), 0o644))
			},
		},
	})
}
