package shell

import (
	"context"
	"path"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/policy"
)

// addScratch shows the scratch files of earlier commands with the same cache key.
// The files are stored next to the cache, so commands can reach them only through
// the overlay. Only disk mounts keep scratch files, because other mounts may
// differ between threads.
func (n *session) addScratch() (err error) {
	if n.cache == "" || n.scratch == nil {
		return nil
	}
	covers := func(p string) bool { return n.scratchAbove(p) != "" }
	for i, m := range n.mounts {
		if m.HostDir == "" || m.ReadOnly {
			continue
		}
		layer, dir := n.sandbox.LayerOf(m.Path), filepath.Join(filepath.Dir(n.cache), "scratch", strconv.Itoa(i))
		if n.kept[layer], err = layer.AddScratch(dir, covers); err != nil {
			return err
		}
	}
	return nil
}

// saveScratch saves the command's scratch space, and tells the model which paths
// changed. If saving fails, the command's other changes are still kept.
func (n *session) saveScratch(changed map[string]bool) {
	var failed bool
	for _, scratch := range n.kept {
		failed = scratch.Save() != nil || failed
	}
	var kept, lost []string
	for p, keepable := range changed {
		if keepable && !failed {
			kept = append(kept, p)
		} else {
			lost = append(lost, p)
		}
	}
	if len(kept) > 0 {
		n.notes = append(n.notes, "Changes in scratch space are kept for later commands only, and the file tools do not see them: "+summary(kept))
	}
	if len(lost) > 0 {
		n.notes = append(n.notes, "Changes in scratch space were not kept: "+summary(lost))
	}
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
func (n *session) isDeniedTemp(ctx context.Context, p string) bool {
	if !executor.Within(p, "/tmp") || !slices.Contains(n.layout.Made, "/tmp") {
		return false
	}
	verdict, err := n.view.Untracked().Judge(ctx, policy.Write, p)
	return err == nil && verdict.Mode == policy.Deny
}
