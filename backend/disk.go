package backend

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/backend/internal/fsname"
	"github.com/paddock/paddock/internal/diskfs"
)

// Disk returns a backend for the files of a host folder, which must exist.
// All threads and users share them.
func Disk(dir string) Backend { return disk(dir) }

type disk diskfs.Folder

func (disk) String() string { return "disk" }

// Folder lets the gate recognise a disk backend, whose files can have several
// names.
func (d disk) Folder() diskfs.Folder { return diskfs.Folder(d) }

func (d disk) Open(ctx context.Context, _ Session) (FS, error) {
	tree, err := diskfs.Open(d.Folder())
	if err != nil {
		return nil, fsname.Error("open", string(d), err)
	}
	guard := diskfs.GuardFrom(ctx)
	if guard == nil {
		return diskTree{tree}, nil
	}
	folder, err := diskfs.Real(d.Folder())
	if err == nil {
		err = guard(string(folder), false)
	}
	if err != nil {
		return nil, fsname.Error("open", string(d), errors.Join(err, tree.Close()))
	}
	return guardedDisk{diskTree{tree}, folder, guard}, nil
}

type diskTree struct{ tree *diskfs.Tree }

// Tree gives the gate features that FS lacks: link counts, open directories and
// grouped syncs.
func (t diskTree) Tree() *diskfs.Tree { return t.tree }

func (t diskTree) Close() error { return t.tree.Close() }

func (t diskTree) Stat(_ context.Context, name string) (Info, error) {
	stat, err := t.tree.Stat(name)
	if err != nil {
		return Info{}, fsname.Error("stat", name, err)
	}
	return diskInfo(path.Base(name), stat), nil
}

func (t diskTree) ReadDir(_ context.Context, name string) ([]Info, error) {
	dir, err := t.tree.Dir(name)
	if err != nil {
		return nil, fsname.Error("readdir", name, err)
	}
	defer dir.Close()
	entries, err := dir.List()
	if err != nil {
		return nil, fsname.Error("readdir", name, err)
	}
	infos := make([]Info, 0, len(entries))
	for _, entry := range entries {
		stat, err := dir.Stat(entry.Name())
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, fsname.Error("readdir", name, err)
		}
		infos = append(infos, diskInfo(entry.Name(), stat))
	}
	slices.SortFunc(infos, func(a, b Info) int { return strings.Compare(a.Name, b.Name) })
	return infos, nil
}

func (t diskTree) Open(_ context.Context, name string) (io.ReadCloser, error) {
	content, err := t.tree.Content(name)
	return content, fsname.Error("open", name, err)
}

func (t diskTree) Write(_ context.Context, name string, mode fs.FileMode, content io.Reader) error {
	w := t.tree.Writer(rand.Text(), false)
	return fsname.Error("write", name, errors.Join(w.Write(name, mode, content), w.Sync()))
}

func (t diskTree) Remove(_ context.Context, name string) error {
	w := t.tree.Writer("", false)
	return fsname.Error("remove", name, errors.Join(w.Remove(name), w.Sync()))
}

func diskInfo(name string, stat diskfs.Stat) Info {
	info := Info{Name: name, Mode: stat.Mode, ModTime: stat.Modified}
	if !stat.Mode.IsDir() {
		info.Size = stat.Size
	}
	return info
}
