//go:build !unix

package mcp

import "os/exec"

func setProcessGroup(*exec.Cmd) {}

func killProcessGroup(cmd *exec.Cmd) {
	_ = cmd.Process.Kill() // it has usually exited already
}

// inputClosed cannot tell on this system, where only the end of its output shows that a server has exited.
func (*process) inputClosed() bool { return false }
