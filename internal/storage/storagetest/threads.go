package storagetest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/storage"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func testThreads(t *testing.T, db storage.DB) {
	ctx := t.Context()
	want := storage.Thread{
		ID: "a", Agent: "agent", Owner: "owner", Status: "busy", Title: "Title", Origin: "origin",
		Metadata: map[string]any{"n": 1.0, "list": []any{"x", nil}}, Created: noon, Updated: noon.Add(time.Microsecond),
	}
	OK(t, db.CreateThread(ctx, want))
	Is(t, db.CreateThread(ctx, storage.Thread{ID: "a"}), storage.ErrExists)
	readThread(t, db, "a").Metadata["n"] = "changed by a reader"
	equal(t, "the thread", readThread(t, db, "a"), want)

	OK(t, db.CreateThread(ctx, storage.Thread{ID: "A"}))
	if bare := readThread(t, db, "A"); bare.Status != "idle" || bare.Created.IsZero() || bare.Metadata == nil {
		t.Errorf("defaults are missing from %+v", bare)
	}

	var wg sync.WaitGroup
	for i := range 8 {
		want.Metadata[fmt.Sprint(i)] = float64(i)
		wg.Go(func() { equal(t, "a patch", db.PatchThread(ctx, "a", map[string]any{fmt.Sprint(i): i, "n": 2}), nil) })
	}
	wg.Wait()
	want.Metadata["n"] = 2.0
	equal(t, "patched metadata", readThread(t, db, "a").Metadata, want.Metadata)
	equal(t, "found by the old value", search(t, db, storage.ThreadQuery{Metadata: map[string]any{"n": 1}}), "")
	equal(t, "found by the new value", search(t, db, storage.ThreadQuery{Metadata: map[string]any{"n": 2}}), "a")

	Is(t, db.CreateThread(ctx, storage.Thread{}), storage.ErrInvalid)
	Is(t, db.CreateThread(ctx, storage.Thread{ID: strings.Repeat("x", storage.MaxID+1)}), storage.ErrInvalid)
	Is(t, db.PatchThread(ctx, "a", map[string]any{"f": t.Name}), storage.ErrInvalid)
	Is(t, db.PatchThread(ctx, "a", map[string]any{"big": strings.Repeat("x", storage.MaxMetadata)}), storage.ErrInvalid)

	OK(t, db.DeleteThread(ctx, "a"))
	Is(t, errOf(db.Thread(ctx, "a")), storage.ErrNotFound)
	Is(t, errOf(db.Acquire(ctx, "a")), storage.ErrNotFound)
	Is(t, db.PatchThread(ctx, "a", nil), storage.ErrNotFound)
	Is(t, db.DeleteThread(ctx, "a"), storage.ErrNotFound)
}

func search(t *testing.T, db storage.DB, query storage.ThreadQuery) string {
	t.Helper()
	threads, err := db.Threads(t.Context(), query)
	OK(t, err)
	var ids []string
	for _, thread := range threads {
		ids = append(ids, thread.ID)
	}
	return strings.Join(ids, " ")
}

