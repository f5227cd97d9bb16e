//go:build unix

package executor_test

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os/exec"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/plan"
)

// leaky claims to be an executor, and confines nothing.
type leaky struct {
	shell   string
	inPlace bool
	// line, if set, is run in place of the command.
	line string
}

func (l leaky) Describe() executor.Description { return executor.Description{Shell: l.shell} }

func (l leaky) Plan(spec executor.Spec) (executor.Layout, error) {
	return executor.Layout{InPlace: l.inPlace, Private: spec.Private, Workdir: spec.Trees[0].Dir}, nil
}

func (l leaky) Open(context.Context, executor.Layout, executor.Limits) (executor.Sandbox, error) {
	return l, nil
}

func (l leaky) Start(ctx context.Context, c executor.Command) (executor.Wait, error) {
	if l.line != "" {
		c.Argv = []string{l.shell, "-c", l.line}
	}
	cmd := exec.CommandContext(ctx, c.Argv[0], c.Argv[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = c.Dir, c.Env, c.Stdout, c.Stdout
	return func() (int, error) {
		_ = cmd.Wait()
		return cmd.ProcessState.ExitCode(), nil
	}, cmd.Start()
}

func (leaky) Listen(netip.AddrPort) (net.Listener, error) { return nil, errors.ErrUnsupported }
func (leaky) Done() <-chan struct{}                       { return nil }
func (leaky) Close()                                      {}

func TestSelfTestFindsEachLeak(t *testing.T) {
	const all = "read a file, change a file, change a file's mode, connect to a TCP port, send to a UDP port, " +
		"reach a Unix socket, signal a process, read a process's environment"
	bash := plan.NewHost(nil).Shell()
	for name, test := range map[string]struct {
		executor leaky
		want     string
	}{
		"in place":           {leaky{shell: "/bin/sh", inPlace: true}, all},
		"with mounts":        {leaky{shell: bash}, "connect to a TCP port, send to a UDP port, reach a Unix socket, signal a process"},
		"with mounts and sh": {leaky{shell: "/bin/sh"}, "connect to a TCP port"},
		"nothing runs":       {leaky{shell: bash, line: "exit 0"}, "could not write"},
		"the test is cut":    {leaky{shell: bash, line: "echo > renamed"}, "did not run to its end"},
		"the probe is cut":   {leaky{shell: bash, inPlace: true, line: "echo > renamed; echo finished"}, "did not run to its end"},
	} {
		err := executor.SelfTest(t.Context(), test.executor, t.TempDir(), "/usr/bin:/bin")
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want %q", name, err, test.want)
		}
	}
}
