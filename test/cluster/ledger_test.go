//go:build linux

package cluster

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paddock/paddock/test/internal/servetest"
)

// A ledger is an MCP server outside the instances, whose effects cannot be
// undone. Its tools, note and pay, each add an entry. If the entry begins with
// "hold", the call then waits for release. If it begins with "slow", the call
// sleeps briefly.
type ledger struct {
	url     string
	release func()

	mu      sync.Mutex
	entries map[string]int
}

type entry struct {
	Entry string `json:"entry"`
}

func note(entry string) object { return call("ledger_note", object{"entry": entry}) }
func pay(entry string) object  { return call("ledger_pay", object{"entry": entry}) }

func startLedger(t testing.TB) *ledger {
	released, release := context.WithCancel(t.Context())
	l := &ledger{release: release, entries: map[string]int{}}
	add := func(_ context.Context, _ *mcp.CallToolRequest, in entry) (*mcp.CallToolResult, any, error) {
		l.mu.Lock()
		l.entries[in.Entry]++
		l.mu.Unlock()
		if strings.HasPrefix(in.Entry, "hold") {
			<-released.Done()
		} else if strings.HasPrefix(in.Entry, "slow") {
			time.Sleep(300 * time.Millisecond)
		}
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "entered"}}}, nil, nil
	}
	tools := mcp.NewServer(&mcp.Implementation{Name: "ledger", Version: "1"}, nil)
	mcp.AddTool(tools, &mcp.Tool{Name: "note", Description: "Adds a note."}, add)
	mcp.AddTool(tools, &mcp.Tool{Name: "pay", Description: "Makes a payment."}, add)
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools }, &mcp.StreamableHTTPOptions{Stateless: true}))
	t.Cleanup(web.Close)
	l.url = web.URL
	return l
}

func (l *ledger) count(entry string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.entries[entry]
}

func (l *ledger) await(t testing.TB, entry string) {
	t.Helper()
	servetest.Eventually(t, "the ledger has "+entry, func() bool { return l.count(entry) > 0 })
}
