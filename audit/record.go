package audit

import (
	"encoding/json"
	"time"

	"github.com/paddock/paddock/workspace"
)

// Event says what a [Record] reports.
type Event string

// The events.
const (
	Intent  Event = "intent"  // a call with side effects is about to start
	Call    Event = "call"    // a call ended, or was refused
	Pause   Event = "pause"   // a call waits for a person
	Review  Event = "review"  // a person decided on a call
	Connect Event = "connect" // a command asked for a network connection
	Manual  Event = "manual"  // a person saved files, undid a turn, revoked a grant or changed the mode
	Delete  Event = "delete"  // the thread was deleted
)

// A Record is one line of the audit log.
type Record struct {
	Time   time.Time `json:"time"`
	Thread string    `json:"thread_id"`
	Run    string    `json:"run_id,omitempty"`
	Event  Event     `json:"event"`
	// User is the user who started the run or, in a review, made the decision.
	// Where there is no such user, it is the account that ran the process.
	User string `json:"user,omitempty"`
	// Host is the machine that wrote the record. Earlier releases did not store it.
	Host     string `json:"host,omitempty"`
	Subagent string `json:"subagent,omitempty"`
	CallID   string `json:"call_id,omitempty"`
	Tool     string `json:"tool"`
	// Args has credentials redacted, and hashes in place of file contents.
	Args json.RawMessage `json:"args"`
	// Decision is the rules' allow, deny or interrupt, or a reviewer's approve,
	// edit, reject or respond.
	Decision  string `json:"decision"`
	Rule      string `json:"rule"`
	Interrupt string `json:"interrupt_id,omitempty"`
	// Grant is the id of the grant that a review gave. The rule of a call that it covers names it.
	Grant string `json:"grant,omitempty"`
	// Denied holds the first 20 paths that the rules kept the call from reading or writing.
	Denied []string `json:"denied,omitempty"`
	// Outcome is ok, error or, after a crash, unknown. It is waiting for an
	// approver's vote that was not the last.
	Outcome string `json:"outcome,omitempty"`
	// Detail is an error's text or a reviewer's reason, shortened and redacted.
	Detail string `json:"detail,omitempty"`
	// ResultHash is the SHA-256 of the text that the model was given.
	ResultHash string               `json:"result_sha256,omitempty"`
	DurationMS float64              `json:"duration_ms"`
	ExitCode   *int                 `json:"exit_code,omitempty"`
	Changes    *workspace.ChangeSet `json:"changes,omitempty"`
	// Sandbox is how a command was confined: a value of sandbox.isolation, or unconfined.
	Sandbox string `json:"sandbox,omitempty"`
	// Mode is the thread's mode at the time of a call, unless that was the default.
	// For a change of mode, it is the new one.
	Mode string `json:"mode,omitempty"`

	// Seq and Hash place the record in its thread's chain.
	Seq  int64  `json:"seq,omitempty"`
	Hash string `json:"hash,omitempty"`
}
