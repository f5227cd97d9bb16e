// Package auditsearch finds audit records for the web UI, the newest first.
//
// The log has no index besides its chains, so a search reads them backwards. One call does
// a bounded amount of work, and says where the next one continues.
package auditsearch

import (
	"cmp"
	"context"
	"encoding/json"
	"iter"
	"math"
	"time"

	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/sqlstore"
)

const (
	hitsPerPage = 200
	batchSize   = 500
	// budget is the work of one call. Reading a small record, or a path of a large change
	// set, costs one, and each query costs queryCost.
	budget    = 50_000
	queryCost = 50
)

// A Hit is a record that matches a query.
type Hit struct {
	Record audit.Record `json:"record"`
	// Damaged reports that only the record's thread, position and hash could be read.
	Damaged bool `json:"damaged,omitempty"`
	// Title is the thread's.
	Title string `json:"title"`
	// Paths holds the first few paths that the record changes, and of those only the ones that match.
	Paths []string `json:"paths,omitempty"`
	// AllowedBy names the people who approved the call, or who gave the grant that covered it.
	AllowedBy []string `json:"allowed_by,omitempty"`
}

// A Page is the result of one call. It may have no hits although more follow.
type Page struct {
	Hits []Hit `json:"hits"`
	// Next is absent once everything has been searched.
	Next *Cursor `json:"next,omitempty"`
}

// A Cursor is a place in a search: a thread, and the record before which to continue.
type Cursor struct {
	Created time.Time `json:"created"`
	Thread  string    `json:"thread"`
	Before  int64     `json:"before,omitempty"`
}

// A Search holds a query and what it runs on.
type Search struct {
	Query
	DB *sqlstore.DB
	// MayName reports whether a path that is not in a record itself may be shown.
	MayName func(thread storage.Thread, path string) bool

	spent int
	hits  []Hit
}

// Run searches threads, which must be sorted by creation time and then id, both descending.
// The cursor may be zero.
func (s *Search) Run(ctx context.Context, threads iter.Seq2[storage.Thread, error], from Cursor) (Page, error) {
	s.prepare()
	s.hits = []Hit{}
	for row, err := range threads {
		if err != nil {
			return Page{}, err
		}
		var before int64
		if row.ID == from.Thread {
			before = from.Before
		} else if row.Created.Equal(from.Created) && row.ID > from.Thread {
			continue
		}
		first := len(s.hits)
		before, done, err := s.scan(ctx, row, before)
		if err == nil {
			err = s.findReviewers(ctx, row, s.hits[first:])
		}
		if err != nil || !done {
			return Page{s.hits, &Cursor{row.Created, row.ID, before}}, err
		}
	}
	return Page{Hits: s.hits}, nil
}

func (s *Search) full() bool { return len(s.hits) >= hitsPerPage || s.spent >= budget }

// scan searches a chain backwards from a position, or from its end for zero. Unless it
// reaches the start, it returns the position at which it stopped.
func (s *Search) scan(ctx context.Context, row storage.Thread, before int64) (stopped int64, done bool, err error) {
	answered := map[callKey]bool{}
	for !s.full() {
		s.spent += queryCost
		links, err := s.DB.LinksBefore(ctx, row.ID, cmp.Or(before, math.MaxInt64), batchSize, "")
		if err != nil {
			return 0, false, err
		}
		for _, link := range links {
			if s.full() {
				return before, false, nil
			}
			before, s.spent = link.Seq, s.spent+1+len(link.Body)/2048
			if !s.mayMatch(link) {
				continue
			}
			hit := Hit{Title: row.Title}
			hit.Record, hit.Damaged = decode(row, link)
			if !hit.Damaged && hit.Record.Time.Before(row.Created) {
				return 0, true, nil // the rest belongs to a deleted thread that had the same id
			}
			if err := s.consider(ctx, row, hit, answered); err != nil {
				return 0, false, err
			}
		}
		if len(links) < batchSize {
			return 0, true, nil
		}
	}
	return before, false, nil
}

func decode(row storage.Thread, link storage.Link) (record audit.Record, damaged bool) {
	if damaged = json.Unmarshal(link.Body, &record) != nil; damaged {
		record = audit.Record{}
	}
	record.Thread, record.Seq, record.Hash = row.ID, link.Seq, link.Hash
	return record, damaged
}

type callKey struct{ subagent, id string }

func keyOf(r audit.Record) callKey { return callKey{r.Subagent, cmp.Or(r.CallID, r.Tool)} }

func answersIntent(r audit.Record) bool {
	return r.Event == audit.Call || r.Event == audit.Pause || r.Event == audit.Manual
}

// consider adds a hit if it matches. Like [audit.Read], it leaves out an intent that a later record reports on.
func (s *Search) consider(ctx context.Context, row storage.Thread, hit Hit, answered map[callKey]bool) error {
	record := hit.Record
	if answersIntent(record) {
		answered[keyOf(record)] = true
	} else if record.Event == audit.Intent && answered[keyOf(record)] {
		return nil
	}
	if !hit.Damaged {
		if matches, err := s.match(ctx, row, &hit); err != nil || !matches {
			return err
		}
	}
	if record.Event == audit.Intent {
		// The later record may be on an earlier page, or may not match.
		s.spent += queryCost
		for link, err := range s.DB.Links(ctx, row.ID, record.Seq) {
			if err != nil {
				return err
			}
			if later, _ := decode(row, link); answersIntent(later) && keyOf(later) == keyOf(record) {
				return nil
			} else if s.spent++; link.Seq > record.Seq+batchSize {
				break
			}
		}
	}
	s.hits = append(s.hits, hit)
	return nil
}
