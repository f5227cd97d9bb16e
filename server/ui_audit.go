package server

import (
	"encoding/json"
	"io"
	"iter"
	"net/http"

	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/server/internal/auditsearch"
)

// threadsPerSearch is how many threads a search of the audit log reads at a time.
const threadsPerSearch = 500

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

// searchAudit sends a page of the records that match a query: the thread's, or without a
// thread, those of every thread that the user may see.
func (s *Server) searchAudit(in scope) (err error) {
	search := auditsearch.Search{DB: s.db, Query: auditsearch.Query{Text: in.param("text"), Decision: in.param("decision"), Call: in.param("call")}}
	if typed := in.param("path"); typed != "" {
		if search.Changed, err = in.path(); err != nil {
			return err
		}
		// Read from the root, a relative path would match nothing, as if nobody had changed it.
		if typed[0] != '/' && search.Changed != "/" {
			search.Changed = search.Changed[1:]
		}
	}
	var from auditsearch.Cursor
	if err := decode([]byte(in.param("from")), &from); err != nil {
		return err
	}
	readable := readableByThread{server: s, scope: scope{call: in.call}}
	defer readable.close()
	search.MayName = readable.has
	page, err := search.Run(in.ctx, s.threadsToSearch(in, from), from)
	if err != nil {
		return err
	}
	return in.reply(page)
}

// threadsToSearch yields the threads of a search, each with the title that it has now.
func (s *Server) threadsToSearch(in scope, from auditsearch.Cursor) iter.Seq2[storage.Thread, error] {
	rows := func(yield func(storage.Thread, error) bool) { yield(in.row, nil) }
	if in.row.ID == "" {
		rows = s.findThreads(in.ctx, in.user, threadSearch{listing: listing{SortBy: "created_at"}, createdBy: from.Created}, 0, threadsPerSearch)
	}
	return func(yield func(storage.Thread, error) bool) {
		for row, err := range rows {
			if row.Title = summaryOf(row).Title; !yield(row, err) {
				return
			}
		}
	}
}

// A readableByThread applies the read rules of one thread after another.
type readableByThread struct {
	server *Server
	scope
}

func (r *readableByThread) has(row storage.Thread, path string) bool {
	if row.ID != r.row.ID {
		r.close()
		// If the files cannot be opened, no path is readable.
		if agent, err := r.server.agentOf(r.ctx, row); err == nil {
			r.files, _ = agent.Workspace(r.ctx, row.ID, row.Owner)
		}
		r.row = row
	}
	return r.files != nil && r.mayRead(path)
}

func (r *readableByThread) close() {
	if r.files != nil {
		_ = r.files.Close()
	}
	r.files = nil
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
