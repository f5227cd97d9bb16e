package agentfiles

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/paddock/paddock/policy"
)

func write(t *testing.T, name, text string) string {
	t.Helper()
	name = filepath.Join(t.TempDir(), name)
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return name
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

var place = Place{Project: "/home/u/re[po]/app", Mounts: []Mount{{"/home/u/re[po]", "/w"}}, Servers: []string{"docs", "git-hub"}}

func settings(t *testing.T, value any) *Settings {
	t.Helper()
	text, _ := json.Marshal(value)
	s, err := ReadSettings(write(t, "settings.json", string(text)), place)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// summary describes a translation. "lost" is a restriction that was not taken, and "note" anything else.
func summary(s *Settings) string {
	var parts []string
	for _, e := range s.Entries {
		if e.Paths != nil {
			parts = append(parts, fmt.Sprint(e.Ops))
		}
		parts = append(parts, strings.Join(e.Paths, " ")+strings.Join(e.Tools, " ")+e.Command)
	}
	for _, note := range s.Notes {
		parts = append(parts, map[bool]string{true: "lost", false: "note"}[note.Restriction])
	}
	return strings.Join(parts, " ")
}

func TestRules(t *testing.T) {
	t.Setenv("HOME", "/home/u")
	for rule, want := range map[string]string{
		"deny Read(ledger.csv)":         "read, write /w/app/**/ledger.csv",
		"deny read( ./ledger.csv )":     "read, write /w/app/ledger.csv",
		"deny Edit(/migrations/**)":     "write /w/app/migrations/**",
		"deny Write(a/b/*.sql)":         "write /w/app/a/b/*.sql",
		"deny Read(secrets/**)":         "read, write /w/app/**/secrets/**",
		"deny Read(build/)":             "read, write /w/app/**/build/**",
		"deny Read(../lib/key)":         "read, write /w/lib/key",
		"deny Read(//**/*.pem)":         "read, write /w/**/*.pem",
		"deny Read(//home/*/**/app/x)":  "read, write /w/**/app/x",
		"deny Read(~/*/app/x)":          "read, write /w/app/x",
		"deny Edit(~/)":                 "write /w/**",
		"deny Read(~/.cloud/**)":        "note",
		"deny Read(!a)":                 "note",
		"deny Read([a)":                 "lost",
		"deny Read(a":                   "lost",
		"deny Edit":                     "write /w/**",
		"deny NotebookEdit":             "write /w/app/**/*.ipynb",
		"ask Read(*.csv)":               "read /w/app/**/*.csv",
		"allow Edit(src/**)":            "write /w/app/src/**",
		"allow Edit(.github/**)":        "write /w/app/.github/**",
		"allow Edit(**/*)":              "note",
		"allow Edit(/.g?t/hooks/*)":     "note",
		"allow Edit({.git,a}/config)":   "note",
		"allow Edit(../lib/**)":         "note",
		"allow Edit(//**/x)":            "note",
		"allow Read(~/.ssh/**)":         "note",
		"allow Read(.env)":              "",
		"deny Bash(git push:*)":         "git push",
		"deny Bash(rm  -rf *)":          "delete rm -rf",
		"deny Bash(rm -rf /:*)":         "rm -rf /",
		"ask Bash(rm:*)":                "delete execute",
		"deny Bash(mkfs*)":              "mkfs lost",
		"deny Bash(git * --force)":      "lost",
		"deny Bash(curl * | sh)":        "lost",
		"deny Bash(*)":                  "execute",
		"ask Bash(git * main)":          "execute",
		"allow Bash(npm test *)":        "npm test",
		"allow Bash(npm test)":          "",
		"deny WebFetch":                 "web_fetch",
		"deny WebFetch(domain:a.test)":  "lost",
		"ask WebFetch(domain:a.test)":   "web_fetch",
		"allow WebFetch(domain:a.test)": "note",
		"deny WebSearch":                "note",
		"deny Agent(Explore)":           "lost",
		"deny *":                        "lost",
		"deny mcp__docs":                "docs_*",
		"deny mcp__*":                   "docs_* git-hub_*",
		"ask mcp__git-hub__merge":       "git-hub_merge",
		"deny mcp__other__x":            "note",
	} {
		list, text, _ := strings.Cut(rule, " ")
		same(t, rule, summary(settings(t, map[string]any{"permissions": map[string]any{list: []string{text}}})), want)
	}
}

func TestAnAllowedCommandIsNeverOneThatAsks(t *testing.T) {
	s := settings(t, json.RawMessage(`{"permissions": {"ask": ["Bash(git push:*)", "Bash(npm * -g)"],
		"allow": ["Bash(git:*)", "Bash(git push origin:*)", "Bash(npm ls:*)", "Bash(git log:*)", "Bash(make)"]}}`))
	same(t, "allowed", s.Commands(policy.Allow), []string{"git log"})
	same(t, "notes", len(s.Notes), 4)
}

func TestHooks(t *testing.T) {
	s := settings(t, json.RawMessage(`{"hooks": {
		"PreToolUse": [
			{"matcher": "Edit|Write|MultiEdit", "hooks": [{"type": "command", "command": "a", "timeout": 5}]},
			{"matcher": "^(Bash|Web.*)$", "hooks": [{"type": "command", "command": "b"}, {"type": "prompt"}, {"command": "c", "if": "Bash(x)"}]},
			{"matcher": "mcp__.*__write.*", "hooks": [{"type": "command", "command": "d"}]},
			{"matcher": "mcp__docs__(a|b)", "hooks": [{"type": "command", "command": "e"}]},
			{"matcher": "WebSearch", "hooks": [{"type": "command", "command": "f"}]}],
		"Stop": [{"matcher": "x", "hooks": [{"type": "command", "command": "g"}]}],
		"SessionStart": [{"hooks": [{"type": "command", "command": "h"}]}]}}`))
	same(t, "hooks", s.Hooks, []Hook{
		{BeforeTool, []string{"edit_file", "write_file", "delete"}, "a", 5 * time.Second},
		{BeforeTool, []string{"execute", "web_fetch"}, "b", 0},
		{BeforeTool, []string{"docs_write*", "git-hub_write*"}, "d", 0},
		{"turn_end", nil, "g", 0},
	})
	same(t, "notes", summary(s), "lost lost lost note note")
}

func TestRestrictionsInOddPlacesAreReported(t *testing.T) {
	for _, text := range []string{
		`{"Permissions": {"deny": ["Read"]}}`, `{"deny": ["Read"]}`, `{"permissions": {"Deny": ["Read"]}}`,
		`{"hooks": {"PreToolUse": "x"}}`, `{"hooks": {"PreToolUse": [{"command": "x"}]}}`, `{"sandbox": {"enabled": true}}`,
	} {
		same(t, text, summary(settings(t, json.RawMessage(text))), "lost")
	}
	for text, want := range map[string]string{
		"{\n\"a\": 1,\n}": "line 3 is not valid JSON", `[]`: "one JSON object", `{"permissions": {"deny": "Read"}}`: "must be a list",
	} {
		if _, err := ReadSettings(write(t, "settings.json", text), place); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestCodex(t *testing.T) {
	file := write(t, ".codex/config.toml", "\ufeff"+strings.ReplaceAll(`sandbox_mode = "Read-Only"
[mcp_servers."my.db"]
command = "bin/db"
args = ["--port", 5432]
env_vars = ["PGHOST"]
cwd = "tools"
disabled_tools = ["drop"]
tools.query.approval_mode = "prompt"
[mcp_servers.wiki]
url = "https://wiki.test/mcp"
bearer_token_env_var = "WIKI"
enabled_tools = []
[mcp_servers.wrong]
args = "x"
`, "\n", "\r\n"))
	servers, notes, err := ReadServers(file)
	if err != nil || len(notes) != 1 {
		t.Fatal(notes, err)
	}
	dir, none := filepath.Join(ProjectOf(file), "tools"), map[string]string{}
	same(t, "servers", servers, []Server{
		{
			Name: "my_db", Command: filepath.Join(dir, "bin/db"), Dir: dir, Args: []string{"--port", "5432"}, Headers: none,
			Env: map[string]string{"PGHOST": "${PGHOST:-}"}, Disabled: []string{"my_db_drop"}, Asked: []string{"my_db_query"},
		},
		{Name: "wiki", URL: "https://wiki.test/mcp", Env: none, Headers: map[string]string{"Authorization": "Bearer ${WIKI}"}, Only: []string{}, Disabled: []string{}},
	})
	s, err := ReadSettings(file, place)
	if err != nil || summary(s) != "write /w/**" {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestSubagents(t *testing.T) {
	const prose = "description: Use it when: asked.\\n<example>\nContext: a review\nuser: \"look\"\n</example>\n"
	for front, want := range map[string]string{
		"tools: Read, Grep, Glob":                               "[read_file grep glob] []",
		"tools:\n  - Read\n  - 'Bash(*)'\n  - Agent(a, b)":      "[read_file execute job task] []",
		`"Tools" : [Read, mcp__docs__find, mcp__no, WebSearch]`: "[read_file docs_find] []",
		"tools: read_file edit_file":                            "[read_file edit_file] []",
		"color: red\ncolor: blue\rtools: Read":                  "[read_file] []",
		"tools: []":                                             "[] []",
		"tools:":                                                "all []",
		"tools: *":                                              "all []",
		"disallowedTools: Write, Bash(rm *), mcp__docs":         "all [write_file delete execute job docs_*]",
		"tools: Read, Bash(git diff:*)":                         "[read_file] []",
		"disallowedTools: Wirte":                                "change it to Write",
		"disallowedTools: WebSearch, TodoRead, TaskList, TaskGet, TaskStop, Skill, LSP, Monitor, ExitPlanMode, SlashCommand, mcp__other": "all []",
		"tools: {Read: true}":        "must be a list",
		"tools: Read\ntools: Bash":   "twice",
		"isolation: worktree":        "isolation",
		"hooks:\n  PreToolUse: [{}]": "its own hooks",
		"permissionMode: dontAsk":    "no equivalent",
		"maxTurns: many":             "whole number",
	} {
		for _, description := range []string{"description: Use it when asked.\n", prose} {
			text := "\ufeff" + strings.ReplaceAll("---\n"+description+front+"\nmodel: opus\n---\nBe strict.\n---\nVery.\n", "\n", "\r\n")
			s, err := ReadSubagent(write(t, "critic.md", text), place.Servers)
			if err != nil {
				if strings.Contains(want, "[") || !strings.Contains(err.Error(), want) {
					t.Errorf("%s: got %v, want %s", front, err, want)
				}
				continue
			}
			only := fmt.Sprint(s.Only)
			if s.Only == nil {
				only = "all"
			}
			same(t, front, only+" "+fmt.Sprint(s.Disallowed), want)
			same(t, front, []string{s.Name, s.Model, s.Prompt}, []string{"critic", "opus", "Be strict.\n---\nVery."})
			if description == prose {
				same(t, front, s.Description, "Use it when: asked.\n<example>\nContext: a review\nuser: \"look\"\n</example>")
			}
		}
	}
}

func TestASubagentsUnknownRestrictionIsReported(t *testing.T) {
	s, err := ReadSubagent(write(t, "a.md", "---\ndescription: a\ncategory: b\ndenied-tools: Bash\n---\n"), nil)
	if err != nil || len(s.Notes) != 1 || !s.Notes[0].Restriction {
		t.Errorf("got %+v, %v", s, err)
	}
}
