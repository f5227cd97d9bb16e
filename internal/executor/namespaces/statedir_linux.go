package namespaces

import (
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const stateDirPrefix = "paddock-sandbox-"

// createStateDir creates the sandbox's state directory in the host directory dir,
// and locks it to mark it as in use.
func (sb *Sandbox) createStateDir(dir string) (err error) {
	if sb.stateDir, err = os.MkdirTemp(dir, stateDirPrefix); err != nil {
		return err
	}
	sb.childStateDir = sb.stateDir
	sb.lock, err = lock(sb.stateDir, unix.LOCK_EX|unix.LOCK_NB)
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

// removeAbandoned removes the state directories that this user's crashed processes
// left in dir.
func removeAbandoned(dir string) {
	stateDirs, _ := filepath.Glob(filepath.Join(dir, stateDirPrefix+"*"))
	for _, stateDir := range stateDirs {
		info, err := os.Lstat(stateDir)
		// Skip recent directories, which may not be locked yet.
		if err != nil || !info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() || time.Since(info.ModTime()) < time.Minute {
			continue
		}
		if held, err := lock(stateDir, unix.LOCK_EX|unix.LOCK_NB); err == nil {
			_ = RemoveAll(stateDir)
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
	makeWritable(parent, filepath.Base(dir))
	return os.RemoveAll(dir)
}

// makeWritable restores the owner's access to a tree's directories, ignoring
// errors. It cannot use [fs.WalkDir], which rejects names that are not UTF-8.
func makeWritable(parent *os.Root, name string) {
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
			makeWritable(root, item.Name())
		}
	}
}
