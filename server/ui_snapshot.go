package server

import (
	"bytes"
	"cmp"
	"encoding/json"
	"time"

	"github.com/paddock/paddock"
	threadlog "github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/server/internal/wire"
	"github.com/paddock/paddock/workspace"
)

// A threadSnapshot is a thread's state as the web UI gets it. It leaves out the first Keep
// messages, and the tasks, reviews and hooks, that were sent before.
type threadSnapshot struct {
	conversation
	audited
	Info  threadSummary           `json:"info"`
	Keep  int                     `json:"keep"`
	Tasks map[string]conversation `json:"tasks"`
	// Run is the run that is running or about to start, if any.
	Run string `json:"run"`
	// LastRun is the latest run that has begun. Stopped reports that a person stopped it.
	LastRun       string          `json:"last_run"`
	Stopped       bool            `json:"stopped"`
	Unfinished    bool            `json:"unfinished"`
	Error         string          `json:"error"`
	Interrupt     *shownInterrupt `json:"interrupt"`
	Grants        []paddock.Grant `json:"grants"`
	Jobs          []paddock.Job   `json:"jobs"`
	Loaded        paddock.Loaded  `json:"loaded"`
	Usage         llm.Usage       `json:"usage"`
	Cost          llm.Cost        `json:"cost"`
	TurnCost      llm.Cost        `json:"turn_cost"`
	ContextTokens int             `json:"context_tokens"`
	Mode          paddock.Mode    `json:"mode"`
	// Inbox holds the messages that were sent during a run, and that the model has yet to see.
	Inbox []messageWithVerdict `json:"inbox"`
	// Unsent is the prompt of the latest run, if that run ended before the thread had stored it.
	Unsent string `json:"unsent"`
	// ContextWindow is that of the model in use, or zero if it is unknown.
	ContextWindow int `json:"context_window"`
}

type conversation struct {
	Messages []messageWithVerdict `json:"messages"`
	Todos    []paddock.Todo       `json:"todos"`
	// Status and Error are set for a task in the background.
	Status string `json:"status,omitempty"`
	Error  string `json:"error,omitempty"`
	// Grades is the id of the reply that a grader's task checks.
	Grades string `json:"grades,omitempty"`
}

// A taskProgress changes whenever a task has to be sent again.
type taskProgress struct {
	messages int
	status   string
}

func (w *threadWatcher) describe(in scope, thread *paddock.Thread) (threadSnapshot, error) {
	keep := 0
	for keep < min(len(w.messages), len(thread.Messages)) && w.messages[keep].ID == thread.Messages[keep].ID {
		keep++
	}
	w.messages = thread.Messages
	tasks := map[string]conversation{}
	for _, task := range thread.Tasks {
		if progress := (taskProgress{len(task.Messages), task.Status}); w.tasks[task.ID] != progress {
			w.tasks[task.ID] = progress
			tasks[task.ID] = conversation{withVerdicts(task.Messages, thread), wire.List(task.Todos), task.Status, task.Error, threadlog.GradedReply(task.ID)}
		}
	}
	news, err := w.reviews.next(w.server, in)
	if err != nil {
		return threadSnapshot{}, err
	}
	w.scope, w.title, w.sandboxed = in, summaryOf(in.row).Title, in.agent.Info().Sandbox != ""
	if thread.Interrupt != nil {
		w.asked = thread.Interrupt.Actions
	}
	// A leased thread is still running, perhaps in the command line, so it is not unfinished.
	leased, err := w.server.queue.Leased(in.ctx, in.row.ID)
	info := summaryOf(in.row)
	info.Agent = in.agent.Info().Name
	snapshot := threadSnapshot{
		conversation: conversation{Messages: withVerdicts(thread.Messages[keep:], thread), Todos: wire.List(thread.Todos)},
		audited:      news, Info: info, Keep: keep, Tasks: tasks, Run: w.run, LastRun: thread.Run,
		Unfinished: thread.Unfinished && !leased, Error: thread.Error,
		Grants: wire.List(thread.Grants), Jobs: wire.List(w.jobs), Loaded: thread.Loaded,
		Mode: cmp.Or(thread.Mode, paddock.ModeDefault), Inbox: withVerdicts(thread.Inbox, thread),
		Usage: thread.Usage, Cost: thread.Cost, TurnCost: thread.TurnCost,
		ContextTokens: thread.ContextTokens, ContextWindow: in.agent.Info().ModelOf(thread.Messages...).ContextWindow,
	}
	if thread.Interrupt != nil && w.run == "" {
		snapshot.Interrupt = describeInterrupt(interruptFor(in.user, in.row, thread.Interrupt))
	}
	return snapshot, err
}

