//go:build unix

package shell

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/mirror"
	"github.com/paddock/paddock/internal/gate"
)

// A collector stages in a call's view what commands did to the mirrors.
type collector struct {
	*invocation
	ctx  context.Context
	git  *gate.GitCollector
	size int64
	// written maps a host path to the workspace path that was written, where mounts share a folder.
	written map[string]string
	// These hold paths for the notes. Those in scratch space are its topmost ones.
	special, keptScratch, lostScratch map[string]bool
	strays                            strays
	deletes                           bool // a removal was staged
}

func (n *invocation) collect(ctx context.Context) error {
	c := &collector{
		invocation: n, ctx: ctx, written: map[string]string{}, strays: newStrays(),
		special: map[string]bool{}, keptScratch: map[string]bool{}, lostScratch: map[string]bool{},
	}
	c.git = n.session.git.Collect(n.view, n.session.MirrorOf, n.session.Busy())
	defer c.git.Close()
	if err := n.session.Changes(ctx, n.workspace, c.change); err != nil {
		return err
	}
	c.refuseHalfMoves()
	untouched, err := n.view.SettleTouches(ctx)
	if err != nil {
		return err
	}
	if len(untouched) > 0 {
		c.notes = append(c.notes, "These files have the same content and cannot be written freely, so they keep their old times: "+summary(untouched))
	}
	denied, err := c.git.Finish(ctx)
	if err != nil {
		return err
	}
	for _, dir := range denied {
		c.notes = append(c.notes, "The rules deny writes in "+dir+", so git commands that change the repository have no effect. "+
			"To allow git, the operator can remove the rule that denies them: git's configuration and hooks would still wait for approval")
	}
	c.note("Changes in scratch space are kept for later commands and the file tools, and never reach the real files", c.keptScratch)
	c.note("Changes in scratch space were not kept", c.lostScratch)
	c.note("Pipes and sockets were not kept", c.special)
	leaks := n.session.Leaks()
	c.note("These files named the sandbox's copy of a folder, and now name the real one, which commands cannot open. Prefer relative paths", c.outsideGit(leaks.Restored))
	c.note("These binary or very large files hold the path of the sandbox's copy of a folder, which means nothing outside it", c.outsideGit(leaks.Left))
	return nil
}

func (c *collector) outsideGit(paths []string) map[string]bool {
	outside := map[string]bool{}
	for _, p := range paths {
		if c.git.Folder(p) == "" {
			outside[p] = true
		}
	}
	return outside
}

func (c *collector) note(text string, paths map[string]bool) {
	if len(paths) > 0 {
		c.notes = append(c.notes, text+": "+summary(slices.Collect(maps.Keys(paths))))
	}
}

func (c *collector) change(m executor.Mount, change mirror.Change) (mirror.Disposition, error) {
	// Sparse and linked files count in full, as they do in the store.
	c.size += change.Size
	if err := c.limits().Check(executor.Limits{WriteBytes: c.size}); err != nil {
		return mirror.Drop, err
	}
	if c.git.Waits(change.Path) {
		return mirror.Later, nil
	}
	top := c.scratchAbove(change.Path)
	// A branch may have the name of a scratch folder, so only the git folder's own path counts.
	if folder := c.git.Folder(change.Path); folder != "" && c.scratchAbove(folder) == "" {
		if err := c.checkObject(folder, change); err != nil {
			return mirror.Drop, err
		}
		if disposition, taken, err := c.git.Take(c.ctx, folder, change); taken {
			return disposition, err
		}
		top = ""
	}
	if top != "" {
		c.git.InScratch(change.Path)
	}
	if top != "" {
		c.addStray(m, change, top)
	}
	switch {
	case top != "" && c.caches != nil && m.HostDir != "":
		c.keptScratch[top] = true
		return mirror.Scratch, nil
	case top != "":
		return c.drop(c.lostScratch, top), nil
	case c.isDeniedTemp(c.ctx, change.Path):
		c.addStray(m, change, "/tmp")
		return c.drop(c.lostScratch, "/tmp"), nil
	case !change.Removed && change.Mode.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0:
		return c.drop(c.special, change.Path), nil
	}
	if !change.Mode.IsDir() && c.sharesFolder(m) {
		host := executor.Rebase(change.Path, m.Path, m.HostDir)
		if other, ok := c.written[host]; ok && other != change.Path {
			return mirror.Drop, fmt.Errorf("conflict: the command changed one file under two names, %s and %s", other, change.Path)
		}
		c.written[host] = change.Path
	}
	return mirror.Staged, c.stage(m, change)
}

// drop discards a change and lists it for a note, unless a running job may still need it.
func (c *collector) drop(list map[string]bool, path string) mirror.Disposition {
	if c.session.Busy() {
		return mirror.Later
	}
	list[path] = true
	return mirror.Drop
}

func (c *collector) stage(m executor.Mount, change mirror.Change) (err error) {
	if change.Removed {
		c.deletes = true
		return c.view.StageRemove(c.ctx, change.Path)
	}
	w := gate.Written{Mode: change.Mode, From: change.From, Modified: change.Modified, Dated: change.Dated}
	if !change.Mode.IsDir() {
		if w.Content, err = change.Open(); err != nil {
			return err
		}
		w.Extended = change.Extended()
	}
	if change.Mode.IsRegular() && m.HostDir != "" && isGitPointer(change.Path) {
		if w.Content, err = c.hostPointer(w.Content); err != nil {
			return err
		}
	}
	return c.view.StageWritten(c.ctx, change.Path, w)
}

func (s *confined) sharesFolder(m executor.Mount) bool {
	for _, other := range s.mounts {
		if m.HostDir != "" && other.HostDir != "" && other.Path != m.Path &&
			(executor.Within(m.HostDir, other.HostDir) || executor.Within(other.HostDir, m.HostDir)) {
			return true
		}
	}
	return false
}
