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
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/server/internal/catalog"
	"github.com/paddock/paddock/server/internal/wire"
	"github.com/paddock/paddock/workspace"
)

// A shelf is a namespace of the store whose items are the files of a store
// mount, so that they go through the gate. If it is mounted in several places,
// what any of them denies is denied.
type shelf struct {
	labels []string
	places []place
}

type place struct {
	agent *paddock.Agent
	mount string
}

func (s *Server) shelves() (shelves []*shelf) {
	for _, agent := range s.cfg.Agents {
		for _, mount := range agent.Info().Mounts {
			if mount.Kind != "store" {
				continue
			}
			labels := strings.Split(mount.Namespace, ".")
			at := slices.IndexFunc(shelves, func(other *shelf) bool { return slices.Equal(other.labels, labels) })
			if at < 0 {
				at, shelves = len(shelves), append(shelves, &shelf{labels: labels})
			}
			shelves[at].places = append(shelves[at].places, place{agent, mount.Path})
		}
	}
	return shelves
}

// shelf returns nil for a namespace of plain items.
func (s *Server) shelf(labels []string) *shelf {
	for _, shelf := range s.shelves() {
		if slices.Equal(shelf.labels, labels) {
			return shelf
		}
	}
	return nil
}

// path returns where an item is in the workspace. It is empty if another mount covers that.
func (p place) path(key string) string {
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
func (sh *shelf) cleanKey(key string) (string, error) {
	clean, err := rules.Clean("/" + strings.TrimPrefix(key, "/"))
	if err != nil || clean == "/" || sh.places[0].path(clean) == "" {
		return "", wire.Invalid("the keys of this namespace are the paths of files within its mount, such as /AGENTS.md")
	}
	return clean, nil
}

// A shelfView is a shelf as one user may see it: a workspace for each place.
type shelfView struct {
	*shelf
	windows []*paddock.Workspace
}

func (sh *shelf) open(c *call) (*shelfView, error) {
	view := &shelfView{shelf: sh}
	for _, place := range sh.places {
		window, err := place.agent.Workspace(c.ctx, "", c.user.Name)
		if err != nil {
			view.close()
			return nil, err
		}
		view.windows = append(view.windows, window)
	}
	return view, nil
}

func (v *shelfView) close() {
	for _, window := range v.windows {
		_ = window.Close() // it has only read
	}
}

// checkOthers applies the rules of all places but the first, whose gate does the work.
func (v *shelfView) checkOthers(ctx context.Context, op policy.Op, key string) error {
	for i, place := range v.places[1:] {
		if at := place.path(key); at != "" {
			if verdict, err := v.windows[i+1].Explain(ctx, op, at); err != nil {
				return err
			} else if verdict.Mode == policy.Deny {
				return &paddock.DeniedError{Verdict: verdict}
			}
		}
	}
	return nil
}

// read returns a file as an item, without its content if it is larger than limit.
func (v *shelfView) read(ctx context.Context, key string, limit int64) (item catalog.Item, err error) {
	if err := v.checkOthers(ctx, policy.Read, key); err != nil {
		return item, err
	}
	entry, err := v.windows[0].Stat(ctx, v.places[0].path(key))
	switch {
	case err != nil:
		return item, err
	case entry.Kind != workspace.File:
		return item, fs.ErrNotExist
	}
	file := wire.NewFile(entry.Size, entry.Modified, entry.Modified)
	if entry.Size <= limit {
		content, err := wire.ReadAll(v.windows[0].Open(ctx, entry.Path))
		if err != nil {
			return item, err
		}
		file = file.With(content)
	}
	return catalog.Item{Address: catalog.Address{Namespace: v.labels, Key: key}, Value: wire.JSON(file), Created: file.Created, Updated: file.Modified}, nil
}

func (sh *shelf) item(c *call, key string) (item catalog.Item, err error) {
	if key, err = sh.cleanKey(key); err != nil {
		return item, err
	}
	view, err := sh.open(c)
	if err != nil {
		return item, err
	}
	defer view.close()
	return view.read(c.ctx, key, c.limits.Body)
}

// items yields the files that the user may read, in the order of their paths.
func (sh *shelf) items(c *call) iter.Seq2[catalog.Item, error] {
	return func(yield func(catalog.Item, error) bool) {
		view, err := sh.open(c)
		if err != nil {
			yield(catalog.Item{}, err)
			return
		}
		defer view.close()
		view.walk(c.ctx, "/", yield)
	}
}

func (v *shelfView) walk(ctx context.Context, dir string, yield func(catalog.Item, error) bool) (more bool) {
	hidden := func(err error) bool { return errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) }
	entries, err := v.windows[0].List(ctx, v.places[0].path(dir))
	if err != nil {
		return hidden(err) || yield(catalog.Item{}, err)
	}
	for _, entry := range entries {
		switch key := path.Join(dir, entry.Name); {
		case v.places[0].path(key) == "":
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

// writeShelf saves a file, or deletes it for a nil content. Every write belongs
// to a thread, so it gets one of its own, of which only the audit chain stays.
func (s *Server) writeShelf(c *call, sh *shelf, key string, content []byte) (err error) {
	if key, err = sh.cleanKey(key); err != nil {
		return err
	}
	view, err := sh.open(c)
	if err != nil {
		return err
	}
	defer view.close()
	if err := view.checkOthers(c.ctx, policy.Write, key); err != nil {
		return err
	}
	place := sh.places[0]
	if entry, err := view.windows[0].Stat(c.ctx, place.path(key)); err == nil && entry.Kind == workspace.Dir {
		return wire.Invalid("%s is a folder, and an item is one file", key)
	}
	thread := "store-" + uuid.NewString()
	_, err = place.agent.Update(c.ctx, paddock.Update{Thread: thread, User: c.user.Name, Files: map[string][]byte{place.path(key): content}})
	if passing(err) {
		return err // the thread stays, since it may hold a write that is still to be completed
	}
	if dropErr := place.agent.DeleteThread(context.WithoutCancel(c.ctx), thread); dropErr != nil && !errors.Is(dropErr, paddock.ErrNotFound) {
		s.cfg.Logger.Warn("deleting the thread of a store write failed", "thread", thread, "error", dropErr)
	}
	return err
}
