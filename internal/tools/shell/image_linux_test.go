package shell

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/executor/container/containertest"
	"github.com/paddock/paddock/internal/executor/plan"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
)

func TestAProjectInAContainer(t *testing.T) {
	if asNobody() {
		return
	}
	testenv.SkipIfShort(t, "it starts containers")
	podman := containertest.New(t, "git", "curl")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "served") }))
	defer server.Close()
	address := server.Listener.Addr().String()
	tools := tree(t, plan.Resolve(t.TempDir()), map[string]string{"tool": "#!/bin/sh\necho exposed"})
	dir := tree(t, t.TempDir(), map[string]string{"a": "1\n", ".env": marker})
	shell(t, dir, "git init -q && git add a && git commit -qm first")
	t.Setenv("GOROOT", tools)
	b := open(t, project(dir, rule(policy.Deny, both, "/ws/.env"), rule(policy.Deny, policy.Write, "/ws/locked")), sandbox.Config{
		Isolation: sandbox.Container, Image: podman.Image, Runtime: podman.Runtime,
		Expose: []string{tools}, Env: map[string]string{"TOOLS": tools}, Network: []string{address},
	})

	if !strings.Contains(b.tool.Spec().Description, plan.Workspace) {
		t.Error("the model is not told where the workspace's root is")
	}
	b.want(`echo $PATH $IMAGE_VARIABLE $GOROOT; $TOOLS/tool; test ! -e .env`, "/usr/local/bin:/usr/bin:/bin set\nexposed")
	b.want(`echo 2 > a && git commit -qm second a && git log --format=%s -1`, "second")
	b.try("echo > locked")
	if files := contents(t, dir); files["a"] != "2\n" || files["locked"] != "" {
		t.Errorf("the project has a = %q and locked = %q", files["a"], files["locked"])
	}
	o := b.try("curl -sS " + server.URL + "; curl -sS --noproxy '' -x $HTTP_PROXY " + server.URL)
	if !strings.Contains(o.text, "servedserved") || !slices.Equal(o.connections, []string{"allow " + address, "allow " + address}) {
		t.Errorf("audited %q and told %s, %v", o.connections, o.text, o.err)
	}
}
