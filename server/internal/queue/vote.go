package queue

import (
	"encoding/json"
	"strings"
)

// A Vote marks a run as one of several answers to an interrupt. No two runs bring
// the same vote. The zero Vote is the interrupt's expiry.
type Vote struct {
	User string `json:"user,omitempty"`
	// Groups are kept because another instance may run the vote, without the user's credentials.
	Groups   []string `json:"groups,omitempty"`
	Approves bool     `json:"approves,omitempty"`
}

// IsExpiry reports whether the run rejects an interrupt that has expired.
func (r *Run) IsExpiry() bool { return r.Vote != nil && r.Vote.User == "" }

// answerKey returns what the interrupt column holds: the interrupt's id, and
// then any vote as a JSON object.
func (r *Run) answerKey() string {
	if r.Vote == nil {
		return r.Interrupt
	}
	vote, _ := json.Marshal(r.Vote) // strings always encode
	return r.Interrupt + string(vote)
}

func (r *Run) setAnswerKey(key string) error {
	id, vote, found := strings.Cut(key, "{")
	if r.Interrupt = id; !found {
		return nil
	}
	return json.Unmarshal([]byte("{"+vote), &r.Vote)
}
