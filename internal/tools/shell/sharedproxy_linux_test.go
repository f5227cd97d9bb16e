package shell

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/sandbox"
)

// sharing is an executor that claims to share this machine's loopback interface.
type sharing struct {
	executor.Executor
	allowed executor.Loopback
}

func (s *sharing) Describe() executor.Description {
	d := s.Executor.Describe()
	d.SharesLoopback = true
	return d
}

func (s *sharing) Open(ctx context.Context, layout executor.Layout, limits executor.Limits) (executor.Sandbox, error) {
	s.allowed = layout.Loopback
	return s.Executor.Open(ctx, layout, limits)
}

// Commands only show their settings, and curl uses them from the host, as it would on a Mac.
func TestAProxyOnTheMachinesOwnLoopback(t *testing.T) {
	curl := testenv.Program(t, "curl")
	t.Setenv("JAVA_HOME", t.TempDir())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") }))
	defer server.Close()
	address := server.Listener.Addr().String()
	b := open(t, gate.Config{}, sandbox.Config{Network: []string{address}})
	s := b.tool.runner.(*confined)
	e := &sharing{Executor: s.executor}
	s.executor = e

	proxy, err := url.Parse(b.ok("echo $HTTPS_PROXY"))
	must(t, err)
	password, _ := proxy.User.Password()
	b.want("grep -c '<port>"+proxy.Port()+"</port><username>paddock</username><password>"+password+"<' ~/.m2/settings.xml", "2")
	isOnly := func(ports []uint16, address string) bool {
		return len(ports) == 1 && strings.HasSuffix(address, ":"+strconv.Itoa(int(ports[0])))
	}
	if !isOnly(e.allowed.Connect, proxy.Host) || !isOnly(e.allowed.Serve, address) {
		t.Errorf("the sandbox allows %+v, for the proxy %s and the server %s", e.allowed, proxy.Host, address)
	}

	get := func(proxy string) string {
		cmd := exec.CommandContext(t.Context(), curl, "-qsf", server.URL)
		cmd.Env = []string{"http_proxy=" + proxy}
		output, _ := cmd.Output()
		return string(output)
	}
	if got := get(proxy.String()); got != "" {
		t.Errorf("with no call to audit it, a request got %q", got)
	}
	var with, without string
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	o := b.during(ctx, "echo ready; sleep 600", func() {
		with, without = get(proxy.String()), get("http://"+proxy.Host)
		stop()
	})
	if with != "hello" || without != "" || !slices.Equal(o.connections, []string{"allow " + address}) {
		t.Errorf("got %q with the password and %q without, and audited %q", with, without, o.connections)
	}
}
