package paddock

import (
	"context"
	"iter"
	"time"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/workspace"
)

// A MemoryVersion is one state of a file in [Config.Memory].
type MemoryVersion struct {
	Version int64     `json:"version"` // counts from 1
	Time    time.Time `json:"time"`
	// User and Thread are empty for an edit that was made outside Paddock, and Time
	// is then when Paddock noticed it. The thread may have been deleted since.
	User   string `json:"user"`
	Thread string `json:"thread_id"`
	// Change leads from the previous version to this one. [Workspace.Diff] shows it.
	Change workspace.Change `json:"-"`
}

// MemoryLog yields the versions of a file in [Config.Memory], newest first. If before
// is not zero, it yields only the versions with a lower number. On a mount that keeps
// users apart, the file is user's. MemoryLog fails with a [DeniedError] if the rules
// deny reading the file, or name approvers for that.
func (a *Agent) MemoryLog(ctx context.Context, path, user string, before int64) iter.Seq2[MemoryVersion, error] {
	const pageSize = 100
	node := func(v storage.MemoryVersion) *workspace.Node {
		if v.Hash == "" {
			return nil
		}
		return &workspace.Node{Kind: workspace.File, Size: v.Size, Hash: v.Hash}
	}
	return func(yield func(MemoryVersion, error) bool) {
		for before := before; ; {
			// The extra version is what the last of the page replaced.
			page, err := a.engine.MemoryVersions(ctx, path, user, before, pageSize+1)
			if err != nil {
				yield(MemoryVersion{}, publicError(err))
				return
			}
			for i, v := range page[:min(len(page), pageSize)] {
				change := workspace.Change{Path: path, After: node(v)}
				if before = v.Version; i+1 < len(page) {
					change.Before = node(page[i+1])
				}
				if !yield(MemoryVersion{v.Version, v.Time, v.User, v.Thread, change}, nil) {
					return
				}
			}
			if len(page) <= pageSize {
				return
			}
		}
	}
}

// RestoreMemory gives a file in [Config.Memory] the content of one of its versions, as
// a new version. It is user's own save, judged and audited as by [Agent.Update]. It
// reports false if the file already had that content.
func (a *Agent) RestoreMemory(ctx context.Context, path, user string, version int64) (changed bool, err error) {
	changed, err = a.engine.RestoreMemory(ctx, path, user, version)
	return changed, publicError(err)
}
