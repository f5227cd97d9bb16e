package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/internal/thread/window"
	"github.com/paddock/paddock/internal/tools/shell"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/tool"
)

const (
	// hookToolName is the tool that the audit log and a reviewer see for a hook.
	hookToolName   = "hook"
	hookCallPrefix = "hook_"
	// maxHookAttempts is how often a hook is started when cancels or crashes cut it off.
	maxHookAttempts = 3
	// hookTokens bounds each text that a hook sends to the model.
	hookTokens = 2000
)

// runHook runs a hook once for an occasion, and returns its reply. If the log shows
// that it has run, it returns that reply. An error means that the hook has not ended,
// or that it stops the run.
func (w *worker) runHook(ctx context.Context, h Hook, occasion string, in hookInput) (thread.HookReply, error) {
	for attempt := 0; ; attempt++ {
		id := hookCallPrefix + thread.Hash(fmt.Sprintf("%q %q %q %d", h.On, h.Command, occasion, attempt))[:24]
		failure := w.run.agent.hooks.unavailable
		if attempt == maxHookAttempts {
			failure = fmt.Errorf("it was cut off %d times", attempt)
		}
		if failure != nil {
			reply := thread.HookReply{Failure: failure.Error()}
			return reply, w.reportHook(h, id, in, thread.HookRun{Reply: &reply})
		}
		task := thread.HookTask(id, w.task)
		if err := w.performHook(ctx, task, id, hookTool{h, in, w}); err != nil {
			return thread.HookReply{}, err
		}
		if run := readState(w.log, func(state *thread.State) thread.HookRun { return state.Conversation(task).Hook }); run.Reply != nil {
			return *run.Reply, w.reportHook(h, id, in, run)
		}
	}
}

// performHook takes a hook's call from its state in the log to a result or a pause.
func (w *worker) performHook(ctx context.Context, task, id string, t hookTool) error {
	begun, ended := false, false
	w.log.Read(func(state *thread.State) {
		c := state.Conversation(task)
		begun, ended = c != nil, c != nil && c.Turn == nil
	})
	if ended {
		return nil
	}
	// The hooks of parallel calls take turns, or else two that append to one file would conflict.
	w.run.hooking.Lock()
	defer w.run.hooking.Unlock()
	if err := w.stopped(ctx); err != nil {
		return err
	}
	own := *w.role
	own.tools, own.reviews, own.hasToolMiddleware = toolset{}, nil, false
	if err := own.tools.add(externalTool, nil, t); err != nil {
		return err
	}
	runner := w.run.newWorker(&own, task)
	// A job shares the sandbox, and could rewrite the script there just before it runs.
	if a := w.run.agent; t.On == beforeTool && len(a.Jobs(w.run.Thread())) > 0 {
		runner.files = runner.files.Narrow(a.hooks.apart)
	}
	if !begun {
		w.log.Append(runner.tag(&thread.Entry{Kind: thread.KindHook, Hook: &thread.Hook{Call: &llm.ToolCall{ID: id, Name: hookToolName, Args: t.args()}}}))
	}
	var c *activeCall
	w.log.Read(func(state *thread.State) {
		if conversation := state.Conversation(task); conversation != nil {
			c = runner.newCall(conversation.Turn.Calls[0], conversation.Turn.Progress(id))
		}
	})
	if c == nil { // the log has failed
		return w.log.Flush(ctx)
	}
	c.resultTokens = 2 * hookTokens
	if err := c.perform(ctx); err != nil {
		return err
	}
	if err := w.log.Flush(ctx); err != nil {
		return err
	}
	w.warnOfLostWrites(t.Hook, runner.conversation())
	return nil
}

// warnOfLostWrites tells the person of a hook's writes that were denied or met a conflict.
func (w *worker) warnOfLostWrites(h Hook, c thread.Conversation) {
	result := c.Messages[0]
	if _, dropped, _ := HeldOutcome(&thread.Held{Parts: result.Parts}); len(dropped) > 0 {
		w.warn(fmt.Sprintf("The write to %s by %v was denied by %s", dropped[0].Path, h, dropped[0].Rule))
	} else if first, _, _ := strings.Cut(result.Text(), "\n"); result.Failed && c.Hook.Reply != nil && c.Hook.Reply.Failure == "" && strings.HasPrefix(first, "Error: ") {
		w.warn(fmt.Sprintf("The writes of %v were not kept: %s", h, strings.TrimPrefix(first, "Error: ")))
	}
}

// finishDecidedHooks carries out the decisions on the writes of the worker's hooks, even
// of one that has since left the configuration.
func (w *worker) finishDecidedHooks(ctx context.Context) error {
	var held []*thread.Ask
	w.log.Read(func(state *thread.State) {
		for _, c := range state.Hooks {
			if progress := c.Turn.Progress(c.Turn.Calls[0].ID); thread.Owner(c.Task) == w.task && progress.Decision != nil {
				held = append(held, progress.Ask)
			}
		}
	})
	for _, ask := range held {
		var args hookArgs
		_ = json.Unmarshal(ask.Call.Args, &args) // they only name the hook in warnings
		t := hookTool{Hook: Hook{On: args.On, Command: args.Command}, owner: w}
		if err := w.performHook(ctx, thread.HookTask(ask.Call.ID, w.task), ask.Call.ID, t); err != nil {
			return err
		}
	}
	return nil
}

// A hookTool runs one hook for one occasion. No model is offered it.
type hookTool struct {
	Hook
	input hookInput
	owner *worker
}

// hookArgs describe a hook's call to the audit log and to a reviewer.
type hookArgs struct {
	Command string `json:"command"`
	On      string `json:"on"`
	For     string `json:"for,omitempty"` // the id of the call that it runs for, or of the turn's last reply
}

func (t hookTool) args() json.RawMessage {
	args := hookArgs{Command: t.owner.files.Masker().String(t.Command), On: t.On}
	if t.input.call != nil {
		args.For = t.input.call.ID
	} else {
		args.For = lastReplyID(t.owner.conversation())
	}
	encoded, _ := json.Marshal(args) // strings always encode
	return encoded
}

func (hookTool) Spec() tool.Spec {
	return tool.Spec{Name: hookToolName, Schema: json.RawMessage(`{"type":"object"}`)}
}

// Call runs the command, and records its reply unless a cancel has cut it off.
func (t hookTool) Call(ctx context.Context, _ json.RawMessage) ([]llm.Part, error) {
	runner := currentCall(ctx).worker
	input := func(locate func(string) string) []byte { return t.encodeInput(ctx, locate) }
	output, err := runner.run.agent.shell.RunHook(ctx, shell.Hook{Line: t.Command, Timeout: t.Timeout, Input: input})
	if err != nil && (ctx.Err() != nil || isOutage(err)) {
		return nil, errors.Join(err, context.Cause(ctx))
	}
	reply := readHookReply(output, err, runner.files.Masker())
	runner.log.Append(runner.tag(&thread.Entry{Kind: thread.KindHook, Hook: &thread.Hook{Reply: &reply}}))
	printed := slices.DeleteFunc([]string{strings.TrimSpace(output.Stdout), strings.TrimSpace(output.Stderr)}, func(s string) bool { return s == "" })
	return textParts(window.Excerpt(strings.Join(printed, "\n"), "\n[…]\n", hookTokens)), err
}
