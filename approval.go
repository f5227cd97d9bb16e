package paddock

import (
	"context"
	"encoding/json"
	"time"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/workspace"
)

// An Interrupt lists the actions for which a paused thread needs decisions. A
// thread has at most one interrupt at a time.
//
// An Interrupt marshals to the JSON that Deep Agents uses: an id, and a value
// with action_requests and review_configs.
type Interrupt struct {
	ID string
	// Subagent and Task are set if the actions are a subagent's. Task is the id of
	// the call that started the subagent.
	Subagent string
	Task     string
	Actions  []Action
	// Quorums is set if the rules name approvers for the actions. Each must be met.
	// Requesters then lists the people who can reject but never approve, and Expires
	// is when the approvers' time ends, or zero.
	Quorums    []Quorum
	Requesters []string
	Expires    time.Time
}

// An Action is a tool call that waits for a decision.
type Action struct {
	CallID      string
	Tool        string
	Args        json.RawMessage
	Description string
	// Verdict names the rule that requires approval.
	Verdict policy.Verdict
	// Allowed lists the decisions that the reviewer may make.
	Allowed []DecisionType
	// Changes is what the call would write, or nil if that is not known.
	// [Workspace.Diff] shows each change.
	Changes *workspace.ChangeSet
	// Held reports whether the call has already run, so that only its Changes wait
	// for approval.
	Held bool
	// ExitCode is set if the held call ran a command to its end.
	ExitCode *int
	// Output is what the held call returned, with the middle left out if it is
	// long. It comes from a program, so show it only as text.
	Output string
	// Dropped holds the verdicts on the first of the held call's writes that the
	// rules denied, and DroppedCount counts them all. Approval does not apply them.
	Dropped      []policy.Verdict
	DroppedCount int
	// Grant describes what [Decision.Remember] would allow. It is empty if the
	// approval cannot be remembered.
	Grant string
	// Question is set if the call is of ask_user, and Options holds any answers that
	// it suggests. A [Respond] may give one of them or any other text, and a [Reject]
	// declines to answer.
	Question string
	Options  []string
}

// MarshalJSON implements [json.Marshaler].
func (in Interrupt) MarshalJSON() ([]byte, error) {
	type dropped struct {
		Path string `json:"path"`
		Rule string `json:"rule"`
	}
	type request struct {
		Name         string               `json:"name"`
		Args         json.RawMessage      `json:"args"`
		Description  string               `json:"description"`
		CallID       string               `json:"tool_call_id"`
		Rule         string               `json:"rule"`
		Subagent     string               `json:"subagent,omitempty"`
		Paths        []string             `json:"paths,omitempty"`
		Changes      *workspace.ChangeSet `json:"changes,omitempty"`
		Held         bool                 `json:"held,omitempty"`
		Grant        string               `json:"grant,omitempty"`
		ExitCode     *int                 `json:"exit_code,omitempty"`
		Output       string               `json:"output,omitempty"`
		Dropped      []dropped            `json:"dropped,omitempty"`
		DroppedCount int                  `json:"dropped_count,omitempty"`
		Approvers    []Quorum             `json:"approvers,omitempty"`
		Requesters   []string             `json:"requesters,omitempty"`
		Expires      time.Time            `json:"expires_at,omitzero"`
		Question     string               `json:"question,omitempty"`
		Options      []string             `json:"options,omitempty"`
	}
	type review struct {
		Name    string         `json:"action_name"`
		Allowed []DecisionType `json:"allowed_decisions"`
		// Some front ends read these two under their JavaScript names.
		NameJS    string         `json:"actionName"`
		AllowedJS []DecisionType `json:"allowedDecisions"`
	}
	var wire struct {
		ID    string `json:"id"`
		Value struct {
			Requests []request `json:"action_requests"`
			Reviews  []review  `json:"review_configs"`
		} `json:"value"`
	}
	wire.ID = in.ID
	for _, a := range in.Actions {
		wire.Value.Requests = append(wire.Value.Requests, request{
			a.Tool, a.Args, a.Description, a.CallID, a.Verdict.Rule, in.Subagent, engine.PreviewPaths(a.Changes), a.Changes, a.Held, a.Grant,
			a.ExitCode, a.Output, convert(a.Dropped, func(v policy.Verdict) dropped { return dropped{v.Path, v.Rule} }), a.DroppedCount,
			in.Quorums, in.Requesters, in.Expires, a.Question, a.Options,
		})
		wire.Value.Reviews = append(wire.Value.Reviews, review{a.Tool, a.Allowed, a.Tool, a.Allowed})
	}
	return json.Marshal(wire)
}

// Check returns an error that matches [ErrInvalid] if decisions are not a valid
// answer to the interrupt. Decisions answer the actions in order, and there may
// be fewer decisions than actions.
func (in *Interrupt) Check(decisions []Decision) error {
	return engine.CheckDecisions(convert(in.Actions, engineOffer), convert(decisions, engineDecision))
}

// A Grant is an approval that holds for the rest of a thread. It covers one
// tool on one file, or one exact call, and never overrides a deny.
type Grant struct {
	ID    string `json:"id"`
	Tool  string `json:"tool"`
	Scope string `json:"scope"`
	User  string `json:"user,omitempty"` // who gave it
}

// Revoke ends a grant. The audit log records user as the person who revoked it.
func (a *Agent) Revoke(ctx context.Context, threadID, grantID, user string) error {
	return a.engine.Revoke(ctx, threadID, grantID, user)
}
