//go:build unix

package isolation

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/plan"
)

// A candidate is one way to confine commands, which may not work on this machine.
type candidate struct {
	tier, name string
	new        func(context.Context) (executor.Executor, error)
}

// candidates returns the ways that o allows, in the order in which to try them.
func candidates(o Options, h *plan.Host) []candidate {
	tier := cmp.Or(o.Tier, Auto)
	if o.Launcher != "" {
		tier = Namespaces
	}
	all := nativeCandidates(o, h)
	return slices.DeleteFunc(all, func(c candidate) bool { return tier != Auto && tier != c.tier })
}

// Choose returns the first executor that o allows and that passes its self-test.
// An error says why each failed, and how to fix the machine.
func Choose(ctx context.Context, o Options, h *plan.Host) (executor.Executor, error) {
	var failures []string
	for _, c := range candidates(o, h) {
		e, err := c.new(ctx)
		if err == nil {
			err = selfTest(ctx, e, h)
		}
		if err == nil {
			return e, nil
		}
		failures = append(failures, c.name+": "+strings.Join(strings.Fields(err.Error()), " "))
	}
	if failures == nil {
		return nil, fmt.Errorf("%s has no isolation called %s: set sandbox.isolation to auto", runtime.GOOS, cmp.Or(o.Tier, o.Launcher))
	}
	return nil, fmt.Errorf("%s. %s", strings.Join(failures, "; "), suggestFix(os.ReadFile))
}

func selfTest(ctx context.Context, e executor.Executor, h *plan.Host) error {
	dir, err := h.LockTemp()
	if err != nil {
		return err
	}
	defer dir.Release()
	return executor.SelfTest(ctx, e, dir.Path, "/usr/bin:/bin:"+os.Getenv("PATH"))
}
