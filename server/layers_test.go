package server

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/policy"
)

func TestFileRoutesObeyALayer(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "secrets")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "key"), []byte("hidden"), 0o600); err != nil {
		t.Fatal(err)
	}
	r := newTestServer(t, onSQLite(t), withUsers, func(agent *paddock.Config, _ *Config) {
		agent.Mounts = append(agent.Mounts, backend.Mount{Path: "/x", Backend: backend.Disk(dir)})
		agent.Permissions = []policy.Rule{{Ops: policy.Read | policy.Write, Paths: []string{"/**"}, Mode: policy.Allow}}
		agent.Memory = []string{"/team/deploy/AGENTS.md"}
		agent.Layers = []paddock.Layer{{Name: "managed.yaml", Permissions: []policy.Rule{
			{Ops: policy.Read | policy.Write, Paths: []string{"/**/secrets/**"}, Mode: policy.Deny},
			{Ops: policy.Read | policy.Write, Paths: []string{"/**/deploy/**"}, Mode: policy.Interrupt, Approvers: &policy.Approvers{Groups: []string{"sre"}}},
		}}}
	})
	ann := r.as("ann")
	ann.ok("POST /threads", obj{"thread_id": "t"})
	for _, path := range []string{"/x/key", "/team/secrets/a", "/team/deploy/a"} {
		ann.expect(http.StatusForbidden, "PUT /paddock/file?thread=t&path="+path, "x")
		ann.expect(http.StatusForbidden, "POST /threads/t/state", obj{"values": obj{"files": obj{path: "x"}}})
		if key, ok := strings.CutPrefix(path, "/team"); ok {
			ann.expect(http.StatusForbidden, "PUT /store/items", obj{"namespace": []string{"team"}, "key": key, "value": obj{"content": "x"}})
		}
	}
	for _, route := range []string{"file?path=/x/key", "download?path=/x/key", "memory?path=/team/deploy/AGENTS.md"} {
		ann.expect(http.StatusForbidden, "GET /paddock/"+route, nil)
	}
	r.contains("the denial", ann.ok("GET /paddock/explain?path=/x/key", nil).str(0, "rule"), "of managed.yaml")
	r.equal("the approvers", ann.ok("GET /paddock/explain?path=/team/deploy/a", nil).str(1, "approvers", 0, "groups", 0), "sre")
}
