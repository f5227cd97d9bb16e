package server

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/server/internal/catalog"
	"github.com/paddock/paddock/server/internal/wire"
	"github.com/paddock/paddock/workspace"
)

// A mountedNamespace is a store namespace that an agent has mounted. Its items are the
// mount's files, so access to them goes through the gate. If the namespace is mounted in
// several places, access is denied if any of them denies it.
type mountedNamespace struct {
	labels []string
	points []mountPoint
}

type mountPoint struct {
	agent *paddock.Agent
	mount string
}

func (s *Server) mountedNamespaces() (all []*mountedNamespace) {
	for _, agent := range s.cfg.Agents {
		for _, mount := range agent.Info().Mounts {
			if mount.Kind != "store" {
				continue
			}
			labels := strings.Split(mount.Namespace, ".")
			at := slices.IndexFunc(all, func(other *mountedNamespace) bool { return slices.Equal(other.labels, labels) })
			if at < 0 {
				at, all = len(all), append(all, &mountedNamespace{labels: labels})
			}
			all[at].points = append(all[at].points, mountPoint{agent, mount.Path})
		}
	}
	return all
}

// findMounted returns the mounted namespace with the given labels, or nil if no agent mounts it.
func (s *Server) findMounted(labels []string) *mountedNamespace {
	for _, ns := range s.mountedNamespaces() {
		if slices.Equal(ns.labels, labels) {
			return ns
		}
	}
	return nil
}

// path returns an item's path in the workspace, or "" if another mount covers that path.
func (p mountPoint) path(key string) string {
	at := path.Join(p.mount, key)
	covered := slices.ContainsFunc(p.agent.Info().Mounts, func(other paddock.MountInfo) bool {
		return len(other.Path) > len(p.mount) && strings.HasPrefix(at+"/", other.Path+"/")
	})
	if covered {
		return ""
	}
	return at
}

// cleanKey returns a key as the path of a file from the mount's root.
func (ns *mountedNamespace) cleanKey(key string) (string, error) {
	clean, err := rules.Clean("/" + strings.TrimPrefix(key, "/"))
	if err != nil || clean == "/" || ns.points[0].path(clean) == "" {
		return "", wire.Invalid("the keys of this namespace are the paths of files within its mount, such as /AGENTS.md")
	}
	return clean, nil
}

// A namespaceView is a mounted namespace as one user may see it. It has a workspace for
// each mount point.
type namespaceView struct {
	*mountedNamespace
	workspaces []*paddock.Workspace
}

func (ns *mountedNamespace) open(c *call) (*namespaceView, error) {
	view := &namespaceView{mountedNamespace: ns}
	for _, point := range ns.points {
		files, err := point.agent.Workspace(c.ctx, "", c.user.Name)
		if err != nil {
			view.close()
			return nil, err
		}
		view.workspaces = append(view.workspaces, files)
	}
	return view, nil
}

func (v *namespaceView) close() {
	for _, files := range v.workspaces {
		_ = files.Close() // nothing was written
	}
}

// checkOthers applies the rules of every mount point except the first. The operation
// itself goes through the first one's gate.
func (v *namespaceView) checkOthers(ctx context.Context, op policy.Op, key string) error {
	for i, point := range v.points[1:] {
		if at := point.path(key); at != "" {
			if err := v.workspaces[i+1].CheckDirect(ctx, op, at); err != nil {
				return err
			}
		}
	}
	return nil
}

// read returns a file as an item, without its content if it is larger than limit.
func (v *namespaceView) read(ctx context.Context, key string, limit int64) (item catalog.Item, err error) {
	if err := v.checkOthers(ctx, policy.Read, key); err != nil {
		return item, err
	}
	entry, err := v.workspaces[0].Stat(ctx, v.points[0].path(key))
	switch {
	case err != nil:
		return item, err
	case entry.Kind != workspace.File:
		return item, fs.ErrNotExist
	}
	file := wire.NewFile(entry.Size, entry.Modified, entry.Modified)
	if entry.Size <= limit {
		content, err := wire.ReadAll(v.workspaces[0].Open(ctx, entry.Path))
		if err != nil {
			return item, err
		}
		file = file.With(content)
	}
	return catalog.Item{Address: catalog.Address{Namespace: v.labels, Key: key}, Value: wire.JSON(file), Created: file.Created, Updated: file.Modified}, nil
}

func (ns *mountedNamespace) item(c *call, key string) (item catalog.Item, err error) {
	if key, err = ns.cleanKey(key); err != nil {
		return item, err
	}
	view, err := ns.open(c)
	if err != nil {
		return item, err
	}
	defer view.close()
	return view.read(c.ctx, key, c.limits.Body)
}

// items yields the files that the user may read, in the order of their paths.
func (ns *mountedNamespace) items(c *call) iter.Seq2[catalog.Item, error] {
	return func(yield func(catalog.Item, error) bool) {
		view, err := ns.open(c)
		if err != nil {
			yield(catalog.Item{}, err)
			return
		}
		defer view.close()
		view.walk(c.ctx, "/", yield)
	}
}

func (v *namespaceView) walk(ctx context.Context, dir string, yield func(catalog.Item, error) bool) (more bool) {
	hidden := func(err error) bool { return errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) }
	entries, err := v.workspaces[0].List(ctx, v.points[0].path(dir))
	if err != nil {
		return hidden(err) || yield(catalog.Item{}, err)
	}
	for _, entry := range entries {
		switch key := path.Join(dir, entry.Name); {
		case v.points[0].path(key) == "":
		case entry.Kind == workspace.Dir:
			if !v.walk(ctx, key, yield) {
				return false
			}
		case entry.Kind == workspace.File:
			if item, err := v.read(ctx, key, wire.MaxFileContent); !hidden(err) && !yield(item, err) {
				return false
			}
		}
	}
	return true
}

// writeMounted saves a file, or deletes it if content is nil. Every write must belong to a
// thread, so writeMounted creates a thread and then deletes it, leaving only its audit
// records.
func (s *Server) writeMounted(c *call, ns *mountedNamespace, key string, content []byte) (err error) {
	if key, err = ns.cleanKey(key); err != nil {
		return err
	}
	view, err := ns.open(c)
	if err != nil {
		return err
	}
	defer view.close()
	if err := view.checkOthers(c.ctx, policy.Write, key); err != nil {
		return err
	}
	point := ns.points[0]
	if entry, err := view.workspaces[0].Stat(c.ctx, point.path(key)); err == nil && entry.Kind == workspace.Dir {
		return wire.Invalid("%s is a folder, and an item is one file", key)
	}
	thread := "store-" + uuid.NewString()
	_, err = point.agent.Update(c.ctx, paddock.Update{Thread: thread, User: c.user.Name, Files: map[string][]byte{point.path(key): content}})
	if transient(err) {
		return err // the thread stays, since it may hold a write that is still to be completed
	}
	if dropErr := point.agent.DeleteThread(storage.WithCause(context.WithoutCancel(c.ctx), storage.Unused), thread); dropErr != nil && !errors.Is(dropErr, paddock.ErrNotFound) {
		s.cfg.Logger.Warn("deleting the thread of a store write failed", "thread", thread, "error", dropErr)
	}
	return err
}
