// Package thread stores a conversation as an append-only log, and computes the
// conversation's state by replaying that log.
package thread

import (
	"encoding/json"

	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/workspace"
)

// Kind says what an [Entry] records. Kinds and the JSON names in this file are
// the stored format: add to them, and never change one.
type Kind string

// The kinds of entry, with the fields that each sets.
const (
	KindRun      Kind = "run"      // Run; Vote, with its Task, if the run brings one
	KindEnd      Kind = "end"      // End
	KindBranch   Kind = "branch"   // Parent, Kept, Requester, Mode
	KindUpdate   Kind = "update"   // none: it ends a person's edits between runs
	KindLoaded   Kind = "loaded"   // Loaded
	KindMessage  Kind = "message"  // Message, Shown, Requester; for a result Verdict, Rejected, ExitCode, Nested, Output
	KindTodos    Kind = "todos"    // Todos
	KindCompact  Kind = "compact"  // Message, Cut, Window, Usage
	KindStart    Kind = "start"    // Call: a call with side effects has started; Job if it starts one
	KindIntent   Kind = "intent"   // Call, Set, Writer, User, Reversal; Message and Verdict are the result if Set is applied
	KindAbandon  Kind = "abandon"  // Call: an intent was rolled back; or Usage, Cost: a summary was given up
	KindApplied  Kind = "applied"  // Call, Set, Files, Reversal
	KindOffload  Kind = "kept"     // Set: an offloaded result or history
	KindAsk      Kind = "ask"      // Ask
	KindPause    Kind = "pause"    // Interrupt
	KindDecision Kind = "decision" // Call, Decision, Requester
	KindGrant    Kind = "grant"    // Grant
	KindRevoke   Kind = "revoke"   // Grant
	KindHook     Kind = "hook"     // Hook
	KindTask     Kind = "task"     // Background
	KindMode     Kind = "mode"     // Mode
	KindSent     Kind = "sent"     // Message, Requester: it waits in [State.Inbox]
)

// An Entry is an item of a thread's log. It never changes once appended.
type Entry struct {
	Seq  int64 `json:"-"`
	Kind Kind  `json:"kind"`
	Time int64 `json:"time"` // Unix milliseconds
	// Parent is the entry that a branch entry follows. Other entries follow Seq-1.
	Parent int64 `json:"parent,omitempty"`
	// Task and Subagent place the entry in a subagent's conversation.
	Task     string `json:"task,omitempty"`
	Subagent string `json:"subagent,omitempty"`
	Call     string `json:"call,omitempty"`

	Run     *Run         `json:"run,omitempty"`
	End     *End         `json:"end,omitempty"`
	Loaded  *Loaded      `json:"loaded,omitempty"`
	Message *llm.Message `json:"message,omitempty"`
	// Shown is what the model sees in place of a message that is too large for it,
	// that runs a custom command, or that mentions files.
	Shown *llm.Message `json:"shown,omitempty"`
	// Typed marks a message whose call is a person's own command.
	Typed bool `json:"typed,omitempty"`
	// Resumes marks a note that the model has to answer, and says what sent it.
	Resumes  string          `json:"resumes,omitempty"`
	Verdict  *policy.Verdict `json:"verdict,omitempty"`
	Rejected bool            `json:"rejected,omitempty"`
	ExitCode *int            `json:"exit_code,omitempty"`
	// Nested holds the hashes, separated by spaces, of the folder instructions that
	// were added to a result or a prompt.
	Nested string          `json:"nested,omitempty"`
	Output json.RawMessage `json:"output,omitempty"`
	Todos  []Todo          `json:"todos,omitempty"`
	// Seen lists the files that a result's call read. On state mounts, it lists only a [Save].
	Seen []Version `json:"seen,omitempty"`

	// Cut is how many messages of the model's view a summary replaces.
	Cut    int        `json:"cut,omitempty"`
	Window Window     `json:"window,omitzero"`
	Usage  *llm.Usage `json:"usage,omitempty"`
	Cost   *llm.Cost  `json:"cost,omitempty"`

	Set *workspace.ChangeSet `json:"set,omitempty"`
	// Files is set only if it differs from Set.Preview. See [Entry.Changed].
	Files []workspace.Change `json:"files,omitempty"`
	Reversal
	Writer *Writer `json:"writer,omitempty"`
	// User is the user in an intent's audit record.
	User string `json:"user,omitempty"`
	// Kept lists the writes that a branch leaves in place, because they are not on
	// state mounts.
	Kept []Write `json:"kept,omitempty"`

	// Mode is the thread's mode from this entry on.
	Mode string `json:"mode,omitempty"`

	// Job is the number in the id of a background job.
	Job int `json:"job,omitempty"`

	Hook       *Hook       `json:"hook,omitempty"`
	Background *TaskStatus `json:"background,omitempty"`

	Ask       *Ask      `json:"ask,omitempty"`
	Interrupt string    `json:"interrupt,omitempty"`
	Decision  *Decision `json:"decision,omitempty"`
	Grant     *Grant    `json:"grant,omitempty"`
	Vote      *Vote     `json:"vote,omitempty"`
	// Requester is a person who steers the agent with this entry. See [State.Requesters].
	Requester string `json:"requester,omitempty"`
}