type messageWithVerdict struct {
	llm.Message
	ID      string         `json:"id"`
	Verdict policy.Verdict `json:"verdict,omitzero"`
}

func withVerdict(m *llm.Message, verdict policy.Verdict) messageWithVerdict {
	shown := messageWithVerdict{*m, m.ID, verdict}
	shown.Native = nil
	return shown
}

func withVerdicts(messages []*llm.Message, thread *paddock.Thread) []messageWithVerdict {
	result := make([]messageWithVerdict, len(messages))
	for i, m := range messages {
		result[i] = withVerdict(m, thread.Verdicts[m.CallID])
	}
	return result
}

// An agentEvent is an event whose message and interrupt have the forms that a snapshot gives them.
type agentEvent struct {
	paddock.Event
	Message *messageWithVerdict `json:"message,omitempty"`
	// Interrupt is never set: the snapshot at the end of the run has it, as the user may answer it.
	Interrupt *shownInterrupt `json:"interrupt,omitempty"`
	Grades    string          `json:"grades,omitempty"`
}

func describeEvent(event *paddock.Event) agentEvent {
	described := agentEvent{Event: *event, Grades: threadlog.GradedReply(event.Task)}
	if event.Message != nil {
		described.Message = new(withVerdict(event.Message, policy.Verdict{}))
		if event.Verdict != nil {
			described.Message.Verdict = *event.Verdict
		}
	}
	return described
}

// A shownInterrupt is a [paddock.Interrupt] that allows only the decisions that the user may make.
type shownInterrupt struct {
	ID         string           `json:"id"`
	Subagent   string           `json:"subagent"`
	Actions    []shownAction    `json:"actions"`
	Quorums    []paddock.Quorum `json:"quorums"`
	Requesters []string         `json:"requesters"`
	Expires    time.Time        `json:"expires_at,omitzero"`
}

type shownAction struct {
	CallID string `json:"call_id"`
	Tool   string `json:"tool"`
	// Args is JSON text, since a browser that parsed it would round large numbers.
	Args         string                 `json:"args"`
	Description  string                 `json:"description"`
	Verdict      policy.Verdict         `json:"verdict"`
	Allowed      []paddock.DecisionType `json:"allowed"`
	Changes      *workspace.ChangeSet   `json:"changes,omitempty"`
	Held         bool                   `json:"held"`
	ExitCode     *int                   `json:"exit_code"`
	Output       string                 `json:"output"`
	Dropped      []policy.Verdict       `json:"dropped"`
	DroppedCount int                    `json:"dropped_count"`
	Grant        string                 `json:"grant"`
	// Question and Options are set for a call of ask_user.
	Question string   `json:"question,omitempty"`
	Options  []string `json:"options,omitempty"`
}

func describeInterrupt(interrupt *paddock.Interrupt) *shownInterrupt {
	described := &shownInterrupt{
		ID: interrupt.ID, Subagent: interrupt.Subagent,
		Quorums: wire.List(interrupt.Quorums), Requesters: wire.List(interrupt.Requesters), Expires: interrupt.Expires,
	}
	for _, action := range interrupt.Actions {
		var args bytes.Buffer
		_ = json.Indent(&args, action.Args, "", "  ") // always an object
		described.Actions = append(described.Actions, shownAction{
			CallID: action.CallID, Tool: action.Tool, Args: args.String(), Description: action.Description,
			Verdict: action.Verdict, Allowed: wire.List(action.Allowed), Changes: action.Changes, Held: action.Held, Grant: action.Grant,
			ExitCode: action.ExitCode, Output: action.Output, Dropped: wire.List(action.Dropped), DroppedCount: action.DroppedCount,
			Question: action.Question, Options: action.Options,
		})
	}
	return described
}
