package engine_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/sandbox"
)

func newHost(t *testing.T) (address string) {
	testenv.Program(t, "curl")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "served") }))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestAskingForAHostWaitsEveryTime(t *testing.T) {
	address, routed, database := newHost(t), newHost(t), filepath.Join(t.TempDir(), "db")
	f := newJobFixture(t, nil, func(cfg *paddock.Config) {
		cfg.Store, cfg.Sandbox.AskHosts, cfg.Sandbox.AllowCommands = openSQLite(t, database), true, []string{"curl"}
		cfg.Sandbox.Routes = []sandbox.Route{{Host: routed}}
		cfg.InterruptOn = map[string]paddock.Review{"execute": {Description: "Run this?"}}
	})
	for range 2 {
		action := f.ask(script.Call{Name: "execute", Args: args{"command": "curl -s " + address, "hosts": []string{address}}})
		if !strings.Contains(action.Verdict.Rule, address) || !strings.Contains(action.Description, address) || action.Grant != "" {
			t.Fatalf("asked %+v", action)
		}
		check(t, f.live.Close())
		f.live = f.agent()
		f.decide(paddock.Decision{Type: paddock.Approve}, "[Command succeeded with exit code 0]\nserved")
	}
	f.do(execute("curl -s "+address), "[Command succeeded with exit code 0]\n[Connections were refused")

	f.do(execute("curl -s '"+routed+"/a?b'"), "[Command succeeded with exit code 0]\nserved")
	want := `{"address":"` + routed + `","method":"GET","path":"/a"}`
	if !slices.ContainsFunc(f.audit(), func(r audit.Record) bool { return r.Event == audit.Connect && string(r.Args) == want }) {
		t.Errorf("no record has %s", want)
	}
}

func TestJobsAndCommandsDoNotShareHosts(t *testing.T) {
	ofJob, ofCommand := newHost(t), newHost(t)
	f := newJobFixture(t, nil, func(cfg *paddock.Config) { cfg.Sandbox.AskHosts = true })
	get := `curl -s -o /dev/null -o /dev/null -w '%{http_code} ' ` + ofJob + " " + ofCommand
	approve := paddock.Decision{Type: paddock.Approve}
	// The job connects while the later command is running.
	f.ask(script.Call{Name: "execute", Args: args{"background": true, "hosts": []string{ofJob},
		"command": "until [ -e ~/go ]; do sleep 0.02; done; " + get + " > ~/part; mv ~/part ~/job; sleep 600"}})
	f.decide(approve, "[job-1 started")
	f.ask(script.Call{Name: "execute", Args: args{"hosts": []string{ofCommand},
		"command": "touch ~/go; until [ -e ~/job ]; do sleep 0.02; done; cat ~/job; " + get}})
	if got := f.decide(approve, "[Command succeeded"); !strings.Contains(got, "200 403 403 200") {
		t.Errorf("got %s", got)
	}
}

func TestAHookReachesOnlyTheListedHosts(t *testing.T) {
	listed, other := newHost(t), newHost(t)
	f, _ := newHookFixture(t, nil, paddock.Config{
		Hooks: []paddock.Hook{hook(paddock.TurnEnd, `curl -s -o /dev/null -o /dev/null -w '%{http_code} ' `+listed+" "+other+" > codes")}, Model: script.New(done),
	})
	f.cfg.Sandbox.Routes = []sandbox.Route{{Host: listed}}
	f.prompt("go", paddock.Finished)
	f.wantFile("/ws/codes", "200 403 ")
	if !slices.ContainsFunc(f.audit(), func(r audit.Record) bool { return r.Event == audit.Connect && r.Tool == "hook" && r.Decision == "deny" }) {
		t.Error("the refused connection has no record")
	}
}
