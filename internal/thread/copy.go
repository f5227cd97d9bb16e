package thread

import (
	"context"
	"errors"

	"github.com/paddock/paddock/internal/storage"
)

// copyBatch is how many entries Copy stores at a time.
const copyBatch = 500

// Copy creates the thread to with the history of the thread from. The copy is a
// branch, so it inherits no approvals or grants. It starts its own audit chain.
func Copy(ctx context.Context, db storage.DB, from string, to storage.Thread) (err error) {
	cache := NewCache(db)
	row, err := db.Thread(ctx, from)
	if err != nil {
		return err
	}
	source, err := cache.Take(ctx, row)
	if err != nil {
		return err
	}
	to.Status, to.Head = "idle", 0
	if err := db.CreateThread(ctx, to); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, storage.TakeBack(ctx, db, to.ID))
		}
	}()
	if err := db.ShareBlobs(ctx, from, to.ID); err != nil || source.Len() == 0 {
		return err
	}

	log, err := cache.Open(ctx, to.ID)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, log.Close(ctx)) }()
	for entry := range source.Entries() {
		log.Append(entry)
		if entry.Seq%copyBatch == 0 {
			if err := log.Flush(ctx); err != nil {
				return err
			}
		}
	}
	log.Append(&Entry{Kind: KindBranch, Parent: source.Len()}, &Entry{Kind: KindUpdate})
	log.SetSummary("", row.Title)
	return log.Flush(ctx)
}
