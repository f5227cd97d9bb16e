package namespaces

import (
	"fmt"
	"os"
	"strings"
	"syscall"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/plan"
)

// A Launcher is an [executor.Executor].
type Launcher struct {
	host  *plan.Host
	bwrap string // bubblewrap's path, or empty if Paddock creates the namespaces itself
}

// New returns a launcher that creates the namespaces itself.
func New(h *plan.Host) *Launcher { return &Launcher{host: h} }

// NewBubblewrap returns a launcher that has the bwrap on PATH create the namespaces.
func NewBubblewrap(h *plan.Host) (*Launcher, error) {
	bwrap, err := h.FindProgram("bwrap")
	return &Launcher{h, bwrap}, err
}

// Describe implements [executor.Executor].
func (l *Launcher) Describe() executor.Description {
	means := "namespaces"
	if l.bwrap != "" {
		means = "bubblewrap (" + l.bwrap + ")"
	}
	return executor.Description{Tier: "namespaces", Means: means + ", seccomp, no capabilities", Shell: l.host.Shell()}
}

// Plan implements [executor.Executor].
func (l *Launcher) Plan(spec executor.Spec) (executor.Layout, error) {
	return plan.WithMounts(l.host, spec), nil
}

// identityMap maps user or group IDs to themselves. An ordinary user may map only
// their own ID. Root maps every ID that it has, so that files keep their owners.
func identityMap(table string, own int) []syscall.SysProcIDMap {
	var ranges []syscall.SysProcIDMap
	if os.Geteuid() == 0 {
		data, _ := os.ReadFile(table)
		for line := range strings.Lines(string(data)) {
			var first, outside, size int
			if _, err := fmt.Sscan(line, &first, &outside, &size); err == nil {
				ranges = append(ranges, syscall.SysProcIDMap{ContainerID: first, HostID: first, Size: size})
			}
		}
	}
	if ranges == nil {
		return []syscall.SysProcIDMap{{ContainerID: own, HostID: own, Size: 1}}
	}
	return ranges
}
