package serve

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A Sandbox is what differs between first processes.
type Sandbox interface {
	// ForkExec starts a confined child of this process.
	ForkExec(argv []string, attr *syscall.ProcAttr) (pid int, err error)
	// Processes lists the sandbox's processes, apart from this one.
	Processes() []int
	// Kill kills one of them, and KillAll all of them. Any goroutine may call KillAll.
	Kill(pid int) error
	KillAll()
	// Socket answers a request of that name.
	Socket(Request) (fd int, err error)
}

// Main builds a sandbox from the launcher's specification, serves requests until
// the launcher is gone, and exits.
func Main[Spec any](build func(Spec) (Sandbox, error)) {
	// Catching every signal also keeps a command from ending this process with one.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals)
	input := gob.NewDecoder(os.Stdin)
	var spec Spec
	if err := input.Decode(&spec); err != nil {
		Exit(fmt.Errorf("reading the specification: %w", err))
	}
	sandbox, err := build(spec)
	if err != nil {
		Exit(err)
	}
	go killAfterHangUp(sandbox)
	Report{Kind: Ready}.send()

	requests := make(chan Request)
	go func() {
		defer close(requests)
		for {
			var r Request
			if input.Decode(&r) != nil {
				return
			}
			requests <- r
		}
	}()
	c := commands{sandbox, map[int]uint64{}}
	for {
		select {
		case <-signals:
			c.reap()
		case r, ok := <-requests:
			if !ok {
				c.end()
				unix.Exit(0)
			}
			if err := c.serve(r); err != nil {
				fail(r.ID, err)
			}
		}
	}
}

// killAfterHangUp keeps killing the sandbox's processes once the launcher is gone.
// The main loop usually does that first, but a job can hold it up: it can stop a
// child that has yet to execute, for which a fork waits.
func killAfterHangUp(sandbox Sandbox) {
	for {
		if _, err := unix.Poll([]unix.PollFd{{Fd: int32(unix.Stdin)}}, -1); !errors.Is(err, unix.EINTR) {
			break
		}
	}
	for range time.Tick(time.Second) {
		sandbox.KillAll()
	}
}

// Exit tells the launcher why the sandbox could not be built, and exits.
func Exit(err error) {
	fail(0, err)
	unix.Exit(1)
}

func (c commands) serve(r Request) error {
	switch r.Op {
	case Start:
		return c.start(r)
	case Kill:
		c.kill(r.ID)
	case Socket:
		fd, err := c.Socket(r)
		if err != nil {
			return os.NewSyscallError("socket", err)
		}
		defer unix.Close(fd)
		Report{Kind: Created, ID: r.ID}.send(fd)
	}
	return nil
}
