package main

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/config"
	"github.com/paddock/paddock/internal/tools"
	"github.com/paddock/paddock/llm"
)

// execPromptID is the id of the message with which "paddock exec" starts a thread.
const execPromptID = "paddock-exec"

// isExecTurn reports whether "paddock exec" began a thread's latest turn.
func isExecTurn(thread *paddock.Thread) bool {
	for _, message := range slices.Backward(thread.Messages) {
		if message.Role == llm.User && !paddock.IsNote(message) {
			return message.ID == execPromptID
		}
	}
	return false
}

// An execModel stands in for the model in a thread of "paddock exec". It calls
// execute with its line, if it has one, and then ends the turn.
type execModel struct{ line string }

func (execModel) Info() llm.Info {
	return llm.Info{Name: "exec", ContextWindow: 1 << 24, Price: new(llm.Price)} // large enough never to be compacted
}

func (m execModel) Generate(_ context.Context, req *llm.Request, _ func(llm.Delta)) (*llm.Message, error) {
	if m.line == "" || req.Messages[len(req.Messages)-1].ID != execPromptID {
		return &llm.Message{Role: llm.Assistant, Parts: []llm.Part{llm.Text("Nothing more is pending.")}}, nil
	}
	args, err := json.Marshal(map[string]string{"command": m.line})
	return &llm.Message{Role: llm.Assistant, Calls: []llm.ToolCall{{ID: "exec", Name: tools.Execute, Args: args}}}, err
}

// execConfig returns the configuration with its sandbox, no MCP servers, and an [execModel].
func (a *app) execConfig(ctx context.Context, line string) (paddock.Config, error) {
	file, err := a.loadConfig()
	if err == nil && affectsCommands(file) {
		err = a.checkTrust(ctx, a.warn)
	}
	if err != nil {
		return paddock.Config{}, err
	}
	cfg, err := a.agentConfig(ctx, config.Options{Offline: true, KeepSandbox: true})
	if err != nil {
		return cfg, err
	}
	cfg.Model, cfg.OutputSchema = execModel{line}, nil
	return cfg, nil
}

// openToResume returns a thread and the agent that can continue it. A turn that
// "paddock exec" began needs no key.
func (a *app) openToResume(ctx context.Context, id string) (*paddock.Agent, *paddock.Thread, error) {
	agent, err := a.openOffline(ctx)
	if err != nil {
		return nil, nil, err
	}
	thread, err := agent.Thread(ctx, id)
	if err != nil {
		return nil, nil, err
	}
	if !isExecTurn(thread) {
		agent, err = a.openAgent(ctx)
		return agent, thread, err
	}
	cfg, err := a.execConfig(ctx, "")
	if err == nil {
		agent, err = a.newAgent(cfg)
	}
	return agent, thread, err
}

// execRecord returns the audit record of how an exec thread's command ended.
func (a *app) execRecord(ctx context.Context, id string) (audit.Record, error) {
	for record, err := range audit.Read(ctx, a.store, audit.Query{Thread: id, Tool: tools.Execute}) {
		if err != nil || record.Event == audit.Call {
			return record, err
		}
	}
	return audit.Record{}, errors.New("the command was cancelled before it ran: run it again")
}
