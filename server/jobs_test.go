package server

import (
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/sandbox"
)

// serveCommands returns a server whose model makes one call of execute, on a disk whose writes need approval.
func serveCommands(t *testing.T, args obj, adjust ...func(*paddock.Config, *Config)) *testServer {
	testenv.SkipIfShort(t, "runs commands in the sandbox")
	if _, err := sandbox.Probe(t.Context(), sandbox.Config{}); err != nil {
		testenv.Missing(t, err.Error())
	}
	t.Parallel()
	dir := t.TempDir()
	r := newTestServer(t, onSQLite(t), append(adjust, func(agent *paddock.Config, _ *Config) {
		agent.Model = script.New(callStep("execute", args), script.Step{Text: "Done."})
		agent.Mounts = []backend.Mount{{Path: "/reports", Backend: backend.Disk(dir)}}
		agent.Sandbox = &sandbox.Config{Workdir: "/reports"}
	})...)
	t.Cleanup(func() { _ = r.agent.Close() })
	return r
}

func TestADescriptionGivesAHeldCommandsOutcome(t *testing.T) {
	r := serveCommands(t, obj{"command": "echo FAIL; touch a; exit 3"})
	r.ok("POST /threads", obj{"thread_id": "t"})
	description := r.wait("t", promptRequest("go")).str("__interrupt__", 0, "value", "action_requests", 0, "description")
	r.contains("the description", description, "\nExit code: 3\nOutput:\n  │ FAIL")
	r.equal("the state's description", r.ok("GET /threads/t/state", nil).str("interrupts", 0, "value", "action_requests", 0, "description"), description)
}

func TestJobsEndWithTheirThreadOrTheServer(t *testing.T) {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	r := serveCommands(t, obj{"command": "sleep 600", "background": true}, func(_ *paddock.Config, cfg *Config) {
		cfg.Logger = slog.New(slog.NewTextHandler(log, nil))
	})
	for _, thread := range []string{"deleted", "kept"} {
		r.ok("POST /threads", obj{"thread_id": thread})
		r.wait(thread, promptRequest("go"))
	}
	r.expect(http.StatusNotFound, "POST /paddock/stop?thread=kept&job=job-9", nil)
	r.expect(http.StatusNoContent, "DELETE /threads/deleted", nil)
	for _, job := range r.agent.Jobs("deleted") {
		r.equal("a deleted thread's job", string(job.State), string(paddock.JobStopped))
	}
	if err := r.server.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
	logged, _ := os.ReadFile(log.Name())
	r.contains("the log", string(logged), `ends with the server" thread=kept job=job-1`)
}
