package archive

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/memstore"
)

const id = "a/thread"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// withThread returns a database whose thread has an entry, a link and a blob for each word.
func withThread(t *testing.T, words ...string) storage.DB {
	ctx, db := t.Context(), memstore.New()
	must(t, db.CreateThread(ctx, storage.Thread{ID: id, Owner: "owner", Status: "interrupted", Title: "title", Metadata: map[string]any{"k": "v"}}))
	lease, err := db.Acquire(ctx, id)
	must(t, err)
	var batch storage.Batch
	var link storage.Link
	for _, word := range words {
		link = link.Next(fmt.Appendf(nil, `{"link": %q}`, word))
		batch.Audit = append(batch.Audit, link)
		batch.Entries = append(batch.Entries, storage.Entry{Seq: link.Seq, Data: fmt.Appendf(nil, `{"entry":%q}`, word)})
		batch.Blobs = append(batch.Blobs, storage.Blob{Hash: storage.Hash([]byte("content " + word)), Data: []byte("content " + word)})
	}
	must(t, errors.Join(db.Commit(ctx, lease, &batch), db.Release(ctx, lease)))
	return db
}

func export(t *testing.T, db storage.DB) []byte {
	var file bytes.Buffer
	must(t, Export(t.Context(), db, &file, []string{id}))
	return file.Bytes()
}

func load(t *testing.T, db storage.DB, file []byte) error {
	_, err := Import(t.Context(), db, bytes.NewReader(file), int64(len(file)))
	return err
}

// rewrite replaces text in every part of an archive, and in the parts' names.
func rewrite(t *testing.T, file []byte, old, replacement string) []byte {
	source, err := zip.NewReader(bytes.NewReader(file), int64(len(file)))
	must(t, err)
	var out bytes.Buffer
	target := zip.NewWriter(&out)
	for _, part := range source.File {
		data, readErr := fs.ReadFile(source, part.Name)
		w, err := target.Create(strings.Replace(part.Name, old, replacement, 1))
		must(t, errors.Join(readErr, err))
		_, err = io.WriteString(w, strings.Replace(string(data), old, replacement, 1))
		must(t, err)
	}
	must(t, target.Close())
	return out.Bytes()
}

func TestRoundTrip(t *testing.T) {
	db := memstore.New()
	must(t, load(t, db, export(t, withThread(t, "one", "two"))))
	got, err := db.Thread(t.Context(), id)
	if err != nil || got.Head != 2 || got.Owner != "owner" || got.Status != "interrupted" || got.Title != "title" || got.Metadata["k"] != "v" {
		t.Errorf("got %+v, %v", got, err)
	}
	_, err = db.Sweep(t.Context())
	must(t, err)
	content, err := db.OpenBlob(t.Context(), storage.Hash([]byte("content two")))
	must(t, err)
	must(t, content.Close())
}

func TestDamagedExportImportsNothing(t *testing.T) {
	intact := export(t, withThread(t, "one", "two"))
	for want, file := range map[string][]byte{
		"not a whole export":    intact[:len(intact)/2],
		"chain breaks":          rewrite(t, intact, `{"link": "one"}`, `{"link": "1"}`),
		"1 of 2 entries":        rewrite(t, intact, `{"entry":"two"}`+"\n", ""),
		"not JSON":              rewrite(t, intact, `{"entry":"two"}`, "{"),
		"0 of 2 contents":       rewrite(t, intact, "0/contents/", "0/other/"),
		"content ":              rewrite(t, intact, "content two", "content 2"),
		"format 2 and this Pad": rewrite(t, intact, `"version":1`, `"version":2`),
	} {
		db := memstore.New()
		if err := load(t, db, file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		must(t, load(t, db, intact)) // fails if the first import left a thread or a chain
	}
}

func TestImportMustContinueExistingChain(t *testing.T) {
	file := export(t, withThread(t, "one", "two"))
	for kept, links := range map[string]int{"one": 3, "one two": 3, "one two three": 4, "other": 0, "one other three": 0} {
		db := withThread(t, strings.Fields(kept)...)
		must(t, db.DeleteThread(t.Context(), id))
		err := load(t, db, file)
		if links == 0 {
			if _, gone := db.Thread(t.Context(), id); err == nil || !errors.Is(gone, storage.ErrNotFound) {
				t.Errorf("%s: got %v and %v, want an error and no thread", kept, err, gone)
			}
			continue
		}
		lease, leaseErr := db.Acquire(t.Context(), id)
		if must(t, errors.Join(err, leaseErr)); lease.AuditHead.Seq != int64(links) {
			t.Errorf("%s: the chain has %d links, want %d", kept, lease.AuditHead.Seq, links)
		}
	}
}

// Each database adds its own deletions to the chain, which must not keep the thread from coming back.
func TestThreadMovesBackAndForth(t *testing.T) {
	ctx, from, to := t.Context(), withThread(t, "one"), storage.DB(memstore.New())
	for move := range 6 {
		file := export(t, from)
		must(t, errors.Join(from.DeleteThread(ctx, id), load(t, to, file)))
		lease, err := to.Acquire(ctx, id)
		must(t, err)
		link := lease.AuditHead.Next(fmt.Appendf(nil, `{"move":%d}`, move))
		must(t, errors.Join(to.Commit(ctx, lease, &storage.Batch{Audit: []storage.Link{link}}), to.Release(ctx, lease)))
		from, to = to, from
	}
	var last storage.Link
	records := 0
	for link, err := range from.Links(ctx, id, 0) {
		if must(t, err); link.Hash != last.Next(link.Body).Hash {
			t.Errorf("the chain breaks at %d", link.Seq)
		}
		if last = link; !link.IsDeletion() {
			records++
		}
	}
	if records != 7 {
		t.Errorf("the chain has %d records besides deletions, want 7", records)
	}
}
