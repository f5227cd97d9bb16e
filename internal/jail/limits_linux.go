package jail

import (
	"context"
	"fmt"
	"os"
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
func watch(ctx context.Context, first int, limits Limits, tmpfs string, staged int64) error {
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
		used.WriteBytes += occupied(tmpfs) - staged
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

// occupied returns the bytes in use on the jail's own tmpfs, if it has one.
func occupied(stage string) int64 {
	var fs unix.Statfs_t
	if stage == "" || unix.Statfs(stage, &fs) != nil {
		return 0
	}
	return int64(fs.Blocks-fs.Bfree) * int64(os.Getpagesize())
}

func field(table []byte, name string) (value int64) {
	_, rest, _ := strings.Cut(string(table), "\n"+name+":")
	_, _ = fmt.Sscan(rest, &value)
	return value
}
