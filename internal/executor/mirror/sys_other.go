//go:build unix && !linux

package mirror

import (
	"io/fs"

	"golang.org/x/sys/unix"
)

func (d dir) chmod(name string, perm fs.FileMode) error {
	return unix.Fchmodat(int(d), name, uint32(perm), unix.AT_SYMLINK_NOFOLLOW)
}

func (d dir) lstat(name string, raw *unix.Stat_t) (born int64, err error) {
	return 0, unix.Fstatat(int(d), name, raw, unix.AT_SYMLINK_NOFOLLOW)
}

func clone(_, _ int) bool { return false }

// A watcher watches nothing on this system, so every walk covers the whole mirror.
type watcher struct{}

func newWatcher() *watcher                      { return &watcher{} }
func (*watcher) close()                         {}
func (*watcher) add(*node, dir) bool            { return false }
func (*watcher) poll() (incomplete, moved bool) { return true, true }
