package paddock

import (
	"cmp"
	"encoding/json"

	"github.com/paddock/paddock/internal/engine"
)

// DecisionType is what a reviewer does with an [Action].
type DecisionType string

// The types of decision.
const (
	Approve DecisionType = "approve"
	Edit    DecisionType = "edit"    // run other arguments, which the rules judge again
	Reject  DecisionType = "reject"  // tell the model that a person refused
	Respond DecisionType = "respond" // answer in the tool's place
)

// A Decision answers one [Action].
type Decision struct {
	Type DecisionType
	// Message is the reason for a rejection, or the response.
	Message string
	// Args are an edit's new arguments, and Tool its new tool if that changes too.
	Tool string
	Args json.RawMessage
	// Remember approves what [Action.Grant] says for the rest of the thread.
	Remember bool
}

// ParseDecisions reads a resume value as Deep Agents' clients send it, such as
// {"decisions": [{"type": "approve"}]}. Its errors match [ErrInvalid] and show
// the right shape.
func ParseDecisions(data []byte) ([]Decision, error) {
	type edited struct {
		Name string          `json:"name"`
		Args json.RawMessage `json:"args"`
	}
	var wire struct {
		Decisions []struct {
			Type     DecisionType `json:"type"`
			Message  string       `json:"message"`
			Edited   *edited      `json:"edited_action"`
			EditedJS *edited      `json:"editedAction"`
			Remember bool         `json:"remember"`
		} `json:"decisions"`
	}
	if !engine.IsJSONObject(data) {
		return nil, engine.Errorf(ErrInvalid, "a resume must be a JSON object: send %s", engine.DecisionsExample)
	}
	if err := json.Unmarshal(data, &wire); err != nil || len(wire.Decisions) == 0 {
		return nil, engine.Errorf(ErrInvalid, `a resume needs "decisions", a list of objects whose "type" and "message" are strings: send %s`, engine.DecisionsExample)
	}
	decisions := make([]Decision, len(wire.Decisions))
	for i, d := range wire.Decisions {
		decisions[i] = Decision{Type: d.Type, Message: d.Message, Remember: d.Remember}
		if edit := cmp.Or(d.Edited, d.EditedJS); edit != nil {
			decisions[i].Tool, decisions[i].Args = edit.Name, edit.Args
		}
	}
	return decisions, nil
}
