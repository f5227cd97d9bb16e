package diskfs

import "golang.org/x/sys/unix"

const canSyncAll = true

// syncAll syncs the whole file system that d is on.
func (d *Dir) syncAll() error { return unix.Syncfs(d.fd) }
