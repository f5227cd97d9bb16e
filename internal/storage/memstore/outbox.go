package memstore

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/storage"
)

type delivery struct {
	storage.Delivery
	due, claimed time.Time
	cause        string
}

// held reports whether the delivery is the resolution of a pause that has not ended.
func (d *delivery) held() bool { return d.due.IsZero() }

func (d *delivery) samePause(other *delivery) bool {
	return d.Thread == other.Thread && d.Interrupt == other.Interrupt
}

func (db *DB) updateOutbox(id string, batch *storage.Batch, now time.Time) {
	for _, r := range batch.Resolutions {
		db.resolve(id, r, now)
	}
	for _, d := range batch.Deliveries {
		d.Thread = id
		added := &delivery{Delivery: d}
		if !d.Resolution {
			added.Occurred, added.due = now, now
		}
		db.outbox = append(db.outbox, added)
	}
}

func (db *DB) resolve(id string, r storage.Resolution, now time.Time) {
	for _, d := range db.outbox {
		if d.Thread != id || d.Interrupt != r.Interrupt {
			continue
		}
		if d.held() {
			d.Occurred, d.Outcome = now, r.Outcome
		}
		d.due = now
	}
}

func (db *DB) resolveDeleted(id string) {
	for _, d := range db.outbox {
		if d.Thread == id && d.held() {
			db.resolve(id, storage.Resolution{Interrupt: d.Interrupt, Outcome: storage.OutcomeDeleted}, storage.Now())
		}
	}
}

// ClaimDelivery implements [storage.Outbox].
func (db *DB) ClaimDelivery(_ context.Context, endpoint string, now, until time.Time) (storage.Delivery, error) {
	db.mu.Lock()
	defer db.mu.Unlock()
	ready := slices.DeleteFunc(slices.Clone(db.outbox), func(d *delivery) bool {
		isRequest := func(other *delivery) bool {
			return other.samePause(d) && other.Endpoint == endpoint && !other.Resolution
		}
		return d.Endpoint != endpoint || d.held() || d.due.After(now) || d.claimed.After(now) || d.Resolution && slices.ContainsFunc(db.outbox, isRequest)
	})
	if len(ready) == 0 {
		return storage.Delivery{}, storage.ErrNotFound
	}
	first := slices.MinFunc(ready, func(a, b *delivery) int { return cmp.Or(cmp.Compare(a.Attempts, b.Attempts), a.due.Compare(b.due)) })
	first.claimed = until
	first.Attempts++
	return first.Delivery, nil
}

// RetryDelivery implements [storage.Outbox].
func (db *DB) RetryDelivery(_ context.Context, claimed storage.Delivery, due time.Time, cause string) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	for _, d := range db.outbox {
		if d.ID == claimed.ID && d.Attempts == claimed.Attempts {
			d.claimed, d.due, d.cause = time.Time{}, due, cause
		}
	}
	return nil
}

// DeleteDelivery implements [storage.Outbox].
func (db *DB) DeleteDelivery(_ context.Context, id string) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.outbox = slices.DeleteFunc(db.outbox, func(d *delivery) bool { return d.ID == id })
	return nil
}

// ExpireDeliveries implements [storage.Outbox].
func (db *DB) ExpireDeliveries(_ context.Context, before time.Time) (int64, error) {
	db.mu.Lock()
	defer db.mu.Unlock()
	count := len(db.outbox)
	db.outbox = slices.DeleteFunc(db.outbox, func(d *delivery) bool { return !d.held() && d.Occurred.Before(before) })
	return int64(count - len(db.outbox)), nil
}

// Backlogs implements [storage.Outbox].
func (db *DB) Backlogs(context.Context) ([]storage.Backlog, error) {
	db.mu.RLock()
	defer db.mu.RUnlock()
	byName := map[string]storage.Backlog{}
	for _, d := range db.outbox {
		if d.held() {
			continue
		}
		b := byName[d.Name]
		if b.Waiting++; b.Waiting == 1 || d.Occurred.Before(b.Oldest) {
			b.Name, b.Oldest = d.Name, d.Occurred
		}
		if d.cause != "" {
			b.Failing, b.Cause = b.Failing+1, d.cause
		}
		byName[d.Name] = b
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b storage.Backlog) int { return cmp.Compare(a.Name, b.Name) }), nil
}
