package engine

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/paddock/paddock/internal/engine/prompt"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/internal/thread/window"
	"github.com/paddock/paddock/llm"
)

// A worker plays one role in one conversation of a run. It keeps nothing that
// matters outside the log, so a new worker picks up wherever another stopped.
type worker struct {
	*role
	run   *Run
	log   *thread.Log
	files *gate.Workspace
	task  string // empty for the main conversation

	system string
	// lookedAt holds the paths of folder instructions that this run has looked for.
	lookedAt       sync.Map
	outputMisses   int
	lastOutputMiss error
}

func (r *Run) newWorker(role *role, task string) *worker {
	w := &worker{role: role, run: r, log: r.log, files: r.files, task: task}
	if role.rules != nil {
		w.files = w.files.Narrow(role.rules)
	}
	return w
}

// work is the agent loop. It returns nil once the model has answered, and
// errPaused when nothing more can be done without a person.
func (w *worker) work(ctx context.Context) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the model or its middleware panicked: %v", p)
		}
	}()
	ctx = w.withCaller(ctx)
	// Unlike a tool call, a model call can be dropped and made again.
	thinking, stopThinking := context.WithCancel(ctx)
	defer stopThinking()
	defer context.AfterFunc(w.run.stopping, stopThinking)()

	for err = w.prepare(ctx); err == nil; {
		switch c := w.conversation(); {
		case c.Turn == nil && c.Done() && !w.owesOutput():
			return nil
		case w.run.stopping.Err() != nil:
			err = context.Cause(w.run.stopping)
		case c.Turn != nil:
			err = w.takeTurn(ctx)
		case c.Done():
			err = w.demandOutput(thinking)
		default:
			err = w.step(thinking)
		}
	}
	return err
}

// prepare builds the system prompt from memory and skills as they are now.
func (w *worker) prepare(ctx context.Context) error {
	input := w.prompt
	input.MemoryLimit = w.budget(w.conversation().Window).Memory(len(input.Memory))
	built, err := prompt.Build(ctx, w.files.View(gate.DenyInterrupts), input)
	if err != nil {
		return err
	}
	w.system = built.System
	for _, warning := range slices.Concat(w.run.agent.info.Warnings, built.Warnings, built.SkillErrors) {
		w.warn(warning)
	}
	loaded := thread.Loaded{
		Memory:      convert(built.Memory, func(file prompt.MemoryFile) thread.MemoryFile { return thread.MemoryFile(file) }),
		Skills:      convert(built.Skills, func(skill prompt.Skill) thread.Skill { return thread.Skill(skill) }),
		SkillErrors: built.SkillErrors,
	}
	if w.task == "" && peek(w.log, func(state *thread.State) bool { return !reflect.DeepEqual(state.Loaded, loaded) }) {
		w.log.Append(&thread.Entry{Kind: thread.KindLoaded, Loaded: &loaded})
	}
	return nil
}

// conversation returns a copy whose maps and Turn only the log's lock makes safe to use.
func (w *worker) conversation() thread.Conversation {
	return peek(w.log, func(state *thread.State) (c thread.Conversation) {
		if current := state.Conversation(w.task); current != nil {
			c = *current
		}
		return c
	})
}

func (w *worker) budget(learned thread.Window) window.Budget {
	if learned.Model != w.model.Name || learned.Stated != w.model.ContextWindow {
		learned.Tokens = 0
	}
	return window.For(w.model, learned.Tokens, w.toolTokens+len(w.system)/window.BytesPerToken)
}

// answer returns the model's last words since the prompt.
func (w *worker) answer() string {
	for _, m := range slices.Backward(w.conversation().Messages) {
		if m.Role == llm.User && !thread.IsNote(m) {
			break
		}
		if text := m.Text(); m.Role == llm.Assistant && text != "" {
			return text
		}
	}
	return ""
}

// own marks an entry as part of the worker's conversation.
func (w *worker) own(entry *thread.Entry) *thread.Entry {
	entry.Task, entry.Subagent = w.task, w.subagent
	return entry
}

func (w *worker) note(text string) *thread.Entry { return w.own(noteEntry(text)) }

// plan is the body of the write_todos tool.
func plan(ctx context.Context, todos []thread.Todo) error {
	w := currentCall(ctx).worker
	w.log.Append(w.own(&thread.Entry{Kind: thread.KindTodos, Todos: todos}))
	return nil
}
