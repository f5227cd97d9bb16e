//go:build !linux

package diskfs

// born returns zero, because APFS and NTFS do not give a new file a deleted one's ID.
func (d *Dir) born() int64 { return 0 }
