//go:build unix

package seatbelt

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

// killTimeout is how long a command's processes have to die.
const killTimeout = 5 * time.Second

type process struct {
	id, parent int
	started    int64 // tells it from a later process that gets the same id
}

// A family is the processes of one command. macOS has nothing that holds them
// together, so they are those in the command's session, and the descendants of
// any that was seen before.
type family struct {
	leader  int // the command's first process, whose id is also its session's
	list    func() ([]process, error)
	members map[int]int64 // when each started, by id
}

func (f *family) update() error {
	all, err := f.list()
	if err != nil {
		return fmt.Errorf("listing the command's processes: %w", err)
	}
	var found []process
	children := map[int][]process{}
	for _, p := range all {
		started, seen := f.members[p.id]
		if session, _ := unix.Getsid(p.id); session == f.leader || seen && started == p.started {
			found = append(found, p)
		} else {
			children[p.parent] = append(children[p.parent], p)
		}
	}
	f.members = map[int]int64{}
	for i := 0; i < len(found); i++ {
		f.members[found[i].id] = found[i].started
		found = append(found, children[found[i].id]...)
	}
	return nil
}

// kill returns once no member is left.
func (f *family) kill() error {
	for deadline := time.Now().Add(killTimeout); ; time.Sleep(time.Millisecond) {
		err := f.update() // first, since a child that loses its parent cannot be traced
		if err == nil && len(f.members) == 0 {
			return nil
		}
		// One signal reaches the whole group, however fast it forks.
		if _ = unix.Kill(-f.leader, unix.SIGKILL); err != nil {
			return err
		}
		for id := range f.members {
			_ = unix.Kill(id, unix.SIGKILL) // the next listing shows whether it is gone
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%d of the command's processes could not be ended", len(f.members))
		}
	}
}
