package jail

import (
	"io/fs"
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
	j.lock, err = lock(j.stage)
	return err
}

func lock(dir string) (*os.File, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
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
		if held, err := lock(stage); err == nil {
			_ = RemoveAll(stage)
			held.Close()
		}
	}
}

// RemoveAll removes a tree that a command wrote, whatever modes it left.
func RemoveAll(dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	_ = fs.WalkDir(root.FS(), ".", func(p string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			_ = root.Chmod(p, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}
