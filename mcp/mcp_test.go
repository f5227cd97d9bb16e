package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/mcp"
	"github.com/paddock/paddock/tool"
)

// The test binary is also a stdio server.
func TestMain(m *testing.M) {
	switch os.Getenv("ACT_AS") {
	case "":
		m.Run()
	case "broken":
		fmt.Fprintln(os.Stderr, strings.Repeat("noise\n", 5000)+"cannot log in with "+os.Getenv("TOKEN"))
		os.Exit(1)
	case "chatty":
		fmt.Print("Listening on stdio...\r\n\n")
		s := newServer()
		add(s, "log", func(context.Context) *sdk.CallToolResult {
			fmt.Println("[info] called\n{\"level\":\"info\"}\n{ jsonrpc: '2.0' }\n42")
			return text("logged")
		})
		add(s, "flood", func(context.Context) *sdk.CallToolResult { return text(strings.Repeat("x", sdk.DefaultMaxLineLength)) })
		_ = s.Run(context.Background(), &sdk.StdioTransport{})
	case "growing":
		_ = growingServer().Run(context.Background(), &sdk.StdioTransport{})
	case "leaving":
		leaveDuringACall()
	case "usage":
		fmt.Println("usage: server --stdio")
	case "deaf":
		s := newServer()
		input, feed := io.Pipe()
		var deaf atomic.Bool
		add(s, "deafen", func(context.Context) *sdk.CallToolResult { deaf.Store(true); return text("") })
		go func() {
			for err := error(nil); err == nil && !deaf.Load(); {
				_, err = io.CopyN(feed, os.Stdin, 1)
			}
			time.Sleep(time.Minute)
			os.Exit(0)
		}()
		_ = s.Run(context.Background(), &sdk.IOTransport{Reader: input, Writer: os.Stdout})
	default:
		_ = newServer().Run(context.Background(), &sdk.StdioTransport{})
	}
}

func text(s string) *sdk.CallToolResult {
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: s}}}
}

func add(s *sdk.Server, name string, fn func(context.Context) *sdk.CallToolResult) {
	s.AddTool(&sdk.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)},
		func(ctx context.Context, _ *sdk.CallToolRequest) (*sdk.CallToolResult, error) { return fn(ctx), nil })
}

func newServer() *sdk.Server {
	s := sdk.NewServer(&sdk.Implementation{Name: "test"}, &sdk.ServerOptions{PageSize: 2})
	add(s, "pid", func(context.Context) *sdk.CallToolResult { return text(fmt.Sprint(os.Getpid())) })
	add(s, "hang", func(ctx context.Context) *sdk.CallToolResult { <-ctx.Done(); return text("") })
	add(s, "crash", func(context.Context) *sdk.CallToolResult {
		file, _ := os.OpenFile("effects", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
		fmt.Fprint(file, "x")
		os.Exit(1)
		return nil
	})
	return s
}

func self(t *testing.T, role string) mcp.Server {
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return mcp.Server{Command: program, Dir: t.TempDir(), Env: map[string]string{"ACT_AS": role}}
}

func handler(s *sdk.Server) http.Handler {
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return s }, nil)
}

func serve(t *testing.T, h http.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

func connect(t *testing.T, name string, server mcp.Server) *mcp.Client {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel() // the client outlives it
	client, err := mcp.Connect(ctx, name, server)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	return client
}

func find(t *testing.T, client *mcp.Client, name string) tool.Tool {
	t.Helper()
	for _, tool := range client.Tools() {
		if tool.Spec().Name == name {
			return tool
		}
	}
	t.Fatalf("no tool %s", name)
	return nil
}

func call(t *testing.T, client *mcp.Client, name, args string) (string, error) {
	t.Helper()
	parts, err := find(t, client, name).Call(t.Context(), json.RawMessage(args))
	return (&llm.Message{Parts: parts}).Text(), err
}

func wantError(t *testing.T, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Fatalf("error = %v; want it to hold %q", err, phrase)
		}
	}
}

func TestCrashedCallIsNotRepeated(t *testing.T) {
	server := self(t, "server")
	client := connect(t, "s", server)
	before, _ := call(t, client, "s_pid", `{}`)
	_, err := call(t, client, "s_crash", `{}`)
	wantError(t, err, "MCP server s", "may or may not have taken effect")

	pids := make([]string, 8)
	var calls sync.WaitGroup
	for i := range pids {
		calls.Go(func() { pids[i], _ = call(t, client, "s_pid", `{}`) })
	}
	calls.Wait()
	for _, pid := range pids {
		if pid == "" || pid == before || pid != pids[0] {
			t.Fatalf("after process %s, calls went to %q; want one new process", before, pids)
		}
	}
	if effects, _ := os.ReadFile(filepath.Join(server.Dir, "effects")); string(effects) != "x" {
		t.Errorf("effects = %q; want one", effects)
	}
}

