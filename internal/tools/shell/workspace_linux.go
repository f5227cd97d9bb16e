package shell

import (
	"context"

	"github.com/paddock/paddock/internal/executor"
)

// describeWorkspace tells the session what to mirror, as the mounts are now.
func (n *invocation) describeWorkspace(ctx context.Context) error {
	sources, err := n.watcher.Sources(ctx, n.view, &n.session.cursor)
	if err != nil {
		return err
	}
	n.workspace = executor.Workspace{Files: n.gitFiles, Progress: n.showProgress}
	n.sources = map[string]*gitSource{}
	for _, source := range sources {
		n.sources[source.Path] = &gitSource{Source: source, state: &n.session.git}
		n.workspace.Mounts = append(n.workspace.Mounts, executor.Mount{
			Path: source.Path, HostDir: source.HostDir, Source: n.sources[source.Path],
			// The root is writable even if its mount is read-only, so that /tmp works.
			// The gate drops those writes.
			Writable: !source.ReadOnly || source.Path == "/",
		})
	}
	return nil
}
