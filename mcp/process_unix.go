//go:build unix

package mcp

import (
	"os/exec"
	"syscall"
)

// setProcessGroup puts a server in its own process group, so that Ctrl-C in a chat
// does not reach it, and so that the children of a launcher such as npx can be
// killed too.
func setProcessGroup(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

func killProcessGroup(cmd *exec.Cmd) {
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // the group has usually exited already
}
