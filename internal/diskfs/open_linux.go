package diskfs

import "golang.org/x/sys/unix"

// subAtOnce opens a directory at any depth below d in one system call, following
// no link. If it fails for any reason but a missing directory, the caller opens each
// element in turn, which finds out why.
func (d *Dir) subAtOnce(name string) (*Dir, error) {
	fd, err := unix.Openat2(d.fd, name, &unix.OpenHow{
		Flags: unix.O_RDONLY | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_BENEATH,
	})
	if err != nil {
		return nil, err
	}
	return &Dir{fd: fd, path: d.path + "/" + name}, nil
}
