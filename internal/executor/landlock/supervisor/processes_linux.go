package supervisor

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// actOnProcess decides a call that names a process or thread. Those outside the
// sandbox do not exist, as in a namespace.
func (s *supervisor) actOnProcess(c *call) error {
	target, isSignal := c.int(0), false
	switch c.number {
	case unix.SYS_SETPRIORITY, unix.SYS_IOPRIO_SET:
		target = c.int(1)
	case unix.SYS_FCNTL: // F_SETOWN, which chooses who gets SIGIO
		target, isSignal = c.int(2), true
	case unix.SYS_KILL:
		if target < 0 {
			return s.signalMany(c, -target, unix.Signal(c.int(1)))
		}
		isSignal = true
	case unix.SYS_TKILL, unix.SYS_TGKILL, unix.SYS_RT_SIGQUEUEINFO, unix.SYS_RT_TGSIGQUEUEINFO:
		isSignal = true
	}
	if !s.Tag.marks(target) || hasThread("/proc/self/", target) {
		return unix.ESRCH
	}
	if !isSignal || s.ABI >= abiSignals {
		return errResume
	}
	// Another process could end and its id be reused before the kernel sends the
	// signal, and this Landlock would not notice.
	own := hasThread(c.proc(""), target)
	switch err := c.stillWaiting(); {
	case err != nil:
		return err
	case own:
		return errResume
	case c.number == unix.SYS_KILL:
		return s.Tag.signal(target, unix.Signal(c.int(1)))
	}
	return unix.EPERM
}

func hasThread(process string, thread int) bool {
	_, err := os.Lstat(process + "task/" + strconv.Itoa(thread))
	return !os.IsNotExist(err)
}

// signalMany signals the sandbox's processes in a group. Group 1 stands for all
// but the caller.
func (s *supervisor) signalMany(c *call, group int, signal unix.Signal) error {
	caller, err := c.status("Tgid", 10)
	if err != nil {
		return err
	}
	err = unix.ESRCH
	for _, pid := range s.Processes() {
		own, _ := unix.Getpgid(pid)
		switch {
		case group == 1 && pid == caller, group != 1 && own != group:
		case group != 1 && s.ABI >= abiSignals:
			return errResume // the kernel also reaches a child that is being forked
		case err != nil:
			err = s.Tag.signal(pid, signal)
		default:
			_ = s.Tag.signal(pid, signal) // one success is the call's
		}
	}
	return err
}
