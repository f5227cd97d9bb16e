package gitrepo

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"syscall"
	"time"
)

// lockMark is the content of this package's lock files, by which those that a crash left are known.
const lockMark = "locked by paddock\n"

// lockPatience is how long to wait for git to release a lock.
const lockPatience = 2 * time.Second

// lock takes git's lock on a file in the git folder.
func (t *Transaction) lock(name string) error {
	if t.locked[name] {
		return nil
	}
	for deadline := time.Now().Add(lockPatience); ; time.Sleep(10 * time.Millisecond) {
		err := t.tryLock(name + ".lock")
		switch {
		case err == nil:
			t.locked[name] = true
			return nil
		case errors.Is(err, syscall.ENOTDIR):
			return nil // another ref is in the way, and its own lock covers this one
		case !errors.Is(err, fs.ErrExist) && !errors.Is(err, fs.ErrNotExist): // git may have removed the empty folder
			return err
		}
		// The caller keeps other transactions out, so a lock of ours is from a crash.
		// So is one that stays empty after a crash, which came before the mark was written.
		held, err := t.root.ReadFile(name + ".lock")
		expired := time.Now().After(deadline)
		if string(held) == lockMark || expired && t.resuming && err == nil && len(held) == 0 {
			t.locked[name] = true
			return nil
		} else if expired {
			return fmt.Errorf("git is busy, since %s.lock exists: wait for it to finish, or remove that file if no git is running", name)
		}
	}
}

func (t *Transaction) tryLock(name string) error {
	if err := t.root.MkdirAll(path.Dir(name), 0o777); errors.Is(err, fs.ErrExist) {
		return syscall.ENOTDIR
	} else if err != nil {
		return err
	}
	file, err := t.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString(lockMark)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, t.root.Remove(name))
	}
	return nil
}

func (t *Transaction) unlock(name string) {
	if t.locked[name] {
		delete(t.locked, name)
		_ = t.root.Remove(name + ".lock") // the next transaction takes over a lock that stays
		t.Prune(path.Dir(name))
	}
}

// Prune removes a folder in the git folder if it is empty, and then its parents,
// as git does. It keeps those that every repository has.
func (t *Transaction) Prune(dir string) {
	for ; dir != "." && dir != "refs" && dir != "refs/heads" && dir != "refs/tags"; dir = path.Dir(dir) {
		if info, err := t.root.Lstat(dir); err == nil && (!info.IsDir() || t.root.Remove(dir) != nil) {
			return
		}
	}
}
