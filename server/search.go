package server

import (
	"cmp"
	"context"
	"encoding/json"
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/server/internal/wire"
)

type threadSearch struct {
	listing
	IDs      []string             `json:"ids"`
	Metadata wire.Object          `json:"metadata"`
	Values   wire.Object          `json:"values"`
	Status   paddock.ThreadStatus `json:"status"`
	Extract  wire.Object          `json:"extract"`
	// Title is a Paddock extension. It matches a substring of the title, ignoring case.
	Title string `json:"title"`
	// createdBy is where a search of the audit log continues.
	createdBy time.Time
}

func (c *call) threadSearch() (search threadSearch, err error) {
	if err := c.decode(&search); err != nil {
		return search, err
	}
	if len(search.Extract) > 0 {
		return search, unsupported(`"extract"`, `select "values" or "title"`)
	}
	if search.SortBy == "state_updated_at" {
		search.SortBy = "updated_at"
	}
	err = cmp.Or(search.validate(), oneOf("status", search.Status, paddock.ThreadIdle, paddock.ThreadBusy, paddock.ThreadInterrupted, paddock.ThreadFailed))
	return search, err
}

func (s *Server) searchThreads(c *call) error {
	search, err := c.threadSearch()
	if err != nil {
		return err
	}
	var objects []wire.Object
	fields, size := search.listing, 0
	for row, err := range s.findThreads(c.ctx, c.user, search, search.Offset, search.Limit+1) {
		if err != nil {
			return err
		}
		if len(objects) == search.Limit {
			c.w.Header().Set("X-Pagination-Next", strconv.Itoa(search.Offset+search.Limit))
			break
		}
		object, err := s.describeThread(c.ctx, row, fields)
		if err != nil { // one thread that cannot be read must not hide the others
			if object, err = s.describeThread(c.ctx, row, listing{Select: []string{"thread_id"}}); err != nil {
				return err
			}
		}
		objects = append(objects, object)
		values, _ := object["values"].(json.RawMessage)
		if size += len(values); size >= maxPageBytes { // omit values instead of threads, since clients treat a short page as the last
			fields.Select = []string{"interrupts"}
		}
	}
	return c.reply(search.pick(objects))
}

func (s *Server) countThreads(c *call) error {
	search, err := c.threadSearch()
	if err != nil {
		return err
	}
	count := 0
	for _, err := range s.findThreads(c.ctx, c.user, search, 0, maxLimit) {
		if err != nil {
			return err
		}
		count++
	}
	return c.reply(count)
}

var threadOrders = orders[storage.Thread]{
	"created_at": func(a, b storage.Thread) int { return a.Created.Compare(b.Created) },
	"updated_at": func(a, b storage.Thread) int { return a.Updated.Compare(b.Updated) },
	"thread_id":  func(a, b storage.Thread) int { return cmp.Compare(a.ID, b.ID) },
	"status":     func(a, b storage.Thread) int { return cmp.Compare(a.Status, b.Status) },
}

// findThreads yields the threads that match a search, skipping the first skip and reading
// page rows at a time. It searches the user's own threads, and the paused threads that wait
// for them.
func (s *Server) findThreads(ctx context.Context, user User, search threadSearch, skip, page int) iter.Seq2[storage.Thread, error] {
	search.SortBy = cmp.Or(search.SortBy, "updated_at")
	query := storage.ThreadQuery{
		IDs: search.IDs, Owner: &user.Name, Status: string(search.Status), Title: search.Title, Metadata: search.Metadata,
		SortBy: search.SortBy, Ascending: search.SortOrder == "asc", Limit: page, CreatedBy: search.createdBy,
	}
	if user.Reviewer && search.Status == paddock.ThreadInterrupted {
		query.Owner = nil
	}
	merging := query.Owner != nil && (user.Reviewer || s.hasApprovers()) && (search.Status == "" || search.Status == paddock.ThreadInterrupted)
	if !merging && len(search.Values) == 0 {
		query.Offset, skip = skip, 0
	} else {
		query.Limit = maxLimit
	}
	return func(yield func(storage.Thread, error) bool) {
		var others []storage.Thread
		if merging {
			var err error
			if others, err = s.othersWaitingFor(ctx, user, query); err != nil {
				yield(storage.Thread{}, err)
				return
			}
		}
		for more := true; more; query.Offset += query.Limit {
			rows, err := s.db.Threads(ctx, query)
			if err != nil {
				yield(storage.Thread{}, err)
				return
			}
			more = len(rows) == query.Limit
			if len(others) > 0 {
				rows, others = mergePage(rows, others, more, search.listing)
			}
			for _, row := range rows {
				matches, err := s.hasValues(ctx, row, search.Values)
				if matches && skip > 0 {
					skip--
				} else if (matches || err != nil) && (!yield(row, err) || err != nil) {
					return
				}
			}
		}
	}
}

// othersWaitingFor returns all of other users' threads that match a query and wait for the user.
func (s *Server) othersWaitingFor(ctx context.Context, user User, query storage.ThreadQuery) (waiting []storage.Thread, err error) {
	query.Owner, query.Status, query.Limit = nil, string(paddock.ThreadInterrupted), 0
	rows, err := s.db.Threads(ctx, query)
	for _, row := range rows {
		if row.Owner == user.Name {
			continue
		}
		if waits, err := s.waitsFor(ctx, user, row); err != nil {
			return nil, err
		} else if waits {
			waiting = append(waiting, row)
		}
	}
	return waiting, err
}

// mergePage merges other users' threads into a sorted page, and also returns those that
// belong on later pages.
func mergePage(page, others []storage.Thread, more bool, l listing) (merged, later []storage.Thread) {
	merged = slices.Concat(page, others)
	_ = threadOrders.sort(merged, l) // the database has accepted the order
	end := len(merged)
	for more && merged[end-1].Owner != page[0].Owner {
		end--
	}
	return merged[:end], merged[end:]
}

func (s *Server) hasValues(ctx context.Context, row storage.Thread, wanted wire.Object) (bool, error) {
	if len(wanted) == 0 {
		return true, nil
	}
	thread, agent, err := s.snapshot(ctx, row, 0)
	if err != nil {
		return false, err
	}
	if wanted["files"] == nil {
		thread.Files = nil
	}
	data, err := valuesOf(ctx, agent, thread, "", nil)
	if err != nil {
		return false, err
	}
	var values wire.Object
	err = json.Unmarshal(data, &values)
	return hasFields(values, wanted), err
}
