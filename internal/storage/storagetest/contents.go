package storagetest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/paddock/paddock/internal/storage"
)

// Content returns bytes that do not compress, the same for the same size.
func Content(size int) (data []byte, hash string) {
	data = make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data, storage.Hash(data)
}

// ReadBlob reads all of a blob.
func ReadBlob(t testing.TB, db storage.DB, hash string) ([]byte, error) {
	content, err := db.OpenBlob(t.Context(), hash)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content)
}

func hasBlob(t testing.TB, db storage.DB, want []byte) {
	t.Helper()
	if got, err := ReadBlob(t, db, storage.Hash(want)); err != nil || !bytes.Equal(got, want) {
		t.Errorf("a blob of %d bytes came back as %d: %v", len(want), len(got), err)
	}
}

func sweep(t testing.TB, db storage.DB) int {
	t.Helper()
	freed, err := db.Sweep(t.Context())
	OK(t, err)
	return int(freed)
}

func testContents(t *testing.T, db storage.DB) {
	ctx := t.Context()
	w := Begin(t, db, "a")
	const limit = storage.MaxBatchBlob
	sizes := []int{0, 1, limit - 1, limit, 2*limit + 1}
	for _, size := range sizes {
		data, hash := Content(size)
		Is(t, db.PutBlob(ctx, "a", hash, io.MultiReader(bytes.NewReader(data), strings.NewReader("!"))), storage.ErrInvalid)
		Is(t, db.PutBlob(ctx, "a", hash, io.MultiReader(bytes.NewReader(data), iotest.ErrReader(fs.ErrClosed))), fs.ErrClosed)
		Is(t, db.PutBlob(ctx, "missing", hash, bytes.NewReader(data)), storage.ErrNotFound)
		Is(t, errOf(db.OpenBlob(ctx, hash)), storage.ErrNotFound)

		var wg sync.WaitGroup
		for range 2 {
			wg.Go(func() { equal(t, "storing", db.PutBlob(ctx, "a", hash, iotest.HalfReader(bytes.NewReader(data))), nil) })
		}
		wg.Wait()
		hasBlob(t, db, data)
	}
	equal(t, "contents", len(Collect(t, db.ThreadBlobs(ctx, "a"))), len(sizes))
	equal(t, "bytes left by failures and repeats", sweep(t, db), 0)

	largest := strings.Repeat("x", limit)
	OK(t, w.Commit(t, &storage.Batch{Blobs: append(w.Batch(largest, "twice", "twice").Blobs, storage.Blob{Hash: storage.Hash(nil)})}))
	hasBlob(t, db, []byte(largest))
}

func testSweep(t *testing.T, db storage.DB) {
	ctx := t.Context()
	w := Begin(t, db, "a")
	OK(t, w.Append(t, "small", "shared"))
	w.End(t)
	large, hash := Content(2*storage.MaxBatchBlob + 1)
	OK(t, db.PutBlob(ctx, "a", hash, bytes.NewReader(large)))
	OK(t, db.PutFile(ctx, "space", storage.File{Path: "f", Hash: storage.Hash([]byte("shared"))}, strings.NewReader("shared")))

	Is(t, db.ShareBlobs(ctx, "a", "b"), storage.ErrNotFound)
	OK(t, db.CreateThread(ctx, storage.Thread{ID: "b"}))
	OK(t, db.ShareBlobs(ctx, "a", "b"))
	OK(t, db.ShareBlobs(ctx, "a", "b"))
	OK(t, db.DeleteThread(ctx, "a"))
	equal(t, "freed while another thread shares all", sweep(t, db), 0)
	hasBlob(t, db, large)

	OK(t, db.DeleteThread(ctx, "b"))
	equal(t, "freed with the last thread", sweep(t, db), len(large)+len("small"))
	Is(t, errOf(db.OpenBlob(ctx, hash)), storage.ErrNotFound)
	hasBlob(t, db, []byte("shared"))
	OK(t, db.DeleteFile(ctx, "space", "f"))
	equal(t, "freed with the file", sweep(t, db), len("shared"))
}

func testSweepDuringCommits(t *testing.T, db storage.DB) {
	done := make(chan struct{})
	var wg sync.WaitGroup
	defer wg.Wait()
	defer close(done)
	wg.Go(func() {
		for {
			select {
			case <-done:
				return
			default:
				equal(t, "a sweep", errOf(db.Sweep(t.Context())), nil)
			}
		}
	})
	// Each round refers again to the blobs that the previous round left as garbage.
	texts := numbers(8)
	rounds := 30
	if testing.Short() {
		rounds = 5
	}
	for round := range rounds {
		w := Begin(t, db, fmt.Sprint(round))
		OK(t, w.Append(t, texts...))
		w.End(t)
		for _, text := range texts {
			hasBlob(t, db, []byte(text))
		}
		OK(t, db.DeleteThread(t.Context(), fmt.Sprint(round)))
	}
}

