package boot

import (
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// mountTmpfs mounts a tmpfs and sends its descriptor to the launcher. The tmpfs
// exists only while the launcher holds the descriptor, so a crash leaves nothing
// behind.
func mountTmpfs(size string) error {
	if err := unix.Mount("tmpfs", TmpfsDir, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=0700,nr_inodes=2m,size="+size); err != nil {
		return fmt.Errorf("mounting a tmpfs: %w", err)
	}
	fd, err := unix.Open(TmpfsDir, unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("opening the tmpfs: %w", err)
	}
	report(TmpfsMounted, "", fd)
	return unix.Close(fd)
}

// buildRoot creates the mounts, switches to the new root and detaches the host's
// file system.
func buildRoot(spec Spec) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("making mounts private: %w", err)
	}
	for _, m := range spec.Mounts {
		if err := mount(m, spec.Root+m.Target); err != nil {
			return fmt.Errorf("mounting %s (%s): %w", m.Target, m.Kind, err)
		}
	}
	if err := unix.Chdir(spec.Root); err != nil {
		return fmt.Errorf("entering the new root: %w", err)
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return fmt.Errorf("changing root: %w", err)
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return fmt.Errorf("detaching the old root: %w", err)
	}
	return nil
}

func mount(m Mount, target string) error {
	switch m.Kind {
	case Overlay:
		return mountOverlay(m, target)
	case Proc:
		// Read-only, since root may write /proc/sys without any capability.
		return unix.Mount("proc", target, "proc", unix.MS_RDONLY|unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "")
	}
	if err := unix.Mount(m.Sources[0], target, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
		return err
	}
	attr := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_NOSUID}
	if m.Kind != Device {
		attr.Attr_set |= unix.MOUNT_ATTR_NODEV
	}
	if !m.Writable {
		attr.Attr_set |= unix.MOUNT_ATTR_RDONLY
	}
	return unix.MountSetattr(unix.AT_FDCWD, target, unix.AT_RECURSIVE, &attr)
}

// mountOverlay names the layers by descriptor. That needs no escaping, and
// keeps host paths out of the mount table that the command can read.
func mountOverlay(m Mount, target string) error {
	lowers := make([]string, len(m.Sources))
	for i, dir := range m.Sources {
		fd, err := unix.Open(dir, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		lowers[i] = "/proc/self/fd/" + strconv.Itoa(fd)
	}
	options := "userxattr,lowerdir=" + strings.Join(lowers, ":")
	if m.Writable {
		// Without volatile, unmounting flushes the whole disk.
		options += ",volatile,upperdir=" + m.Upper + ",workdir=" + m.Work
	}
	return unix.Mount("overlay", target, "overlay", unix.MS_NOSUID|unix.MS_NODEV, options)
}
