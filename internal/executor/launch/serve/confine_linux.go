package serve

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Prepare protects this process from its commands, and sets the limits that they inherit.
func Prepare(maxProcesses, maxFileSize uint64) error {
	// Other threads are less confined than commands, which therefore must not reach
	// this process's memory or descriptors.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return fmt.Errorf("making the first process non-dumpable: %w", err)
	}
	// Do not pass on any descriptor that Paddock inherited.
	if err := unix.CloseRange(ControlFD, ^uint(0)>>33, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return fmt.Errorf("closing descriptors: %w", err)
	}
	for resource, limit := range map[int]uint64{
		unix.RLIMIT_CORE:  0,
		unix.RLIMIT_NPROC: maxProcesses,
		unix.RLIMIT_FSIZE: maxFileSize,
	} {
		var now unix.Rlimit
		err := unix.Getrlimit(resource, &now)
		if err == nil {
			err = unix.Setrlimit(resource, &unix.Rlimit{Cur: min(limit, now.Cur), Max: min(limit, now.Max)})
		}
		if err != nil {
			return fmt.Errorf("setting limits: %w", err)
		}
	}
	return nil
}

// DropPrivileges takes every capability from the calling thread, and from
// whatever it starts or executes.
func DropPrivileges() error {
	for capability := uintptr(0); ; capability++ {
		held, err := unix.PrctlRetInt(unix.PR_CAPBSET_READ, capability, 0, 0, 0)
		if err != nil {
			break // past the last one
		}
		// Without CAP_SETPCAP this call fails. That is safe, because no_new_privs is set
		// below.
		if held == 1 && unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0) != nil {
			break
		}
	}
	var none [2]unix.CapUserData
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
		return fmt.Errorf("dropping capabilities: %w", err)
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("refusing new privileges: %w", err)
	}
	return nil
}
