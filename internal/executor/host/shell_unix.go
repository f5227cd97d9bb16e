//go:build unix

package host

import (
	"context"
	"os/exec"
	"syscall"
)

// shellCommand returns a shell whose Cancel kills its process group.
func shellCommand(ctx context.Context, line string) *exec.Cmd {
	shell, err := exec.LookPath("/bin/bash")
	if err != nil {
		shell = "/bin/sh"
	}
	cmd := exec.CommandContext(ctx, shell, "-c", "--", line)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}
