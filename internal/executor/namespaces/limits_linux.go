package namespaces

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// processSlack is how far the kernel's own limit lies above ours, so that a
// command is stopped with a reason, and the first process has room for its threads.
const processSlack = 32

// watch samples what a jail uses until ctx ends or a limit is passed. Control
// groups would be exact, but an ordinary user cannot count on having one.
func watch(ctx context.Context, first int, limits Limits, inMemory func() int64) error {
	proc := "/proc/" + strconv.Itoa(first) + "/root/proc"
	tick := time.NewTicker(50 * time.Millisecond)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-tick.C:
		}
		used := measure(proc)
		used.WriteBytes += inMemory()
		if err := limits.check(used); err != nil {
			return err
		}
	}
}

func (l Limits) check(used Limits) error {
	switch {
	case used.Processes > l.Processes:
		return fmt.Errorf("the command passed its limit of %d processes and threads", l.Processes)
	case used.Memory > l.Memory:
		return fmt.Errorf("the command passed its limit of %d MiB of memory", l.Memory>>20)
	case used.WriteBytes > l.WriteBytes:
		return fmt.Errorf("the command passed its limit of %d MiB written", l.WriteBytes>>20)
	}
	return nil
}

// measure adds up the command's processes. One that ends meanwhile counts for nothing.
func measure(proc string) (used Limits) {
	list, _ := os.ReadDir(proc)
	for _, item := range list {
		if pid, err := strconv.Atoi(item.Name()); err != nil || pid == 1 {
			continue
		}
		status, _ := os.ReadFile(proc + "/" + item.Name() + "/status")
		traffic, _ := os.ReadFile(proc + "/" + item.Name() + "/io") // includes the children that it has reaped
		used.Processes += int(field(status, "Threads"))
		used.Memory += (field(status, "RssAnon") + field(status, "RssShmem") + field(status, "VmSwap")) << 10
		used.WriteBytes += field(traffic, "write_bytes") - field(traffic, "cancelled_write_bytes")
	}
	return used
}

// meter returns a measure of what is written to the stage from now on, if that
// is in memory. The kernel counts for each process only what goes to a disk.
func (j *Jail) meter() func() int64 {
	before, _ := tmpfsSpace(j.stage)
	return func() int64 {
		now, _ := tmpfsSpace(j.stage)
		if j.memory != nil || now-before <= j.limits.WriteBytes/2 {
			return now - before
		}
		// Others share this tmpfs, so the growth need not be ours.
		var ours int64
		_ = filepath.WalkDir(j.stage, func(name string, d fs.DirEntry, err error) error {
			if work, _ := filepath.Match("[0-9]*/work", strings.TrimPrefix(name, j.stage+"/")); work {
				return fs.SkipDir // the overlay's own
			} else if errors.Is(err, fs.ErrPermission) {
				ours = now // a folder that the command has shut may hold anything
			} else if err == nil && !d.IsDir() {
				if info, err := d.Info(); err == nil {
					ours += info.Size()
				}
			}
			return nil
		})
		return min(ours, now-before)
	}
}

// tmpfsSpace returns the bytes used and free where dir lies, or zeros if that is not a tmpfs.
func tmpfsSpace(dir string) (used, free int64) {
	var info unix.Statfs_t
	if unix.Statfs(dir, &info) != nil || info.Type != unix.TMPFS_MAGIC {
		return 0, 0
	}
	page := int64(os.Getpagesize())
	return int64(info.Blocks-info.Bfree) * page, int64(info.Bavail) * page
}

func field(table []byte, name string) (value int64) {
	_, rest, _ := strings.Cut(string(table), "\n"+name+":")
	_, _ = fmt.Sscan(rest, &value)
	return value
}
