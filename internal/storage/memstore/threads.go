package memstore

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/storage"
)

type thread struct {
	row         storage.Thread // without its metadata
	metadata    storage.Metadata
	foldedTitle string
	entries     []storage.Entry
	snapshot    []byte
	blobs       map[string]struct{}
	epoch       int64
	leased      bool
}

func (t *thread) export() storage.Thread {
	row := t.row
	row.Metadata = t.metadata.Values()
	return row
}

func (db *DB) find(id string) (*thread, error) {
	if t := db.threads[id]; t != nil {
		return t, nil
	}
	return nil, storage.ThreadError(id, storage.ErrNotFound)
}

// CreateThread implements [storage.Threads].
func (db *DB) CreateThread(_ context.Context, row storage.Thread) error {
	row, err := row.Prepare()
	if err != nil {
		return err
	}
	metadata, err := storage.NewMetadata(row.Metadata)
	if err != nil {
		return err
	}
	row.Metadata = nil

	db.mu.Lock()
	defer db.mu.Unlock()
	if db.threads[row.ID] != nil {
		return storage.ThreadError(row.ID, storage.ErrExists)
	}
	db.threads[row.ID] = &thread{row: row, metadata: metadata, foldedTitle: storage.FoldTitle(row.Title), blobs: map[string]struct{}{}}
	return nil
}

// Thread implements [storage.Threads].
func (db *DB) Thread(_ context.Context, id string) (storage.Thread, error) {
	db.mu.RLock()
	defer db.mu.RUnlock()
	t, err := db.find(id)
	if err != nil {
		return storage.Thread{}, err
	}
	return t.export(), nil
}

// Threads implements [storage.Threads].
func (db *DB) Threads(_ context.Context, q storage.ThreadQuery) ([]storage.Thread, error) {
	q, err := q.Prepare()
	if err != nil {
		return nil, err
	}
	metadata, err := storage.NewMetadata(q.Metadata)
	if err != nil {
		return nil, err
	}

	db.mu.RLock()
	defer db.mu.RUnlock()
	candidates := db.threads
	if q.Unsettled {
		candidates = db.unsettled
	}
	if len(q.IDs) > 0 {
		candidates = map[string]*thread{}
		for _, id := range q.IDs {
			if t := db.threads[id]; t != nil {
				candidates[id] = t
			}
		}
	}
	var found []*thread
	for t := range maps.Values(candidates) {
		if t.matches(&q, metadata) {
			found = append(found, t)
		}
	}
	slices.SortFunc(found, func(a, b *thread) int { return compare(q.SortBy, &a.row, &b.row) })
	if !q.Ascending {
		slices.Reverse(found)
	}
	found = itemsAfter(found, int64(q.Offset))
	if q.Limit > 0 {
		found = found[:min(q.Limit, len(found))]
	}
	rows := make([]storage.Thread, len(found))
	for i, t := range found {
		rows[i] = t.export()
	}
	return rows, nil
}

func (t *thread) matches(q *storage.ThreadQuery, metadata storage.Metadata) bool {
	for key, value := range metadata {
		if !bytes.Equal(t.metadata[key], value) {
			return false
		}
	}
	return (q.Agent == "" || t.row.Agent == q.Agent) &&
		(q.Owner == nil || t.row.Owner == *q.Owner) &&
		(q.Status == "" || t.row.Status == q.Status) &&
		(!q.Unsettled || t.row.Unsettled) &&
		(q.UpdatedBefore.IsZero() || t.row.Updated.Before(q.UpdatedBefore)) &&
		(q.CreatedBy.IsZero() || !t.row.Created.After(q.CreatedBy)) &&
		strings.Contains(t.foldedTitle, q.Title)
}

func compare(sortBy string, a, b *storage.Thread) int {
	order := 0
	switch sortBy {
	case "updated_at":
		order = a.Updated.Compare(b.Updated)
	case "created_at":
		order = a.Created.Compare(b.Created)
	case "status":
		order = cmp.Or(cmp.Compare(a.Status, b.Status), a.Updated.Compare(b.Updated))
	}
	if order != 0 {
		return order
	}
	return cmp.Compare(a.ID, b.ID)
}

// PatchThread implements [storage.Threads].
func (db *DB) PatchThread(_ context.Context, id string, metadata map[string]any) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	t, err := db.find(id)
	if err != nil {
		return err
	}
	merged, err := t.metadata.Merge(metadata)
	if err != nil {
		return err
	}
	t.metadata, t.row.Updated = merged, storage.Now()
	return nil
}

// DeleteThread implements [storage.Threads].
func (db *DB) DeleteThread(ctx context.Context, id string) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	t, err := db.find(id)
	if err != nil {
		return err
	}
	if t.leased {
		return storage.ThreadError(id, storage.ErrBusy)
	}
	if t.row.Unsettled {
		return storage.ThreadError(id, storage.ErrUnsettled)
	}
	if body := storage.DeletionBody(ctx, t.row); body != nil {
		db.addLinks(id, last(db.links(id)).Next(body))
		db.seal(id)
	}
	delete(db.threads, id)
	db.resolveDeleted(id)
	return nil
}