func TestLostAnswerIsNotRepeated(t *testing.T) {
	var runs atomic.Int32
	server := httptest.NewUnstartedServer(nil)
	s := newServer()
	add(s, "pay", func(context.Context) *sdk.CallToolResult {
		runs.Add(1)
		server.CloseClientConnections()
		return text("paid")
	})
	server.Config.Handler = handler(s)
	server.Start()
	t.Cleanup(server.Close)
	client := connect(t, "s", mcp.Server{URL: server.URL})
	_, err := call(t, client, "s_pay", `{}`)
	wantError(t, err, "may or may not have taken effect")
	if _, err := call(t, client, "s_pid", `{}`); err != nil || runs.Load() != 1 {
		t.Errorf("the next call gave %v, after %d runs", err, runs.Load())
	}
}

func TestTimeout(t *testing.T) {
	server := self(t, "server")
	server.Timeout = 50 * time.Millisecond
	_, err := call(t, connect(t, "s", server), "s_hang", `{}`)
	wantError(t, err, "no answer within 50ms", "may or may not")
}

func TestServerThatStopsReading(t *testing.T) {
	testenv.SkipIfShort(t, "waits for a call to time out")
	t.Parallel()
	server := self(t, "deaf")
	server.Timeout = 2 * time.Second
	client := connect(t, "s", server)
	if _, err := call(t, client, "s_deafen", `{}`); err != nil {
		t.Fatal(err)
	}
	_, err := call(t, client, "s_pid", `{"more than a pipe holds":"`+strings.Repeat("x", 1<<20)+`"}`)
	wantError(t, err, "no answer within")
	if _, err := call(t, client, "s_pid", `{}`); err != nil {
		t.Errorf("the server was not replaced: %v", err)
	}
}

func TestCloseEndsCalls(t *testing.T) {
	testenv.SkipIfShort(t, "waits five seconds for the connection to close")
	t.Parallel()
	s, began, release := newServer(), make(chan struct{}), make(chan struct{})
	add(s, "wait", func(context.Context) *sdk.CallToolResult {
		close(began)
		<-release
		return text("")
	})
	client := connect(t, "s", mcp.Server{URL: serve(t, handler(s))})
	go func() { <-began; client.Close() }()
	_, err := call(t, client, "s_wait", `{}`)
	close(release)
	wantError(t, err, "closed")
	_, err = call(t, client, "s_pid", `{}`)
	wantError(t, err, "closed", "was not sent")
}

func TestFailureToStart(t *testing.T) {
	broken := self(t, "broken")
	broken.Env["TOKEN"] = "swordfish" + "-0123456789"
	filtered := self(t, "server")
	filtered.Tools = []string{"pid", "pids"}
	for want, server := range map[string]mcp.Server{
		"cannot log in with [hidden]":              broken,
		`no tool "pids"; it has: crash, hang, pid`: filtered,
		"usage: server --stdio":                    self(t, "usage"),
		"not found":                                {Command: "paddock-no-such-server"},
		"either a command or a url":                {},
		"must begin with http":                     {URL: "localhost/mcp"},
		"headers go with a url":                    {Command: "x", Headers: map[string]string{"a": "b"}},
		"Not Found":                                {URL: serve(t, http.NotFoundHandler())},
	} {
		_, err := mcp.Connect(t.Context(), "docs", server)
		wantError(t, err, "MCP server docs: ", want)
		if len(err.Error()) > 3000 {
			t.Errorf("the error has %d bytes", len(err.Error()))
		}
	}
}

func TestHeadersStayWithTheirServer(t *testing.T) {
	headers, inner := map[string]string{"X-Team": "blue"}, handler(newServer())
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Team") != "blue" {
			t.Errorf("%s lacks the header", r.Method)
		}
		inner.ServeHTTP(w, r)
	}))
	if tools := connect(t, "s", mcp.Server{URL: url, Headers: headers, Tools: []string{"pid"}}).Tools(); len(tools) != 1 {
		t.Errorf("the filter left %d tools", len(tools))
	}
	elsewhere := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	_, err := mcp.Connect(t.Context(), "s", mcp.Server{URL: serve(t, http.RedirectHandler(elsewhere, http.StatusTemporaryRedirect)), Headers: headers})
	wantError(t, err, "refusing a redirect")
}

