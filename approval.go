package paddock

import (
	"encoding/json"
	"slices"

	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/workspace"
)

// An Interrupt is what a paused thread waits for. A thread shows one at a time.
// Its JSON is that of Deep Agents: an id, and a value with action_requests and
// review_configs.
type Interrupt struct {
	ID string
	// Subagent and Task, the id of the call that started it, are set when a subagent asks.
	Subagent string
	Task     string
	Actions  []Action
}

// An Action is a call that waits for a decision.
type Action struct {
	CallID      string
	Tool        string
	Args        json.RawMessage
	Description string
	// Verdict names the rule that asked.
	Verdict policy.Verdict
	Allowed []DecisionType
	// Changes is what the call would write, if that is known. [Workspace.Diff] shows it.
	Changes *workspace.ChangeSet
	// Held reports that the call has run, and only its Changes wait.
	Held bool
	// Grant says what [Decision.Remember] would allow. It is empty if that is not offered.
	Grant string
}

// MarshalJSON implements [json.Marshaler].
func (in Interrupt) MarshalJSON() ([]byte, error) {
	type request struct {
		Name        string               `json:"name"`
		Args        json.RawMessage      `json:"args"`
		Description string               `json:"description"`
		CallID      string               `json:"tool_call_id"`
		Rule        string               `json:"rule"`
		Subagent    string               `json:"subagent,omitempty"`
		Paths       []string             `json:"paths,omitempty"`
		Changes     *workspace.ChangeSet `json:"changes,omitempty"`
		Held        bool                 `json:"held,omitempty"`
		Grant       string               `json:"grant,omitempty"`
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
			a.Tool, a.Args, a.Description, a.CallID, a.Verdict.Rule, in.Subagent, previewPaths(a.Changes), a.Changes, a.Held, a.Grant,
		})
		wire.Value.Reviews = append(wire.Value.Reviews, review{a.Tool, a.Allowed, a.Tool, a.Allowed})
	}
	return json.Marshal(wire)
}

// Check reports, as [ErrInvalid], why decisions do not answer the interrupt.
// Fewer decisions than actions answer the leading ones.
func (in *Interrupt) Check(decisions []Decision) error {
	if len(decisions) == 0 || len(decisions) > len(in.Actions) {
		return errorOf(ErrInvalid, "got %d decisions for %d pending actions: send one for each, in order, as %s",
			len(decisions), len(in.Actions), decisionsShape)
	}
	for i, d := range decisions {
		action := in.Actions[i]
		problem := ""
		switch {
		case !slices.Contains(action.Allowed, d.Type):
			return errorOf(ErrInvalid, "decision %d: the type %q is not one of %q; send %s", i+1, d.Type, action.Allowed, decisionsShape)
		case d.Type == Edit && !isObject(d.Args):
			problem = `an edit needs the new arguments, as "edited_action": {"name": "` + action.Tool + `", "args": {...}}`
		case d.Type != Edit && (d.Args != nil || d.Tool != ""):
			problem = `it has an edited action, which only the type "edit" runs`
		case d.Type == Respond && d.Message == "":
			problem = `a response needs a "message" to stand in for the tool's result`
		case d.Remember && (d.Type != Approve || action.Grant == ""):
			problem = `"remember" goes only with approving an action that offers a grant`
		default:
			continue
		}
		return errorOf(ErrInvalid, "decision %d: %s", i+1, problem)
	}
	return nil
}

// publicInterrupt returns the interrupt that a thread shows, or nil.
func publicInterrupt(state *thread.State) *Interrupt {
	if state.Pause == nil {
		return nil
	}
	conversation := state.Conversation(state.Pause.Task)
	in := &Interrupt{ID: state.Pause.ID, Subagent: conversation.Subagent, Task: state.Pause.Task}
	for _, ask := range conversation.Undecided() {
		action := Action{
			CallID: ask.Call.ID, Tool: ask.Call.Name, Args: ask.Call.Args, Description: ask.Description,
			Verdict: ask.Verdict, Changes: ask.Set, Held: ask.Held != nil,
		}
		for _, allowed := range ask.Allowed {
			action.Allowed = append(action.Allowed, DecisionType(allowed))
		}
		if ask.Grant != nil {
			action.Grant = ask.Grant.Scope
		}
		in.Actions = append(in.Actions, action)
	}
	return in
}

func previewPaths(set *workspace.ChangeSet) []string {
	if set == nil {
		return nil
	}
	paths := make([]string, len(set.Preview))
	for i, change := range set.Preview {
		paths[i] = change.Path
	}
	return paths
}
