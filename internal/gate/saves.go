package gate

import (
	"context"

	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/workspace"
)

// SeenInState is like [View.Seen] for those of the saved files that are on state mounts.
func (v *View) SeenInState(saves map[string]thread.Save) (seen []thread.Version) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	for name := range saves {
		if version, read := v.seen[name]; read && v.stagedAt(name) == nil && v.w.gate.InState(name) {
			seen = append(seen, thread.Version{Path: name, Hash: version.hash, Size: version.size})
		}
	}
	return seen
}

// CheckSaves returns a [*StaleError] if the view's change set replaces or removes one
// of the saved files, and the call has not read it.
func (v *View) CheckSaves(ctx context.Context, set workspace.ChangeSet, saves map[string]thread.Save) error {
	v.mu.RLock()
	defer v.mu.RUnlock()
	blind, err := changesExcept(ctx, v.w.blobs, set, func(c workspace.Change) bool {
		save, saved := saves[c.Path]
		_, read := v.seen[c.Path]
		return !saved || read || c.Before == nil || c.Before.Hash != save.Hash || sameContent(c.Before, c.After)
	})
	if len(blind) == 0 || err != nil {
		return err
	}
	stale := new(StaleError)
	for _, c := range blind[:min(len(blind), maxConflicts)] {
		stale.Paths = append(stale.Paths, c.Path)
	}
	return stale
}