func testSearch(t *testing.T, db storage.DB) {
	type object = map[string]any
	type query = storage.ThreadQuery
	for i, thread := range []storage.Thread{
		{ID: "b", Agent: "x", Owner: "ann", Title: "100% ÉCLAIR", Metadata: object{"k": 1, "o": object{"a": 1, "b": 2}}},
		{ID: "a", Agent: "x", Status: "error", Title: "1000 eclairs", Metadata: object{"k": "1"}},
		{ID: "D", Agent: "y", Owner: "ann", Status: "busy", Title: `a_b\c`, Metadata: object{"k": nil}},
		{ID: "c", Agent: "y", Owner: "Ann", Title: "ΟΔΟΣ", Metadata: object{"k": 1, "o": object{"a": 1}}},
	} {
		thread.Created, thread.Updated = noon.Add(-time.Duration(i)*time.Hour), noon.Add(time.Duration(i)*time.Hour)
		OK(t, db.CreateThread(t.Context(), thread))
	}
	for _, test := range []struct {
		query query
		want  string
	}{
		{query{}, "c D a b"},
		{query{Ascending: true}, "b a D c"},
		{query{SortBy: "created_at"}, "b a D c"},
		{query{SortBy: "thread_id", Ascending: true}, "D a b c"},
		{query{SortBy: "status", Ascending: true}, "D a b c"},
		{query{Offset: 1, Limit: 2}, "D a"},
		{query{Offset: 3}, "b"},
		{query{Offset: 9}, ""},
		{query{IDs: []string{"a", "c", "a", "missing"}}, "c a"},
		{query{Agent: "x"}, "a b"},
		{query{Owner: new("ann")}, "D b"},
		{query{Owner: new("")}, "a"},
		{query{Status: "idle", Agent: "y"}, "c"},
		{query{UpdatedBefore: noon.Add(time.Hour)}, "b"},
		{query{Title: "éclair"}, "b"},
		{query{Title: "οδος"}, "c"},
		{query{Title: "0%"}, "b"},
		{query{Title: "_"}, "D"},
		{query{Title: `\`}, "D"},
		{query{Metadata: object{"k": 1.0}}, "c b"},
		{query{Metadata: object{"k": "1"}}, "a"},
		{query{Metadata: object{"k": nil}}, "D"},
		{query{Metadata: object{"missing": nil}}, ""},
		{query{Metadata: object{"k": 1, "o": object{"a": 1}}}, "c"},
		{query{Metadata: object{"o": json.RawMessage(`{"b": 2.0, "a": 1}`)}}, "b"},
	} {
		equal(t, fmt.Sprintf("%+v", test.query), search(t, db, test.query), test.want)
	}
	Is(t, errOf(db.Threads(t.Context(), query{SortBy: "id; DROP TABLE threads"})), storage.ErrInvalid)
	Is(t, errOf(db.Threads(t.Context(), query{Limit: -1})), storage.ErrInvalid)
}

func testText(t *testing.T, db storage.DB) {
	ctx := t.Context()
	texts := []string{"a", "a\x00", "a\x00b", "a\x1a00", "a\x1a", "a\xff", "a\xfe", "a\ufffd", "a ", "%", `'"; --`, `\x41`, "$1", "007", "7", "é", "e\u0301", "NULL", "{a,b}"}
	for _, text := range texts {
		valid := string([]rune(text)) // invalid UTF-8 replaced, as JSON does
		want := storage.Thread{ID: text, Agent: text, Owner: text, Origin: text, Status: "idle", Metadata: map[string]any{valid: valid}, Created: noon, Updated: noon}
		OK(t, db.CreateThread(ctx, want))
		equal(t, "the thread", readThread(t, db, text), want)

		w := Begin(t, db, text)
		batch := w.Batch(text)
		batch.Title = text
		OK(t, w.Commit(t, batch))
		w.End(t)
		file := storage.File{Path: text, Hash: storage.Hash([]byte(text)), Modified: noon}
		OK(t, db.PutFile(ctx, text, file, bytes.NewReader([]byte(text))))
		unlock, err := db.Lock(ctx, text)
		OK(t, err)
		defer unlock()
	}

	seals := Collect(t, db.Seals(ctx, 0))
	for i, text := range texts {
		equal(t, "the title", readThread(t, db, text).Title, text)
		equal(t, "found by id", search(t, db, storage.ThreadQuery{IDs: []string{text}}), text)
		equal(t, "found by the rest", search(t, db, storage.ThreadQuery{Agent: text, Owner: &text, Title: text, Metadata: map[string]any{text: text}}), text)
		equal(t, "links", len(Collect(t, db.Links(ctx, text, 0))), 1)
		equal(t, "the sealed id", string(decodeSeal(t, seals[i]).Thread), text)
		equal(t, "files", listDir(t, db, text, "."), []string{text})
		Is(t, errOf(db.OpenBlob(ctx, text)), storage.ErrNotFound)
	}
	equal(t, "chains", slices.Sorted(slices.Values(Collect(t, db.Chains(ctx)))), slices.Sorted(slices.Values(texts)))
}
