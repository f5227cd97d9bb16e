package gate

import (
	"context"
	"path"
)

// DiskMountsNear returns the disk mounts if a clean path matches only the state
// mount at "/". Such a path was often meant for a disk mount.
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

// FromHost returns the workspace path for name, if name matches only the state
// mount at "/" and is the host path of something on a disk mount.
func (v *View) FromHost(name string) (string, bool) {
	for _, disk := range v.DiskMountsNear(name) {
		// Skip a mount of the host's root, which contains every host path.
		if meant, ok := v.w.gate.mountOf(disk.Path).fromHost(name); ok && toSlashPath(disk.HostDir) != "/" {
			return meant, true
		}
	}
	return "", false
}

// WithMount suggests a path on a disk mount for a name that matches only the
// state mount at "/". It succeeds if name is a host path, or if the view can see
// a file at the same path below a disk mount.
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
