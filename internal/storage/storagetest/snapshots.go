package storagetest

import (
	"testing"

	"github.com/paddock/paddock/internal/storage"
)

func testSnapshots(t *testing.T, db storage.DB) {
	ctx := t.Context()
	wantNone := func(id string) {
		t.Helper()
		Is(t, errOf(db.Snapshot(ctx, id)), storage.ErrNotFound)
	}
	wantNone("a")
	first, other := Begin(t, db, "a"), Begin(t, db, "b")
	wantNone("a")
	large, _ := Content(2 << 20)
	OK(t, db.PutSnapshot(ctx, first.Lease, []byte("replaced")))
	OK(t, db.PutSnapshot(ctx, first.Lease, large))
	wantNone("b")
	first.End(t)
	other.End(t)

	second := Begin(t, db, "a")
	OK(t, db.PutSnapshot(ctx, first.Lease, []byte("from an earlier lease")))
	data, err := db.Snapshot(ctx, "a")
	OK(t, err)
	equal(t, "the snapshot's hash", storage.Hash(data), storage.Hash(large))
	second.End(t)

	OK(t, db.DeleteThread(ctx, "a"))
	again := Begin(t, db, "a")
	OK(t, db.PutSnapshot(ctx, first.Lease, []byte("of the deleted thread")))
	wantNone("a")
	again.End(t)
}
