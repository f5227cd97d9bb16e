package seatbelt

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/executor/plan"
)

// New returns an executor that shows commands what h does. It never looks for
// sandbox-exec on PATH, where an agent may be able to put its own.
func New(h *plan.Host) *Executor {
	return &Executor{host: h, program: "/usr/bin/sandbox-exec", list: listProcesses}
}

func listProcesses() (living []process, err error) {
	const zombie = 5 // SZOMB in sys/proc.h
	all, err := unix.SysctlKinfoProcSlice("kern.proc.uid", os.Geteuid())
	for i := range all {
		if p := &all[i]; p.Proc.P_stat != zombie {
			living = append(living, process{int(p.Proc.P_pid), int(p.Eproc.Ppid), p.Proc.P_starttime.Nano()})
		}
	}
	return living, err
}
