package supervisor

import (
	"maps"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/executor/launch/serve"
	"github.com/paddock/paddock/internal/executor/seccomp"
)

// Every machine numbers its newer calls alike, from firstShared. The filter was
// written for those up to lastKnown.
const (
	firstShared = unix.SYS_PIDFD_SEND_SIGNAL
	lastKnown   = unix.SYS_MSEAL
)

// Short names for the parts of a filter.
var (
	on, arg, join       = seccomp.On, seccomp.Arg, seccomp.Join
	allow, notify, fail = seccomp.Allow, seccomp.Notify, seccomp.Fail
)

func each(numbers []uint32, then ...seccomp.Program) seccomp.Program {
	return seccomp.Number.In(numbers, then...)
}

// filter returns what a sandbox needs beyond [seccomp.Base], which has checked the
// machine's type. The supervisor's process id is self.
func filter(abi, self int) seccomp.Program {
	return join(
		// A newer call may be another way to do what is refused here.
		seccomp.Number.AtLeast(lastKnown+1, fail(unix.ENOSYS)),
		seccomp.Number.AtLeast(firstUnused, seccomp.Number.AtLeast(firstShared, newerRules(), allow()), fail(unix.ENOSYS)),
		// The newest listener gets the calls, so one of a command's own could resume them.
		on(unix.SYS_SECCOMP, arg(1).Has(unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, fail(unix.EPERM))),
		// The supervisor could no longer read the caller's arguments, so this does nothing.
		on(unix.SYS_PRCTL, arg(0).Is(unix.PR_SET_DUMPABLE, fail(0))),
		socketRules(), openRules(abi), fileRules(abi), processRules(abi, self),
		// These name objects that the whole machine shares.
		each(append(semaphoreCalls(), unix.SYS_SEMGET, unix.SYS_SEMCTL, unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_SHMCTL,
			unix.SYS_MSGGET, unix.SYS_MSGSND, unix.SYS_MSGRCV, unix.SYS_MSGCTL, unix.SYS_MQ_OPEN, unix.SYS_MQ_UNLINK), fail(unix.ENOSYS)),
		allow(),
	)
}

// socketRules leave commands only sockets that must be connected before use. The
// kernel ignores or refuses an address that is given when sending on one, unless
// Fast Open is asked for. Routing netlink takes an address, but needs a capability
// for any but the kernel's.
func socketRules() seccomp.Program {
	fastOpen := func(flags int) seccomp.Program { return arg(flags).Has(unix.MSG_FASTOPEN, fail(unix.EOPNOTSUPP)) }
	refuse := func(level uint32, options ...uint32) seccomp.Program {
		return arg(1).Is(level, arg(2).In(options, fail(unix.ENOPROTOOPT)))
	}
	return join(
		each([]uint32{unix.SYS_SOCKET, unix.SYS_BIND, unix.SYS_LISTEN, unix.SYS_CONNECT}, notify()),
		on(unix.SYS_SOCKETPAIR,
			arg(0).Is(unix.AF_UNIX, arg(1).Masked(typeMask, unix.SOCK_STREAM, allow()), arg(1).Masked(typeMask, unix.SOCK_SEQPACKET, allow())),
			fail(unix.EACCES)),
		on(unix.SYS_SENDTO, fastOpen(3)), on(unix.SYS_SENDMSG, fastOpen(2)), on(unix.SYS_SENDMMSG, fastOpen(3)),
		on(unix.SYS_SETSOCKOPT,
			// This would share a port with a server of the host's, and take its connections.
			// Many servers ask for it without needing it, so it succeeds and does nothing.
			arg(1).Is(unix.SOL_SOCKET, arg(2).Is(unix.SO_REUSEPORT, fail(0))),
			// These send packets another way than the address says, or connect later.
			refuse(unix.SOL_SOCKET, unix.SO_BINDTODEVICE, unix.SO_BINDTOIFINDEX),
			refuse(unix.SOL_IP, unix.IP_OPTIONS, unix.IP_UNICAST_IF),
			refuse(unix.SOL_IPV6, unix.IPV6_RTHDR, unix.IPV6_2292PKTOPTIONS, unix.IPV6_UNICAST_IF, unix.IPV6_PKTINFO),
			refuse(unix.SOL_TCP, unix.TCP_FASTOPEN_CONNECT)),
	)
}

