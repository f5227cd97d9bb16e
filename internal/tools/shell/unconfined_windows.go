package shell

import (
	"context"
	"os/exec"
	"strconv"
	"syscall"
)

// hostShell returns a shell whose Cancel ends its process tree.
func hostShell(ctx context.Context, line string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "cmd.exe")
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd.exe /d /s /c "` + line + `"`}
	cmd.Cancel = func() error {
		if ctx.Err() == nil {
			return nil // the shell has ended, and its id may be another's by now
		}
		return exec.Command("taskkill", "/t", "/f", "/pid", strconv.Itoa(cmd.Process.Pid)).Run()
	}
	return cmd
}