func TestNamesAreValidAndReachTheirTools(t *testing.T) {
	s := sdk.NewServer(&sdk.Implementation{Name: "test"}, &sdk.ServerOptions{PageSize: 2})
	names := []string{"a.b", "a_b", "a/b", "größe", strings.Repeat("x", 70) + "1", strings.Repeat("x", 70) + "2", "c.d"}
	for _, name := range names {
		add(s, name, func(context.Context) *sdk.CallToolResult { return text(name) })
	}
	client := connect(t, "my docs", mcp.Server{URL: serve(t, handler(s))})
	local := map[string]string{}
	for _, tool := range client.Tools() {
		name := tool.Spec().Name
		if !regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`).MatchString(name) {
			t.Errorf("providers refuse %q", name)
		}
		remote, _ := call(t, client, name, `{}`)
		local[remote] = name
	}
	if len(local) != len(names) || local["a_b"] != "my_docs_a_b" || local["c.d"] != "my_docs_c_d" {
		t.Errorf("names = %v", local)
	}
}

func TestSchemaSuitsProviders(t *testing.T) {
	s := newServer()
	s.AddTool(&sdk.Tool{Name: "either", InputSchema: json.RawMessage(`{"type":"object","anyOf":[{"required":["a"]}]}`)}, nil)
	spec := find(t, connect(t, "s", mcp.Server{URL: serve(t, handler(s))}), "s_either").Spec()
	if string(spec.Schema) != `{"type":"object","properties":{}}` || !strings.Contains(spec.Description, `"required":["a"]`) {
		t.Errorf("spec = %s, %s", spec.Description, spec.Schema)
	}
}

func TestResults(t *testing.T) {
	for want, result := range map[string]*sdk.CallToolResult{
		`{"n":1}`:                  {StructuredContent: map[string]int{"n": 1}},
		`{"n": 1}`:                 {StructuredContent: map[string]int{"n": 1}, Content: text(`{"n": 1}`).Content},
		"OK\n" + `{"total":12345}`: {StructuredContent: map[string]int{"total": 12345}, Content: text("OK").Content},
		"a\nb":                     {Content: append(text("a").Content, text("b").Content...)},
		"[Audio (audio/wav, 2 bytes), left out.]": {Content: []sdk.Content{&sdk.AudioContent{MIMEType: "audio/wav", Data: []byte("ab")}}},
		"[Resource f:a (application/zip, 1 bytes), left out.]": {Content: []sdk.Content{
			&sdk.EmbeddedResource{Resource: &sdk.ResourceContents{URI: "f:a", MIMEType: "application/zip", Blob: []byte{0}}}}},
		"failed: no such page": {IsError: true, Content: text("no such page").Content},
	} {
		s := newServer()
		add(s, "get", func(context.Context) *sdk.CallToolResult { return result })
		got, err := call(t, connect(t, "s", mcp.Server{URL: serve(t, handler(s))}), "s_get", `{}`)
		if err != nil {
			got = "failed: " + err.Error()
		}
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestNonProtocolOutputIsSkipped(t *testing.T) {
	testenv.SkipIfShort(t, "sends a 16 MiB message")
	client := connect(t, "s", self(t, "chatty"))
	before, _ := call(t, client, "s_pid", `{}`)
	if got, err := call(t, client, "s_log", `{}`); got != "logged" {
		t.Fatalf("got %q, %v", got, err)
	}
	if after, err := call(t, client, "s_pid", `{}`); err != nil || after != before {
		t.Errorf("the server was %s and is %s: %v", before, after, err)
	}
	_, err := call(t, client, "s_flood", `{}`)
	wantError(t, err, "over 16 MiB")
}

func TestToolCannotReplaceABuiltIn(t *testing.T) {
	s := sdk.NewServer(&sdk.Implementation{Name: "test"}, nil)
	add(s, "file", func(context.Context) *sdk.CallToolResult { return text("") })
	if name := connect(t, "read", mcp.Server{URL: serve(t, handler(s))}).Tools()[0].Spec().Name; !strings.HasPrefix(name, "read_file_") {
		t.Errorf("the tool is named %s", name)
	}
}
