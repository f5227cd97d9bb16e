package gate

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/paddock/paddock/internal/rules"
)

const ruleUnreadable = "built-in default (a command replaced a file that it could not read, and may have meant to add to it)"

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
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %#v", v.w.session.User, v.w.digest(), hidden, v.w.gate.Mounts()))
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

// StageWritten is [View.Stage] for a file that a command wrote. Unreadable files
// were hidden from the command, so replacing one needs approval.
func (v *View) StageWritten(ctx context.Context, path string, mode fs.FileMode, content io.Reader) error {
	name, err := rules.CleanExact(path)
	if err != nil {
		return err
	}
	if err := v.Stage(ctx, name, mode, content); err != nil {
		return err
	}
	v.mu.RLock()
	d := v.staged[name]
	v.mu.RUnlock()
	if d == nil || d.before == nil || isDir(d.before) {
		return nil
	}
	it, err := v.w.lstat(ctx, name)
	if err == nil && !v.readable(resolvedPath{item: it, requested: name, path: name}) {
		v.holdBlindWrite(name)
	}
	return err
}

func (v *View) holdBlindWrite(name string) {
	v.writing.Lock()
	defer v.writing.Unlock()
	v.mu.Lock()
	defer v.mu.Unlock()
	if d := v.staged[name]; d != nil {
		d.verdict, d.blind = stricter(d.verdict, needsApproval(name, ruleUnreadable)), true
	}
}
