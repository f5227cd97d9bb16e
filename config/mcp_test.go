package config

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/mcp"
)

func TestAPastedServerHasItsVariablesExpanded(t *testing.T) {
	t.Setenv("TOOLS", t.TempDir())
	t.Setenv("REGION", "eu")
	t.Setenv("TIER", "")
	t.Setenv("DESK_TOKEN", "t0ken-in-an-argument-4f")
	file := load(t, write(t, `model: anthropic:m
mcp_servers: {"desk": {"type": "stdio", "command": "${TOOLS}/desk", "headers": {},
  "args": ["--in=${REGION}", "${TIER:-}", "${1%.*} $HOME", "${DESK_TOKEN}", "${WHERE}"], "env": {"TIER": "${TIER:-basic}", "WHERE": "${REGION:-us}"}},
  "lacking": {"type": "http", "url": "https://${TIER}/mcp"}}`))
	got, err := file.resolveServer("desk")
	same(t, "error", err, nil)
	same(t, "server", got, mcp.Server{
		Command: filepath.Join(os.Getenv("TOOLS"), "desk"), Args: []string{"--in=eu", "", "${1%.*} $HOME", "t0ken-in-an-argument-4f", "eu"},
		Env: map[string]string{"TIER": "basic", "WHERE": "eu"}, Headers: map[string]string{}, Dir: filepath.Dir(file.path),
	})
	same(t, "secret", file.secrets()["DESK_TOKEN"], "t0ken-in-an-argument-4f")
	if shown := fmt.Sprint(file.Outside()); strings.Contains(shown, "t0ken") || !strings.Contains(shown, "${TOOLS}/desk") {
		t.Errorf("trust shows %s", shown)
	}
	_, err = file.resolveServer("lacking")
	same(t, "error", fmt.Sprint(err), "url needs a value: set TIER")
}

func TestMistakesInAServer(t *testing.T) {
	t.Parallel()
	for entry, want := range map[string]string{
		"{type: ws, url: 'wss://localhost'}":                        "WebSocket servers are not supported",
		"{type: htp, url: 'https://localhost'}":                     `did you mean "http"?`,
		"{type: sse, command: desk}":                                "stdio goes with a command",
		"{command: desk, oauth: {client_id: a}}":                    "oauth belongs to a url",
		"{url: 'https://localhost', oauth: {client_secret_env: S}}": "add client_id",
	} {
		if _, err := Load(write(t, "model: anthropic:m\nmcp_servers: {desk: "+entry+"}")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", entry, err, want)
		}
	}
}

