//go:build unix

package mcp

import (
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// setProcessGroup puts a server in its own process group, so that Ctrl-C in a chat
// does not reach it, and so that the children of a launcher such as npx can be
// killed too.
func setProcessGroup(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

func killProcessGroup(cmd *exec.Cmd) {
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // the group has usually exited already
}

// inputClosed reports whether the server has exited or closed its input, without writing to it.
func (p *process) inputClosed() (closed bool) {
	pipe, ok := p.WriteCloser.(*os.File)
	if !ok {
		return false
	}
	raw, err := pipe.SyscallConn()
	if err != nil {
		return true
	}
	err = raw.Control(func(fd uintptr) {
		fds := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}
		_, _ = unix.Poll(fds, 0) // on error no event is set, and the call finds out
		closed = fds[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0
	})
	return closed || err != nil
}
