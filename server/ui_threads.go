package server

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/storage"
)

// A threadSummary is a thread as the web UI lists it.
type threadSummary struct {
	ID      string               `json:"thread_id"`
	Owner   string               `json:"owner"`
	Agent   string               `json:"agent"`
	Title   string               `json:"title"`
	Status  paddock.ThreadStatus `json:"status"`
	Updated time.Time            `json:"updated_at"`
	// Requesters and Expires are set, in lists, for a thread that waits for named approvers.
	Requesters []string  `json:"requesters,omitempty"`
	Expires    time.Time `json:"expires_at,omitzero"`
}

func summaryOf(row storage.Thread) threadSummary {
	// Clients rename a thread through its metadata.
	renamed, _ := row.Metadata["title"].(string)
	return threadSummary{
		ID: row.ID, Owner: row.Owner, Agent: row.Agent, Title: cmp.Or(renamed, row.Title), Status: paddock.ThreadStatus(row.Status), Updated: row.Updated,
	}
}

func (s *Server) summaryWithBallot(ctx context.Context, row storage.Thread) threadSummary {
	summary := summaryOf(row)
	if summary.Status == paddock.ThreadInterrupted && s.hasApprovers() {
		// A damaged log is reported to whoever opens its thread.
		if b, err := s.ballotOf(ctx, row); err == nil && b.interrupt != nil {
			summary.Requesters, summary.Expires = b.interrupt.Requesters, b.interrupt.Expires
		}
	}
	return summary
}

// matches reports whether the title contains text, in any letter case. A thread that waits
// is also found by who asked.
func (t threadSummary) matches(text string) bool {
	fields := []string{t.Title}
	if t.Status == paddock.ThreadInterrupted {
		fields = slices.Concat(fields, t.Requesters, []string{t.Owner})
	}
	text = storage.FoldTitle(text)
	return slices.ContainsFunc(fields, func(field string) bool { return strings.Contains(storage.FoldTitle(field), text) })
}

const threadsPerPage = 100

func (s *Server) uiThreads(c *call) error {
	page, err := c.listing()
	if err != nil {
		return err
	}
	// The database knows only a thread's first title, so a search is applied here.
	text, skip, batch := c.param("title"), 0, threadsPerPage+1
	if text != "" {
		skip, page.Offset, batch = page.Offset, 0, maxLimit
	}
	var lines []threadSummary
	for row, err := range s.findThreads(c.ctx, c.user, threadSearch{Status: paddock.ThreadStatus(c.param("status"))}, page.Offset, batch) {
		if err != nil {
			return err
		}
		switch summary := s.summaryWithBallot(c.ctx, row); {
		case !summary.matches(text):
		case skip > 0:
			skip--
		case len(lines) == threadsPerPage:
			return replyPart(c, lines, true)
		default:
			lines = append(lines, summary)
		}
	}
	return replyPart(c, lines, false)
}
