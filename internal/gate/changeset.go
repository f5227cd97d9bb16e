package gate

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"sync"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/workspace"
)

// maxPreview is how many changes a ChangeSet holds inline. The full list of a
// larger set is stored in the blobs, as JSON Lines under the set's ID.
const maxPreview = 20

func byPath(a, b workspace.Change) int { return comparePaths(a.Path, b.Path) }

// newSet makes a set from changes that are sorted by path, which it ranges over twice.
// The changes in first, at most maxPreview, come first in the preview.
func newSet(ctx context.Context, blobs storage.Blobs, changes iter.Seq[workspace.Change], first []workspace.Change, repos []repoChange) (set workspace.ChangeSet, err error) {
	var files, dirs []workspace.Change
	for c := range changes {
		switch {
		case c.Before == nil:
			set.Added++
		case c.After == nil:
			set.Deleted++
		default:
			set.Modified++
		}
		list := &files
		if isDirOnly(c) {
			list = &dirs
		}
		if _, added := slices.BinarySearchFunc(first, c, byPath); !added && len(*list) < maxPreview {
			*list = append(*list, c)
		}
	}
	// The preview may not fit every change, so files come before folders.
	set.Preview = slices.Concat(first, files, dirs)[:min(set.Len(), maxPreview)]
	for _, repo := range repos {
		set.Git = append(set.Git, repo.Shown)
	}
	switch {
	case set.Empty():
		return workspace.ChangeSet{}, nil
	case set.Len() <= maxPreview && len(repos) == 0:
		sum := sha256.New()
		err = encodeSet(sum, changes, nil)
		set.ID = hex.EncodeToString(sum.Sum(nil))
		return set, err
	}
	r, w := io.Pipe()
	var encoding sync.WaitGroup
	defer encoding.Wait()
	defer r.Close()
	encoding.Go(func() {
		buffered := bufio.NewWriterSize(w, 64<<10)
		w.CloseWithError(errors.Join(encodeSet(buffered, changes, repos), buffered.Flush()))
	})
	set.ID, _, err = blobs.Put(ctx, r)
	return set, err
}

// encodeSet writes a set's changes, followed by its git part if it has one.
func encodeSet(w io.Writer, changes iter.Seq[workspace.Change], repos []repoChange) error {
	encoder := json.NewEncoder(w)
	for c := range changes {
		if err := encoder.Encode(&c); err != nil {
			return err
		}
	}
	if len(repos) == 0 {
		return nil
	}
	return encoder.Encode(repos)
}

// Changes yields every change of a set, sorted by path, with a directory's
// contents directly after the directory.
func Changes(ctx context.Context, blobs storage.Blobs, set workspace.ChangeSet) iter.Seq2[workspace.Change, error] {
	return func(yield func(workspace.Change, error) bool) {
		if set.Len() == len(set.Preview) {
			changes := set.Preview
			if !slices.IsSortedFunc(changes, byPath) {
				changes = slices.SortedFunc(slices.Values(changes), byPath)
			}
			for _, c := range changes {
				if !yield(c, nil) {
					return
				}
			}
			return
		}
		r, err := blobs.Open(ctx, set.ID)
		if err == nil {
			defer r.Close()
			decoder := json.NewDecoder(r)
			for range set.Len() {
				var c workspace.Change
				if err = decoder.Decode(&c); err != nil {
					break
				}
				if !yield(c, nil) {
					return
				}
			}
		}
		if err != nil {
			yield(workspace.Change{}, fmt.Errorf("reading change set %.12s: %w", set.ID, err))
		}
	}
}

// Invert returns the set that undoes set. It removes no git object and no repository.
// Apply it with [Workspace.Undoing].
func Invert(ctx context.Context, blobs storage.Blobs, set workspace.ChangeSet) (workspace.ChangeSet, error) {
	var changes []workspace.Change
	for c, err := range Changes(ctx, blobs, set) {
		if err != nil {
			return workspace.ChangeSet{}, err
		}
		changes = append(changes, inverse(c))
	}
	repos, err := repoChanges(ctx, blobs, set)
	if err != nil {
		return workspace.ChangeSet{}, err
	}
	changes = keepRepositories(changes, repos)
	for i, r := range repos {
		repos[i] = r.inverse()
	}
	return newSet(ctx, blobs, slices.Values(changes), nil, repos)
}

func inverse(c workspace.Change) workspace.Change {
	return workspace.Change{Path: c.Path, Before: c.After, After: c.Before}
}
