//go:build unix

package executor

import (
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/executor/mirror"
)

// TempPrefix begins the name of each directory that [LockTemp] makes.
const TempPrefix = "paddock-sandbox-"

// A LockedDir is a host directory that this process has to itself. The lock ends
// with the process, so a crash leaves the directory free.
type LockedDir struct {
	Path      string
	lock      *os.File
	temporary bool
}

// Lock locks a directory. It fails at once if the directory is in use.
func Lock(dir string) (*LockedDir, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		file.Close()
		return nil, os.NewSyscallError("flock", err)
	}
	return &LockedDir{Path: dir, lock: file}, nil
}

// LockTemp makes and locks a directory in parent, which Release removes. It also
// removes any that this user's earlier processes left there.
func LockTemp(parent string) (*LockedDir, error) {
	removeAbandoned(parent)
	dir, err := os.MkdirTemp(parent, TempPrefix)
	if err != nil {
		return nil, err
	}
	locked, err := Lock(dir)
	if err == nil {
		locked.temporary = true
	}
	return locked, err
}

func removeAbandoned(parent string) {
	dirs, _ := filepath.Glob(filepath.Join(parent, TempPrefix+"*"))
	for _, dir := range dirs {
		info, err := os.Lstat(dir)
		// A new directory may not be locked yet.
		if err != nil || !info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() || time.Since(info.ModTime()) < time.Minute {
			continue
		}
		if locked, err := Lock(dir); err == nil {
			locked.temporary = true
			locked.Release()
		}
	}
}

// Removed reports whether someone has removed or replaced the directory.
func (d *LockedDir) Removed() bool {
	locked, _ := d.lock.Stat()
	now, err := os.Stat(d.Path)
	return err != nil || !os.SameFile(locked, now)
}

// Release gives the directory up.
func (d *LockedDir) Release() {
	if d.temporary {
		_ = mirror.RemoveAll(d.Path) // a later LockTemp tries again
	}
	// Closing is not enough, since a child between fork and exec shares the lock.
	_ = unix.Flock(int(d.lock.Fd()), unix.LOCK_UN)
	d.lock.Close()
}
