//go:build unix

package isolation

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/container"
	"github.com/paddock/paddock/internal/executor/plan"
)

// A candidate is one way to confine commands, which may not work on this machine.
type candidate struct {
	tier, name string
	new        func(context.Context) (executor.Executor, error)
}

// candidates returns the ways that o allows, in the order in which to try them.
func candidates(o Options, h *plan.Host) []candidate {
	all := nativeCandidates(o, h)
	if o.Image != "" {
		all = append(all, candidate{Container, "container", func(ctx context.Context) (executor.Executor, error) { return container.New(ctx, h, o.Image, o.Runtime) }})
	}
	return slices.DeleteFunc(all, func(c candidate) bool { return o.tier() != Auto && o.tier() != c.tier })
}

// Choose returns the first executor that o allows and that passes its self-test.
// An error says why each failed, and how to fix the machine.
func Choose(ctx context.Context, o Options, h *plan.Host) (executor.Executor, error) {
	e, _, err := choose(ctx, o, h)
	return e, err
}

// Probe reports what [Choose] finds on this machine.
func Probe(ctx context.Context, o Options) (Report, error) {
	e, passedOver, err := choose(ctx, o, plan.NewHost(nil))
	if err != nil {
		return Report{}, err
	}
	report := Report{Description: e.Describe()}
	if passedOver = slices.DeleteFunc(passedOver, func(f failure) bool { return f.tier == report.Tier }); len(passedOver) > 0 {
		report.PassedOver = explain(passedOver)
	}
	return report, nil
}

// A failure is a candidate that does not work.
type failure struct {
	candidate
	err error
}

func choose(ctx context.Context, o Options, h *plan.Host) (executor.Executor, []failure, error) {
	var failures []failure
	for _, c := range candidates(o, h) {
		e, err := c.new(ctx)
		if err == nil {
			err = selfTest(ctx, e, h)
		}
		if err == nil {
			return e, failures, nil
		}
		failures = append(failures, failure{c, err})
	}
	if failures == nil {
		return nil, nil, fmt.Errorf("%s cannot use %s isolation: set sandbox.isolation to auto, or to container with a sandbox.image", runtime.GOOS, o.tier())
	}
	message := explain(failures)
	if o.tier() == Auto && o.Image == "" {
		message += ". With podman or Docker, you can instead set sandbox.image"
	}
	return nil, nil, errors.New(message)
}

// explain gives the cause of each failure, and then the fix for each tier.
func explain(failures []failure) string {
	var causes, fixes []string
	for _, f := range failures {
		causes = append(causes, f.name+": "+strings.Join(strings.Fields(f.err.Error()), " "))
		if fix := machine(os.ReadFile).fix(f.tier); fix != "" && !slices.Contains(fixes, fix) {
			fixes = append(fixes, fix)
		}
	}
	return strings.Join(slices.Insert(fixes, 0, strings.Join(causes, "; ")), ". ")
}

func selfTest(ctx context.Context, e executor.Executor, h *plan.Host) error {
	dir, err := h.LockTemp()
	if err != nil {
		return err
	}
	defer dir.Release()
	path := []string{"/usr/bin", "/bin"}
	if _, err := os.Stat("/bin/mv"); err != nil { // as on NixOS, whose PATH leads into its store
		for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
			path = append(path, plan.Resolve(dir))
		}
	}
	return executor.SelfTest(ctx, e, dir.Path, strings.Join(path, ":"))
}
