//go:build unix

package shell

import (
	"context"
	"io/fs"
	"path"
	"slices"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/policy"
)

// shareWithFileTools lets the file tools read scratch files, and accept the paths that commands see.
func (s *confined) shareWithFileTools(g *gate.Gate) error {
	var fromMirror func(path, mount string) (string, bool)
	if s.inPlace {
		fromMirror = executor.FromMirror
	}
	if s.caches == nil {
		return g.SetSandbox(nil, nil, fromMirror)
	}
	return g.SetSandbox(s.cfg.Scratch, s.caches.findMirror, fromMirror)
}

// scratchAbove returns the topmost scratch path that p lies in, or "".
func (s *confined) scratchAbove(p string) (top string) {
	for ; s.scratch != nil && p != "/"; p = path.Dir(p) {
		if s.scratch(p) {
			top = p
		}
	}
	return top
}

// isDeniedTemp reports whether p is in the /tmp that the sandbox created and the
// rules deny writing to p. Programs expect /tmp to be writable, so such a write is
// discarded and is not an error.
func (n *invocation) isDeniedTemp(ctx context.Context, p string) bool {
	if !executor.Within(p, "/tmp") || !slices.Contains(n.session.Layout().Points, executor.Point{Path: "/tmp", Mode: fs.ModeDir, Optional: true}) {
		return false
	}
	verdict, err := n.view.Untracked().Judge(ctx, policy.Write, p)
	return err == nil && verdict.Mode == policy.Deny
}
