package server

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/llm/script"
)

func secretOf(user string) string { return strings.Join([]string{"test", "key", user}, "-") }

func withUsers(agent *paddock.Config, cfg *Config) {
	cfg.Keys = []Key{
		{Secret: secretOf("ann"), User: "ann"}, {SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(secretOf("bob")))), User: "bob"},
		{Secret: secretOf("rae"), User: "rae", Reviewer: true}, {Secret: secretOf("operator")},
	}
	agent.Mounts = []backend.Mount{
		{Path: "/team", Backend: backend.Store(agent.Store, "team")}, {Path: "/mine", Backend: backend.UserStore(agent.Store, "mine")},
	}
	agent.Memory = []string{"/mine/AGENTS.md"}
}

func (r *testServer) as(user string) *testServer { return r.with("X-Api-Key", secretOf(user)) }

func TestEveryRouteKeepsUsersApart(t *testing.T) {
	t.Parallel()
	r := newTestServer(t, onSQLite(t), withUsers)
	ann, bob := r.as("ann"), r.as("bob")
	assistant := ann.ok("POST /assistants", obj{"graph_id": "desk", "name": "private"}).str("assistant_id")
	ann.wait("t", promptRequest("private report"))
	ann.expect(http.StatusNoContent, "PUT /store/items", obj{"namespace": []string{"private"}, "key": "k", "value": obj{}})
	cron := ann.ok("POST /threads/t/runs/crons", promptRequest("private", "schedule", "0 9 29 2 *")).str("cron_id")
	delayed := ann.ok("POST /threads/t/runs", promptRequest("private", "after_seconds", 3600)).str("run_id")
	state := ann.ok("GET /threads/t/state", nil)
	fill := strings.NewReplacer("{thread}", "t", "{run}", delayed, "{cron}", cron, "{assistant}", assistant, "{checkpoint}", state.str("checkpoint_id"), "{ns}", "x")

	for pattern := range r.server.routes() {
		route := fill.Replace(pattern)
		r.expect(http.StatusUnauthorized, route, nil)
		r.as("nobody").with("X-Auth-Scheme", "langsmith").expect(http.StatusUnauthorized, route, nil)

		body := promptRequest("hello", "schedule", "* * * * *", "channels", []string{"values"}, "method", "state.get", "thread_ids", []string{"t"})
		if strings.HasPrefix(route, "POST /assistants/") || strings.HasSuffix(route, "/search") {
			body = obj{}
		}
		status, _, answer := bob.try(route, body)
		if strings.Contains(answer.String(), "private") {
			t.Errorf("%s shows another user's: %s", route, answer)
		}
		if strings.Contains(pattern, "{") && status != http.StatusNotFound && answer.str("error") != "no_such_run" {
			t.Errorf("%s on another user's: status %d, %s", route, status, answer)
		}
	}
	bob.expect(http.StatusNotFound, "POST /threads/t/runs", resumeRequest(decision("approve")))
	bob.expect(http.StatusConflict, "POST /threads", obj{"thread_id": "t", "if_exists": "do_nothing"})
	bob.expect(http.StatusNoContent, "POST /runs/cancel", obj{"status": "all"})
	bob.equal("an item", bob.ok("GET /store/items?namespace=private&key=k", nil).String(), "null")
	bob.equal("a start", bob.command("t", "run.start", promptRequest("hello")).str("type"), "error")
	r.as("operator").expect(http.StatusNotFound, "GET /threads/t", nil)

	r.equal("the owner's state", ann.ok("GET /threads/t/state", nil).String(), state.String())
	r.equal("the owner's run", ann.status("/threads/t/runs/"+delayed), "pending")
	r.with("Authorization", "bearer "+secretOf("ann")).ok("GET /threads/t", nil)
	r.ok("GET /info", nil)
}

