package namespaces

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/executor"
)

// processSlack is added to the process limit that the kernel enforces. It lets
// watch stop a command first, with a clear error, and allows for the threads of
// the first process.
const processSlack = 32

// watch samples a sandbox's resource use until ctx is cancelled or a limit is
// exceeded. Control groups would be exact, but an ordinary user may not have one.
func (sb *sandbox) watch(ctx context.Context) error {
	proc := "/proc/" + strconv.Itoa(sb.first.Pid) + "/root/proc"
	tick := time.NewTicker(executor.SampleInterval)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-tick.C:
		}
		if err := sb.limits.Check(measure(proc)); err != nil {
			return err
		}
	}
}

// measure totals the resource use of a sandbox's processes. A process that exits
// during the scan counts as zero.
func measure(proc string) (used executor.Limits) {
	list, _ := os.ReadDir(proc)
	for _, item := range list {
		if pid, err := strconv.Atoi(item.Name()); err != nil || pid == 1 {
			continue
		}
		status, _ := os.ReadFile(proc + "/" + item.Name() + "/status")
		used.Processes += int(field(status, "Threads"))
		used.Memory += (field(status, "RssAnon") + field(status, "RssShmem") + field(status, "VmSwap")) << 10
	}
	return used
}

func field(table []byte, name string) (value int64) {
	_, rest, _ := strings.Cut(string(table), "\n"+name+":")
	_, _ = fmt.Sscan(rest, &value)
	return value
}