// openRules refuse the ways to open a file that Landlock does not check.
func openRules(abi int) (rules seccomp.Program) {
	for number, index := range openCalls() {
		flags := arg(index)
		// Linux opens a file for neither reading nor writing in this mode. That is
		// enough to control one of the host's terminals, or to take a lease on a file.
		refusals := flags.Masked(unix.O_ACCMODE, unix.O_ACCMODE, fail(unix.EACCES))
		if abi < abiTruncate {
			refusals = join(refusals, flags.Masked(unix.O_ACCMODE|unix.O_TRUNC, unix.O_RDONLY|unix.O_TRUNC, fail(unix.EACCES)))
		}
		rules = join(rules, on(number, refusals, allow()))
	}
	return rules
}

// fileRules cover the calls that change a file without writing to it.
func fileRules(abi int) seccomp.Program {
	calls := attributeCalls()
	delete(calls, unix.SYS_FCHMODAT2) // among the newer calls
	if abi >= abiTruncate {
		delete(calls, unix.SYS_TRUNCATE)
	}
	const (
		kind, terminal, socket = 0xff00, 'T' << 8, 0x89 << 8
		setOwner               = 0x8901 // FIOSETOWN
	)
	return join(
		each(slices.Sorted(maps.Keys(calls)), notify()),
		each([]uint32{
			unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR, unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR, unix.SYS_FREMOVEXATTR,
			unix.SYS_GETXATTR, unix.SYS_LGETXATTR, unix.SYS_FGETXATTR, unix.SYS_LISTXATTR, unix.SYS_LLISTXATTR, unix.SYS_FLISTXATTR,
		}, fail(unix.EOPNOTSUPP)),
		// Each file system has requests that change a file which is open only for reading.
		on(unix.SYS_IOCTL,
			arg(1).In([]uint32{setOwner, unix.SIOCSPGRP}, fail(unix.EPERM)), // they choose who gets SIGIO
			arg(1).Masked(kind, terminal, allow()), arg(1).Masked(kind, socket, allow()),
			arg(1).In([]uint32{unix.FICLONE, unix.FICLONERANGE, unix.FS_IOC_GETFLAGS}, allow()),
			fail(unix.ENOTTY)),
	)
}

// newerRules are the rules for the calls from firstShared on.
func newerRules() seccomp.Program {
	return join(
		on(unix.SYS_FCHMODAT2, notify()),
		// A filter cannot see this call's flags. Programs fall back to openat.
		on(unix.SYS_OPENAT2, fail(unix.ENOSYS)),
		// These name a process by a descriptor, which another thread could replace.
		// Programs fall back to process ids.
		each([]uint32{unix.SYS_PIDFD_SEND_SIGNAL, unix.SYS_PROCESS_MADVISE, unix.SYS_PROCESS_MRELEASE}, fail(unix.ENOSYS)),
	)
}

// processRules pass to the supervisor the calls that act on a process other than
// "this one" or "this group", which 0 stands for. Each command starts a session,
// so its groups hold nothing from outside.
func processRules(abi, self int) seccomp.Program {
	threadSignal := notify()
	if abi >= abiSignals {
		threadSignal = allow() // Go programs send many
	}
	other := func(pid int) seccomp.Program { return join(arg(pid).Is(0, allow()), notify()) }
	const ioprioProcess = 1
	return join(
		// One of the supervisor's threads shares the commands' Landlock domain.
		each([]uint32{unix.SYS_TGKILL, unix.SYS_RT_TGSIGQUEUEINFO}, arg(0).Is(uint32(self), fail(unix.ESRCH)), threadSignal),
		each([]uint32{
			unix.SYS_KILL, unix.SYS_TKILL, unix.SYS_RT_SIGQUEUEINFO, unix.SYS_MIGRATE_PAGES, unix.SYS_MOVE_PAGES,
			unix.SYS_SCHED_SETAFFINITY, unix.SYS_SCHED_SETPARAM, unix.SYS_SCHED_SETSCHEDULER, unix.SYS_SCHED_SETATTR,
		}, other(0)),
		on(unix.SYS_SETPRIORITY, arg(0).Is(unix.PRIO_PROCESS, other(1)), fail(unix.EPERM)),
		on(unix.SYS_IOPRIO_SET, arg(0).Is(ioprioProcess, other(1)), fail(unix.EPERM)),
		on(unix.SYS_FCNTL, arg(1).Is(unix.F_SETOWN, other(2)), arg(1).Is(unix.F_SETOWN_EX, fail(unix.EPERM))),
		on(unix.SYS_SETRLIMIT, arg(0).Is(serve.TagLimit, fail(unix.EPERM))),
		on(unix.SYS_PRLIMIT64, arg(2).IsNull(allow()), arg(1).Is(serve.TagLimit, fail(unix.EPERM)), other(0)),
	)
}
