package gate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/workspace"
)

// maxSeen limits the reads of one call that its thread remembers.
const maxSeen = 1000

// A StaleError reports that a call would replace files that have changed since
// its thread last read or wrote them.
type StaleError struct{ ConflictError }

func (e *StaleError) Error() string {
	return fmt.Sprintf("conflict: someone else changed %s since you last saw it, so nothing was written; "+
		"read it again with read_file, and keep their changes when you retry", somePaths(e.Paths, 20))
}

func (e *StaleError) Unwrap() error { return &e.ConflictError }

// SharesFiles reports whether the agent can write to a mount that others can
// change too.
func (g *Gate) SharesFiles() bool {
	return slices.ContainsFunc(g.mounts, func(m *mount) bool { return !m.state && !m.ReadOnly })
}

// RecordPartialReads makes the view learn the version of a file outside state
// mounts even if the call closes it early. It must be called before the view is
// used.
func (v *View) RecordPartialReads() { v.partialReads = true }

// Seen returns the versions that the call read outside state mounts. It omits the
// files that the call also wrote: an edit reads a file without showing it to the
// model.
func (v *View) Seen() (seen []thread.Version) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	for name, version := range v.seen {
		if v.staged[name] == nil && !v.w.gate.InState(name) {
			if version.hash != "" {
				seen = append(seen, thread.Version{Path: name, Hash: version.hash})
			} else {
				seen = append(seen, thread.Version{Path: name, Size: version.size, Modified: version.modified})
			}
		}
	}
	slices.SortFunc(seen, func(a, b thread.Version) int { return strings.Compare(a.Path, b.Path) })
	return seen[:min(len(seen), maxSeen)]
}

// A replacement is a file that a change set would replace or remove.
type replacement struct {
	path    string
	current *node
	// since is the oldest content from which the thread's own writes lead to current.
	since *node
}

// CheckSeen returns a [*StaleError] if the view's change set replaces or removes
// a file that someone else has changed since the thread last saw it.
//
// The thread has seen a file's content if it read that content, or if its own
// writes lead there from content that it read or from no file. So an edit on top
// of someone else's change succeeds, but does not count as seeing that change.
// A file that the thread never read or wrote is not checked, and nor is one that
// this call read.
func (v *View) CheckSeen(ctx context.Context, set workspace.ChangeSet, log *thread.Log) error {
	open, err := v.blindReplacements(ctx, set)
	if len(open) == 0 || err != nil {
		return err
	}
	g := v.w.gate
	var stale []string
	for _, access := range log.Accesses() {
		if len(open) == 0 {
			break
		}
		for _, read := range access.Seen {
			key := g.fileKey(read.Path)
			if r := open[key]; r != nil {
				if same, err := v.wasRead(ctx, r, read); err != nil {
					return err
				} else if !same {
					stale = append(stale, r.path)
				}
				delete(open, key)
			}
		}
		if access.Set == nil {
			continue
		}
		for c, err := range Changes(ctx, v.w.blobs, *access.Set) {
			if err != nil {
				return err
			}
			key := g.fileKey(c.Path)
			switch r := open[key]; {
			case r == nil:
			case !sameContent(c.After, r.since):
				stale = append(stale, r.path)
				delete(open, key)
			case c.Before == nil || c.Before.Kind != fileKind:
				delete(open, key)
			default:
				r.since = c.Before
			}
		}
	}
	if len(stale) == 0 {
		return nil
	}
	slices.Sort(stale)
	return &StaleError{ConflictError{stale[:min(len(stale), maxConflicts)]}}
}

// blindReplacements returns, by [Gate.fileKey], the files outside state mounts
// whose content the set discards although the call did not read it.
func (v *View) blindReplacements(ctx context.Context, set workspace.ChangeSet) (map[string]*replacement, error) {
	found := map[string]*replacement{}
	v.mu.RLock()
	defer v.mu.RUnlock()
	for c, err := range Changes(ctx, v.w.blobs, set) {
		if err != nil {
			return nil, err
		}
		_, read := v.seen[c.Path]
		if !read && c.Before != nil && c.Before.Kind == fileKind && !sameContent(c.Before, c.After) && !v.w.gate.InState(c.Path) {
			found[v.w.gate.fileKey(c.Path)] = &replacement{c.Path, c.Before, c.Before}
		}
	}
	return found, nil
}

// wasRead reports whether a read saw the content that r starts from.
func (v *View) wasRead(ctx context.Context, r *replacement, read thread.Version) (bool, error) {
	switch {
	case read.Hash != "":
		return read.Hash == r.since.Hash || read.Hash == r.current.Hash, nil
	case r.since != r.current: // the thread's own write has replaced the time
		return read.Size == r.since.Size, nil
	}
	it, err := v.w.lstat(ctx, r.path)
	return version{size: read.Size, modified: read.Modified}.matches(it, r.current), err
}

// fileKey returns a key that is the same under every mount that shows a file.
func (g *Gate) fileKey(name string) string {
	key := g.mountOf(name).key(name)
	for other := range g.mountAliasNames(name) {
		key = min(key, g.mountOf(other).key(other))
	}
	return key
}
