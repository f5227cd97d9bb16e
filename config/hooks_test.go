package config

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paddock/paddock"
)

func TestOuterHooksComeFirstAndOnlyTheProjectsNeedTrust(t *testing.T) {
	m := newMachine(t)
	m.write(systemFile, "hooks: [{on: before_tool, tools: [github_push], command: managed}]")
	m.write(personalFile, "\uFEFFhooks:\r\n  - {on: Turn_End, command: personal}\r\n")
	for text, want := range map[string]string{"hooks: []": "managed personal", "hooks: [{on: after_tool, command: own, timeout: 5s}]": "managed personal own"} {
		file, err := m.load(text)
		if err != nil {
			t.Fatal(err)
		}
		cfg, _, err := file.Build(t.Context(), Options{Offline: true})
		if err != nil {
			t.Fatal(err)
		}
		var commands []string
		for _, h := range cfg.Hooks {
			commands = append(commands, h.Command)
		}
		own := slices.Contains(commands, "own")
		if strings.Join(commands, " ") != want || cfg.Hooks[1].On != paddock.TurnEnd || file.Trusted() == own || own && cfg.Hooks[2].Timeout != 5*time.Second {
			t.Errorf("%s gives %+v, and trusted is %v", text, cfg.Hooks, file.Trusted())
		}
	}
}

func TestMistakesInHooksAndRubrics(t *testing.T) {
	m := newMachine(t)
	for text, want := range map[string]string{
		"hooks: [{on: before_tol, command: x}]":                                                              "before_tool",
		"hooks: [{command: x}]":                                                                              "needs a moment",
		"hooks: [{on: after_tool}]":                                                                          "needs a command",
		"hooks: [{on: turn_end, tools: [ls], command: x}]":                                                   "remove tools",
		"hooks: [{on: before_tool, tools: [write_fle], command: x}]":                                         "write_file",
		"hooks: [{on: before_tool, tools: ['ls|grep'], command: x}]":                                         "each tool by itself",
		"hooks: [{on: before_tool, tools: ['*_file', 'db_*'], command: x}]\nmcp_servers: {db: {command: x}}": "",
		"hooks: [{on: before_tool, tools: [start_async_task, final_answer], command: x}]":                    "",
		"interrupt_on: {start_async_task: true}\nsubagents: [{name: a, description: b, background: true}]":   "",
		"rubric: The tests pass.":                                                                            "",
		"rubric: {max_iterations: 2}":                                                                        "needs criteria",
		"subagents: [{name: a, description: b, output_schema: {type: string}}]":                              "type: object",
	} {
		_, err := m.load(text)
		m.wants(text, err, want)
	}
}

func TestTheGradersModelNeedsTrustAndIsUnderTheCeilings(t *testing.T) {
	const text = "rubric: {criteria: Good., model: {name: 'openai:a', base_url: 'https://models.example.com'}}"
	m := newMachine(t)
	if file, err := m.load(text); err != nil || file.Trusted() {
		t.Errorf("got %v, or the file is trusted", err)
	}
	m.write(systemFile, "allow: {base_urls: []}")
	_, err := m.load(text)
	m.wants(text, err, "allow.base_urls")
}
