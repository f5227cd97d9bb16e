package server

import (
	"encoding/json"
	"io"
	"iter"
	"net/http"
	"strconv"

	"github.com/paddock/paddock/audit"
)

const recordsPerPage = 2000

// records yields the audit records of the scope's thread. A deleted thread's records are
// kept, so it skips records older than the thread, which belong to an earlier thread with
// the same id.
func (in scope) records(query audit.Query) iter.Seq2[audit.Record, error] {
	query.Thread = in.row.ID
	return func(yield func(audit.Record, error) bool) {
		for record, err := range audit.Read(in.ctx, in.agent.Store(), query) {
			if (err != nil || !record.Time.Before(in.row.Created)) && !yield(record, err) {
				return
			}
		}
	}
}

func listAudit(in scope) error {
	after, _ := strconv.ParseInt(in.param("after"), 10, 64) // anything else is the start
	var records []audit.Record
	for record, err := range in.records(audit.Query{After: after}) {
		if err != nil {
			return err
		}
		if len(records) == recordsPerPage {
			return replyPart(in.call, records, true)
		}
		records = append(records, record)
	}
	return replyPart(in.call, records, false)
}

func verifyAudit(in scope) error {
	report, err := audit.Verify(in.ctx, in.agent.Store(), in.row.ID)
	if err != nil {
		return err
	}
	return in.reply(report)
}

// singleUser reports whether the server has no user but its operator.
func (g *guard) singleUser() bool {
	for _, user := range g.users {
		if user.Name != "" {
			return false
		}
	}
	return g.authenticate == nil
}

// exportAudit sends a thread's records. Without a thread, it sends the whole log in a form
// that can be verified.
func (s *Server) exportAudit(c *call) error {
	const name = "paddock-audit.jsonl"
	if c.param("thread") == "" {
		if !s.guard.singleUser() {
			return errorOf(http.StatusForbidden, `the whole log holds every user's threads: whoever runs the server can export it with "paddock audit export"`)
		}
		return c.attach(name, func(w io.Writer) error { return audit.Export(c.ctx, s.cfg.Agents[0].Store(), w) })
	}
	in, err := s.threadScope(c, toView)
	if err != nil {
		return err
	}
	return c.attach(name, func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		for record, err := range in.records(audit.Query{Intents: true}) {
			if err == nil {
				err = encoder.Encode(record)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}
