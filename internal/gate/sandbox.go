package gate

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
)

// GuardedHostPaths returns the configuration's Hidden and Protected paths, with links resolved.
func (g *Gate) GuardedHostPaths() (hidden, protected []string) {
	for _, host := range g.index.guarded {
		if host.hidden {
			hidden = append(hidden, string(host.Folder))
		} else {
			protected = append(protected, string(host.Folder))
		}
	}
	return hidden, protected
}

// Mounts returns the mounts sorted by path, including the reserved folders. If a
// disk is mounted at the root, those would clutter it, so empty ones are left out.
func (v *View) Mounts(ctx context.Context) ([]MountInfo, error) {
	infos := v.w.gate.Mounts()
	for _, name := range []string{ResultsDir, HistoryDir} {
		if _, exists, err := v.overlayKind(ctx, name); err != nil {
			return nil, err
		} else if exists || !v.w.gate.mountOf("/").onDisk() {
			infos = append(infos, MountInfo{Path: name, Kind: "state", ReadOnly: true})
		}
	}
	slices.SortFunc(infos, func(a, b MountInfo) int { return comparePaths(a.Path, b.Path) })
	return infos, nil
}

// CacheKey returns a key that two views share only if they have the same user,
// mounts and rules.
func (v *View) CacheKey() string {
	hidden, _ := v.w.gate.GuardedHostPaths()
	digest := v.w.digest()
	if v.w.modeShowsMore() {
		digest += string(v.w.mode)
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %#v", v.w.session.User, digest, hidden, v.w.gate.Mounts()))
	return hex.EncodeToString(sum[:16])
}

func (w *Workspace) digest() (digest string) {
	for _, set := range w.rules {
		digest += set.Digest()
	}
	return digest
}

// Thread returns the id of the thread whose files the view holds.
func (v *View) Thread() string { return v.w.session.Thread }
