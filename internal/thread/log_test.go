package thread

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/memstore"
	"github.com/paddock/paddock/llm"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openLog(t *testing.T) (*Log, storage.DB) {
	db := memstore.New()
	check(t, db.CreateThread(t.Context(), storage.Thread{ID: "t"}))
	log, err := NewCache(db).Open(t.Context(), "t")
	check(t, err)
	return log, db
}

func TestFlushStoresBlobsPutAgainAfterDiscard(t *testing.T) {
	log, db := openLog(t)
	for i := range 100 {
		text := strings.Repeat(fmt.Sprint(i%40, " "), i%40*300)
		hash, _, err := log.Put(t.Context(), strings.NewReader(text))
		check(t, err)
		if i%3 == 0 {
			check(t, log.Discard(t.Context()))
			_, _, err = log.Put(t.Context(), strings.NewReader(text))
			check(t, err)
		}
		check(t, log.Flush(t.Context()))

		for _, blobs := range []storage.Blobs{log, ReadBlobs(db)} {
			content, err := blobs.Open(t.Context(), hash)
			check(t, err)
			if got, err := io.ReadAll(content); err != nil || string(got) != text {
				t.Fatalf("blob %d: got %d bytes, want %d (%v)", i, len(got), len(text), err)
			}
		}
	}
}

func TestFlushRejectsTooDeeplyNestedEntry(t *testing.T) {
	log, db := openLog(t)
	args := `{"a":` + strings.Repeat("[", maxJSONDepth-1) + strings.Repeat("]", maxJSONDepth-1) + "}"
	log.Append(&Entry{Kind: KindMessage, Message: &llm.Message{Role: llm.Assistant, Calls: []llm.ToolCall{{ID: "c", Args: json.RawMessage(args)}}}})
	if err := log.Flush(t.Context()); err == nil || !strings.Contains(err.Error(), "nests too deeply") {
		t.Errorf("Flush = %v, want an error about nesting", err)
	}
	check(t, log.Close(t.Context()))
	_, err := NewCache(db).Open(t.Context(), "t")
	check(t, err)
}
