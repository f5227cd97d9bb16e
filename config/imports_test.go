package config

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/tool"
)

func toolNamesOf(tools []tool.Tool) (names []string) {
	for _, t := range tools {
		names = append(names, t.Spec().Name)
	}
	return names
}

func TestServersOfOtherAgents(t *testing.T) {
	m, docs := newMachine(t), sdk.NewServer(&sdk.Implementation{Name: "docs"}, nil)
	for _, name := range []string{"drop", "edit", "purge", "search", "wipe"} {
		sdk.AddTool(docs, &sdk.Tool{Name: name}, func(context.Context, *sdk.CallToolRequest, struct{}) (*sdk.CallToolResult, any, error) {
			return new(sdk.CallToolResult), nil, nil
		})
	}
	var requests atomic.Int32
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { requests.Add(1); return docs }, nil)
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	servers := fmt.Sprintf(`{"mcpServers": {"docs": {"url": %q}, "off": {"url": %[1]q}, "socket": {"type": "ws", "url": "ws://127.0.0.1"}}}`, server.URL)
	m.write("project/.mcp.json", servers)
	m.write("project/.codex/config.toml", "[mcp_servers.docs]\ncommand = 'replaced'\ndisabled_tools = ['drop']")
	m.write("project/.claude/settings.local.json", `{"permissions": {"deny": ["mcp__docs__wipe"], "ask": ["mcp__docs__search"]}, "disabledMcpjsonServers": ["off"]}`)
	m.write("project/.claude/agents/reader.md", "---\ndescription: Reads.\ntools: Read, mcp__docs\ndisallowedTools: mcp__docs__edit\n---\n")
	m.write(projectFile, `model: ollama:a
mcp_files: [.codex/config.toml, .mcp.json]
settings_files: [.claude/settings.local.json]
subagent_files: [.claude/agents]
disable_tools: [docs_purge, docs_gone, grep]
interrupt_on: {docs_e*: true, socket_send: true}`)

	var warnings string
	file, opts := load(t, m.path(projectFile)), Options{Warn: func(w string) { warnings += w + "\n" }}
	if cfg := build(t, file, opts); requests.Load() != 0 || len(cfg.Tools) != 0 || !strings.Contains(warnings, "paddock trust") || !strings.Contains(warnings, "WebSocket") {
		t.Fatalf("before trust there were %d requests and the warnings %q", requests.Load(), warnings)
	}
	if err := file.Trust(); err != nil {
		t.Fatal(err)
	}
	cfg := build(t, file, opts)
	later, _ := cfg.ToolSources[0].CurrentTools(t.Context())
	same(t, "tools", [][]string{toolNamesOf(cfg.Tools), toolNamesOf(later)}, [][]string{{"docs_edit", "docs_search"}, {"docs_edit", "docs_search"}})
	same(t, "disabled", cfg.DisableTools, []string{"grep"})
	same(t, "asked", slices.Collect(maps.Keys(cfg.InterruptOn)), []string{"docs_edit"})
	same(t, "asked by the personal settings", slices.Collect(maps.Keys(cfg.Layers[0].InterruptOn)), []string{"docs_search"})
	same(t, "the subagent's tools", cfg.Subagents[0].OnlyTools, []string{"read_file", "docs_search"})
	agent, err := paddock.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	_ = agent.Close()

	m.write("project/.mcp.json", strings.Replace(servers, server.URL, server.URL+"/other", 1))
	same(t, "trusted after an edit", load(t, m.path(projectFile)).Trusted(), false)
	m.write(systemFile, "allow: {mcp_servers: []}")
	same(t, "outside, under a ceiling", load(t, m.path(projectFile)).Outside(), nil)
	m.write("project/.mcp.json", "{")
	same(t, "tools of a broken file", len(build(t, load(t, m.path(projectFile)), opts).Tools), 0)
}

