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

	"github.com/paddock/paddock/internal/executor"
)

// processSlack is added to the process limit that the kernel enforces. It lets
// watch stop a command first, with a clear error, and allows for the threads of
// the first process.
const processSlack = 32

// watch samples a sandbox's resource use until ctx is cancelled or a limit is
// exceeded. Control groups would be exact, but an ordinary user may not have one.
func watch(ctx context.Context, first int, limits executor.Limits, inMemory func() int64) error {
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
		if err := checkLimits(limits, used); err != nil {
			return err
		}
	}
}

func checkLimits(l, used executor.Limits) error {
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

// measure totals the resource use of the command's processes. A process that exits
// during the scan counts as zero.
func measure(proc string) (used executor.Limits) {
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

// meter returns a function that reports how many bytes have since been written to
// the state directory, if that directory is on a tmpfs. The kernel's per-process
// counters include only writes to a disk.
func (sb *Sandbox) meter() func() int64 {
	before, _ := tmpfsSpace(sb.stateDir)
	return func() int64 {
		now, _ := tmpfsSpace(sb.stateDir)
		if sb.tmpfs != nil || now-before <= sb.limits.WriteBytes/2 {
			return now - before
		}
		// Other processes share this tmpfs, so count only this sandbox's files.
		var ours int64
		_ = filepath.WalkDir(sb.stateDir, func(name string, d fs.DirEntry, err error) error {
			if work, _ := filepath.Match("[0-9]*/work", strings.TrimPrefix(name, sb.stateDir+"/")); work {
				return fs.SkipDir // overlayfs's work directory
			} else if errors.Is(err, fs.ErrPermission) {
				ours = now // an unreadable directory could be of any size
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