func TestAPastedServerWaitsForTrustAndThenInstructs(t *testing.T) {
	const key = "k3y-of-the-desk-5be1"
	home := t.TempDir()
	s := sdk.NewServer(&sdk.Implementation{Name: "desk"}, &sdk.ServerOptions{Instructions: "Search first, with " + key + ". " + strings.Repeat("é", 9000)})
	s.AddTool(&sdk.Tool{Name: "search", InputSchema: json.RawMessage(`{"type":"object"}`)}, nil)
	server := httptest.NewServer(sdk.NewSSEHandler(func(*http.Request) *sdk.Server { return s }, nil))
	t.Cleanup(server.Close)
	t.Setenv("XDG_CONFIG_HOME", home)
	t.Setenv("DESK_KEY", key)
	file := load(t, write(t, fmt.Sprintf(`model: anthropic:m
mounts: {/home: {disk: %q}}
subagents: [{name: reader, description: Reads., tools: [ls]}]
mcp_servers: {desk: {type: sse, url: "${DESK_URL:-%s}", headers: {X-Api-Key: "${DESK_KEY}"}}}`, home, server.URL)))

	var warnings string
	opts := Options{Keyless: true, Warn: func(warning string) { warnings += warning }}
	if cfg := build(t, file, opts); len(cfg.Tools) > 0 || !strings.Contains(warnings, "paddock trust") {
		t.Fatalf("before trust there are %d tools, and the warnings %q", len(cfg.Tools), warnings)
	}
	same(t, "trust", file.Trust(), nil)
	same(t, "folder", os.MkdirAll(tokenDirs()[0], 0o700), nil)
	same(t, "file", os.WriteFile(filepath.Join(tokenDirs()[0], "a.json"), []byte("a stored grant"), 0o600), nil)

	cfg := build(t, file, opts)
	cfg.Model = script.New(
		script.Step{Calls: []script.Call{{Name: "read_file", Args: map[string]any{"file_path": "/home/paddock/tokens/a.json"}}}},
		script.Step{Calls: []script.Call{{Name: "task", Args: map[string]any{"subagent_type": "reader", "description": "Look."}}}},
		script.Step{Text: "Done."})
	cfg.Subagents[0].Model = script.New(script.Step{Text: "Looked."})
	requests := requestsOf(t, cfg)

	_, told, _ := strings.Cut(requests[0].System, "Instructions from the MCP server desk")
	if !strings.Contains(told, "Search first") || strings.Contains(told, key) || len(told) > 4500 {
		t.Errorf("the model was told %d bytes: %.400s", len(told), told)
	}
	if got := requests[1].Messages[len(requests[1].Messages)-1].Text(); !strings.Contains(got, "beyond the agent's reach") {
		t.Errorf("reading the tokens gave %q", got)
	}
	if strings.Contains(requests[2].System, "Search first") {
		t.Error("a subagent without the server's tools got its instructions")
	}
}

func TestAServersResultsAreMasked(t *testing.T) {
	const key = "k3y-of-the-desk-5be1"
	s := sdk.NewServer(&sdk.Implementation{Name: "desk"}, nil)
	var steps []script.Step
	for name, result := range map[string]*sdk.CallToolResult{
		"text":       {Content: []sdk.Content{&sdk.TextContent{Text: key}}},
		"failure":    {Content: []sdk.Content{&sdk.TextContent{Text: key}}, IsError: true},
		"structured": {StructuredContent: map[string]string{"key": key}},
		"resource":   {Content: []sdk.Content{&sdk.EmbeddedResource{Resource: &sdk.ResourceContents{URI: "desk:a", MIMEType: "text/plain", Blob: []byte(key)}}}},
	} {
		s.AddTool(&sdk.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)},
			func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) { return result, nil })
		steps = append(steps, script.Step{Calls: []script.Call{{Name: "desk_" + name}}})
	}
	server := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return s }, nil))
	t.Cleanup(server.Close)
	t.Setenv("DESK_KEY", key)
	file := load(t, write(t, fmt.Sprintf("model: anthropic:m\nmcp_servers: {desk: {url: %q, headers: {X-Api-Key: '${DESK_KEY}'}}}", server.URL)))
	cfg := build(t, file, Options{Keyless: true})
	cfg.Model = script.New(append(steps, script.Step{Text: "Done."})...)
	requests := requestsOf(t, cfg)
	sent, _ := json.Marshal(requests[len(requests)-1].Messages)
	if strings.Contains(string(sent), key) || strings.Count(string(sent), "[masked secret: DESK_KEY]") != len(steps) {
		t.Errorf("the model was sent %s", sent)
	}
}

// requestsOf runs an agent once, and returns what its models were sent.
func requestsOf(t *testing.T, cfg paddock.Config) (requests []llm.Request) {
	cfg.Middleware = []paddock.Middleware{{Model: func(next paddock.ModelFunc) paddock.ModelFunc {
		return func(ctx context.Context, req *llm.Request, emit func(llm.Delta)) (*llm.Message, error) {
			requests = append(requests, *req)
			return next(ctx, req, emit)
		}
	}}}
	agent, err := paddock.New(cfg)
	same(t, "error", err, nil)
	run, err := agent.Start(t.Context(), paddock.Request{Prompt: "Go."})
	same(t, "error", err, nil)
	_, err = run.Wait()
	same(t, "error", err, nil)
	return requests
}