func TestListenerGetsNothingOfAThreadThatAnotherCreates(t *testing.T) {
	t.Parallel()
	r := newTestServer(t, onSQLite(t), withUsers)
	stream := r.as("bob").listen("POST /threads/t/stream/events", obj{"channels": []string{"values", "lifecycle"}})
	r.as("ann").wait("t", promptRequest("private"))
	if all := collect(stream, nil); len(all) != 1 || all[0].event != "error" {
		t.Errorf("the listener got %v", all)
	}
}

func TestReviewerAnswersOthersPausedThreads(t *testing.T) {
	t.Parallel()
	r := newTestServer(t, onSQLite(t), withUsers)
	ann, rae := r.as("ann"), r.as("rae")
	ann.wait("idle", promptRequest("hello"))
	ann.wait("paused", promptRequest("report"))
	rae.wait("own", promptRequest("hello"))
	r.equal("the list", rae.ok("POST /threads/search", nil).each("thread_id"), "own,paused")
	r.equal("its second page", rae.ok("POST /threads/search", obj{"offset": 1}).each("thread_id"), "paused")
	r.equal("the inbox", rae.ok("POST /threads/search", obj{"status": "interrupted"}).each("owner"), "ann")
	rae.expect(http.StatusNotFound, "GET /threads/idle", nil)

	withUpdate := request("command", obj{"resume": decision("approve"), "update": obj{"files": obj{"/x": "x"}}}, nil)
	for route, body := range map[string]obj{
		"DELETE /threads/paused": nil, "PATCH /threads/paused": nil, "POST /threads/paused/copy": nil, "POST /threads/paused/state": nil,
		"POST /threads/paused/runs": promptRequest("hello"), "POST /threads/paused/runs/wait": withUpdate, "POST /threads/paused/runs/crons": nil,
	} {
		rae.expect(http.StatusForbidden, route, body)
	}
	r.equal("the answer", rae.stream("POST /threads/paused/runs/stream", resumeRequest(decision("approve"))).of("end").each("status"), "success")
	r.equal("its outcome", rae.values("paused").str("files", "/reports/a.md", "content"), "first")
	if !slices.ContainsFunc(r.records("paused"), func(record audit.Record) bool { return record.Decision == "approve" && record.User == "rae" }) {
		t.Errorf("the audit log does not name the reviewer: %+v", r.records("paused"))
	}
	later := ann.start("paused", promptRequest("hello"))
	ann.ok("GET "+later+"/join", nil)
	rae.expect(http.StatusNotFound, "GET /threads/paused/state", nil)
	ann.expect(http.StatusNoContent, "DELETE "+later, nil)
	rae.expect(http.StatusNotFound, "GET /threads/paused/state", nil)
}

func TestReviewersViewEnds(t *testing.T) {
	t.Parallel()
	r := newTestServer(t, onSQLite(t), withUsers)
	ann, rae := r.as("ann"), r.as("rae")
	for thread, end := range map[string]func(){
		"saved": func() { ann.ok("POST /threads/saved/state", obj{"values": obj{"files": obj{"/later.md": "private"}}}) },
		"old": func() {
			r.exec(`UPDATE threads SET updated = 0`)
			r.exec(`UPDATE server_runs SET updated = 1`)
		},
	} {
		ann.wait(thread, promptRequest("report"))
		rae.wait(thread, resumeRequest(decision("approve")))
		rae.ok("GET /threads/"+thread, nil)
		end()
		rae.expect(http.StatusNotFound, "GET /threads/"+thread, nil)
	}
}

