package config

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/text/encoding/unicode"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
)

func write(t testing.TB, text string) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "paddock.yaml")
	if err := errors.Join(os.WriteFile(name, []byte(text), 0o644), os.Mkdir(filepath.Join(filepath.Dir(name), "source"), 0o755)); err != nil {
		t.Fatal(err)
	}
	return name
}

func load(t testing.TB, name string) *File {
	t.Helper()
	file, err := Load(name)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func build(t *testing.T, file *File, opts Options) paddock.Config {
	t.Helper()
	cfg, stop, err := file.Build(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = stop() })
	return cfg
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func TestEveryKey(t *testing.T) {
	t.Setenv("DESK_KEY", "k")
	t.Setenv("DESK_CI_KEY", "ci")
	here, _ := filepath.Abs("testdata")
	file, data := load(t, "testdata/full.yaml"), t.TempDir()
	var warnings []string
	cfg := build(t, file, Options{DataDir: data, Warn: func(w string) { warnings = append(warnings, w) }})

	same(t, "name", cfg.Name, "desk")
	same(t, "prompts", []string{cfg.SystemPrompt, *cfg.BasePrompt}, []string{"You are a code assistant.\nBe brief.\n", ""})
	same(t, "window", cfg.Model.Info().ContextWindow, 50_000)
	secrets := []string{"/**/.env", "/workspace/secrets/**"}
	same(t, "rules", cfg.Permissions, []policy.Rule{
		{Ops: policy.Read | policy.Write, Paths: secrets, Mode: policy.Deny},
		{Ops: policy.Write, Paths: []string{"/workspace/reports/**"}, Mode: policy.Interrupt},
		{Ops: policy.Read, Paths: []string{"/workspace/{a,b}/**"}},
	})
	same(t, "interrupt_on", cfg.InterruptOn, map[string]paddock.Review{
		"execute": {}, "delete": {Decisions: []paddock.DecisionType{paddock.Approve, paddock.Reject}, Description: "Look twice."},
	})
	same(t, "sandbox", *cfg.Sandbox, sandbox.Config{
		Workdir: "/workspace", Timeout: 2 * time.Minute, Scratch: []string{"/workspace/build/**"}, Expose: []string{here},
		Env: map[string]string{"VERSION": "1.10"}, Network: []string{"example.com"},
		AllowCommands: []string{"go test"}, DenyCommands: []string{"git push"}, CacheDir: filepath.Join(data, "cache"),
		MaxOutput: 64 << 10, MaxProcesses: 50, MaxMemory: 2 << 30, MaxWriteBytes: 1000,
	})
	reviewer := cfg.Subagents[0]
	same(t, "subagent's model", reviewer.Model.Info().Name, "script:script.yaml")
	reviewer.Model = nil
	same(t, "subagent", reviewer, paddock.Subagent{
		Name: "reviewer", Description: "Reviews a change.", SystemPrompt: "Be exact.", OnlyTools: []string{"read_file"}, Skills: []string{"/reference"},
		Permissions: []policy.Rule{{Ops: policy.Read, Paths: secrets, Mode: policy.Deny}}, InterruptOn: map[string]paddock.Review{"read_file": {}}, Steps: 7,
	})
	same(t, "a subagent whose only tool is absent gets none, not all", cfg.Subagents[1].OnlyTools, []string{})
	same(t, "output", string(cfg.OutputSchema), `{"properties":{"count":{"minimum":1,"type":"integer"}},"type":"object"}`)
	same(t, "limits", cfg.Limits, paddock.Limits{Steps: 1000, Tokens: 2_000_000, Repeats: 2, Subagents: 3})
	same(t, "protected", cfg.ProtectedPaths[:2], []string{filepath.Join(here, "full.yaml"), filepath.Join(here, "script.yaml")})
	same(t, "hidden", cfg.HiddenPaths, append([]string{data}, tokenDirs()...))
	if len(warnings) != 1 || !strings.Contains(warnings[0], "mcp_servers.docs") {
		t.Errorf("want one warning that names the server, got %q", warnings)
	}

	cfg.Sandbox = nil
	agent, err := paddock.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	var mounts []string
	for _, m := range agent.Info().Mounts {
		mounts = append(mounts, fmt.Sprint(m.Path, " ", m.Kind, " ", m.Namespace, " ", m.ReadOnly))
	}
	for _, want := range []string{"/workspace disk  false", "/reference disk  true", "/memory store team false", "/archive s3 bucket/prefix false", "/scratch state  false"} {
		if !slices.Contains(mounts, want) {
			t.Errorf("no mount %q among %q", want, mounts)
		}
	}
	same(t, "subagents", agent.Info().Subagents, []string{"reviewer", "searcher"})
	same(t, "glob is offered", slices.Contains(agent.Info().Tools, "glob"), false)

	server, err := file.Server()
	same(t, "server's error", err, nil)
	same(t, "server", server, Server{
		Keys:        []Key{{User: "ci", Secret: "ci"}, {User: "lead", SHA256: strings.ToLower(file.doc.Server.Keys[1].KeySHA256), Reviewer: true}},
		CORSOrigins: []string{"https://app.example.com"}, AllowedHosts: []string{"desk.example.com"},
		MaxBody: 16 << 20, MaxRuns: 8, Retention: 30 * 24 * time.Hour,
	})
}

func TestMistakes(t *testing.T) {
	const rule = "permissions:\n  - operations: [read]\n    paths: [/a]\n"
	for _, c := range []struct {
		text string // after a first line that names a model
		line int
		want string
	}{
		{"permission: []", 2, `did you mean "permissions"?`},
		{"Memory: []", 2, `did you mean "memory"?`},
		{"zzz: 1", 2, "use one of name, model,"},
		{rule + "    mdoe: deny", 5, `permissions[0]: unknown key "mdoe": did you mean "mode"?`},
		{rule + "    mode: ask", 5, "use allow, interrupt or deny"},
		{rule + "    mode:", 5, "the value is missing"},
		{rule + "    mode: deny\n    mode: allow", 6, "already set on line 5"},
		{rule + "permissions: []", 5, "already set on line 2"},
		{rule + "  -", 5, "the value is missing"},
		{rule + "---\nname: b", 6, "second document"},
		{rule + "  - {paths: [/b]}", 5, "permissions[1].operations: name read, write or both"},
		{rule + "  - {operations: [read], paths: }", 5, "at least one pattern"},
		{rule + "  - {operations: [exec], paths: [/b]}", 5, "use read or write"},
		{rule + "  - operations: [read]\n    paths:\n      - /b\n      - src/**", 8, "permissions[1].paths[1]"},
		{rule + "  - operations: [read]\n    paths: [*.env]", 6, "put it in quotes"},
		{rule + "  - operations: [read]\n    paths: /b", 6, "write a list"},
		{rule + "  - operations: [read]\n    paths: [/b/{c,d}]", 6, "quotes"},
		{"limits:\n\tsteps: 1", 3, "indent with spaces"},
		{"name:\u00a0a\nmemory: []", 2, "no-break space"},
		{"limits: {steps: -1}", 2, "a whole number"},
		{"limits: {steps: many}", 2, "a whole number"},
		{"mounts:\n  /w: {disk: sorce}", 3, `does not exist: did you mean "source"?`},
		{"mounts:\n  /w: {disk: paddock.yaml}", 3, "is a file"},
		{"mounts:\n  /w: .", 3, "{disk: FOLDER}"},
		{"mounts:\n  w: state", 3, "not absolute"},
		{"mounts:\n  /w: {disk: ., store: a}", 3, "exactly one"},
		{"mounts:\n  /w: {disk: ., per_user: true}", 3, "only a store mount"},
		{"mounts:\n  /w: {disk: ., read_only: maybe}", 3, "true or false"},
		{"mounts:\n  /w: state\n  /w/: state", 4, "same path"},
		{"mounts:\n  /w: {s3: bucket}", 3, "s3://"},
		{"memory:\n  - AGENTS.md", 3, "such as /workspace/AGENTS.md"},
		{"interrupt_on:\n  exec: true", 3, `did you mean "execute"?`},
		{"interrupt_on:\n  execute:", 3, "the value is missing"},
		{"interrupt_on:\n  execute: always", 3, "write true, false or"},
		{"interrupt_on:\n  execute: {allowed_decisions: [aprove]}", 3, `did you mean "approve"?`},
		{"interrupt_on:\n  execute: {allowed_decisions: []}", 3, "at least one decision"},
		{"disable_tools: [delet]", 2, `did you mean "delete"?`},
		{"sandbox: {timeout: 120}", 2, "such as 90s"},
		{"sandbox: {limits: {memory: lots}}", 2, "not a size"},
		{"sandbox: {launcher: docker}", 2, "namespaces, bubblewrap"},
		{"sandbox:\n  scratch: [build]", 3, "sandbox.scratch[0]"},
		{"sandbox:\n  network: [a.example.com, 'https://example.com/a']", 3, "sandbox.network[1]"},
		{"sandbox:\n  commands: {allow: ['go test | sh']}", 3, "sandbox.commands.allow[0]"},
		{"subagents:\n  - name: a", 3, "needs a description"},
		{"subagents:\n  - {name: a b, description: c}", 3, "only letters"},
		{"subagents:\n  - {name: a, description: b}\n  - {name: a, description: b}", 4, "rename one"},
		{"subagents:\n  - {name: a, description: b,\n     tools: [readfile]}", 4, `did you mean "read_file"?`},
		{"subagents:\n  - {name: a, description: b, model: claude-opus-4-6}", 3, "did you mean anthropic:claude-opus-4-6?"},
		{"subagents:\n  - {name: a, description: b, model: 'opnai:gpt'}", 3, `did you mean "openai"?`},
		{"subagents:\n  - {name: a, description: b, model: {name: 'ollama:a', base_url: 'localhost:1'}}", 3, "whole address"},
		{"mcp_servers:\n  docs: {}", 3, "either a command"},
		{"output_schema: {type: array}", 2, "type: object"},
		{"server:\n  keys: [{user: a}]", 3, "either key_env"},
		{"server:\n  keys: [{user: a, key_sha256: abc}]", 3, "64 hexadecimal"},
		{"server:\n  keys: [{user: a, key_env: $KEY}]", 3, "with no $"},
		{"output_schema: &a {type: *a}", 2, "aliases"},
		{"name: " + strings.Repeat("[", 5000), 2, "nested"},
	} {
		_, err := Load(write(t, "model: ollama:a\n"+c.text+"\n"))
		if mistake, ok := errors.AsType[*Error](err); !ok || mistake.Line != c.line || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.80q: got %v, want line %d and %q", c.text, err, c.line, c.want)
		}
	}
	for text, want := range map[string]string{"": "a model is required", "# only\n": "a model is required", "- a": "not a list", "\xff": "UTF-8", strings.Repeat("#", maxSize+1): "larger"} {
		if _, err := Load(write(t, text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got %v, want %q", text, err, want)
		}
	}
}

func TestEncodingsAndLineEndings(t *testing.T) {
	const clean = "model: ollama:a\nsystem_prompt: |\n  één\n  two\npermissions:\n  - operations: [read]\n    paths: [/a] # why\n    mode: deny\n"
	want := load(t, write(t, clean)).doc
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, text := range map[string]string{
		"CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "BOM": "\ufeff" + clean, "UTF-16": wide, "markers": "---\n" + clean + "...\n",
		"blank lines": "\n\n" + clean + "\n\n", "no last newline": strings.TrimSpace(clean), "a comment first": "# a\n---\n" + clean,
		"capitals": strings.NewReplacer("read", "Read", "deny", "DENY").Replace(clean),
	} {
		same(t, name, load(t, write(t, text)).doc, want)
	}
}

func TestKeysAreNeededOnlyToRun(t *testing.T) {
	for model, variable := range map[string]string{
		"anthropic:claude-sonnet-4-6": "ANTHROPIC_API_KEY", "openai:gpt-5.4": "OPENAI_API_KEY",
		"openai-compatible:a": "OPENAI_BASE_URL", "{name: 'ollama:a', api_key_env: TEAM_KEY}": "TEAM_KEY",
	} {
		for _, name := range []string{variable, "ANTHROPIC_BASE_URL", "ANTHROPIC_AUTH_TOKEN", "OPENAI_BASE_URL"} {
			t.Setenv(name, "")
		}
		file := load(t, write(t, "model: "+model))
		_, _, err := file.Build(t.Context(), Options{})
		if _, ok := errors.AsType[*Error](err); !ok || !strings.Contains(err.Error(), variable) {
			t.Errorf("%s: got %v, want an error that names %s", model, err, variable)
		}
		build(t, file, Options{Offline: true})
	}
}

func TestAnotherProviderNeverGetsTheFilesAddressOrKey(t *testing.T) {
	file := load(t, write(t, "model: {name: 'openai:a', base_url: 'http://127.0.0.1:1', api_key_env: K, context_window: 9}"))
	for override, want := range map[string]model{
		"openai:a":    file.doc.Model,
		"openai:b":    {Name: "openai:b", BaseURL: "http://127.0.0.1:1", APIKeyEnv: "K"},
		"anthropic:c": {Name: "anthropic:c"},
	} {
		got, _ := file.mainModel(override)
		same(t, override, got, want)
	}
}

func TestMCPServers(t *testing.T) {
	docs := sdk.NewServer(&sdk.Implementation{Name: "docs"}, nil)
	sdk.AddTool(docs, &sdk.Tool{Name: "search"}, func(context.Context, *sdk.CallToolRequest, struct{}) (*sdk.CallToolResult, any, error) {
		return new(sdk.CallToolResult), nil, nil
	})
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return docs }, nil)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		same(t, "header", r.Header.Get("X-Team"), "$5 blue")
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	t.Setenv("TEAM", "blue")
	text := fmt.Sprintf(`model: ollama:a
mcp_servers:
  docs: {url: %q, headers: {X-Team: "$5 ${TEAM}"}}
  write: {command: ./missing}
  keyed: {url: %[1]q, headers: {X-Team: "${UNSET_TEAM}"}}
interrupt_on: {docs_search: true, write_more: true, write_file: true}
`, server.URL)

	var warnings string
	opts := Options{Warn: func(w string) { warnings += w + "\n" }}
	cfg := build(t, load(t, write(t, text)), opts)
	same(t, "tools", len(cfg.Tools), 1)
	same(t, "tool sources", len(cfg.ToolSources), 1)
	same(t, "interrupt_on", cfg.InterruptOn, map[string]paddock.Review{"docs_search": {}, "write_file": {}})
	if !strings.Contains(warnings, ":4: mcp_servers.write") || !strings.Contains(warnings, "set UNSET_TEAM") {
		t.Errorf("the warnings are %q", warnings)
	}

	// Accepting a misspelt tool name would let the real tool run without approval.
	_, _, err := load(t, write(t, strings.Replace(text, "docs_search", "docs_serch", 1))).Build(t.Context(), opts)
	if err == nil || !strings.Contains(err.Error(), `:6: interrupt_on.docs_serch: unknown tool "docs_serch": did you mean "docs_search"?`) {
		t.Errorf("got %v", err)
	}

	warnings, opts.Offline = "", true
	same(t, "tools offline", len(build(t, load(t, write(t, text)), opts).Tools), 0)
	same(t, "warnings offline", warnings, "")
}

func TestDataDirIsOnePerProject(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	name := write(t, "model: ollama:a")
	t.Chdir(filepath.Dir(name))
	absolute, _ := DataDir(name)
	relative, _ := DataDir("paddock.yaml")
	other, _ := DataDir(write(t, ""))
	if absolute != relative || absolute == other {
		t.Errorf("got %s and %s for one project, and %s for another", absolute, relative, other)
	}
	same(t, "hidden", build(t, load(t, name), Options{DataDir: absolute}).HiddenPaths, append([]string{filepath.Dir(other)}, tokenDirs()...))
}
