package mirror

import "golang.org/x/sys/unix"

// createClone makes a file that shares from's blocks, as APFS can, and reports whether it did.
func (d dir) createClone(name string, from int) bool {
	// A clone keeps the flags of a locked file, and could then not be removed.
	const locks = unix.UF_IMMUTABLE | unix.UF_APPEND | unix.SF_IMMUTABLE | unix.SF_APPEND
	var raw unix.Stat_t
	return unix.Fstat(from, &raw) == nil && raw.Flags&locks == 0 && unix.Fclonefileat(from, int(d), name, unix.CLONE_NOOWNERCOPY) == nil
}
