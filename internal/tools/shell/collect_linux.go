package shell

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/namespaces"
	"github.com/paddock/paddock/internal/gate"
)

// collect records the command's changes in the gate's view.
func (n *session) collect(ctx context.Context) error {
	var special []string
	scratch := map[string]bool{}   // whether each is kept, by its topmost path
	written := map[string]string{} // host path → workspace path, where mounts share a folder
	for i, layer := range n.sandbox.Layers() {
		m := n.shown[i]
		shared := n.sharesFolder(m)
		err := layer.Changes(func(c namespaces.Change) error {
			if err := context.Cause(ctx); err != nil {
				return err
			}
			if top := n.scratchAbove(c.Path); top != "" {
				scratch[top] = n.kept[layer] != nil
				return nil
			}
			if n.isDeniedTemp(ctx, c.Path) {
				scratch["/tmp"] = false
				return nil
			}
			if c.Mode.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
				special = append(special, c.Path)
				return nil
			}
			if m.HostDir != "" && n.conflicts(layer, c) {
				return fmt.Errorf("conflict: %s was changed by someone else while the command ran", c.Path)
			}
			if shared && !c.Mode.IsDir() {
				if other, ok := written[layer.Real(c.Path)]; ok && other != c.Path {
					return fmt.Errorf("conflict: the command changed one file under two names, %s and %s", other, c.Path)
				}
				written[layer.Real(c.Path)] = c.Path
			}
			return n.recordChange(ctx, c)
		})
		if err != nil {
			return err
		}
	}
	n.saveScratch(scratch)
	if len(special) > 0 {
		n.notes = append(n.notes, "Pipes and sockets were not kept: "+summary(special))
	}
	return nil
}

func (n *session) recordChange(ctx context.Context, c namespaces.Change) error {
	if c.Removed {
		return n.view.StageRemove(ctx, c.Path)
	}
	if c.Mode.IsDir() {
		return n.view.StageWritten(ctx, c.Path, c.Mode, nil)
	}
	file, err := c.Open()
	if err != nil {
		return err
	}
	defer file.Close()
	var content io.Reader = file
	if index := n.indexes[c.Path]; index != nil {
		var holdBy string
		if content, holdBy, err = index.unmask(c.Path, file); err != nil {
			return err
		} else if holdBy != "" {
			defer n.view.Hold(c.Path, holdBy)
		}
	}
	return n.view.StageWritten(ctx, c.Path, c.Mode, content)
}

// conflicts reports whether someone else changed the file on disk while the
// command ran.
func (n *session) conflicts(layer *namespaces.Layer, c namespaces.Change) bool {
	switch {
	case c.Before != nil:
		return (c.Removed || !c.Before.IsDir()) && n.changedSinceStart(c.Before)
	case c.Mode.IsDir() || !c.Copied():
		return false
	}
	// The file was copied up, but the original is not there. Either the command moved
	// the file here, or someone else deleted the original. Only a deletion by someone
	// else changes the real directory.
	dir, err := os.Stat(layer.Real(path.Dir(c.Path)))
	return err == nil && n.changedSinceStart(dir)
}

func (n *session) changedSinceStart(info fs.FileInfo) bool {
	return namespaces.ChangeTime(info).After(n.began)
}

func (s *confined) sharesFolder(m gate.MountInfo) bool {
	return m.HostDir != "" && slices.ContainsFunc(s.mounts, func(other gate.MountInfo) bool {
		return other != m && other.HostDir != "" && (executor.Within(m.HostDir, other.HostDir) || executor.Within(other.HostDir, m.HostDir))
	})
}
