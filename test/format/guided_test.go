package format

import (
	"context"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/sandbox"
	"github.com/paddock/paddock/store"
	"github.com/paddock/paddock/tool"
)

// populateGuided stores a thread with a mode, a hook, a message sent during its run,
// and a background task.
func populateGuided(t *testing.T, s *store.Store) {
	ctx, shell := t.Context(), sandbox.Config{Workdir: "/ws", CacheDir: t.TempDir()}
	if _, err := sandbox.Probe(ctx, shell); err != nil {
		testenv.Missing(t, err.Error())
	}
	inTool, proceed := make(chan bool, 1), make(chan bool)
	pause := tool.Func("pause", "Waits.", func(context.Context, struct{}) (string, error) {
		inTool <- true
		<-proceed
		return "waited", nil
	}, tool.ReadOnly())
	done := script.Step{Text: "Done."}
	agent := must(paddock.New(paddock.Config{
		Store: s, Tools: []tool.Tool{pause}, Sandbox: &shell, Mounts: []backend.Mount{{Path: "/ws", Backend: backend.Disk(t.TempDir())}},
		Hooks:     []paddock.Hook{{On: paddock.BeforeTool, Tools: []string{"pause"}, Command: `echo '{"systemMessage": "checked"}'`}},
		Subagents: []paddock.Subagent{{Name: "worker", Description: "Works.", Background: true}},
		Model: script.Choose(
			script.Script{When: "pause", Steps: []script.Step{call("pause", nil)}},
			script.Script{When: "delegate", Steps: []script.Step{call("start_async_task", object{"subagent_type": "worker", "description": "Report."}), done, done}},
			script.Script{Steps: []script.Step{done}},
		),
	}))(t)
	run := must(agent.Start(ctx, paddock.Request{Thread: "guided", User: "ada", Prompt: "Pause.", Mode: paddock.ModeAcceptEdits}))(t)
	<-inTool
	err := run.Send(ctx, "ada", llm.Text("Delegate it."))
	close(proceed)
	finish(t, paddock.Finished)(run, err)
}
