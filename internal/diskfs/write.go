package diskfs

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"syscall"
	"time"

	"github.com/paddock/paddock/internal/diskfs/sparse"
)

// A Writer changes a tree, one name at a time. Its changes survive a power loss
// once Sync returns.
type Writer struct {
	tree *Tree
	temp string
	// grouped selects one sync for each file system instead of one for each file.
	grouped bool
	dirty   map[string]bool // directories to sync
	devices map[uint64]*Dir // when grouped, a directory on each file system written to
	latest  *Dir            // one whose file system is in devices
}

// Writer returns a writer whose temporary files are named after tag, so that a
// later writer with the same tag can remove them after a crash. A grouped writer
// is faster for many files.
func (t *Tree) Writer(tag string, grouped bool) *Writer {
	return &Writer{
		tree: t, temp: ".paddock-" + tag + ".tmp", grouped: grouped && canSyncAll,
		dirty: map[string]bool{}, devices: map[uint64]*Dir{},
	}
}

// Write behaves like the Write method of backend.FS.
func (w *Writer) Write(name string, mode fs.FileMode, content io.Reader) error {
	return w.Put(name, Metadata{Mode: mode}, content)
}

// Put is like Write, with more metadata than a mode.
func (w *Writer) Put(name string, meta Metadata, content io.Reader) error {
	mode := meta.Mode
	return w.change("put", name, func(dir *Dir, base string) error {
		old, err := dir.Stat(base)
		exists := err == nil
		switch {
		case !exists && !errors.Is(err, fs.ErrNotExist):
			return err
		case exists && old.Mode.IsDir() != mode.IsDir():
			return fs.ErrExist
		case mode.IsDir():
			return writeDir(dir, base, meta, exists)
		case mode.Type() == fs.ModeSymlink:
			err = writeLink(dir, w.temp, base, meta, content)
		case mode.IsRegular():
			err = w.writeFile(dir, w.temp, base, meta, content)
		default:
			return ErrSpecial
		}
		if err == nil {
			err = dir.rename(w.temp, base)
		}
		if err != nil {
			_ = dir.remove(w.temp, false)
		}
		return err
	})
}

func writeDir(parent *Dir, name string, meta Metadata, exists bool) error {
	if !exists {
		if err := parent.mkdir(name); err != nil {
			return err
		}
		meta.Keep = false
	}
	return parent.setMetadata(name, name, meta)
}

func writeLink(dir *Dir, name, replaces string, meta Metadata, content io.Reader) error {
	target, err := io.ReadAll(content)
	if err == nil {
		err = dir.symlink(string(target), name)
	}
	if err != nil {
		return err
	}
	return dir.setMetadata(name, replaces, meta)
}

func (w *Writer) writeFile(dir *Dir, name, replaces string, meta Metadata, content io.Reader) error {
	file, err := dir.create(name)
	if err != nil {
		return err
	}
	if err = callHook("write"); err == nil && content != nil {
		err = sparse.Copy(file, content)
	}
	if err == nil {
		err = dir.setMetadata(name, replaces, meta)
	}
	if err == nil && !w.grouped {
		err = file.Sync()
	}
	return errors.Join(Cause(err), Cause(file.Close()))
}

// Remove behaves like the Remove method of backend.FS.
func (w *Writer) Remove(name string) error {
	if name == "." {
		return syscall.EBUSY
	}
	return w.change("remove", name, func(dir *Dir, base string) error {
		stat, err := dir.Stat(base)
		if err != nil {
			return err
		}
		return dir.remove(base, stat.Mode.IsDir())
	})
}

// RemoveTemp removes the temporary file that a killed writer with the same tag
// may have left beside name. It also makes Sync cover that writer's changes in
// the directory.
func (w *Writer) RemoveTemp(name string) error {
	err := w.change("remove", name, func(dir *Dir, _ string) error { return dir.remove(w.temp, false) })
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (w *Writer) change(op, name string, fn func(dir *Dir, base string) error) error {
	if !valid(name) {
		return fs.ErrInvalid
	}
	above, base := split(name)
	return w.tree.in(op, above, func(dir *Dir) error {
		if !w.grouped {
			w.dirty[above] = true
			return fn(dir, base)
		}
		if err := w.addDevice(dir); err != nil {
			return err
		}
		return fn(dir, base)
	})
}

// addDevice makes Sync cover the file system of a directory.
func (w *Writer) addDevice(dir *Dir) error {
	if dir == w.latest {
		return nil
	}
	stat, err := dir.Stat(".")
	if err != nil {
		return err
	}
	if w.devices[stat.ID.Device] == nil {
		kept, err := dir.Sub(".")
		if err != nil {
			return err
		}
		w.devices[stat.ID.Device] = kept
	}
	w.latest = dir
	return nil
}

// Sync makes the changes durable, and releases what the writer holds open.
func (w *Writer) Sync() error {
	errs := []error{callHook("sync")}
	for _, dir := range w.devices {
		errs = append(errs, dir.syncAll(), dir.Close())
	}
	for name := range w.dirty {
		// A directory that cannot be opened was removed or made unreadable by a later
		// change.
		if dir, err := w.tree.Dir(name); err == nil {
			errs = append(errs, dir.sync(), dir.Close())
		} else if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
			errs = append(errs, err)
		}
	}
	w.latest = nil
	clear(w.devices)
	clear(w.dirty)
	return errors.Join(errs...)
}

// Lock takes a cross-process lock on a folder, without creating a file in it. It
// fails with errors.ErrUnsupported where the system cannot lock a directory.
func Lock(ctx context.Context, folder Folder) (unlock func(), err error) {
	dir, err := openRoot(string(folder))
	if err != nil {
		return nil, err
	}
	// Poll, because a blocking flock cannot be cancelled.
	for pause := 100 * time.Microsecond; err == nil; pause = min(2*pause, 10*time.Millisecond) {
		var locked bool
		if locked, err = dir.tryLock(); locked {
			return func() { dir.unlock(); _ = dir.Close() }, nil
		} else if err == nil {
			select {
			case <-time.After(pause):
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
	}
	_ = dir.Close()
	return nil, err
}
