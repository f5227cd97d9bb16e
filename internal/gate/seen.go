package gate

import (
	"context"
	"fmt"
	"iter"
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
		if v.stagedAt(name) == nil && !v.w.gate.InState(name) {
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

// CheckSeen returns a [*StaleError] if the view's change set replaces or removes
// a file that someone else has changed since the thread last saw it.
//
// [thread.Log.Unseen] says what the thread has seen. An edit on top of someone
// else's change succeeds, but does not count as seeing that change. A file that the
// thread never read or wrote is not checked, and nor is one that this call read.
func (v *View) CheckSeen(ctx context.Context, set workspace.ChangeSet, log *thread.Log) error {
	v.mu.RLock()
	blind, err := changesExcept(ctx, v.w.blobs, set, func(c workspace.Change) bool {
		_, read := v.seen[c.Path]
		return read || c.Before == nil || c.Before.Kind != fileKind || sameContent(c.Before, c.After) || v.w.gate.InState(c.Path)
	})
	v.mu.RUnlock()
	if len(blind) == 0 || err != nil {
		return err
	}
	stale, err := log.Unseen(blind, v.w.ThreadFiles(ctx))
	if len(stale) == 0 || err != nil {
		return err
	}
	return &StaleError{ConflictError{stale[:min(len(stale), maxConflicts)]}}
}

// ThreadFiles returns what a thread's log needs to index the files that it has seen.
func (w *Workspace) ThreadFiles(ctx context.Context) thread.Files { return threadFiles{ctx, w.files} }

type threadFiles struct {
	ctx context.Context
	*files
}

func (f threadFiles) Key(name string) string { return f.gate.fileKey(name) }

func (f threadFiles) Changes(set workspace.ChangeSet) iter.Seq2[workspace.Change, error] {
	return Changes(f.ctx, f.blobs, set)
}

func (f threadFiles) IsUnchanged(c workspace.Change, read thread.Version) (bool, error) {
	it, err := f.lstat(f.ctx, c.Path)
	return version{size: read.Size, modified: read.Modified}.matches(it, c.Before), err
}

// KeyLayout returns a text that differs between two gates if their keys for a file may.
func (g *Gate) KeyLayout() string {
	var layout strings.Builder
	for _, m := range g.mounts {
		fmt.Fprintf(&layout, "%q %t", m.Path, m.ignoresCase)
		for _, alias := range m.aliases {
			fmt.Fprintf(&layout, " %q=%q", alias.here, alias.there)
		}
		layout.WriteString("\n")
	}
	return layout.String()
}

// fileKey returns a key that is the same under every mount that shows a file.
func (g *Gate) fileKey(name string) string {
	key := g.mountOf(name).key(name)
	for other := range g.mountAliasNames(name) {
		key = min(key, g.mountOf(other).key(other))
	}
	return key
}
