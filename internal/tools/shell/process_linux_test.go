package shell

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
)

func TestProcessLifecycle(t *testing.T) {
	eachTier(t, func(t *testing.T, cfg sandbox.Config) {
		dir := tree(t, t.TempDir(), map[string]string{".env": "BASH_ENV=/ws/hook", "hook": "echo hooked"})
		t.Setenv("BASH_ENV", "/ws/hook")
		b := open(t, project(dir), cfg)
		b.want("cat; echo out; echo err >&2", "out\nerr")
		if o := b.try("echo x > f; kill -TERM 0"); o.code != 143 || o.err != nil {
			t.Errorf("a signal gave %d, %v", o.code, o.err)
		}
		if o := b.call(t.Context(), b.Workspace.Workspace, &outcome{}, map[string]any{"command": "sleep 600 & wait", "timeout": 0.2}); o.code != exitTimedOut || o.err == nil {
			t.Errorf("a timeout gave %d, %v", o.code, o.err)
		}
	})
}

// Every process holds a lock in the cache, so the lock is free only once all have ended.
func TestCancellingEndsEveryProcess(t *testing.T) {
	eachTier(t, func(t *testing.T, cfg sandbox.Config) {
		cfg.CacheDir = t.TempDir()
		b := open(t, project(t.TempDir()), cfg)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		o := b.during(ctx, `exec 9> $XDG_CACHE_HOME/lock; flock 9; trap '' TERM HUP; echo x > partial
			setsid sleep 600 & (sleep 600 &); echo ready; wait`, cancel)
		if !errors.Is(o.err, context.Canceled) || !strings.HasPrefix(o.text, "[Command failed with exit code 137]\nready") {
			t.Errorf("got %q, %v", o.text, o.err)
		}
		b.lacks("/ws/partial")
		lock, err := os.Open(cfg.CacheDir + "/" + cachePrefix + b.View(gate.DenyInterrupts).CacheKey() + "/cache/lock")
		must(t, err)
		defer lock.Close()
		must(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB))
	})
}

// A container's limits are its runtime's, and its own package tests them.
func TestLimits(t *testing.T) {
	eachLayout(t, func(t *testing.T, cfg sandbox.Config) {
		cfg.MaxOutput, cfg.MaxProcesses, cfg.MaxMemory, cfg.MaxWriteBytes = 100, 20, 16<<20, 1<<20
		b := open(t, project(t.TempDir()), cfg)
		o := b.try("seq 100000")
		if got := o.streamed; !strings.HasPrefix(got, "1\n2\n") || !strings.HasSuffix(got, "\n100000\n") || !strings.Contains(got, "588795 bytes are left out") || o.output()+"\n" != got {
			t.Errorf("long output came to observers as %q, and to the model as %q", got, o.text)
		}
		for line, want := range map[string]string{
			"for i in $(seq 30); do sleep 600 & done; wait":       "20 processes",
			"{ head -c 32M /dev/zero; sleep 600; } | tail -c 32M": "16 MiB of memory",
			"head -c 2M /dev/zero > f":                            "1 MiB written",
			"truncate -s 600K a b c":                              "1 MiB written",
			"head -c 600K /dev/zero > a; ln a b; ln a c; ln a d":  "1 MiB written",
		} {
			if o := b.try(line); o.err == nil || !strings.Contains(o.err.Error(), want) || o.staged.Set.Len() > 0 {
				t.Errorf("%s: %v\n%s", line, o.err, o.text)
			}
		}
	})
}

func TestOverlongPathsAreRefused(t *testing.T) {
	o := open(t, gate.Config{}, sandbox.Config{}).try("mkdir -p $(printf '%0200d/' $(seq 20)); touch f")
	if o.err == nil || !strings.Contains(o.err.Error(), "longer than") || o.staged.Set.Len() > 0 {
		t.Errorf("got %v, %+v", o.err, o.staged)
	}
}

func TestOutputIsText(t *testing.T) {
	o := &output{limit: 100}
	var streamed string
	for _, b := range []byte("é\xff\x00€") {
		_, _ = o.Write([]byte{b})
		streamed += o.next()
	}
	if want := "é\uFFFD\uFFFD€"; streamed != want || o.String() != want {
		t.Errorf("got %q and %q", streamed, o.String())
	}
}

