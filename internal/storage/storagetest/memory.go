package storagetest

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/storage"
)

func testMemory(t *testing.T, db storage.DB) {
	ctx := t.Context()
	version := func(number int64, user, content string) storage.MemoryVersion {
		return storage.MemoryVersion{File: "f", Version: number, Time: storage.Now(), User: user, Thread: user, Hash: storage.Hash([]byte(content)), Size: int64(len(content))}
	}
	outside, written, deleted := version(1, "", "one"), version(2, "odd \x00\xff", "two"), storage.MemoryVersion{File: "f", Version: 3, Time: storage.Now()}
	OK(t, db.PutMemoryVersion(ctx, outside, strings.NewReader("one")))
	w := Begin(t, db, "a")
	OK(t, db.Commit(ctx, w.Lease, &storage.Batch{
		Blobs:    []storage.Blob{{Hash: written.Hash, Data: []byte("two")}},
		Versions: []storage.MemoryVersion{version(1, "taken", "two"), written},
	}))
	Is(t, db.Commit(ctx, w.Lease, &storage.Batch{Entries: []storage.Entry{{Seq: 9}}, Versions: []storage.MemoryVersion{version(3, "refused", "two")}}), storage.ErrInvalid)
	w.End(t)
	OK(t, errors.Join(db.PutMemoryVersion(ctx, deleted, nil), db.DeleteThread(ctx, "a"), errOf(db.Sweep(ctx))))

	read := func(file string, before int64, limit int) []storage.MemoryVersion {
		versions, err := db.MemoryVersions(ctx, file, before, limit)
		OK(t, err)
		return versions
	}
	equal(t, "the versions", read("f", 0, 9), []storage.MemoryVersion{deleted, written, outside})
	equal(t, "a page", read("f", 3, 1), []storage.MemoryVersion{written})
	equal(t, "another file's versions", len(read("g", 0, 9)), 0)
	for hash, want := range map[string]string{outside.Hash: "one", written.Hash: "two"} {
		content, err := db.OpenBlob(ctx, hash)
		OK(t, err)
		data, err := io.ReadAll(content)
		OK(t, errors.Join(err, content.Close()))
		equal(t, "a content after a sweep", string(data), want)
	}
}
