package project

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"github.com/tiktoken-go/tokenizer/codec"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/config"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/sandbox"
)

func TestMain(m *testing.M) {
	testenv.IgnoreOuterFiles()
	m.Run()
}

// The count is that of bench: the system messages, and the tools as compact JSON.
func TestThePromptIsShorterThanThatOfDeepAgents(t *testing.T) {
	const pythonDeepAgents = 2271
	testenv.SkipIfShort(t, "loads a tokenizer and starts the sandbox")
	if _, err := sandbox.Probe(t.Context(), sandbox.Config{}); err != nil {
		testenv.Missing(t, err.Error())
	}
	requests := make(chan []byte, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- body
		http.Error(w, "only the request is needed", http.StatusBadRequest) // which is not retried
	}))
	defer server.Close()

	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "go.mod"), nil, 0o644))
	must(t, os.WriteFile(filepath.Join(dir, "AGENTS.md"), nil, 0o644))
	found, err := Inspect(dir)
	must(t, err)
	must(t, found.Adopt(dir))
	text, err := found.Config("MODEL", ".", "")
	must(t, err)
	name := filepath.Join(dir, "paddock.yaml")
	must(t, os.WriteFile(name, []byte(strings.Replace(string(text), "MODEL", "{name: 'openai-compatible:m', base_url: '"+server.URL+"'}", 1)), 0o644))
	file, err := config.Load(name)
	must(t, err)
	cfg, stop, err := file.Build(t.Context(), config.Options{DataDir: t.TempDir()})
	must(t, err)
	defer stop() //nolint:errcheck // there is no MCP server
	agent, err := paddock.New(cfg)
	must(t, err)
	defer agent.Close()
	for _, want := range []string{"execute", "web_fetch", "ask_user"} {
		if !slices.Contains(agent.Info().Tools, want) {
			t.Fatalf("the tools %q lack %s", agent.Info().Tools, want)
		}
	}
	run, err := agent.Start(t.Context(), paddock.Request{Prompt: "Hello"})
	must(t, err)
	_, err = run.Wait()
	if len(requests) == 0 {
		t.Fatal("no request was sent:", err)
	}

	sent, counted := gjson.ParseBytes(<-requests), ""
	for _, message := range sent.Get("messages").Array() {
		if role := message.Get("role").Str; role == "system" || role == "developer" {
			counted += message.Get("content").String() + "\n"
		}
	}
	count, err := codec.NewO200kBase().Count(counted + sent.Get("tools|@ugly").Raw)
	must(t, err)
	if t.Log(count, "tokens"); counted == "" || count >= pythonDeepAgents {
		t.Errorf("the prompt and tools take %d tokens, and must stay under %d:\n%s%s", count, pythonDeepAgents, counted, sent.Get("tools").Raw)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
