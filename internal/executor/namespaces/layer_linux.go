package namespaces

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/executor"
)

// A Layer is one tree of the workspace as a command sees it. Its methods take
// paths in the sandbox.
type Layer struct {
	// Path is where the tree appears.
	Path string
	// Lower is the directory that holds the tree's files, as this process sees it.
	Lower string

	sandbox  *Sandbox
	name     string // the layer's subdirectory of the state directory
	source   string // Lower, as the child process sees it
	scratch  string // the scratch part, if any, as the child process sees it
	writable bool
	hidden   map[string]bool
	found    map[string]fs.FileInfo // lookup's cache
	made     map[string]bool        // directories that mirrorDirs has created
	points   map[string]bool        // mount points and links that the sandbox adds
}

// Hide hides a path, and everything below it, from the command.
func (l *Layer) Hide(p string) error {
	l.hidden[p] = true
	if err := l.mirrorDirs("hide", path.Dir(p)); err != nil {
		return err
	}
	return whiteout(l.partPath("hide", p))
}

func whiteout(name string) error {
	return os.NewSyscallError("making a whiteout", unix.Mknod(name, unix.S_IFCHR, 0))
}

// isWhiteout reports whether a file in one of a layer's parts is a whiteout. No
// other character device can be created there.
func isWhiteout(mode fs.FileMode) bool { return mode&fs.ModeCharDevice != 0 }

// Replace makes the command see content in place of the file at p.
func (l *Layer) Replace(p string, content []byte, modified time.Time) error {
	if err := l.mirrorDirs("hide", path.Dir(p)); err != nil {
		return err
	}
	name := l.partPath("hide", p)
	return errors.Join(os.WriteFile(name, content, 0o644), os.Chtimes(name, modified, modified))
}

// Open opens the lower tree's file at p. It returns nil if the file is hidden, is
// not a regular file, or has a symbolic link in its path.
func (l *Layer) Open(p string) (*os.File, fs.FileInfo) {
	info := l.lstat(p)
	if info == nil || !info.Mode().IsRegular() {
		return nil, nil
	}
	file, err := os.OpenFile(l.Real(p), os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil
	}
	if opened, err := file.Stat(); err != nil || !os.SameFile(info, opened) {
		file.Close()
		return nil, nil
	}
	return file, info
}

// Real returns the path at which this process can read the lower tree's file at p.
func (l *Layer) Real(p string) string { return executor.Rebase(p, l.Path, l.Lower) }

// partPath returns the location of p in one of the layer's parts, such as "upper".
func (l *Layer) partPath(part, p string) string {
	return executor.Rebase(p, l.Path, path.Join(l.sandbox.stateDir, l.name, part))
}

// lookup returns the lower tree's file at p, or nil, without following links. If a
// parent of p is not a directory, lookup returns that parent and its path.
func (l *Layer) lookup(p string) (info fs.FileInfo, at string) {
	if p != l.Path {
		if info, at = l.lookup(path.Dir(p)); info == nil || !info.IsDir() {
			return info, at
		}
	}
	if l.hidden[p] {
		return nil, p
	}
	info, known := l.found[p]
	if !known {
		info, _ = os.Lstat(l.Real(p))
		l.found[p] = info
	}
	return info, p
}

// lstat is like lookup, but returns nil if a parent of p is not a directory.
func (l *Layer) lstat(p string) fs.FileInfo {
	if info, at := l.lookup(p); at == p {
		return info
	}
	return nil
}

// names lists the lower tree's directory at p. It returns nil if there is no
// readable directory there.
func (l *Layer) names(p string) (names []string) {
	if info := l.lstat(p); info != nil && info.IsDir() {
		list, _ := os.ReadDir(l.Real(p))
		for _, item := range list {
			names = append(names, item.Name())
		}
	}
	return names
}

// mirrorDirs creates dir and its parents in a part. An overlay takes a directory's
// mode from the topmost part that has the directory, so the new directories copy
// the modes of the real ones.
func (l *Layer) mirrorDirs(part, dir string) error {
	name := l.partPath(part, dir)
	if l.made[name] {
		return nil
	}
	if dir != l.Path {
		if err := l.mirrorDirs(part, path.Dir(dir)); err != nil {
			return err
		}
	}
	l.made[name] = true
	if err := os.Mkdir(name, 0o700); err != nil {
		return err
	}
	return os.Chmod(name, l.shownMode(dir))
}

// shownMode returns the mode for a mirrored directory. The owner always has full
// access, because this process must create entries in the directory.
func (l *Layer) shownMode(dir string) fs.FileMode {
	if info, _ := l.lookup(dir); info != nil && info.IsDir() {
		return info.Mode().Perm() | 0o700
	}
	return 0o755
}

// addPoint puts an entry's link, or its mount point, on top of the tree.
func (l *Layer) addPoint(e entry) error {
	for p := e.target; p != l.Path && !l.points[p]; p = path.Dir(p) {
		l.points[p] = true
	}
	if e.dir && e.link == "" {
		return l.mirrorDirs("points", e.target)
	}
	if err := l.mirrorDirs("points", path.Dir(e.target)); err != nil {
		return err
	}
	if e.link != "" {
		return os.Symlink(e.link, l.partPath("points", e.target))
	}
	return os.NewSyscallError("making a mount point", unix.Mknod(l.partPath("points", e.target), unix.S_IFREG|0o644, 0))
}
