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

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/workspace"
)

// maxPreview is how many changes a ChangeSet holds inline. The full list of a
// larger set is stored in the blobs, as JSON Lines under the set's ID.
const maxPreview = 20

func byPath(a, b workspace.Change) int { return comparePaths(a.Path, b.Path) }

// newSet makes a set from changes that are sorted by path. The changes in first
// come first in the preview.
func newSet(ctx context.Context, blobs storage.Blobs, changes, first []workspace.Change, repos []repoChange) (set workspace.ChangeSet, err error) {
	if len(changes) == 0 && len(repos) == 0 {
		return set, nil
	}
	for _, c := range changes {
		switch {
		case c.Before == nil:
			set.Added++
		case c.After == nil:
			set.Deleted++
		default:
			set.Modified++
		}
	}
	set.Preview = slices.Clone(first[:min(len(first), maxPreview)])
	// The preview may not fit every change, so files come before folders.
	for _, dirOnly := range []bool{false, true} {
		for _, c := range changes {
			if len(set.Preview) == maxPreview {
				break
			}
			if _, added := slices.BinarySearchFunc(first, c, byPath); !added && isDirOnly(c) == dirOnly {
				set.Preview = append(set.Preview, c)
			}
		}
	}
	if len(repos) > 0 {
		err = storeWithRepos(ctx, blobs, &set, changes, repos)
		return set, err
	}
	if len(changes) <= maxPreview {
		sum := sha256.New()
		err = encodeChanges(sum, changes)
		set.ID = hex.EncodeToString(sum.Sum(nil))
		return set, err
	}
	r, w := io.Pipe()
	defer r.Close()
	go func() {
		buffered := bufio.NewWriterSize(w, 64<<10)
		w.CloseWithError(errors.Join(encodeChanges(buffered, changes), buffered.Flush()))
	}()
	set.ID, _, err = blobs.Put(ctx, r)
	return set, err
}

func encodeChanges(w io.Writer, changes []workspace.Change) error {
	encoder := json.NewEncoder(w)
	for i := range changes {
		if err := encoder.Encode(&changes[i]); err != nil {
			return err
		}
	}
	return nil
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
	return newSet(ctx, blobs, changes, nil, repos)
}

func inverse(c workspace.Change) workspace.Change {
	return workspace.Change{Path: c.Path, Before: c.After, After: c.Before}
}
