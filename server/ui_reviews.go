package server

import (
	"bytes"
	"encoding/json"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/audit"
	threadlog "github.com/paddock/paddock/internal/thread"
)

// A callReview is the latest decision that a call got.
type callReview struct {
	Decision paddock.DecisionType `json:"decision"`
	User     string               `json:"user"`
	// Expired reports that the call was rejected because its approvers ran out of time.
	Expired bool `json:"expired"`
	// Tool and Args are what ran instead of the model's call, if a reviewer edited it.
	Tool string          `json:"tool,omitempty"`
	Args json.RawMessage `json:"args,omitempty"`
}

// audited is what the conversation shows of the audit log, by call.
type audited struct {
	Reviews map[string]callReview `json:"reviews"`
	Hooks   map[string]hookRun    `json:"hooks"`
}

// A reviewReader follows a thread's decisions and hooks. The audit log says who made a
// decision, and the thread's log what it held.
type reviewReader struct {
	audited, logged int64
	details         map[string]callReview
}

// next returns what it has not returned before.
func (r *reviewReader) next(s *Server, in scope) (audited, error) {
	reviews, hooks, hasDetails := map[string]callReview{}, map[string]hookRun{}, false
	for record, err := range in.records(audit.Query{After: r.audited}) {
		if err != nil {
			continue // the Audit tab reports a damaged log, which must not hide the conversation
		}
		if r.audited = record.Seq; record.Event == audit.Review && record.Outcome != threadlog.OutcomeWaiting {
			decision := paddock.DecisionType(record.Decision)
			reviews[record.CallID] = callReview{Decision: decision, User: record.User}
			hasDetails = hasDetails || decision == paddock.Edit || decision == paddock.Reject
		}
		if run, ok := hookRunOf(record); ok {
			hooks[record.CallID] = run
		}
	}
	if hasDetails {
		if err := r.readDetails(s, in); err != nil {
			return audited{}, err
		}
	}
	for call, review := range reviews {
		detail := r.details[call]
		detail.Decision, detail.User = review.Decision, review.User
		reviews[call] = detail
	}
	return audited{reviews, hooks}, nil
}

func (r *reviewReader) readDetails(s *Server, in scope) error {
	decided := []threadlog.Entry{}
	for stored, err := range s.db.Entries(in.ctx, in.row.ID, r.logged) {
		if err != nil {
			return err
		}
		r.logged = stored.Seq
		var entry threadlog.Entry
		// Most entries are large messages, which are not worth decoding.
		if bytes.Contains(stored.Data, []byte(`"decision"`)) && json.Unmarshal(stored.Data, &entry) == nil && entry.Decision != nil {
			decided = append(decided, entry)
		}
	}
	if r.details == nil {
		r.details = map[string]callReview{}
	}
	for _, entry := range decided {
		// An edited call may be asked about again, and the second decision then keeps the edit.
		detail := r.details[entry.Call]
		detail.Expired = entry.Decision.Expired
		if entry.Decision.Args != nil {
			detail.Tool, detail.Args = entry.Decision.Tool, s.maskRequest(in.call, in.agent.Info().Name, entry.Decision.Args)
		}
		r.details[entry.Call] = detail
	}
	return nil
}
