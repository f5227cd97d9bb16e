package storage_test

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/paddock/paddock/internal/storage"
	st "github.com/paddock/paddock/internal/storage/storagetest"
)

func FuzzText(f *testing.F) {
	for _, text := range []string{"", "plain é", "\x00", "\x1a", "\x1a00", "\x1a\x1a1a", "\xff\xc3", "\ufffd"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, s string) {
		text := storage.Text(s)
		if escaped := text.Escaped(); !utf8.ValidString(escaped) || strings.Contains(escaped, "\x00") {
			t.Fatalf("%q is escaped as %q", s, escaped)
		}
		var scanned, decoded storage.Text
		st.OK(t, scanned.Scan(text.Escaped()))
		data, err := json.Marshal(text)
		st.OK(t, err)
		st.OK(t, json.Unmarshal(data, &decoded))
		if scanned != text || decoded != text {
			t.Fatalf("%q came back as %q and %q", s, scanned, decoded)
		}
		st.OK(t, scanned.Scan(s)) // Scan must accept unescaped text too
	})
}

func TestSpool(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	for _, n := range []int{0, storage.MaxBatchBlob, storage.MaxBatchBlob + 1} {
		want, wantHash := st.Content(n)
		content, hash, size, err := storage.Spool(bytes.NewReader(want))
		st.OK(t, err)
		got, err := io.ReadAll(content)
		st.OK(t, err)
		st.OK(t, content.Close())
		if !bytes.Equal(got, want) || hash != wantHash || size != int64(n) {
			t.Errorf("%d bytes came back as %d, of size %d and hash %s", n, len(got), size, hash)
		}
		_, _, _, err = storage.Spool(io.MultiReader(bytes.NewReader(want), iotest.ErrReader(os.ErrClosed)))
		st.Is(t, err, os.ErrClosed)
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("files are left: %v", left)
	}
}

func TestMemoryBlobs(t *testing.T) {
	blobs := storage.MemoryBlobs()
	_, err := blobs.Open(t.Context(), storage.Hash([]byte("text")))
	st.Is(t, err, storage.ErrNotFound)
	hash, _, err := blobs.Put(t.Context(), strings.NewReader("text"))
	st.OK(t, err)
	content, err := blobs.Open(t.Context(), hash)
	st.OK(t, err)
	st.OK(t, iotest.TestReader(content, []byte("text")))
}
