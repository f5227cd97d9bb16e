package diskfs

import "golang.org/x/sys/unix"

func (d *Dir) exchange(a, b string) error {
	return unsupportedIfInvalid(unix.RenameatxNp(d.fd, a, d.fd, b, unix.RENAME_SWAP))
}

func (d *Dir) moveExclusive(from string, dir *Dir, to string) error {
	return unsupportedIfInvalid(unix.RenameatxNp(d.fd, from, dir.fd, to, unix.RENAME_EXCL))
}
