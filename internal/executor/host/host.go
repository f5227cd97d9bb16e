// Package host is the executor that runs a command directly on the host, with no
// isolation. The command reads and writes the real files.
package host

import (
	"context"
	"io"
	"time"

	"github.com/paddock/paddock/internal/executor"
)

// Run runs line in the system's shell and returns its exit code. The shell starts
// in dir with only the variables in env, and writes both standard output and
// standard error to output. If ctx is cancelled, Run kills the command and
// returns the cause.
func Run(ctx context.Context, line, dir string, env []string, output io.Writer) (code int, err error) {
	cmd := shellCommand(ctx, line)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, env, output, output
	cmd.WaitDelay = time.Second // a background process may hold the output open
	err = cmd.Run()
	if cmd.ProcessState == nil {
		return 0, err
	}
	_ = cmd.Cancel()
	if code := cmd.ProcessState.ExitCode(); code >= 0 {
		return code, context.Cause(ctx)
	}
	return executor.ExitKilled, context.Cause(ctx)
}
