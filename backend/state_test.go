package backend

import (
	"io"
	"io/fs"
	"iter"
	"maps"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/store"
)

func TestRestoreImpliesParentsInAnyOrder(t *testing.T) {
	ctx, blobs := t.Context(), storage.MemoryBlobs()
	hash, size, err := blobs.Put(ctx, strings.NewReader("text"))
	if err != nil {
		t.Fatal(err)
	}
	file := storage.File{Mode: 0o600, Hash: hash, Size: size}
	for range 20 { // a map's order varies
		files := state{}.Restore(blobs, maps.All(map[string]storage.File{"a/b/c": file, "a/d": file, "a": {Mode: fs.ModeDir | 0o700}}))
		for name, want := range map[string]fs.FileMode{"a": fs.ModeDir | 0o700, "a/b": fs.ModeDir | 0o755, "a/b/c": 0o600} {
			if info, err := files.Stat(ctx, name); err != nil || info.Mode != want {
				t.Fatalf("Stat(%q) = %v, %v; want mode %v", name, info, err, want)
			}
		}
		r, err := files.Open(ctx, "a/b/c")
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := io.ReadAll(r); string(got) != "text" {
			t.Fatalf("read %q", got)
		}
	}
}

func TestContentsPassByHash(t *testing.T) {
	files := state{}.Restore(storage.MemoryBlobs(), nil).(interface {
		Hash(name string) (string, bool)
		Adopt(name string, file storage.File) error
	})
	file := storage.File{Mode: 0o644, Hash: storage.Hash([]byte("text")), Size: 4}
	if err := files.Adopt("a", file); err != nil {
		t.Fatal(err)
	}
	if hash, ok := files.Hash("a"); !ok || hash != file.Hash {
		t.Errorf("Hash = %q, %v", hash, ok)
	}
	if files.Adopt("a/b", file) == nil {
		t.Error("adopted a file below a file")
	}
}

func TestOnlyStateCanBeRestored(t *testing.T) {
	if _, ok := Store(store.Memory(), "team").(interface {
		Restore(storage.Blobs, iter.Seq2[string, storage.File]) FS
	}); ok {
		t.Error("the gate would take a store mount for a state mount")
	}
}
