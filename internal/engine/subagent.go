package engine

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/internal/tools"
	"github.com/paddock/paddock/llm"
)

const generalPurpose = "general-purpose"

//go:embed subagent.md
var subagentGuidance string

func declaredSubagents(cfg Config) []Subagent {
	if slices.Contains(cfg.DisableTools, tools.Task) {
		return nil
	}
	if cfg.DisableGeneralPurpose || slices.ContainsFunc(cfg.Subagents, func(s Subagent) bool { return s.Name == generalPurpose }) {
		return cfg.Subagents
	}
	return append(slices.Clone(cfg.Subagents), Subagent{
		Name:         generalPurpose,
		Description:  "Has your tools and skills. Use it for a self-contained job whose details you do not need to see.",
		SystemPrompt: cfg.SystemPrompt,
		Skills:       cfg.Skills,
	})
}

func subagentPrompt(subagent Subagent) string {
	guidance := subagentGuidance
	if subagent.OutputSchema != nil {
		guidance = "Another agent has given you one task. It sees only the answer that you give by calling " + tools.FinalAnswer + "."
	}
	return strings.TrimSpace(subagent.SystemPrompt + "\n\n" + guidance)
}

// runSubagent implements the task tool. The subagent's conversation is stored
// in the thread under the call's id, so after a pause or a crash the same call
// resumes it.
func runSubagent(ctx context.Context, kind, description string) (string, error) {
	c := currentCall(ctx)
	r := c.worker.run
	child := r.newWorker(r.agent.subagents[kind], c.call.ID)
	err := child.runAsSubagent(ctx, description)
	switch {
	case err == nil:
		return reportOf(child.conversation()), nil
	case errors.Is(err, errPaused) || isHookStop(err) || r.stopped() != nil || isOutage(err):
		c.halt = err
		return "", err
	}
	return "", fmt.Errorf("the subagent %s stopped before it finished: %w", kind, err)
}

// runAsSubagent waits for one of the run's slots, and then starts or resumes the worker's task.
func (w *worker) runAsSubagent(ctx context.Context, description string) error {
	r := w.run
	select {
	case r.subagentSlots <- struct{}{}:
		defer func() { <-r.subagentSlots }()
	case <-r.stopping.Done():
		return r.stopped()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	w.findSecrets()
	if err := w.startTask(ctx, description); err != nil {
		return err
	}
	return w.loop(ctx)
}

// reportOf returns what the parent is told of a finished task.
func reportOf(task thread.Conversation) string {
	return cmp.Or(string(task.Output), strings.TrimSpace(lastText(task)), "[The subagent ended without a report. Check its work.]")
}

// startTask appends a subagent's first message, unless its conversation already
// exists.
func (w *worker) startTask(ctx context.Context, description string) error {
	if readState(w.log, func(s *thread.State) bool { return s.Conversation(w.task) != nil }) {
		return nil
	}
	entry, err := w.fitInput(ctx, &llm.Message{ID: newID(), Role: llm.User, Parts: []llm.Part{llm.Text(description)}})
	if err == nil {
		w.log.Append(entry)
	}
	return err
}
