package namespaces

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/executor"
)

const (
	opaqueAttribute = "user.overlay.opaque"
	originAttribute = "user.overlay.origin"

	maxChanges    = 1_000_000
	maxPathLength = 3072
)

// A Change is one modification that a command made to a layer.
type Change struct {
	Path string
	// Removed reports that the path and everything below it were deleted. Otherwise
	// the path now holds a file of this Mode, which has only type and permission bits.
	Removed bool
	Mode    fs.FileMode
	// Before describes the file at Path in the lower tree. It is nil if that file is
	// missing or hidden.
	Before fs.FileInfo

	source string
}

// Open returns a file's bytes or a link's target.
func (c Change) Open() (io.ReadCloser, error) {
	if c.Mode.Type() == fs.ModeSymlink {
		target, err := os.Readlink(c.source)
		return io.NopCloser(strings.NewReader(target)), err
	}
	if c.Mode&0o400 == 0 {
		if err := os.Chmod(c.source, 0o600); err != nil {
			return nil, err
		}
	}
	return os.OpenFile(c.source, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
}

// Copied reports whether the file began as a copy of one in the tree, under
// this name or another.
func (c Change) Copied() bool { return hasAttribute(c.source, originAttribute) }

// Changes calls fn for each change that the command made to the layer, parents
// first. Applying the changes in order to the tree that the command saw gives the
// tree that the command left. A file may be reported even if its contents did not
// change.
//
// A directory's removal is reported after the removal of its contents. A removal
// never names a hidden path or a directory that contains one.
func (l *Layer) Changes(fn func(Change) error) error {
	r := changeReader{Layer: l, fn: fn}
	return r.dir(l.Path, true, false)
}

type changeReader struct {
	*Layer
	fn          func(Change) error
	count, size int64
}

// dir reports the changes in one directory of the upper part. existed is true if
// the lower tree has a directory at that path. opaque is true if the command
// replaced a parent, which hides the lower directory's contents.
func (r *changeReader) dir(dir string, existed, opaque bool) error {
	upper := r.partPath("upper", dir)
	if err := os.Chmod(upper, 0o700); err != nil {
		return err
	}
	list, err := os.ReadDir(upper)
	if err != nil {
		return err
	}
	opaque = opaque || hasAttribute(upper, opaqueAttribute)
	if existed && opaque {
		kept := make(map[string]bool, len(list))
		for _, item := range list {
			kept[item.Name()] = true
		}
		if _, err := r.removeBelow(dir, kept); err != nil {
			return err
		}
	}
	for _, item := range list {
		info, err := item.Info()
		if err != nil {
			return err
		}
		if err := r.entry(path.Join(dir, item.Name()), info, existed, opaque); err != nil {
			return err
		}
	}
	return nil
}

func (r *changeReader) entry(p string, info fs.FileInfo, parentExisted, opaque bool) error {
	r.count++
	if info.Mode().IsRegular() {
		r.size += info.Size() // sparse and linked files count in full, as they will when applied
	}
	switch {
	case r.count > maxChanges:
		return fmt.Errorf("the command changed more than %d files", maxChanges)
	case len(p) > maxPathLength:
		return fmt.Errorf("the command made a path longer than %d bytes", maxPathLength)
	case r.size > r.sandbox.limits.WriteBytes:
		return checkLimits(r.sandbox.limits, executor.Limits{WriteBytes: r.size})
	}
	c := Change{Path: p, Mode: info.Mode() & (fs.ModeType | fs.ModePerm), source: r.partPath("upper", p)}
	if parentExisted && !r.hidden[p] {
		var err error
		if c.Before, err = os.Lstat(r.Real(p)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	removed := isWhiteout(info.Mode())
	if c.Before != nil && (removed || c.Before.IsDir() != info.IsDir()) {
		if r.points[p] {
			return nil // the command saw the sandbox's entry, not the tree's
		}
		gone, err := r.remove(p, c.Before)
		if err != nil {
			return err
		}
		if !gone && !removed {
			return fmt.Errorf("the directory %s cannot be replaced by a file", p)
		}
		c.Before = nil
	}
	if removed {
		return nil
	}
	if !info.IsDir() {
		return r.fn(c)
	}
	// A directory is copied up whenever something in it changes.
	copiedUp := c.Before != nil && c.Before.Mode().Perm() == c.Mode.Perm() ||
		!opaque && (r.points[p] || r.made[r.partPath("hide", p)]) && r.shownMode(p) == c.Mode.Perm()
	if !copiedUp {
		if err := r.fn(c); err != nil {
			return err
		}
	}
	return r.dir(p, c.Before != nil, opaque)
}

// remove reports the removal of the lower tree's file or directory at p, leaving
// out what the command could not see. gone is true if nothing remains.
func (r *changeReader) remove(p string, info fs.FileInfo) (gone bool, err error) {
	if info.IsDir() {
		if gone, err := r.removeBelow(p, nil); !gone || err != nil {
			return false, err
		}
	}
	return true, r.fn(Change{Path: p, Removed: true, Before: info})
}

func (r *changeReader) removeBelow(dir string, kept map[string]bool) (empty bool, err error) {
	list, err := os.ReadDir(r.Real(dir))
	if err != nil {
		return false, err
	}
	empty = true
	for _, item := range list {
		p := path.Join(dir, item.Name())
		if kept[item.Name()] || r.hidden[p] || r.points[p] {
			empty = false
			continue
		}
		info, err := item.Info()
		if err != nil {
			return false, err
		}
		gone, err := r.remove(p, info)
		if err != nil {
			return false, err
		}
		empty = empty && gone
	}
	return empty, nil
}

func hasAttribute(name, attribute string) bool {
	_, err := unix.Lgetxattr(name, attribute, nil)
	return err == nil
}
