package gate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/workspace"
)

// countedBlobs counts the contents that are open.
type countedBlobs struct {
	storage.Blobs
	open atomic.Int64
}

type countedBlob struct {
	io.Reader
	open *atomic.Int64
}

func (b *countedBlobs) Open(ctx context.Context, hash string) (io.ReadCloser, error) {
	content, err := b.Blobs.Open(ctx, hash)
	if err != nil {
		return nil, err
	}
	b.open.Add(1)
	return countedBlob{content, &b.open}, nil
}

func (b countedBlob) Close() error {
	b.open.Add(-1)
	return nil
}

func TestReadAhead(t *testing.T) {
	const files, unwanted, missing = 5 * readAheadFiles, 6, 3*readAheadFiles + 6
	ctx, blobs := t.Context(), &countedBlobs{Blobs: storage.MemoryBlobs()}
	var changes []workspace.Change
	for i := range files {
		name := fmt.Sprintf("/%04d", i)
		changes = append(changes, workspace.Change{Path: name, After: &node{Kind: fileKind, Hash: storage.Hash([]byte(name))}})
		if i == missing {
			continue
		}
		if _, _, err := blobs.Put(ctx, strings.NewReader(name)); err != nil {
			t.Fatal(err)
		}
	}
	set, err := newSet(ctx, blobs, slices.Values(changes), nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, stopAt := range []int{0, readAheadFiles + 1, files} {
		r := newReadAhead(ctx, blobs, set, func(c workspace.Change) bool { return c.Path != changes[unwanted].Path })
		for i := 0; i < stopAt; i += 2 {
			content, err := r.open(ctx, changes[i])
			if i == missing && errors.Is(err, storage.ErrNotFound) {
				continue
			} else if err != nil {
				t.Fatal(err)
			}
			if got, err := io.ReadAll(content); string(got) != changes[i].Path || err != nil {
				t.Fatalf("%s has the content %q, %v", changes[i].Path, got, err)
			}
			content.Close()
		}
		if r.close(); blobs.open.Load() != 0 {
			t.Errorf("stopping at file %d left %d contents open", stopAt, blobs.open.Load())
		}
	}
}
