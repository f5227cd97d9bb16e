package launch

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/executor"
)

// ProcessSlack is added to the process limit that the kernel enforces. It lets
// the sampler stop a command first, with a clear error, and allows for the threads of
// the first process.
const ProcessSlack = 32

// watch samples a sandbox's resource use until ctx is cancelled or a limit is
// exceeded. Control groups would be exact, but an ordinary user may not have one.
func (sb *Sandbox) watch(ctx context.Context) error {
	tick := time.NewTicker(executor.SampleInterval)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-tick.C:
		}
		if err := sb.limits.Check(measure(sb.process.List())); err != nil {
			return err
		}
	}
}

// measure totals the resource use of a sandbox's processes. A process that exits
// during the scan counts as zero.
func measure(proc string, pids []int) (used executor.Limits) {
	for _, pid := range pids {
		status, _ := os.ReadFile(proc + "/" + strconv.Itoa(pid) + "/status")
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
