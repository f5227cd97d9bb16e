package s3

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/minio/minio-go/v7"
	"golang.org/x/sync/errgroup"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/backend/internal/fsname"
)

// listConcurrency limits the concurrent HEAD requests of one listing. A listing
// includes no metadata, so each file needs a request.
const listConcurrency = 32

// A tree is a bucket as one run sees it.
type tree struct {
	*bucket
	// seen maps a name to the ETag that a later change is conditional on, or to ""
	// if the object did not exist.
	seen sync.Map
	// changing prevents this tree's own changes from being mistaken for someone
	// else's.
	changing sync.RWMutex
}

func (t *tree) Stat(ctx context.Context, name string) (backend.Info, error) {
	t.changing.RLock()
	defer t.changing.RUnlock()
	found, err := t.find(ctx, name)
	if isMissing(err) {
		t.seen.Store(name, "")
	} else if err == nil && !found.Mode.IsDir() {
		// Keep an ETag that is already recorded: the caller must read the new content
		// before replacing it.
		t.seen.LoadOrStore(name, found.etag)
	}
	return found.Info, fsname.Error("stat", name, err)
}

func (t *tree) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	t.changing.RLock()
	defer t.changing.RUnlock()
	content, etag, err := t.open(ctx, name)
	if err == nil || isMissing(err) {
		t.seen.Store(name, etag)
	}
	return content, fsname.Error("open", name, err)
}

func (t *tree) open(ctx context.Context, name string) (content io.ReadCloser, etag string, err error) {
	if found, err := t.find(ctx, name); err != nil {
		return nil, "", err
	} else if found.Mode.IsDir() {
		return nil, "", syscall.EISDIR
	}
	content, info, _, err := t.client.GetObject(ctx, t.name, t.key(name), minio.GetObjectOptions{})
	return content, info.ETag, t.translateError(err)
}

func (t *tree) ReadDir(ctx context.Context, name string) ([]backend.Info, error) {
	infos, err := t.readDir(ctx, name)
	return infos, fsname.Error("list", name, err)
}

func (t *tree) readDir(ctx context.Context, dir string) ([]backend.Info, error) {
	if err := t.checkDir(ctx, dir); err != nil {
		return nil, err
	}
	isDir := make(map[string]bool)
	for entry, err := range t.list(ctx, dir, 1000) {
		if err != nil {
			return nil, err
		}
		// Keys such as "a//b" and "../x" have no path.
		if name, slashed := strings.CutSuffix(entry, "/"); name != "." && t.checkName(name) == nil {
			isDir[name] = isDir[name] || slashed
		}
	}
	infos := make([]backend.Info, len(isDir))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(listConcurrency)
	for i, name := range slices.Sorted(maps.Keys(isDir)) {
		if isDir[name] {
			infos[i] = directory(name).Info
			continue
		}
		group.Go(func() error {
			found, err := t.head(ctx, t.key(path.Join(dir, name)))
			if isMissing(err) {
				return nil // removed since it was listed
			}
			infos[i] = found.Info
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(infos, func(info backend.Info) bool { return info.Name == "" }), nil
}

func (t *tree) checkDir(ctx context.Context, name string) error {
	found, err := t.find(ctx, name)
	if err == nil && !found.Mode.IsDir() {
		return syscall.ENOTDIR
	}
	return err
}

func (t *tree) Write(ctx context.Context, name string, mode fs.FileMode, content io.Reader) error {
	t.changing.Lock()
	defer t.changing.Unlock()
	return fsname.Error("write", name, t.write(ctx, name, mode, content))
}

func (t *tree) write(ctx context.Context, name string, mode fs.FileMode, content io.Reader) error {
	if err := fsname.CheckMode(mode); err != nil {
		return err
	}
	old, err := t.find(ctx, name)
	if isMissing(err) {
		err = t.checkDir(ctx, path.Dir(name))
	} else if err == nil && old.Mode.IsDir() != mode.IsDir() {
		err = fs.ErrExist
	}
	switch {
	case err != nil || name == ".":
		return err
	case mode.IsDir():
		return t.putDir(ctx, name)
	case t.changed(name, old):
		return backend.ErrConflict
	case content == nil:
		content = strings.NewReader("")
	}
	etag, err := t.put(ctx, name, mode, content, old.etag)
	if err == nil {
		t.seen.Store(name, etag)
	} else if !errors.Is(err, backend.ErrConflict) {
		t.seen.Delete(name) // it may have been written or not
	}
	return err
}

// changed reports whether a file differs from what this tree last read or wrote.
func (t *tree) changed(name string, now object) bool {
	etag, ok := t.seen.Load(name)
	return ok && etag != now.etag
}

func (t *tree) Remove(ctx context.Context, name string) error {
	t.changing.Lock()
	defer t.changing.Unlock()
	return fsname.Error("remove", name, t.remove(ctx, name))
}

func (t *tree) remove(ctx context.Context, name string) error {
	if name == "." {
		return fs.ErrInvalid
	}
	old, err := t.find(ctx, name)
	if err != nil {
		return err
	}
	key, etag := t.key(name), old.etag
	if old.Mode.IsDir() {
		key, etag = t.dirKey(name), ""
		if n, err := t.count(ctx, name, 1); err != nil {
			return err
		} else if n > 0 {
			return syscall.ENOTEMPTY
		}
	} else if t.changed(name, old) {
		return backend.ErrConflict
	}
	if err := t.keepDir(ctx, path.Dir(name)); err != nil {
		return err
	}
	if err := t.delete(ctx, key, etag); err != nil {
		return err
	}
	t.seen.Store(name, "")
	return nil
}

// keepDir writes a marker for a directory that would otherwise disappear with
// its last entry.
func (t *tree) keepDir(ctx context.Context, dir string) error {
	if dir == "." {
		return nil
	}
	if n, err := t.count(ctx, dir, 2); err != nil || n > 1 {
		return err
	}
	return t.putDir(ctx, dir)
}

func (t *tree) Close() error { return nil }
