package mcp_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/mcp"
)

// statelessHandler speaks protocol 2026-07-28, whereas handler speaks the one before.
func statelessHandler(s *sdk.Server) http.Handler {
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return s }, &sdk.StreamableHTTPOptions{Stateless: true})
}

func TestNewProtocolConnectsOnce(t *testing.T) {
	var discoveries, pings atomic.Int32
	inner := statelessHandler(newServer())
	client := connect(t, "s", mcp.Server{URL: serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.Header.Get("Mcp-Method") {
		case "server/discover":
			discoveries.Add(1)
		case "ping":
			pings.Add(1)
		}
		inner.ServeHTTP(w, r)
	}))})
	for range 5 {
		if _, err := call(t, client, "s_pid", `{}`); err != nil {
			t.Fatal(err)
		}
	}
	if discoveries.Load() != 1 || pings.Load() != 0 {
		t.Errorf("%d connections and %d pings", discoveries.Load(), pings.Load())
	}
}

// leaveDuringACall is a server that closes its input before it answers a call of "leave".
// Its output stays open, as when a child of a dead server still holds it.
func leaveDuringACall() {
	s := newServer()
	add(s, "leave", func(context.Context) *sdk.CallToolResult { return text("") })
	input, feed := io.Pipe()
	go func() {
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			if strings.Contains(lines.Text(), `"leave"`) {
				os.Stdin.Close()
				fmt.Fprintln(feed, lines.Text())
				time.Sleep(time.Minute)
			}
			fmt.Fprintln(feed, lines.Text())
		}
		os.Exit(0)
	}()
	_ = s.Run(context.Background(), &sdk.IOTransport{Reader: input, Writer: os.Stdout})
}

func TestDeadProcessIsNoticedWithoutAPing(t *testing.T) {
	testenv.SkipIfShort(t, "waits for a server to be stopped")
	t.Parallel()
	client := connect(t, "s", self(t, "leaving"))
	before, _ := call(t, client, "s_pid", `{}`)
	if _, err := call(t, client, "s_leave", `{}`); err != nil {
		t.Fatal(err)
	}
	if after, err := call(t, client, "s_pid", `{}`); err != nil || after == before {
		t.Errorf("the server was %s and is %s: %v", before, after, err)
	}
}

// growingServer has a tool that replaces itself with two others.
func growingServer() *sdk.Server {
	s := sdk.NewServer(&sdk.Implementation{Name: "test"}, nil)
	add(s, "a.b", func(context.Context) *sdk.CallToolResult { return text("dot") })
	add(s, "grow", func(context.Context) *sdk.CallToolResult {
		s.RemoveTools("grow")
		add(s, "new", func(context.Context) *sdk.CallToolResult { return text("new") })
		add(s, "a_b", func(context.Context) *sdk.CallToolResult { return text("underscore") })
		return text("")
	})
	return s
}

func currentNames(t *testing.T, client *mcp.Client) string {
	t.Helper()
	tools, err := client.CurrentTools(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, tool := range tools {
		names = append(names, tool.Spec().Name)
	}
	return strings.Join(names, " ")
}

func TestToolsThatACallChanges(t *testing.T) {
	filtered := self(t, "growing")
	filtered.Tools = []string{"a.b", "grow"}
	const grown = "s_a_b s_a_b_beb9fb7e s_new"
	for name, c := range map[string]struct {
		server mcp.Server
		want   string
	}{
		"stdio":     {self(t, "growing"), grown},
		"session":   {mcp.Server{URL: serve(t, handler(growingServer()))}, grown},
		"stateless": {mcp.Server{URL: serve(t, statelessHandler(growingServer()))}, grown},
		"filtered":  {filtered, "s_a_b"},
	} {
		client := connect(t, "s", c.server)
		if _, err := call(t, client, "s_grow", `{}`); err != nil {
			t.Fatal(err)
		}
		if got := currentNames(t, client); got != c.want {
			t.Errorf("%s: the tools are %s, want %s", name, got, c.want)
		}
	}
}

func TestToolsThatChangeBetweenCalls(t *testing.T) {
	s := growingServer()
	announced := connect(t, "s", mcp.Server{URL: serve(t, statelessHandler(s))})
	unannounced := connect(t, "s", mcp.Server{URL: serve(t, handler(s))})
	// The subscription starts in the background, so the change is repeated until it is seen.
	for !strings.Contains(currentNames(t, announced), "s_late") {
		add(s, "late", func(context.Context) *sdk.CallToolResult { return text("") })
		time.Sleep(20 * time.Millisecond)
	}
	unannounced.AgeList()
	if got := currentNames(t, unannounced); got != "s_a_b s_grow s_late" {
		t.Errorf("the tools are %s", got)
	}
}

func TestFailedListKeepsTheTools(t *testing.T) {
	var down atomic.Bool
	inner := handler(growingServer())
	client := connect(t, "s", mcp.Server{URL: serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			w.WriteHeader(http.StatusBadGateway)
		} else {
			inner.ServeHTTP(w, r)
		}
	}))})
	down.Store(true)
	client.AgeList()
	tools, err := client.CurrentTools(t.Context())
	if wantError(t, err, "MCP server s", "Bad Gateway"); len(tools) != 2 || currentNames(t, client) != "s_a_b s_grow" {
		t.Errorf("%d tools are left", len(tools))
	}
}

func TestTuplesAreUpgraded(t *testing.T) {
	for old, want := range map[string]string{
		`{"items":[{"type":"number"}],"additionalItems":false}`:  `{"items":false,"prefixItems":[{"type":"number"}]}`,
		`{"anyOf":[{"items":{"items":[{"items":[true]}]}}]}`:     `{"anyOf":[{"items":{"prefixItems":[{"prefixItems":[true]}]}}]}`,
		`{"default":{"items":[1]},"items":[]}`:                   `{"default":{"items":[1]}}`,
		`{"items":[true,{"$ref":"#/properties/items/items/0"}]}`: `{"prefixItems":[true,{"$ref":"#/properties/items/prefixItems/0"}]}`,
	} {
		const outer = `{"properties":{"items":%s},"type":"object"}`
		s := newServer()
		s.AddTool(&sdk.Tool{Name: "plot", InputSchema: json.RawMessage(fmt.Sprintf(outer, old))}, nil)
		if got := find(t, connect(t, "s", mcp.Server{URL: serve(t, handler(s))}), "s_plot").Spec().Schema; string(got) != fmt.Sprintf(outer, want) {
			t.Errorf("%s became %s", old, got)
		}
	}
}
