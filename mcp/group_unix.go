//go:build unix

package mcp

import (
	"os/exec"
	"syscall"
)

// ownGroup gives a server a process group, so that Ctrl-C in a chat does not
// reach it, and so that what a launcher such as npx starts can be ended too.
func ownGroup(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

func endGroup(cmd *exec.Cmd) {
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // most often none of it is left
}
