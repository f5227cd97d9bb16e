package egress

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/tools/call"
	"github.com/paddock/paddock/policy"
)

func TestASharedPortNeedsItsOwnPassword(t *testing.T) {
	curl := testenv.Program(t, "curl")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "hello"+r.Header.Get("Proxy-Authorization"))
	}))
	defer server.Close()
	hosts, err := ParseHosts([]string{server.Listener.Addr().String()})
	if err != nil {
		t.Fatal(err)
	}
	var audited atomic.Int32
	serve := func() (user, address string) {
		proxy := NewProxy(hosts, nil, func(context.Context, call.Connection, policy.Verdict) error { audited.Add(1); return nil })
		listener, url, err := proxy.ListenShared()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { listener.Close() })
		go proxy.Serve(listener)
		return url.User.String(), url.Host
	}
	own, address := serve()
	other, _ := serve()
	for _, flag := range []string{"--no-proxytunnel", "--proxytunnel", "--proxy-anyauth"} {
		get := func(user string) string {
			cmd := exec.CommandContext(t.Context(), curl, "-qsf", flag, server.URL)
			cmd.Env = []string{"http_proxy=http://" + user + address}
			output, _ := cmd.Output()
			return string(output)
		}
		before := audited.Load()
		for _, user := range []string{"", "paddock:@", other + "@", own + "x@"} {
			if got := get(user); got != "" || audited.Load() != before {
				t.Errorf("%s as %q: got %q", flag, user, got)
			}
		}
		if got := get(own + "@"); got != "hello" {
			t.Errorf("%s with the password: got %q", flag, got)
		}
	}
}

func TestLocalPorts(t *testing.T) {
	hosts, err := ParseHosts([]string{"localhost:1", "127.0.0.1:2", "[::1]:3", "db.test:4", "192.0.2.1:5", "127.0.0.9:6", "localhost"})
	if got := hosts.LocalPorts(); err != nil || !slices.Equal(got, []uint16{1, 2, 3}) {
		t.Errorf("got %v, %v", got, err)
	}
}