func TestCronsStopWithTheirOwnersKey(t *testing.T) {
	t.Parallel()
	open := onSQLite(t)
	r := newTestServer(t, open, withUsers)
	for _, user := range []string{"ann", "bob"} {
		r.as(user).ok("POST /threads", obj{"thread_id": user})
		r.as(user).ok("POST /threads/"+user+"/runs/crons", promptRequest("hello", "schedule", "0 9 29 2 *"))
	}
	r.stop()

	r = newTestServer(t, open, withUsers, func(_ *paddock.Config, cfg *Config) { cfg.Keys = cfg.Keys[1:] })
	r.exec(`UPDATE server_crons SET due = CASE owner WHEN 'ann' THEN 1 ELSE 2 END`)
	r.waitUntil("the later cron has fired", func() bool { return r.as("bob").prompts("bob") == "hello" })
	if runs, err := r.server.queue.Runs(t.Context(), "ann", "", 0, 1); err != nil || len(runs) > 0 {
		t.Errorf("a user without a key has the runs %v: %v", runs, err)
	}
}

func TestItemsOfAMountAreItsFiles(t *testing.T) {
	t.Parallel()
	r := newTestServer(t, onSQLite(t), withUsers)
	ann, bob := r.as("ann"), r.as("bob")
	put := func(status int, namespace, key string) {
		ann.expect(status, "PUT /store/items", obj{"namespace": []string{namespace}, "key": key, "value": obj{"content": "text"}})
	}
	put(http.StatusNoContent, "team", "docs/a.md")
	put(http.StatusNoContent, "mine", "/AGENTS.md")
	put(http.StatusForbidden, "team", "/.env")
	put(http.StatusUnprocessableEntity, "team", "/docs")
	bob.expect(http.StatusForbidden, "GET /store/items?namespace=team&key=/.env", nil)
	r.equal("shared and own items", ann.ok("POST /store/items/search", nil).at("items").each("key"), "/AGENTS.md,/docs/a.md")
	r.equal("another user's", bob.ok("POST /store/items/search", nil).at("items").each("key"), "/docs/a.md")
	r.equal("a way out of the mount", bob.ok("POST /store/items/search", obj{"namespace_prefix": []string{"mine"}}).str("items"), "[]")
	r.equal("memory", ann.wait("a", promptRequest("hello")).str("memory_contents")+bob.wait("b", promptRequest("hello")).str("memory_contents"), `{"/mine/AGENTS.md":"text"}{}`)
	r.equal("threads", ann.ok("POST /threads/count", nil).String(), "1")

	bob.expect(http.StatusNoContent, "DELETE /store/items", obj{"namespace": []string{"team"}, "key": "/docs/a.md"})
	r.equal("a deleted file", ann.ok("GET /store/items?namespace=team&key=/docs/a.md", nil).String(), "null")
	var saves []string
	for _, record := range r.records("") {
		saves = append(saves, record.User+" "+record.Decision)
	}
	slices.Sort(saves)
	r.equal("the audit log", strings.Join(saves, ","), "ann allow,ann allow,ann deny,bob allow")
}

func TestKeylessServerAnswersOnlyItsOwnSite(t *testing.T) {
	t.Parallel()
	const listed, other = "https://app.example.com", "https://other.example.com"
	r := newTestServer(t, onSQLite(t), func(_ *paddock.Config, cfg *Config) {
		cfg.Origins, cfg.Hosts = []string{listed + "/"}, []string{"Desk.test"}
	})
	r.ok("POST /threads", obj{"thread_id": "t"})
	for _, route := range []string{"GET /threads/t", "POST /threads/search"} {
		r.with("Host", "rebound.example.com:2024").expect(http.StatusForbidden, route, nil)
		r.with("Host", "localhost.example.com").expect(http.StatusForbidden, route, nil)
		r.with("Origin", other).expect(http.StatusForbidden, route, nil)
		r.with("Origin", "null").expect(http.StatusForbidden, route, nil)
		r.with("Sec-Fetch-Site", "same-site").expect(http.StatusForbidden, route, nil)
		r.with("Origin", r.url).with("Sec-Fetch-Site", "same-origin").ok(route, nil)
		r.with("Origin", listed).with("Sec-Fetch-Site", "cross-site").ok(route, nil)
		r.with("Host", "desk.test:2024").ok(route, nil)
		r.with("Host", "[::1]:2024").with("X-Api-Key", "any").ok(route, nil)
	}
	for origin, want := range map[string]string{listed: "204 " + listed, other: "403 "} {
		status, header, _ := r.with("Origin", origin).with("Access-Control-Request-Method", "POST").try("OPTIONS /threads", nil)
		r.equal("a preflight", fmt.Sprint(status, " ", header.Get("Access-Control-Allow-Origin")), want)
	}

	remote, answer := httptest.NewRequest(http.MethodGet, "http://localhost/threads/t", nil), httptest.NewRecorder()
	r.server.ServeHTTP(answer, remote)
	r.equal("a peer on another machine", fmt.Sprint(answer.Code), "403")
}

