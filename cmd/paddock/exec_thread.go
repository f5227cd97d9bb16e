package main

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/config"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/internal/tools"
	"github.com/paddock/paddock/llm"
)

// isExecTurn reports whether a thread's latest turn is a person's own command.
func isExecTurn(t *paddock.Thread) bool {
	for _, message := range slices.Backward(t.Messages) {
		if message.Role == llm.User && !paddock.IsNote(message) {
			return strings.HasPrefix(message.ID, thread.CommandPrefix)
		}
	}
	return false
}

// An execModel stands in for the model where only a command runs. It is called only to
// end a turn that an earlier release began.
type execModel struct{}

func (execModel) Info() llm.Info {
	return llm.Info{Name: "exec", ContextWindow: 1 << 24, Price: new(llm.Price)} // large enough never to be compacted
}

func (execModel) Generate(context.Context, *llm.Request, func(llm.Delta)) (*llm.Message, error) {
	return &llm.Message{Role: llm.Assistant, Parts: []llm.Part{llm.Text("Nothing more is pending.")}}, nil
}

// execConfig returns the configuration with its sandbox, no MCP servers, and an [execModel].
func (a *app) execConfig(ctx context.Context) (paddock.Config, error) {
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
	cfg.Model, cfg.OutputSchema, cfg.Rubric = execModel{}, nil, nil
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
	cfg, err := a.execConfig(ctx)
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
