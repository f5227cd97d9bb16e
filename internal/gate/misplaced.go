package gate

import (
	"context"
	"path"
)

// DiskMountsNear returns the disk mounts, if a clean path fell past every mount
// into the thread's own root.
func (v *View) DiskMountsNear(name string) (disks []MountInfo) {
	if m := v.w.gate.mountOf(name); m.Path != "/" || !m.state {
		return nil
	}
	for _, m := range v.w.gate.mounts {
		if m.onDisk() {
			disks = append(disks, m.MountInfo)
		}
	}
	return disks
}

// FromHost returns the workspace's name for a path that fell past every mount
// because it is the host's name for something on a disk.
func (v *View) FromHost(name string) (string, bool) {
	for _, disk := range v.DiskMountsNear(name) {
		// The host's root holds every path, so being in it says nothing.
		if meant, ok := v.w.gate.mountOf(disk.Path).fromHost(name); ok && slashed(disk.HostDir) != "/" {
			return meant, true
		}
	}
	return "", false
}

// WithMount returns a path that fell past every mount as it would be on a disk,
// if it is a host path or if the view can see something there.
func (v *View) WithMount(ctx context.Context, name string) (string, bool) {
	if meant, ok := v.FromHost(name); ok {
		return meant, true
	}
	for _, disk := range v.DiskMountsNear(name) {
		meant := path.Join(disk.Path, name)
		if _, err := v.Untracked().Stat(ctx, meant); err == nil {
			return meant, true
		}
	}
	return "", false
}
