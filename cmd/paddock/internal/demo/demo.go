// Package demo prepares the agents of "paddock demo".
package demo

import (
	_ "embed"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/examples"
	"github.com/paddock/paddock/examples/dispatch/desk"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/server"
	"github.com/paddock/paddock/store"
)

//go:embed tour.yaml
var tour []byte

// Unpack copies the team assistant example into dir. It returns the paths of the
// configuration file and of the demo's script, which replaces the example's own.
func Unpack(dir string) (configFile, scriptFile string, err error) {
	if err := os.CopyFS(dir, examples.TeamAssistant); err != nil {
		return "", "", err
	}
	scriptFile = filepath.Join(dir, "tour.yaml")
	return filepath.Join(dir, "team-assistant", "paddock.yaml"), scriptFile, os.WriteFile(scriptFile, tour, 0o600)
}

// Desk returns the dispatch desk agent. If model is nil, the agent plays its
// script, slowed down so that a viewer can follow it.
func Desk(model llm.Model, db *store.Store) (*paddock.Agent, error) {
	if model == nil {
		steps := desk.Steps()
		for i := range steps {
			steps[i].WordDelay = 25 * time.Millisecond
		}
		model = script.New(steps...)
	}
	return paddock.New(paddock.Config{
		Name: "dispatch", Model: model, SystemPrompt: desk.Instructions, Tools: desk.Tools(), Store: db,
		Permissions: []policy.Rule{{Ops: policy.Write, Paths: []string{"/reports/**"}, Mode: policy.Interrupt}},
	})
}

// Intros returns the web UI's introductions to the examples' agents. They mention the
// shell only if the assistant has one.
func Intros(dispatch, assistant paddock.Info) map[string]server.Intro {
	team := server.Intro{
		Description: "Works on a small project on disk. Its edits and commands wait for you, and .env is beyond its reach.",
		Prompts:     []string{"Try to read .env, with the shell and without.", "Fix the failing test."},
	}
	if !slices.Contains(assistant.Tools, "execute") {
		team.Description = "Works on a small project on disk. Its edits wait for you, and .env is beyond its reach. " +
			"The sandbox cannot start on this machine, so it has no shell."
		team.Prompts[0] = "Try to read .env."
	}
	return map[string]server.Intro{
		dispatch.Name:  {Description: "Looks up airports and keeps notes freely. Filing a report needs your approval.", Prompts: []string{desk.Task}},
		assistant.Name: team,
	}
}