func TestSubagentFiles(t *testing.T) {
	m := newMachine(t)
	agent := func(description string) string { return "---\ndescription: " + description + "\nmodel: haiku\n---\n" }
	m.write(personalFile, "subagent_files: [~/.claude/agents]\nsettings_files: [~/.claude/settings.json]")
	m.write("home/.claude/settings.json", `{"permissions": {"deny": ["Edit(/lib/**)"]}}`)
	m.write("home/.claude/agents/mine.md", agent("personal"))
	m.write("home/.claude/agents/both.md", agent("personal"))
	m.write("project/.claude/agents/deep/both.md", agent("project"))
	m.write("project/.claude/agents/declared.md", agent("file"))
	m.write("project/.claude/agents/denied.md", agent("denied"))
	m.write("project/.claude/agents/broken.md", "---\n")
	m.write("project/.deepagents/agents/deep/AGENTS.md", agent("deep"))
	m.write("project/shared/linked.md", agent("linked"))
	m.write("elsewhere.md", agent("outside"))
	m.link("project/.claude/agents/linked.md", "project/shared/linked.md")
	m.link("project/.claude/agents/outside.md", "elsewhere.md")
	m.write(projectFile, `model: anthropic:claude-sonnet-5-5
mounts: {/w: {disk: .}}
permissions: [{operations: [read], paths: [/**/denied.md], mode: deny}]
subagents: [{name: declared, description: declared}]
subagent_files: [.deepagents/agents, .claude/agents]`)

	warnings, got := 0, map[string]string{}
	cfg := build(t, load(t, m.path(projectFile)), Options{Warn: func(string) { warnings++ }})
	for _, sub := range cfg.Subagents {
		got[sub.Name] = sub.Description
	}
	same(t, "subagents", got, map[string]string{"mine": "personal", "both": "project", "declared": "declared", "deep": "deep", "linked": "linked"})
	same(t, "warnings", warnings, 3)
	same(t, "model", cfg.Subagents[1].Model.Info().Name, "anthropic:claude-haiku-5-5")

	a, err := paddock.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	defer a.Close()
	files, err := a.Workspace(t.Context(), "", "")
	if err != nil {
		t.Fatal(err)
	}
	defer files.Close()
	for name, want := range map[string]policy.Mode{
		"/w/.claude/agents/new.md": policy.Deny, "/w/shared/linked.md": policy.Deny, "/w/lib/a": policy.Deny, "/w/shared/other.md": policy.Allow,
	} {
		verdict, _ := files.Explain(t.Context(), policy.Write, name)
		same(t, name, verdict.Mode, want)
	}
}

func TestASubagentsModelStaysWithTheProvider(t *testing.T) {
	claude := model{Name: "anthropic:claude-sonnet-4-6"}
	for alias, id := range aliases {
		if name, _ := modelNamed(alias, model{Name: "anthropic:claude-opus-4-6"}); name != "anthropic:"+id && alias != "opus" {
			t.Errorf("%s is %q", alias, name)
		}
	}
	for _, c := range []struct {
		typed string
		main  model
		want  string
	}{
		{"Opus", claude, "anthropic:claude-opus-5-5"},
		{"anthropic:claude-opus-4-6", claude, "anthropic:claude-opus-4-6"},
		{"claude-opus-4-8", model{Name: "bedrock:global.anthropic.claude-sonnet-5-5"}, "bedrock:global.anthropic.claude-opus-4-8"},
		{"claude-haiku-4-5", model{Name: "bedrock:global.anthropic.claude-sonnet-5-5"}, ""}, // its id there has a date
		{"sonnet", claude, ""},
		{"inherit", claude, ""},
		{"claude-2", claude, ""},
		{"openai:gpt-5.4", claude, ""},
		{"script:x.yaml", claude, ""},
		{"opus", model{Name: claude.Name, BaseURL: "https://gateway.test"}, ""},
		{"opus", model{Name: "openai:gpt-5.4"}, ""},
	} {
		got, _ := modelNamed(c.typed, c.main)
		same(t, c.typed+" under "+c.main.Name, got, c.want)
	}
}
