package namespaces

import (
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const stagePrefix = "paddock-sandbox-"

// stageOnHost makes the jail's stage in a host directory, and locks it to show that it is in use.
func (j *Jail) stageOnHost(dir string) (err error) {
	if j.stage, err = os.MkdirTemp(dir, stagePrefix); err != nil {
		return err
	}
	j.inside = j.stage
	j.lock, err = lock(j.stage, unix.LOCK_EX|unix.LOCK_NB)
	return err
}

func lock(dir string, how int) (*os.File, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), how); err != nil {
		file.Close()
		return nil, os.NewSyscallError("flock", err)
	}
	return file, nil
}

// removeAbandoned removes the stages that this user's crashed processes left in dir.
func removeAbandoned(dir string) {
	stages, _ := filepath.Glob(filepath.Join(dir, stagePrefix+"*"))
	for _, stage := range stages {
		info, err := os.Lstat(stage)
		// A new one may not be locked yet.
		if err != nil || !info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() || time.Since(info.ModTime()) < time.Minute {
			continue
		}
		if held, err := lock(stage, unix.LOCK_EX|unix.LOCK_NB); err == nil {
			_ = RemoveAll(stage)
			held.Close()
		}
	}
}

// RemoveAll removes a tree that a command wrote, whatever modes it left.
func RemoveAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	parent, err := os.OpenRoot(filepath.Dir(dir))
	if err != nil {
		return err
	}
	defer parent.Close()
	unlock(parent, filepath.Base(dir))
	return os.RemoveAll(dir)
}

// unlock gives the owner a tree's directories back, as far as it can. It cannot
// use [fs.WalkDir], which refuses names that are not UTF-8.
func unlock(parent *os.Root, name string) {
	_ = parent.Chmod(name, 0o700)
	root, err := parent.OpenRoot(name)
	if err != nil {
		return
	}
	defer root.Close()
	dir, err := root.Open(".")
	if err != nil {
		return
	}
	list, _ := dir.ReadDir(-1)
	dir.Close()
	for _, item := range list {
		if item.IsDir() {
			unlock(root, item.Name())
		}
	}
}
