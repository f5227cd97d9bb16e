package diskfs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// InUse reports whether a program has the file open for writing. Where that cannot
// be found out, as for another user's file, it reports whether one holds a lock on it.
func (f *File) InUse() bool {
	// The kernel refuses a read lease on a file that is open for writing. Wait a
	// moment, since a save soon ends, and so does a child's hold on the descriptors
	// that it has between fork and exec.
	for pause := time.Millisecond; pause < 100*time.Millisecond; pause *= 2 {
		_, err := unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
		if err == nil {
			_, _ = unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_UNLCK)
			return false
		}
		if !errors.Is(err, unix.EAGAIN) || f.isRemote() {
			return f.isLocked()
		}
		time.Sleep(pause)
	}
	return true
}

// isRemote reports whether the file is on a network file system, which refuses
// leases for reasons of its own.
func (f *File) isRemote() bool {
	var stat unix.Statfs_t
	if unix.Fstatfs(f.fd, &stat) != nil {
		return false
	}
	kind := uint32(stat.Type) //nolint:gosec // the magic numbers have 32 bits
	return kind == unix.NFS_SUPER_MAGIC || kind == unix.CIFS_SUPER_MAGIC || kind == unix.SMB2_SUPER_MAGIC
}

// Program names a process that has a file open for writing, or returns "" if this
// user can see none.
func Program(id ID) string {
	descriptors, _ := filepath.Glob("/proc/[0-9]*/fd/*")
	for _, descriptor := range descriptors {
		// The link's own permissions show how the file was opened.
		var link, file unix.Stat_t
		if unix.Lstat(descriptor, &link) != nil || link.Mode&unix.S_IWUSR == 0 || unix.Stat(descriptor, &file) != nil || newStat(&file).ID != id {
			continue
		}
		process := filepath.Dir(filepath.Dir(descriptor))
		if name, err := os.ReadFile(process + "/comm"); err == nil {
			return fmt.Sprintf("%q (process %s)", strings.TrimSpace(string(name)), filepath.Base(process))
		}
	}
	return ""
}
