package thread

import "slices"

const (
	// Operator is the name of whoever owns the threads that were made without a user.
	Operator = "operator"
	// OutcomeWaiting is the audit log's outcome for a vote that leaves a quorum short.
	OutcomeWaiting = "waiting"
)

// A Vote is one approver's approval of calls that need several.
type Vote struct {
	User string `json:"user"`
	// Groups are those of the user's groups that the calls' quorums name.
	Groups []string `json:"groups,omitempty"`
	Calls  []string `json:"calls"`
}

// mayVote reports whether a vote is for calls of c that are waiting.
func (c *Conversation) mayVote(vote *Vote) bool {
	return c != nil && !slices.ContainsFunc(vote.Calls, func(call string) bool {
		return !slices.ContainsFunc(c.Undecided(), func(ask *Ask) bool { return ask.Call.ID == call })
	})
}

func (c *Conversation) addVote(vote *Vote) {
	for _, call := range vote.Calls {
		progress := c.Turn.progress[call]
		progress.Votes = append(progress.Votes, vote)
	}
}

func (s *State) addRequester(user string) {
	if user != "" && !slices.Contains(s.Requesters, user) {
		s.Requesters = append(s.Requesters, user)
	}
}
