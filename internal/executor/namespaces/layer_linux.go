package namespaces

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"time"

	"golang.org/x/sys/unix"
)

// A Layer is one tree of the workspace as a command sees it. Its methods take
// paths in the sandbox.
type Layer struct {
	// Path is where the tree appears.
	Path string
	// Lower is where this process finds the tree's files.
	Lower string

	jail     *Jail
	name     string // its directory in the stage
	source   string // Lower, as the launcher finds it
	scratch  string // where the launcher finds the scratch part, if there is one
	writable bool
	hidden   map[string]bool
	found    map[string]fs.FileInfo // what lookup has seen
	made     map[string]bool        // directories in the stage
	points   map[string]bool        // what the sandbox adds to the tree
}

// Hide makes a path, and all below it, not exist for the command.
func (l *Layer) Hide(p string) error {
	l.hidden[p] = true
	if err := l.mirrorDirs("hide", path.Dir(p)); err != nil {
		return err
	}
	return whiteout(l.staged("hide", p))
}

func whiteout(name string) error {
	return os.NewSyscallError("making a whiteout", unix.Mknod(name, unix.S_IFCHR, 0))
}

// isWhiteout serves for a layer's parts, where no other device can be made.
func isWhiteout(mode fs.FileMode) bool { return mode&fs.ModeCharDevice != 0 }

// Replace shows the command other contents for a file.
func (l *Layer) Replace(p string, content []byte, modified time.Time) error {
	if err := l.mirrorDirs("hide", path.Dir(p)); err != nil {
		return err
	}
	name := l.staged("hide", p)
	return errors.Join(os.WriteFile(name, content, 0o644), os.Chtimes(name, modified, modified))
}

// Open opens the tree's file at p. It returns nil unless that is a regular
// file, not hidden, with no link on the way.
func (l *Layer) Open(p string) (*os.File, fs.FileInfo) {
	info := l.own(p)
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

// Real returns where this process finds the file that lies under p.
func (l *Layer) Real(p string) string { return Rebase(p, l.Path, l.Lower) }

// staged returns where p lies in one of the layer's parts.
func (l *Layer) staged(part, p string) string {
	return Rebase(p, l.Path, path.Join(l.jail.stage, l.name, part))
}

// lookup returns the tree's own file at p, or nil. It follows no link. If
// something other than a directory lies on the way, that is what it returns.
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

// own is lookup for p itself: it returns nil if there is anything in the way.
func (l *Layer) own(p string) fs.FileInfo {
	if info, at := l.lookup(p); at == p {
		return info
	}
	return nil
}

// names lists the tree's own directory at p, if it has one that can be read.
func (l *Layer) names(p string) (names []string) {
	if info := l.own(p); info != nil && info.IsDir() {
		list, _ := os.ReadDir(l.Real(p))
		for _, item := range list {
			names = append(names, item.Name())
		}
	}
	return names
}

// mirrorDirs makes dir and its parents in a part. The topmost part that has a
// directory gives it its mode, so they take the modes of the real ones.
func (l *Layer) mirrorDirs(part, dir string) error {
	name := l.staged(part, dir)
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

// shownMode is the mode of a mirrored directory. Its owner must be able to fill it.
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
		return os.Symlink(e.link, l.staged("points", e.target))
	}
	return os.NewSyscallError("making a mount point", unix.Mknod(l.staged("points", e.target), unix.S_IFREG|0o644, 0))
}
