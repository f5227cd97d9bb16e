package thread

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/memstore"
	"github.com/paddock/paddock/llm"
)

// heldBlobs is a database whose commits of blobs alone wait for their outcome.
type heldBlobs struct {
	storage.DB
	outcome chan error
}

func (db heldBlobs) Commit(ctx context.Context, lease *storage.Lease, batch *storage.Batch) error {
	if len(batch.Entries) == 0 {
		if err := <-db.outcome; err != nil {
			return err
		}
	}
	return db.DB.Commit(ctx, lease, batch)
}

func TestNoEntryIsStoredUnlessEarlierBlobsAre(t *testing.T) {
	for _, outcome := range []error{nil, errors.New("the disk is full")} {
		ctx, db := t.Context(), heldBlobs{memstore.New(), make(chan error)}
		check(t, db.CreateThread(ctx, storage.Thread{ID: "t"}))
		log, err := NewCache(db).Open(ctx, "t")
		check(t, err)
		var hash, text string
		for i := range maxPendingBytes / storage.MaxBatchBlob {
			text = strings.Repeat(string(rune('a'+i)), storage.MaxBatchBlob)
			hash, _, err = log.Put(ctx, strings.NewReader(text))
			check(t, err)
		}
		content, err := log.Open(ctx, hash)
		check(t, err)
		if got, err := io.ReadAll(content); err != nil || string(got) != text {
			t.Errorf("a blob that is being stored has %d bytes (%v)", len(got), err)
		}

		log.Append(&Entry{Kind: KindMessage, Message: &llm.Message{Role: llm.Assistant}})
		go func() { db.outcome <- outcome }()
		if err := log.Flush(ctx); !errors.Is(err, outcome) {
			t.Errorf("Flush = %v, want %v", err, outcome)
		}
		row, err := db.Thread(ctx, "t")
		check(t, err)
		_, err = db.OpenBlob(ctx, hash)
		if stored := outcome == nil; (row.Head == 1) != stored || (err == nil) != stored {
			t.Errorf("after the outcome %v, %d entries are stored, and opening the blob gives %v", outcome, row.Head, err)
		}
		check(t, log.Close(ctx))
	}
}
