package supervisor

import (
	"errors"
	"math/rand/v2"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/executor/launch/serve"
)

// A Tag tells one sandbox's processes from all others. It is their hard value of
// [serve.TagLimit], which they inherit and the filter does not let them change.
// Unlike a walk through parents, it holds still while processes come and go, and
// after the supervisor has died.
type Tag uint64

// NewTag returns a tag that no other sandbox has.
func NewTag() (Tag, error) {
	const least = 1 << 61
	var limit unix.Rlimit
	if err := unix.Getrlimit(serve.TagLimit, &limit); err != nil || limit.Max < 2*least {
		return 0, errors.New("the hard limit on file locks is set, and the sandbox needs it to mark its processes: run Paddock with `ulimit -Hx unlimited`")
	}
	return Tag(least + rand.Uint64N(least)), nil
}

func (t Tag) apply() error {
	return os.NewSyscallError("marking the sandbox", unix.Setrlimit(serve.TagLimit, &unix.Rlimit{Max: uint64(t)}))
}

// marks reports whether a process or thread has the tag, as the supervisor does too.
func (t Tag) marks(pid int) bool {
	var limit unix.Rlimit
	return pid > 0 && unix.Prlimit(pid, serve.TagLimit, nil, &limit) == nil && limit.Max == uint64(t)
}

// Processes lists the processes that have the tag, apart from the supervisor.
func (t Tag) Processes(supervisor int) []int {
	return slices.DeleteFunc(serve.ListProcesses("/proc"), func(pid int) bool { return pid == supervisor || !t.marks(pid) })
}

// signal sends a signal to a process that has the tag. It pins the process first,
// so that the signal cannot reach a later one with the same id.
func (t Tag) signal(pid int, signal unix.Signal) error {
	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return err
	}
	defer unix.Close(process)
	if !t.marks(pid) {
		return unix.ESRCH
	}
	return unix.PidfdSendSignal(process, signal, nil, 0)
}

// killAll kills the processes apart from the supervisor, and returns them.
func (t Tag) killAll(supervisor int) (killed []int) {
	for _, pid := range serve.ListProcesses("/proc") {
		if pid != supervisor && t.marks(pid) {
			_ = t.signal(pid, unix.SIGKILL) // it may have ended
			killed = append(killed, pid)
		}
	}
	return killed
}

// End kills the processes that a dead supervisor has left, and waits until they have ended.
func (t Tag) End() {
	// A process that has ended may have forked just before, so a new one means another round.
	for ended := map[int]bool{}; ; serve.Pause() {
		again := false
		for _, pid := range t.killAll(0) {
			if !ended[pid] {
				again, ended[pid] = true, serve.IsZombie(pid)
			}
		}
		if !again {
			return
		}
	}
}
