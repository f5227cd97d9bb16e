package paddock

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/note"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/workspace"
)

// ThreadStatus says what a thread is doing.
type ThreadStatus string

// The statuses of a thread.
const (
	ThreadIdle        ThreadStatus = "idle"
	ThreadBusy        ThreadStatus = "busy" // a run is in progress, or was aborted and can be continued
	ThreadInterrupted ThreadStatus = "interrupted"
	ThreadFailed      ThreadStatus = "error"
)

// ThreadInfo is the summary of a thread that [Agent.Threads] returns.
type ThreadInfo struct {
	ID      string       `json:"thread_id"`
	Owner   string       `json:"owner,omitempty"`
	Title   string       `json:"title"` // the start of the first prompt
	Status  ThreadStatus `json:"status"`
	Created time.Time    `json:"created_at"`
	Updated time.Time    `json:"updated_at"`
}

// A Thread is the state of a conversation at one checkpoint. Its ThreadInfo
// always describes the thread as it is now, even at an earlier checkpoint.
type Thread struct {
	ThreadInfo
	// Checkpoint is a position in the thread's log, and Parent the checkpoint
	// before it on its branch. Zero is the empty thread.
	Checkpoint int64     `json:"checkpoint"`
	Parent     int64     `json:"parent"`
	Time       time.Time `json:"time,omitzero"`
	// Agent and Run name the latest run.
	Agent string `json:"agent,omitempty"`
	Run   string `json:"run_id,omitempty"`
	// Unfinished reports whether a run without input would have work to do.
	Unfinished bool `json:"unfinished,omitempty"`
	Mode       Mode `json:"mode"`

	// Messages is the whole conversation, including messages that have been
	// compacted. [IsNote] identifies the messages that Paddock itself wrote.
	Messages []*llm.Message `json:"messages"`
	// Inbox holds the messages from [Run.Send] that are not yet among Messages.
	Inbox []*llm.Message `json:"inbox,omitempty"`
	// Verdicts holds the verdict on each finished call, by call id.
	Verdicts map[string]policy.Verdict `json:"verdicts,omitempty"`
	Todos    []Todo                    `json:"todos,omitempty"`
	Tasks    []Task                    `json:"tasks,omitempty"`
	// Files holds the readable files on state mounts, and those that the thread
	// wrote on other mounts, up to 1,000 for each change set.
	Files     map[string]File `json:"files,omitempty"`
	Loaded    Loaded          `json:"loaded,omitzero"`
	Interrupt *Interrupt      `json:"interrupt,omitempty"`
	Grants    []Grant         `json:"grants,omitempty"`
	// Output is the latest turn's answer to [Config.OutputSchema].
	Output json.RawMessage `json:"output,omitempty"`
	// Error says why the latest run failed.
	Error string `json:"error,omitempty"`
	// Usage and Cost are the totals for all model calls. TurnCost is the part of Cost
	// since the latest prompt. ContextTokens estimates the size of the next request.
	Usage         llm.Usage `json:"usage"`
	Cost          llm.Cost  `json:"cost"`
	TurnCost      llm.Cost  `json:"turn_cost"`
	ContextTokens int       `json:"context_tokens"`
}

// A Todo is an item of the agent's plan.
type Todo struct {
	Content string `json:"content"`
	Status  string `json:"status"` // pending, in_progress or completed
}

// A Task is a subagent's conversation.
type Task struct {
	ID       string         `json:"id"` // the id of the call that started the subagent
	Subagent string         `json:"subagent"`
	Messages []*llm.Message `json:"messages"`
	Todos    []Todo         `json:"todos,omitempty"`
	// Status is set only for a task in the background: running, success, error or
	// cancelled. Error says why such a task did not succeed.
	Status string `json:"status,omitempty"`
	Error  string `json:"error,omitempty"`
}

// A File is a regular file as the thread last wrote it. [Workspace.Content] reads it.
type File struct {
	workspace.Node
	Created  time.Time `json:"created_at"`
	Modified time.Time `json:"modified_at"`
}

// Loaded is what the latest run found under [Config.Memory] and [Config.Skills].
type Loaded struct {
	Memory []MemoryFile `json:"memory,omitempty"`
	Skills []Skill      `json:"skills,omitempty"`
	// SkillErrors says which skills were skipped and why.
	SkillErrors []string `json:"skill_errors,omitempty"`
}

// A MemoryFile is a file that went into the system prompt.
type MemoryFile struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

// A Skill is the front matter of a SKILL.md.
type Skill struct {
	Name          string            `json:"name"`
	Description   string            `json:"description"`
	Path          string            `json:"path"`
	License       string            `json:"license,omitempty"`
	Compatibility string            `json:"compatibility,omitempty"`
	Metadata      map[string]string `json:"metadata,omitempty"`
	AllowedTools  []string          `json:"allowed_tools,omitempty"`
}

