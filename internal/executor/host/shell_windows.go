package host

import (
	"context"
	"os/exec"
	"strconv"
	"syscall"
)

// shellCommand returns a shell whose Cancel kills its process tree.
func shellCommand(ctx context.Context, line string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "cmd.exe")
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd.exe /d /s /c "` + line + `"`}
	cmd.Cancel = func() error {
		if ctx.Err() == nil {
			return nil // the shell has exited, and its process ID may have been reused
		}
		return exec.Command("taskkill", "/t", "/f", "/pid", strconv.Itoa(cmd.Process.Pid)).Run()
	}
	return cmd
}
