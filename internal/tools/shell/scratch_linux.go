package shell

import (
	"context"
	"path"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/paddock/paddock/internal/executor/namespaces"
	"github.com/paddock/paddock/policy"
)

// addScratch shows what the audience's earlier commands left in scratch space.
// That lies beside their cache, where they cannot reach it but through the
// overlay. Only disks have it, since other mounts may differ from thread to thread.
func (n *session) addScratch() (err error) {
	if n.cache == "" || n.scratch == nil {
		return nil
	}
	covers := func(p string) bool { return n.scratchAbove(p) != "" }
	for i, m := range n.mounts {
		if m.HostDir == "" || m.ReadOnly {
			continue
		}
		layer, dir := n.jail.LayerOf(m.Path), filepath.Join(filepath.Dir(n.cache), "scratch", strconv.Itoa(i))
		if n.kept[layer], err = layer.AddScratch(dir, covers); err != nil {
			return err
		}
	}
	return nil
}

// saveScratch keeps the command's scratch space, and tells the model of the
// paths that changed. A failure does not cost the command its other changes.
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

// isSpareTemp reports whether p lies in a /tmp that the rules would refuse.
// Programs take /tmp for granted, so writing there is no fault.
func (n *session) isSpareTemp(ctx context.Context, p string) bool {
	if !namespaces.Within(p, "/tmp") || !slices.Contains(n.layout.Made, "/tmp") {
		return false
	}
	verdict, err := n.view.Untracked().Judge(ctx, policy.Write, p)
	return err == nil && verdict.Mode == policy.Deny
}