// IsNote reports whether a user message was written by Paddock for the model,
// for example to say that a turn was undone.
func IsNote(m *llm.Message) bool { return note.Is(m) }

// A ThreadQuery selects threads. A zero field matches every thread.
type ThreadQuery struct {
	Owner         string
	Status        ThreadStatus
	Title         string // a part of the title, in any letter case
	Offset, Limit int
}

// Threads lists the threads in the agent's store, most recently updated first.
func (a *Agent) Threads(ctx context.Context, query ThreadQuery) ([]ThreadInfo, error) {
	stored := storage.ThreadQuery{Status: string(query.Status), Title: query.Title, Offset: query.Offset, Limit: query.Limit}
	if query.Owner != "" {
		stored.Owner = &query.Owner
	}
	rows, err := a.engine.Threads(ctx, stored)
	return convert(rows, publicThreadInfo), err
}

// Thread returns a thread's current state.
func (a *Agent) Thread(ctx context.Context, id string) (*Thread, error) {
	return a.ThreadAt(ctx, id, 0)
}

// ThreadAt returns a thread's state at a checkpoint. Zero means the latest.
func (a *Agent) ThreadAt(ctx context.Context, id string, checkpoint int64) (*Thread, error) {
	var snapshot *Thread
	err := a.engine.ReadThread(ctx, id, func(row storage.Thread, history *thread.History) (err error) {
		if checkpoint < 0 || checkpoint > history.Len() {
			return engine.NoCheckpoint(id, checkpoint)
		}
		if checkpoint == 0 {
			checkpoint = history.Len()
		}
		snapshot, err = a.snapshot(ctx, row, history, checkpoint)
		return err
	})
	return snapshot, err
}

// History returns a thread's state at up to limit checkpoints, from all
// branches, newest first. If before is not zero, History returns only
// checkpoints earlier than before.
func (a *Agent) History(ctx context.Context, id string, before int64, limit int) ([]*Thread, error) {
	var snapshots []*Thread
	err := a.engine.ReadThread(ctx, id, func(row storage.Thread, history *thread.History) error {
		for checkpoint := range history.Checkpoints(before) {
			if len(snapshots) >= limit {
				break
			}
			snapshot, err := a.snapshot(ctx, row, history, checkpoint)
			if err != nil {
				return err
			}
			snapshots = append(snapshots, snapshot)
		}
		return nil
	})
	return snapshots, err
}

// DeleteThread deletes a thread and its files on state mounts, and stops its
// jobs. The thread's audit records are kept, and one is added for the deletion.
//
// If one of the thread's change sets is only partly applied, DeleteThread first
// settles it, with a warning to the default [log/slog] logger, or else fails.
func (a *Agent) DeleteThread(ctx context.Context, id string) error {
	return a.engine.DeleteThread(ctx, id)
}

func (a *Agent) snapshot(ctx context.Context, row storage.Thread, history *thread.History, checkpoint int64) (*Thread, error) {
	state := history.At(checkpoint)
	main := state.Main
	t := &Thread{
		ThreadInfo: publicThreadInfo(row),
		Checkpoint: checkpoint, Parent: history.Previous(checkpoint), Time: state.Time,
		Agent: state.Run.Agent, Run: state.Run.ID, Unfinished: state.Unfinished(),
		Mode: Mode(engine.ModeOf(state)), Inbox: slices.Clone(state.Inbox),
		Messages: slices.Clone(main.Messages), Verdicts: maps.Clone(state.Verdicts), Todos: publicTodos(main.Todos),
		Files: map[string]File{}, Loaded: publicLoaded(state.Loaded), Interrupt: publicInterrupt(engine.PendingInterrupt(state)),
		Grants: convert(a.engine.WorkingGrants(ctx, row, state), publicGrant), Output: main.Output,
		Usage: state.Usage, Cost: state.Cost, TurnCost: state.TurnCost, ContextTokens: main.Tokens(0),
	}
	if state.End != nil {
		t.Error = state.End.Error
	}
	for _, task := range state.Tasks {
		t.Tasks = append(t.Tasks, Task{task.Task, task.Subagent, slices.Clone(task.Messages), publicTodos(task.Todos), task.Background.Status, task.Background.Error})
	}
	if len(state.Files) == 0 {
		return t, nil
	}
	files, err := a.engine.OpenFiles(ctx, row, state, a.engine.Blobs())
	if err != nil {
		return nil, err
	}
	defer files.Close()
	for path, file := range state.Files {
		if file.Kind == workspace.File && mayRead(ctx, files, path) == nil {
			t.Files[path] = File{file.Node, file.Created, file.Modified}
		}
	}
	return t, ctx.Err()
}
