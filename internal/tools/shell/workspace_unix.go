//go:build unix

package shell

import (
	"context"
	"maps"
	"slices"

	"github.com/paddock/paddock/internal/executor"
)

// describeWorkspace tells the session what to mirror, as the mounts are now.
func (n *invocation) describeWorkspace(ctx context.Context) error {
	sources, err := n.watcher.Sources(ctx, n.view, &n.session.cursor)
	if err != nil {
		return err
	}
	borrowed, err := n.session.git.Refresh(ctx, sources, n.session.Busy())
	if err != nil {
		return err
	}
	files := func(layout executor.Layout) []executor.File {
		return slices.Concat(n.gitFiles(layout), n.session.proxy.files(layout.Files), n.trustFiles)
	}
	n.workspace = executor.Workspace{Files: files, Progress: n.showProgress}
	for _, target := range slices.Sorted(maps.Keys(borrowed)) {
		n.workspace.Extra = append(n.workspace.Extra, executor.Bind{Target: target, Source: borrowed[target]})
	}
	for _, source := range sources {
		n.workspace.Mounts = append(n.workspace.Mounts, executor.Mount{
			Path: source.Path, HostDir: source.HostDir, Source: n.session.git.Wrap(source),
			// The root is writable even if its mount is read-only, so that /tmp works.
			// The gate drops those writes.
			Writable: !source.ReadOnly || source.Path == "/",
		})
	}
	return nil
}
