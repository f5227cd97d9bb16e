package diskfs

import (
	"time"

	"golang.org/x/sys/unix"
)

// born returns when a directory was made, or zero if the file system does not record
// that. It tells the directory from a deleted one whose inode number it has been given.
func (d *Dir) born() int64 {
	var info unix.Statx_t
	if unix.Statx(d.fd, "", unix.AT_EMPTY_PATH, unix.STATX_BTIME, &info) != nil || info.Mask&unix.STATX_BTIME == 0 {
		return 0
	}
	return time.Unix(info.Btime.Sec, int64(info.Btime.Nsec)).UnixNano()
}
