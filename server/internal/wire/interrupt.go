package wire

import (
	"slices"
	"strings"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/review"
)

// Interrupt returns an interrupt whose descriptions also give each action's approvers,
// git operation and outcome, since LangGraph's clients show a reviewer none of
// Paddock's own fields.
func Interrupt(in *paddock.Interrupt) *paddock.Interrupt {
	described := *in
	described.Actions = slices.Clone(in.Actions)
	for i, action := range in.Actions {
		var git []string
		if action.Changes != nil {
			git = review.Git(action.Changes.Git)
		}
		lines := slices.Concat([]string{action.Description}, review.Approvers(in), review.Outcome(action), git, review.Output(action))
		described.Actions[i].Description = strings.Join(lines, "\n")
	}
	return &described
}