func listDir(t testing.TB, db storage.DB, space, dir string) (paths []string) {
	t.Helper()
	files, err := db.Dir(t.Context(), space, dir)
	OK(t, err)
	for _, file := range files {
		paths = append(paths, file.Path)
	}
	return paths
}

func testFiles(t *testing.T, db storage.DB) {
	ctx := t.Context()
	put := func(space, path, text string) storage.File {
		file := storage.File{Path: path, Mode: 0o640, Size: int64(len(text)), Hash: storage.Hash([]byte(text)), Modified: noon}
		OK(t, db.PutFile(ctx, space, file, strings.NewReader(text)))
		return file
	}
	dir := storage.File{Path: "d", Mode: fs.ModeDir | 0o755}
	OK(t, db.PutFile(ctx, "s", dir, nil))
	noise, _ := Content(4000)
	long := fmt.Sprintf("d/e/%x", noise)
	for _, path := range []string{"d/b", "d/a", "d/Z", "d.txt", "d/e/deep", long} {
		put("s", path, "first")
	}
	put("s/d", "other", "")
	put("S", "other", "")
	replaced := put("s", "d/a", "second")

	for _, want := range []storage.File{dir, replaced} {
		got, err := db.File(ctx, "s", want.Path)
		OK(t, err)
		equal(t, "a file", got, want)
	}
	hasBlob(t, db, []byte("second"))
	equal(t, "the root", listDir(t, db, "s", "."), []string{"d", "d.txt"})
	equal(t, "a directory", listDir(t, db, "s", "d"), []string{"d/Z", "d/a", "d/b"})
	equal(t, "another space", listDir(t, db, "%", "."), nil)

	Is(t, db.PutFile(ctx, "s", replaced, strings.NewReader("not its content")), storage.ErrInvalid)
	OK(t, db.DeleteFile(ctx, "s", long))
	for _, err := range []error{db.DeleteFile(ctx, "s", long), errOf(db.File(ctx, "s", long)), errOf(db.File(ctx, "S", "d"))} {
		if !errors.Is(err, storage.ErrNotFound) {
			t.Errorf("a missing file gave %.100v", err)
		}
	}
	t.Run("InCommits", func(t *testing.T) { testFilesInCommits(t, db) })
}

// FileBatch is like Batch, and also writes each text to a file of that name in a space,
// under the lock of the space's name.
func (w *Writer) FileBatch(space string, texts ...string) *storage.Batch {
	batch := w.Batch(texts...)
	batch.Files = &storage.FileBatch{Space: space, Lock: space}
	for i, blob := range batch.Blobs {
		batch.Files.Put = append(batch.Files.Put, storage.File{Path: texts[i], Mode: 0o640, Size: int64(len(blob.Data)), Hash: blob.Hash, Modified: noon})
	}
	return batch
}

func testFilesInCommits(t *testing.T, db storage.DB) {
	ctx, w := t.Context(), Begin(t, db, "writer")
	commit := func(batch *storage.Batch) error {
		unlock, err := db.Lock(ctx, "team")
		OK(t, err)
		defer unlock()
		return w.Commit(t, batch)
	}
	OK(t, commit(w.FileBatch("team", "a", "b", "c")))

	second := w.FileBatch("team", "b")
	second.Files.Put = append(second.Files.Put, storage.File{Path: "c", Mode: fs.ModeDir | 0o755, Modified: noon})
	second.Files.Delete = []string{"a", "absent"}
	OK(t, commit(second))
	files, err := db.Dir(ctx, "team", ".")
	OK(t, err)
	equal(t, "the files", files, second.Files.Put)

	refused := w.FileBatch("team", "d")
	refused.Entries[0].Seq++
	refused.Files.Delete = []string{"b"}
	Is(t, commit(refused), storage.ErrInvalid)
	w.End(t)
	Is(t, commit(w.FileBatch("team", "e")), storage.ErrLeaseLost)
	equal(t, "the files after refused commits", listDir(t, db, "team", "."), []string{"b", "c"})

	OK(t, db.DeleteThread(ctx, "writer"))
	OK(t, errOf(db.Sweep(ctx)))
	hasBlob(t, db, second.Blobs[0].Data)
}