// Changed returns the changes that the entry makes to [State.Files].
func (e *Entry) Changed() []workspace.Change {
	if e.Files != nil {
		return e.Files
	}
	return e.Set.Preview
}

// A Writer identifies the agent that applies a change set.
type Writer struct {
	Agent string `json:"agent"`
	// Roots names the storage behind the agent's writable mounts, so that another
	// agent can tell whether it shares any files.
	Roots []string `json:"roots,omitempty"`
	// Mounts holds the same storage by the path of its mount.
	Mounts map[string]Storage `json:"mounts,omitempty"`
}

// Storage identifies what is behind a mount.
type Storage struct {
	Root string `json:"root"` // one of [Writer.Roots]
	// Folder identifies a folder on a disk, even after it has been moved.
	Folder string `json:"folder,omitempty"`
}

// Run identifies a run.
type Run struct {
	ID    string `json:"id"`
	Agent string `json:"agent"`
	// RecordsReads is set if the run's results list what they read, in [Entry.Seen].
	RecordsReads bool `json:"records_reads,omitempty"`
	// Unconfined reports that the run's commands write straight to the host.
	Unconfined bool `json:"unconfined,omitempty"`
}

// End says how a run ended.
type End struct {
	Status string `json:"status"`
	Error  string `json:"error,omitempty"`
}

// A Window is the size of a model's context window, as learned from an overflow.
type Window struct {
	Model  string `json:"model"`
	Tokens int    `json:"tokens"`
	// Stated is the size that the model declared at the time, or zero if unknown.
	Stated int `json:"stated,omitempty"`
}

// A Todo is an item of a plan.
type Todo struct {
	Content string `json:"content"`
	Status  string `json:"status"`
}

// Loaded is the memory and skills that a run found.
type Loaded struct {
	Memory      []MemoryFile `json:"memory,omitempty"`
	Skills      []Skill      `json:"skills,omitempty"`
	SkillErrors []string     `json:"skill_errors,omitempty"`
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

// An Ask is a request for a person to approve a tool call.
type Ask struct {
	Call        llm.ToolCall         `json:"call"`
	Description string               `json:"description"`
	Verdict     policy.Verdict       `json:"verdict"`
	Allowed     []string             `json:"allowed"`
	Set         *workspace.ChangeSet `json:"set,omitempty"`
	// Target is the call's path after resolving symbolic links, if the path has any.
	Target string `json:"target,omitempty"`
	// Rewritten is set if Call holds the arguments as middleware changed them.
	Rewritten bool `json:"rewritten,omitempty"`
	// Held is set if the call has already run and only Set needs approval.
	Held *Held `json:"held,omitempty"`
	// Grant is the grant to add if the person asks to remember the approval.
	Grant *Grant `json:"grant,omitempty"`
	// Quorums holds the approvers that the rules name. With them, Owner is the thread's
	// owner, and Expires is when their time ends, in Unix milliseconds, or zero.
	Quorums []rules.Quorum `json:"quorums,omitempty"`
	Owner   string         `json:"owner,omitempty"`
	Expires int64          `json:"expires,omitempty"`
}

// Held is the outcome of a call whose writes wait for approval.
type Held struct {
	Parts      []llm.Part `json:"parts,omitempty"`
	DurationMS float64    `json:"duration_ms"`
	ExitCode   *int       `json:"exit_code,omitempty"`
	// Sandbox is the tier that a command ran under. Another process may record the outcome.
	Sandbox string `json:"sandbox,omitempty"`
	// Dropped holds the first of the writes that the rules denied, and DroppedCount counts them all.
	Dropped      []policy.Verdict `json:"dropped,omitempty"`
	DroppedCount int              `json:"dropped_count,omitempty"`
}

// A Decision answers an Ask.
type Decision struct {
	Type      string          `json:"type"`
	Interrupt string          `json:"interrupt"`
	Message   string          `json:"message,omitempty"`
	Tool      string          `json:"tool,omitempty"`
	Args      json.RawMessage `json:"args,omitempty"`
	// Expired marks the rejection of a call that was not approved in time.
	Expired bool `json:"expired,omitempty"`
}

// A Grant approves calls in advance. Its ID is a hash of what it covers.
type Grant struct {
	ID    string `json:"id"`
	Tool  string `json:"tool"`
	Scope string `json:"scope"`
	User  string `json:"user,omitempty"`
	// File is the real path of the file that the grant covers, if it covers one.
	// Earlier releases did not store it.
	File string `json:"file,omitempty"`

	// In [State.Grants], Ask is the request that offered the grant, and Subagent made it.
	Ask      *Ask   `json:"-"`
	Subagent string `json:"-"`
}
