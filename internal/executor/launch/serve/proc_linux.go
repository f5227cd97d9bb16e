package serve

import (
	"bytes"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// ListProcesses returns the processes in a proc file system. The newest usually
// comes first, which gives one that keeps forking the least time to get away.
func ListProcesses(proc string) (pids []int) {
	dir, err := os.Open(proc)
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	for _, name := range slices.Backward(names) {
		if name[0] > '9' {
			continue
		}
		if pid, err := strconv.Atoi(name); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// IsZombie reports a process that has ended, though its parent may have yet to collect it.
func IsZombie(pid int) bool {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	return err != nil || bytes.HasPrefix(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" Z"))
}

// Pause gives processes that were killed a moment to die.
func Pause() { _ = unix.Nanosleep(&unix.Timespec{Nsec: 250e3}, nil) }