func TestBadArguments(t *testing.T) {
	b := open(t, gate.Config{}, sandbox.Config{DenyCommands: []string{"rm"}})
	for want, args := range map[string]map[string]any{
		"missing":          {"cmd": "ls"},
		"must be a string": {"command": []string{"ls"}},
		"NUL":              {"command": "ls\x00"},
		"longer than":      {"command": strings.Repeat("x", maxCommand+1)},
		"negative":         {"command": "ls", "timeout": -1},
		"deny rm":          {"command": "ls; rm x"},
	} {
		if o := b.call(t.Context(), b.Workspace.Workspace, &outcome{}, args); o.err == nil || !strings.Contains(o.err.Error(), want) || o.text != "" {
			t.Errorf("%s: got %v", want, o.err)
		}
	}
	b.want(": "+strings.Repeat("x", maxCommand-2), "<no output>")
}

func TestNetworkIsOnlyTheListedHosts(t *testing.T) {
	testenv.Program(t, "curl")
	var requests atomic.Int32
	handler := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		_, _ = io.WriteString(w, "hello ")
	})
	plain, secure, unlisted := httptest.NewServer(handler), httptest.NewTLSServer(handler), httptest.NewServer(handler)
	defer plain.Close()
	defer secure.Close()
	defer unlisted.Close()
	address := func(s *httptest.Server) string { return s.Listener.Addr().(*net.TCPAddr).String() }

	eachTier(t, func(t *testing.T, cfg sandbox.Config) {
		requests.Store(0)
		cfg.Network = []string{address(plain), address(secure)}
		b := open(t, gate.Config{}, cfg)
		o := b.try(fmt.Sprintf("unset no_proxy NO_PROXY; curl -s %s; curl -sk %s; curl -s %s; curl -sp %[3]s; curl -s --noproxy '*' %[3]s", plain.URL, secure.URL, unlisted.URL))
		want := []string{"allow " + address(plain), "allow " + address(secure), "deny " + address(unlisted), "deny " + address(unlisted)}
		if !slices.Equal(o.connections, want) || !strings.HasPrefix(o.output(), "hello hello the sandbox refused") || !strings.Contains(o.text, "Connections were refused") {
			t.Errorf("audited %q and told %s, %v", o.connections, o.text, o.err)
		}
		o = b.call(t.Context(), b.Workspace.Workspace, &outcome{auditErr: errors.New("disk full")}, map[string]any{"command": "curl -s --noproxy '' " + plain.URL})
		if !strings.Contains(o.text, "could not be audited") || requests.Load() != 2 {
			t.Errorf("%d requests arrived; %s", requests.Load(), o.text)
		}
	})
}

func TestUnconfined(t *testing.T) {
	t.Setenv("API_KEY", marker)
	dir := tree(t, t.TempDir(), map[string]string{".env": "visible"})
	b := open(t, project(dir, rule(policy.Deny, both, "/**/.env")), sandbox.Config{
		Unconfined: true, AllowCommands: []string{"ls"}, DenyCommands: []string{"rm"}, Timeout: time.Minute,
	})
	for args, want := range map[string]policy.Mode{`{"command":"ls"}`: policy.Interrupt, `{"command":"pwd"}`: policy.Interrupt, `[]`: policy.Interrupt, `{"command":"rm x"}`: policy.Deny} {
		if verdict, decided := b.tool.JudgeArgs(json.RawMessage(args)); !decided || verdict.Mode != want {
			t.Errorf("%s: got %+v, %v", args, verdict, decided)
		}
	}
	if o := b.try("cat .env; printf %s $API_KEY; exit 3"); o.code != 3 || o.output() != "visible" || !strings.Contains(o.text, "did not apply") {
		t.Errorf("got %s, %v", o.text, o.err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if o := b.during(ctx, "echo ready; sleep 600 & wait", cancel); !errors.Is(o.err, context.Canceled) || !strings.HasPrefix(o.output(), "ready") {
		t.Errorf("got %s, %v", o.text, o.err)
	}
}
