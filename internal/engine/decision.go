package engine

import (
	"encoding/json"
	"slices"

	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/internal/tools"
)

// The types of decision, as they are stored.
const (
	decisionApprove = "approve"
	decisionEdit    = "edit"
	decisionReject  = "reject"
	decisionRespond = "respond"
)

var allDecisions = []string{decisionApprove, decisionEdit, decisionReject, decisionRespond}

// DecisionsExample is quoted in errors, to show a client what to send.
const DecisionsExample = `{"decisions": [{"type": "approve"}]}`

// A Decision is a reviewer's answer about one call.
type Decision struct {
	Type     string
	Message  string
	Tool     string
	Args     json.RawMessage
	Remember bool
}

// An Offer is what a reviewer may decide about one call.
type Offer struct {
	Tool    string
	Allowed []string // the types of decision
	Grant   bool     // whether an approval may be remembered
}

func offerOf(ask *thread.Ask) Offer {
	return Offer{Tool: ask.Call.Name, Allowed: ask.Allowed, Grant: ask.Grant != nil}
}

// CheckDecisions returns an error that matches [ErrInvalid] unless each decision
// is allowed by the offer at the same index. There may be fewer decisions than offers.
func CheckDecisions(offers []Offer, decisions []Decision) error {
	if len(decisions) == 0 || len(decisions) > len(offers) {
		return Errorf(ErrInvalid, "got %d decisions for %d pending actions: send one for each, in order, as %s",
			len(decisions), len(offers), DecisionsExample)
	}
	for i, d := range decisions {
		offer := offers[i]
		problem := ""
		switch {
		case !slices.Contains(offer.Allowed, d.Type) && offer.Tool == tools.AskUser && slices.Contains(offer.Allowed, decisionRespond):
			problem = `a question takes an answer, as {"type": "respond", "message": "..."}, or a "reject" that declines to give one`
		case !slices.Contains(offer.Allowed, d.Type):
			return Errorf(ErrInvalid, "decision %d: the type %q is not one of %q; send %s", i+1, d.Type, offer.Allowed, DecisionsExample)
		case d.Type == decisionEdit && !IsJSONObject(d.Args):
			problem = `an edit needs the new arguments, as "edited_action": {"name": "` + offer.Tool + `", "args": {...}}`
		case d.Type != decisionEdit && (d.Args != nil || d.Tool != ""):
			problem = `it has an edited action, which only the type "edit" runs`
		case d.Type == decisionRespond && d.Message == "":
			problem = `a response needs a "message" to stand in for the tool's result`
		case d.Remember && (d.Type != decisionApprove || !offer.Grant):
			problem = `"remember" goes only with approving an action that offers a grant`
		default:
			continue
		}
		return Errorf(ErrInvalid, "decision %d: %s", i+1, problem)
	}
	return nil
}
