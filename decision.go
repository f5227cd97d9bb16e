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
	Edit    DecisionType = "edit"    // run the call with new arguments, which the rules check again
	Reject  DecisionType = "reject"  // tell the model that the call was rejected
	Respond DecisionType = "respond" // give the model a message instead of running the tool
)

// A Decision answers one [Action].
type Decision struct {
	Type DecisionType
	// Message is the reason for a [Reject], or the tool's result for a [Respond].
	Message string
	// Tool and Args are the new tool and arguments for an [Edit]. If Tool is empty,
	// the tool stays the same.
	Tool string
	Args json.RawMessage
	// Remember makes an approval last for the rest of the thread. [Action.Grant]
	// says what it covers.
	Remember bool
}

// ParseDecisions parses a resume value in the form that Deep Agents' clients
// send, such as {"decisions": [{"type": "approve"}]}. Its errors match
// [ErrInvalid] and include an example of valid input.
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
