//go:build unix

package shell

import (
	"context"
	"os/exec"
	"syscall"
)

// hostShell returns a shell whose Cancel ends its process group.
func hostShell(ctx context.Context, line string) *exec.Cmd {
	shell, err := exec.LookPath("/bin/bash")
	if err != nil {
		shell = "/bin/sh"
	}
	cmd := exec.CommandContext(ctx, shell, "-c", "--", line)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}
