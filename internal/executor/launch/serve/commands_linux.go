package serve

import (
	"errors"
	"fmt"
	"runtime/debug"
	"syscall"

	"golang.org/x/sys/unix"
)

// TagLimit is a resource limit that Linux no longer enforces. Each command gets
// its id as that limit. Its descendants inherit it however they detach themselves,
// which tells them from a job's without a control group or a namespace of their
// own. A process that changes its tag can at most live as long as another command.
const TagLimit = unix.RLIMIT_LOCKS

// commands are the commands of a sandbox.
type commands struct {
	Sandbox
	running map[int]uint64 // their ids, by process id
}

func (c commands) start(r Request) error {
	rights := make([]byte, unix.CmsgSpace(3*4))
	_, size, _, _, err := unix.Recvmsg(ControlFD, make([]byte, 1), rights, unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return fmt.Errorf("receiving the command's files: %w", err)
	}
	var files []uintptr
	for _, fd := range parseRights(rights[:size]) {
		defer unix.Close(fd)
		files = append(files, uintptr(fd))
	}
	var tag unix.Rlimit
	if err = unix.Getrlimit(TagLimit, &tag); err == nil {
		err = unix.Setrlimit(TagLimit, &unix.Rlimit{Cur: r.ID, Max: tag.Max})
	}
	if err != nil {
		return fmt.Errorf("tagging the command: %w", err)
	}
	// A garbage collection would wait for the forking thread, and stop [killAfterHangUp] meanwhile.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	pid, err := c.ForkExec(r.Argv, &syscall.ProcAttr{Dir: r.Dir, Env: r.Env, Files: files, Sys: &syscall.SysProcAttr{Setsid: true}})
	if err != nil {
		return fmt.Errorf("starting %s in %s: %w", r.Argv[0], r.Dir, err)
	}
	c.running[pid] = r.ID
	Report{Kind: Started, ID: r.ID}.send()
	return nil
}

func (c commands) kill(id uint64) {
	for pid, own := range c.running {
		if own == id {
			_ = unix.Kill(pid, unix.SIGKILL)
		}
	}
}

// reap collects the processes that have exited. For each command among them, it
// kills what the command left behind, and only then reports the exit.
func (c commands) reap() {
	var exits []Report
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WALL|unix.WNOHANG, nil)
		if id, ok := c.running[pid]; ok {
			delete(c.running, pid)
			exits = append(exits, Report{Kind: Exited, ID: id, Code: exitCode(status)})
		}
		if pid > 0 || errors.Is(err, unix.EINTR) {
			continue
		}
		if len(exits) == 0 || errors.Is(err, unix.ECHILD) {
			break
		}
		if len(c.running) == 0 {
			c.KillAll()
		} else if !c.killStrays() {
			break
		}
		Pause()
	}
	for _, exit := range exits {
		exit.send()
	}
}

func exitCode(status unix.WaitStatus) byte {
	if status.Signaled() {
		return 128 + byte(status.Signal())
	}
	return byte(status.ExitStatus())
}

// killStrays kills the processes that belong to no running command, and reports
// whether there were any.
func (c commands) killStrays() (found bool) {
	live := map[uint64]bool{}
	for _, id := range c.running {
		live[id] = true
	}
	for _, pid := range c.Processes() {
		var tag unix.Rlimit
		if c.running[pid] == 0 && unix.Prlimit(pid, TagLimit, nil, &tag) == nil && !live[tag.Cur] {
			found = c.Kill(pid) == nil && !IsZombie(pid) || found
		}
	}
	return found
}

// end kills every process and collects it.
func (c commands) end() {
	for {
		pid, err := unix.Wait4(-1, nil, unix.WALL|unix.WNOHANG, nil)
		if errors.Is(err, unix.ECHILD) {
			return
		} else if pid <= 0 {
			c.KillAll()
			Pause()
		}
	}
}