func TestAuthenticateHook(t *testing.T) {
	t.Parallel()
	r := newTestServer(t, onSQLite(t), func(_ *paddock.Config, cfg *Config) {
		cfg.Keys, cfg.Origins = []Key{{Secret: secretOf("ann"), User: "ann"}}, []string{"*"}
		cfg.Authenticate = func(r *http.Request) (User, error) {
			if r.Header.Get("Cookie") == "bad" {
				return User{Name: "bad"}, errors.New("private reason")
			}
			return User{Name: r.Header.Get("Cookie")}, nil
		}
	})
	r.equal("the owner", r.with("Cookie", "cy").ok("POST /threads", nil).str("owner"), "cy")
	r.expect(http.StatusUnauthorized, "POST /threads", nil)
	r.with("Cookie", "bad").expect(http.StatusUnauthorized, "POST /threads", nil)
	r.with("Cookie", "operator").expect(http.StatusUnauthorized, "POST /threads", nil)
	r.equal("a token beside another service's key", r.as("nobody").with("Authorization", "Bearer "+secretOf("ann")).ok("POST /threads", nil).str("owner"), "ann")
	foreign := r.with("Origin", "https://other.example.com")
	foreign.with("Cookie", "cy").expect(http.StatusUnauthorized, "POST /threads", nil)
	foreign.as("ann").ok("POST /threads", nil)
}

func TestNewRejectsInvalidConfigs(t *testing.T) {
	t.Parallel()
	r := newTestServer(t, onSQLite(t))
	inMemory, err := paddock.New(paddock.Config{Model: script.New()})
	if err != nil {
		t.Fatal(err)
	}
	good := []*paddock.Agent{r.agent}
	for part, cfg := range map[string]Config{
		"needs an agent": {}, "sqlite.Open": {Agents: []*paddock.Agent{inMemory}}, "same Config.Store": {Agents: append(good, inMemory)},
		"two agents": {Agents: append(good, r.agent)}, "any web site": {Agents: good, Origins: []string{"*"}},
		"not an origin": {Agents: good, Origins: []string{"example.com"}}, "either a secret": {Agents: good, Keys: []Key{{User: "ann"}}},
		"of their own": {Agents: good, Keys: []Key{{Secret: "a"}, {Secret: "a"}}}, "negative": {Agents: good, Limits: Limits{Runs: -1}},
		"reserves the name": {Agents: good, Keys: []Key{{Secret: "a", User: "operator"}}}, "retention": {Agents: good, Retention: -1},
		"from paddock.New": {Agents: []*paddock.Agent{nil}},
	} {
		_, err := New(cfg)
		r.contains("the error", fmt.Sprint(err), part)
	}
}

func TestDocsListEveryRoute(t *testing.T) {
	docs, err := os.ReadFile("../docs/reference/http-api.md")
	if err != nil {
		t.Fatal(err)
	}
	short := strings.NewReplacer("/threads/{thread}/runs/{run}", "R", "/threads/{thread}", "T", "/assistants/{assistant}", "A")
	for pattern := range new(Server).routes() {
		if !strings.Contains(string(docs), "`"+short.Replace(pattern)+"`") {
			t.Errorf("docs/reference/http-api.md lacks %s", pattern)
		}
	}
}
