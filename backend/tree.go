package backend

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/paddock/paddock/backend/internal/fsname"
	"github.com/paddock/paddock/internal/storage"
)

// records is a flat table of files by path, with their contents by hash.
type records interface {
	file(ctx context.Context, name string) (storage.File, error)
	dir(ctx context.Context, name string) ([]storage.File, error)
	open(ctx context.Context, hash string) (io.ReadCloser, error)
	// put stores a file. If content is not nil, put also sets the file's hash and
	// size.
	put(ctx context.Context, file storage.File, content io.Reader) error
	delete(ctx context.Context, name string) error
}

// A tree implements FS on top of records. Every record's parent is a directory,
// so a name that leads through a link or a file is not found.
type tree struct {
	records records
	writing sync.Mutex // held from a write's checks until the write is done
}

func (t *tree) Stat(ctx context.Context, name string) (Info, error) {
	file, err := t.find(ctx, name)
	if err != nil {
		return Info{}, fsname.Error("stat", name, err)
	}
	return fileInfo(file), nil
}

func (t *tree) ReadDir(ctx context.Context, name string) ([]Info, error) {
	if err := t.findDir(ctx, name); err != nil {
		return nil, fsname.Error("list", name, err)
	}
	files, err := t.records.dir(ctx, name)
	if err != nil {
		return nil, fsname.Error("list", name, err)
	}
	infos := make([]Info, len(files))
	for i, file := range files {
		infos[i] = fileInfo(file)
	}
	return infos, nil
}

func (t *tree) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	file, err := t.find(ctx, name)
	for err == nil {
		if file.Mode.IsDir() {
			return nil, fsname.Error("open", name, syscall.EISDIR)
		}
		content, openErr := t.records.open(ctx, file.Hash)
		if !errors.Is(openErr, storage.ErrNotFound) {
			return content, fsname.Error("open", name, openErr)
		}
		// Replacing a file can delete its old content. Retry if the file has just been
		// replaced.
		lost := file.Hash
		if file, err = t.find(ctx, name); err == nil && file.Hash == lost {
			err = errors.New("its content is missing from the database")
		}
	}
	return nil, fsname.Error("open", name, err)
}

func (t *tree) Write(ctx context.Context, name string, mode fs.FileMode, content io.Reader) error {
	if mode.IsDir() {
		content = nil
	} else if content == nil {
		content = strings.NewReader("")
	}
	file := storage.File{Path: name, Mode: mode, Modified: time.Now()}
	return fsname.Error("write", name, t.write(ctx, file, content))
}

func (t *tree) write(ctx context.Context, file storage.File, content io.Reader) error {
	name, mode := file.Path, file.Mode
	if err := fsname.CheckMode(mode); err != nil {
		return err
	}
	t.writing.Lock()
	defer t.writing.Unlock()
	switch old, err := t.find(ctx, name); {
	case errors.Is(err, fs.ErrNotExist):
		if err := t.findDir(ctx, path.Dir(name)); err != nil {
			return err
		}
	case err != nil:
		return err
	case old.Mode.IsDir() != mode.IsDir():
		return fs.ErrExist
	case name == ".":
		return nil
	}
	return t.records.put(ctx, file, content)
}

func (t *tree) Remove(ctx context.Context, name string) error {
	t.writing.Lock()
	defer t.writing.Unlock()
	return fsname.Error("remove", name, t.remove(ctx, name))
}

func (t *tree) remove(ctx context.Context, name string) error {
	if name == "." {
		return fs.ErrInvalid
	}
	file, err := t.find(ctx, name)
	if err != nil {
		return err
	}
	if file.Mode.IsDir() {
		entries, err := t.records.dir(ctx, name)
		if err != nil {
			return err
		}
		if len(entries) > 0 {
			return syscall.ENOTEMPTY
		}
	}
	return t.records.delete(ctx, name)
}

func (t *tree) Close() error { return nil }

func (t *tree) find(ctx context.Context, name string) (storage.File, error) {
	if !fsname.Valid(name) {
		return storage.File{}, fs.ErrInvalid
	}
	if name == "." {
		return storage.File{Path: name, Mode: dirMode}, nil
	}
	file, err := t.records.file(ctx, name)
	if errors.Is(err, storage.ErrNotFound) {
		err = fs.ErrNotExist
	}
	return file, err
}

func (t *tree) findDir(ctx context.Context, name string) error {
	file, err := t.find(ctx, name)
	if err == nil && !file.Mode.IsDir() {
		return syscall.ENOTDIR
	}
	return err
}

// dirMode is the default mode of a directory.
const dirMode = fs.ModeDir | 0o755

func fileInfo(file storage.File) Info {
	return Info{Name: path.Base(file.Path), Mode: file.Mode, Size: file.Size, ModTime: file.Modified}
}
