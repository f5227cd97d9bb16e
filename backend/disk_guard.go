package backend

import (
	"context"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"slices"

	"github.com/paddock/paddock/backend/internal/fsname"
	"github.com/paddock/paddock/internal/diskfs"
)

// A guardedDisk is a disk that another backend opened for an agent. It keeps the
// agent's configuration and data folder out of reach, whatever that backend does
// to the names.
type guardedDisk struct {
	FS
	folder diskfs.Folder // with links resolved
	opener diskfs.Guard  // for a call whose context has no guard
}

func (d guardedDisk) check(ctx context.Context, op, name string, write bool) error {
	guard := diskfs.GuardFrom(ctx)
	if guard == nil {
		guard = d.opener
	}
	return fsname.Error(op, name, guard(filepath.Join(string(d.folder), name), write))
}

func (d guardedDisk) Stat(ctx context.Context, name string) (Info, error) {
	if err := d.check(ctx, "stat", name, false); err != nil {
		return Info{}, err
	}
	return d.FS.Stat(ctx, name)
}

func (d guardedDisk) ReadDir(ctx context.Context, name string) ([]Info, error) {
	if err := d.check(ctx, "readdir", name, false); err != nil {
		return nil, err
	}
	infos, err := d.FS.ReadDir(ctx, name)
	return slices.DeleteFunc(infos, func(info Info) bool { return d.check(ctx, "stat", path.Join(name, info.Name), false) != nil }), err
}

func (d guardedDisk) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	if err := d.check(ctx, "open", name, false); err != nil {
		return nil, err
	}
	return d.FS.Open(ctx, name)
}

func (d guardedDisk) Write(ctx context.Context, name string, mode fs.FileMode, content io.Reader) error {
	if err := d.check(ctx, "write", name, true); err != nil {
		return err
	}
	return d.FS.Write(ctx, name, mode, content)
}

func (d guardedDisk) Remove(ctx context.Context, name string) error {
	if err := d.check(ctx, "remove", name, true); err != nil {
		return err
	}
	return d.FS.Remove(ctx, name)
}
