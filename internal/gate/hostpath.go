package gate

import (
	"context"

	"github.com/paddock/paddock/internal/rules"
)

// Unalias returns the workspace path for a path below a disk mount's host
// folder or in a mount's mirror, which is where commands in a sandbox see it. It
// returns any other path as it is, and so it does if there is no sandbox or the
// workspace has something of its own at the host folder's path.
func (w *Workspace) Unalias(ctx context.Context, path string) string {
	g := w.gate
	path = g.unmirror(path)
	name, err := rules.Clean(path)
	if err != nil || g.sandbox.Load() == nil || g.mountOf(name).Path != "/" {
		return path
	}
	for _, info := range g.Mounts() {
		meant, ok := g.mountOf(info.Path).fromHost(name)
		if !ok {
			continue
		}
		folder := toSlashPath(info.HostDir)
		if at, it, err := w.View(DenyInterrupts).nearest(ctx, folder); err == nil && at != folder && it.isDir() {
			return meant
		}
	}
	return path
}

// unmirror returns the workspace path for a host path in a mirror, and any other path as it is.
func (g *Gate) unmirror(path string) string {
	if s := g.sandbox.Load(); s != nil && s.fromMirror != nil {
		for _, m := range g.mounts {
			if inside, ok := s.fromMirror(path, m.Path); ok {
				return inside
			}
		}
	}
	return path
}

// Unalias is [Workspace.Unalias].
func (v *View) Unalias(ctx context.Context, path string) string { return v.w.Unalias(ctx, path) }
