package boot

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// tagLimit is a resource limit that Linux no longer enforces. Each command gets
// its id as that limit. Its descendants inherit it however they detach themselves,
// which tells them from a job's without a control group or a namespace of their
// own. A process that changes its tag can at most live as long as another command.
const tagLimit = unix.RLIMIT_LOCKS

// commands holds the running commands' ids, by process id.
type commands map[int]uint64

func (running commands) start(r Request) error {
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
	if err = unix.Getrlimit(tagLimit, &tag); err == nil {
		err = unix.Setrlimit(tagLimit, &unix.Rlimit{Cur: r.ID, Max: tag.Max})
	}
	if err != nil {
		return fmt.Errorf("tagging the command: %w", err)
	}
	pid, err := syscall.ForkExec(r.Argv[0], r.Argv, &syscall.ProcAttr{Dir: r.Dir, Env: r.Env, Files: files, Sys: &syscall.SysProcAttr{Setsid: true}})
	if err != nil {
		return fmt.Errorf("starting %s in %s: %w", r.Argv[0], r.Dir, err)
	}
	running[pid] = r.ID
	Report{Kind: Started, ID: r.ID}.send()
	return nil
}

func (running commands) kill(id uint64) {
	for pid, own := range running {
		if own == id {
			_ = unix.Kill(pid, unix.SIGKILL)
		}
	}
}

// reap collects the processes that have exited. For each command among them, it
// kills what the command left behind, and only then reports the exit.
func (running commands) reap() {
	var exits []Report
	for flags := unix.WNOHANG; ; {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WALL|flags, nil)
		if id, ok := running[pid]; ok {
			delete(running, pid)
			exits = append(exits, Report{Kind: Exited, ID: id, Code: exitCode(status)})
		}
		if pid > 0 || errors.Is(err, unix.EINTR) {
			continue
		}
		if len(exits) == 0 || errors.Is(err, unix.ECHILD) {
			break
		}
		if len(running) == 0 {
			_ = unix.Kill(-1, unix.SIGKILL) // from process 1 of a namespace, this signals that namespace
			flags = 0
		} else if !running.killStrays() {
			break
		}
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
func (running commands) killStrays() (found bool) {
	live := map[uint64]bool{}
	for _, id := range running {
		live[id] = true
	}
	list, _ := os.ReadDir("/proc")
	for _, item := range list {
		var tag unix.Rlimit
		pid, err := strconv.Atoi(item.Name())
		if err != nil || pid == 1 || running[pid] != 0 || unix.Prlimit(pid, tagLimit, nil, &tag) != nil || live[tag.Cur] {
			continue
		}
		found = unix.Kill(pid, unix.SIGKILL) == nil && !isZombie(pid) || found
	}
	if found {
		_ = unix.Nanosleep(&unix.Timespec{Nsec: 1e6}, nil) // while they die
	}
	return found
}

// isZombie reports a process that has ended, but whose parent has yet to collect it.
func isZombie(pid int) bool {
	_, err := os.Readlink("/proc/" + strconv.Itoa(pid) + "/cwd")
	return errors.Is(err, os.ErrNotExist)
}
