package engine

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/paddock/paddock/internal/engine/prompt"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/note"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/internal/thread/window"
	"github.com/paddock/paddock/llm"
)

// A worker runs one conversation of a run, as the main agent or as a subagent.
// All of its lasting state is in the log, so a new worker can resume where
// another stopped.
type worker struct {
	*role
	run   *Run
	log   *thread.Log
	files *gate.Workspace
	task  string // empty for the main conversation
	// inBackground reports whether the worker runs a background task.
	inBackground bool

	// model is the one of the role's models that is in use. It changes only while no tool runs.
	model  *boundModel
	system string
	dated  string // see [worker.datedSystem]
	// folders loads the instructions that system lacks. Both are set by prepare.
	folders        *prompt.Folders
	outputFailures int
	lastOutputErr  error
}

func (r *Run) newWorker(role *role, task string) *worker {
	role = r.agent.onThread(role, r.Thread())
	w := &worker{role: role, run: r, log: r.log, files: r.files.InMode(r.currentMode), task: task, model: role.models[0]}
	w.files = w.files.Narrow(role.rules).Narrow(r.agent.hooks.scripts)
	return w
}

// loop is the agent loop. It returns nil once the model has answered, and
// errPaused when it cannot continue without approval.
func (w *worker) loop(ctx context.Context) (err error) {
	if w.task == "" {
		defer func() { err = w.run.haltTasks(err) }()
	}
	defer catchPanic(&err)
	ctx = w.withCaller(ctx)
	// Suspending a run cancels a model call, which is safe to repeat, but not a
	// tool call.
	modelCtx, cancelModel := context.WithCancel(ctx)
	defer cancelModel()
	defer context.AfterFunc(w.run.stopping, cancelModel)()

	w.refreshTools(modelCtx) // a call that is resumed may be of a tool that came later
	if err = w.prepare(ctx); err == nil {
		err = w.finishDecidedHooks(ctx)
	}
	for ended := false; err == nil && !ended; {
		if err = w.deliverSent(ctx); err != nil {
			break
		}
		switch {
		case w.files.Panicked() != nil:
			err = w.files.Panicked()
		case w.conversation().Turn != nil:
			err = w.runCalls(ctx)
		default:
			ended, err = w.proceed(ctx, modelCtx)
		}
	}
	return err
}

// catchPanic turns a panic into an error, so that it fails the run and not the
// process. Each goroutine that works on a conversation defers it.
func catchPanic(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("the run panicked: %v", p)
	}
}

// prepare builds the system prompt from memory and skills as they are now.
func (w *worker) prepare(ctx context.Context) error {
	if w.task == "" {
		w.noteOutsideEdits(ctx)
	}
	built, err := w.buildPrompt(ctx)
	if err != nil {
		return err
	}
	w.system = w.files.Masker().String(built.System) + w.sourceInstructions()
	w.folders = built.Folders
	w.maskSpecs()
	if warning := w.files.TakeSecretsWarning(); warning != "" {
		w.warn(warning)
	}
	for _, warning := range slices.Concat(w.run.agent.info.Warnings, built.Warnings, built.SkillErrors) {
		w.warn(warning)
	}
	loaded := thread.Loaded{
		Memory:      convert(built.Memory, func(file prompt.MemoryFile) thread.MemoryFile { return thread.MemoryFile(file) }),
		Skills:      convert(built.Skills, func(skill prompt.Skill) thread.Skill { return thread.Skill(skill) }),
		SkillErrors: built.SkillErrors,
	}
	if w.task == "" && readState(w.log, func(state *thread.State) bool { return !reflect.DeepEqual(state.Loaded, loaded) }) {
		w.log.Append(&thread.Entry{Kind: thread.KindLoaded, Loaded: &loaded})
	}
	return nil
}

// conversation returns a shallow copy of the worker's conversation. The caller
// must hold the log's lock to use the copy's maps or Turn.
func (w *worker) conversation() thread.Conversation {
	return readState(w.log, func(state *thread.State) (c thread.Conversation) {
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
	return window.For(w.model.Info, learned.Tokens, w.toolTokens+len(w.system)/window.BytesPerToken)
}

// lastReply returns the last text that the model wrote since the prompt.
func (w *worker) lastReply() string { return lastText(w.conversation()) }

func lastText(c thread.Conversation) string {
	for _, m := range slices.Backward(c.Messages) {
		if m.Role == llm.User && !note.Is(m) {
			break
		}
		if text := m.Text(); m.Role == llm.Assistant && text != "" {
			return text
		}
	}
	return ""
}

// tag marks an entry as part of the worker's conversation.
func (w *worker) tag(entry *thread.Entry) *thread.Entry {
	entry.Task, entry.Subagent = w.task, w.subagent
	return entry
}

func (w *worker) note(text string) *thread.Entry { return w.tag(noteEntry(text)) }

// writeTodos implements the write_todos tool.
func writeTodos(ctx context.Context, todos []thread.Todo) error {
	w := currentCall(ctx).worker
	w.log.Append(w.tag(&thread.Entry{Kind: thread.KindTodos, Todos: todos}))
	return nil
}
