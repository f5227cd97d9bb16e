// Package auditfeed feeds the audit log to other systems: it follows the log as it
// grows, and converts records to OCSF.
package auditfeed

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/internal/storage"
)

const (
	pollInterval = 500 * time.Millisecond
	// unsealedInterval is how often a follower looks for the records of killed runs.
	unsealedInterval = 30 * time.Second
	// sealsPerSave limits what is repeated if a follower is killed in a long backlog.
	sealsPerSave = 1000
)

// A Follower passes on every record of the audit log at least once, each thread's
// in order. It only reads the database.
type Follower struct {
	DB storage.DB
	// Query filters by thread, tool and decision. Intents are always included, since
	// it is not yet known whether an outcome will follow.
	Query audit.Query
	// Cursor names the file that keeps the position. It may be empty.
	Cursor string
	Write  func(audit.Record) error
	// Flush must deliver all that was written. The cursor is saved only afterwards.
	Flush func() error
	Warn  func(string)
}

// progress is how far a follower has come.
type progress struct {
	Follower
	at, saved cursor
	// passed holds the last record of each thread that has been passed on.
	passed map[string]int64
}

// Run follows the log until ctx is cancelled, and then returns nil. It waits out
// an outage of the database.
func (f Follower) Run(ctx context.Context) error {
	p := &progress{Follower: f, passed: map[string]int64{}}
	err := p.restore(ctx)
	if err == nil {
		err = p.follow(ctx)
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// restore reads the seals up to the cursor, to learn which records they cover.
func (p *progress) restore(ctx context.Context) (err error) {
	if p.Cursor == "" {
		return nil
	}
	if p.saved, err = loadCursor(p.Cursor); err != nil {
		return err
	}
	for link, err := range p.DB.Seals(ctx, 0) {
		if err != nil {
			return err
		}
		if link.Seq > p.saved.Seal {
			break
		}
		var seal storage.Seal
		if json.Unmarshal(link.Body, &seal) == nil { // a damaged seal only causes repeats
			p.passed[string(seal.Thread)] = seal.Seq
		}
		p.at = cursor{link.Seq, link.Hash}
	}
	if p.at != p.saved {
		return fmt.Errorf("%w: %s is at seal %d of another log; if the database was replaced or restored, remove the file to start again", ErrCursor, p.Cursor, p.saved.Seal)
	}
	return p.at.save(p.Cursor) // fail now if it cannot be written
}

func (p *progress) follow(ctx context.Context) error {
	var searched time.Time // when passUnsealed last succeeded
	for away := false; ; {
		err := p.passSealed(ctx)
		if err == nil && time.Since(searched) >= unsealedInterval {
			if err = p.passUnsealed(ctx, searched.IsZero()); err == nil {
				searched = time.Now()
			}
		}
		if err := p.save(); err != nil {
			return err
		}
		switch {
		case err != nil && !errors.Is(err, storage.ErrUnavailable):
			return err
		case err != nil && !away:
			p.Warn(fmt.Sprintf("waiting for the database: %v", err))
		}
		away = err != nil
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollInterval):
		}
	}
}

// passSealed passes on the records that new seals cover.
func (p *progress) passSealed(ctx context.Context) error {
	for link, err := range p.DB.Seals(ctx, p.at.Seal) {
		if err != nil {
			return err
		}
		var seal storage.Seal
		if err := json.Unmarshal(link.Body, &seal); err != nil {
			p.Warn(fmt.Sprintf("seal %d is damaged; verify the log: %v", link.Seq, err))
		} else if err := p.pass(ctx, string(seal.Thread), seal.Seq); err != nil {
			return err
		}
		if p.at = (cursor{link.Seq, link.Hash}); p.at.Seal-p.saved.Seal >= sealsPerSave {
			if err := p.save(); err != nil {
				return err
			}
		}
	}
	return nil
}

// passUnsealed passes on the records that a killed run left, which get no seal until
// their thread is used again. It looks in every chain, or only in the busy threads.
func (p *progress) passUnsealed(ctx context.Context, everywhere bool) error {
	if everywhere {
		for thread, err := range p.DB.Chains(ctx) {
			if err == nil {
				err = p.pass(ctx, thread, math.MaxInt64)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	busy, err := p.DB.Threads(ctx, storage.ThreadQuery{Status: storage.StatusBusy})
	for i := 0; err == nil && i < len(busy); i++ {
		err = p.pass(ctx, busy[i].ID, math.MaxInt64)
	}
	return err
}

// pass passes on a thread's new records, up to and including last.
func (p *progress) pass(ctx context.Context, thread string, last int64) error {
	if !selects(p.Query.Thread, thread) || p.passed[thread] >= last {
		return nil
	}
	for link, err := range p.DB.Links(ctx, thread, p.passed[thread]) {
		if err != nil || link.Seq > last {
			return err
		}
		var record audit.Record
		if err := json.Unmarshal(link.Body, &record); err != nil {
			p.Warn(fmt.Sprintf("audit record %d of thread %q is damaged; verify the log: %v", link.Seq, thread, err))
		} else if selects(p.Query.Tool, record.Tool) && selects(p.Query.Decision, record.Decision) {
			record.Thread, record.Seq, record.Hash = thread, link.Seq, link.Hash
			if err := p.Write(record); err != nil {
				return err
			}
		}
		p.passed[thread] = link.Seq
	}
	return nil
}

func selects(filter, value string) bool { return filter == "" || filter == value }

// save delivers what was written, and then stores the position.
func (p *progress) save() error {
	if err := p.Flush(); err != nil || p.at == p.saved {
		return err
	}
	if p.Cursor != "" {
		if err := p.at.save(p.Cursor); err != nil {
			return err
		}
	}
	p.saved = p.at
	return nil
}
